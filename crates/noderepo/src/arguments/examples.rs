//! The examples at the end of each command's help.

use clap::{Command, CommandFactory};

use super::Arguments;

const EXAMPLES: &str = "\
dev
dev examples/etcd.toml
serve --config zone.toml --data /var/lib/noderepo
serve --rehearsal --data restored/
agent --server https://cfg1.example:4080 --failure-domain rack-a
agent --stop-nodes
import nodes.json --config zone.toml --data zone/
backup zone.backup
restore zone.backup --data restored/
hosts --failure-domain rack-a --sort free-memory
hosts --state failed,parked
hosts add hosts.csv --ready --dry-run
plan search.toml
deploy search.toml --reason 'release 42'
recipes etcd
recipes etcd --copy-to my-etcd
drill examples/etcd.toml --report drill.html
drill app.toml --only power-cut,move --faults 4 --seed 7
remove shop.search.default --give-up-data index
status --json
nodes shop.search.default --cluster index
nodes --host a1.example
apps --sort unused
apps shop.search.default
events --last 100
events --follow
explain a1.example
explain shop.search.default
retire a1.example a2.example --reason 'new disks' --dry-run
retire a1.example --cancel
fail a1.example --reason 'no power'
fail a1-1.example --give-up-data index
park a1.example
recover a1-1.example
data shop.search.default
data drained a1-1.example
data discard a1-1.example --dry-run
restart shop.search.default --cluster index
switchover shop.orders.default --to a2-1.example
reboot a1.example
upgrade
upgrade os 12.4
capacity --failure-domain rack-a
consolidation
endpoints
catalog prices.csv --region eu-north-1
snapshots create a1-1.example
archives
tokens create shop-ci --role tenant --tenant shop --expires-in 90d
tokens revoke shop-ci
secrets set shop.search.default password
pause --reason 'sales week'
resume
machines adopt i-0123
jobs run NodeFailer --dry-run
flags set max-hosts-per-hour 100
simulate --catalog flavors.csv --workload workload.csv --report cost.html
simulate --generated --faults --seeds 100
bench --hosts 10000
check
completions bash
man /usr/local/share/man/man1
schema application";

pub(crate) fn command() -> Command {
    Arguments::command().mut_subcommands(|command| {
        let own = EXAMPLES.lines().filter(|line| line.split(' ').next() == Some(command.get_name()));
        let examples = String::from_iter(own.map(|line| format!("\n  noderepo {line}")));
        if examples.is_empty() { command } else { command.after_help(format!("Examples:{examples}")) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_and_every_example_is_right() {
        for line in EXAMPLES.lines() {
            let words = shlex::split(&format!("noderepo {line}")).unwrap();
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        for command in command().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(command.get_after_help().is_some(), "{}", command.get_name());
        }
    }
}
