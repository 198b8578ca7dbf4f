//! What commands print, word for word.
//!
//! A file in `tests/transcripts` has commands, each on a line that begins with `$ noderepo`, and below each what it
//! prints. To add a command, add its line. To accept new output, run `SNAPSHOTS=overwrite cargo test transcripts::` and
//! read the diff.

use std::path::Path;

use snapbox::{Data, assert_data_eq};

use crate::harness::*;

/// Runs the commands of a transcript in order, and compares what they print with it.
#[track_caller]
fn check(server: &Server, name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/transcripts/{name}.txt"));
    let transcript = std::fs::read_to_string(&path).unwrap();
    let run = |line: &str| {
        let mut command = server.command(&Vec::from_iter(line.split(' ')));
        // The help shows these variables' values, and is wrapped to the terminal's width.
        if line.ends_with("--help") {
            command.env_remove("NODEREPO_SERVER").env("COLUMNS", "100");
        }
        let Ran { stdout, stderr, code } = Process::start(command).finish();
        let exit = if code == Some(0) { String::new() } else { format!("[exit status {}]\n", code.unwrap()) };
        format!("$ noderepo {line}\n{stdout}{stderr}{exit}")
    };
    let printed = Vec::from_iter(transcript.lines().filter_map(|line| line.strip_prefix("$ noderepo ")).map(run));
    assert_data_eq!(without_what_varies(&printed.join("\n")), Data::read_from(&path, None).raw());
}

/// Replaces times, and the program's version.
fn without_what_varies(text: &str) -> String {
    let times = text.split([' ', '\n', ',']).map(|word| word.trim_end_matches(['.', ':']));
    let times = times.filter(|word| word.parse::<jiff::Timestamp>().is_ok());
    let text = times.fold(text.to_owned(), |text, time| text.replace(time, "[TIME]"));
    text.replace(concat!("noderepo ", env!("CARGO_PKG_VERSION")), "noderepo [VERSION]")
}

fn home_with_examples() -> Home {
    let home = Home::new();
    for name in ["hosts.csv", "search.toml"] {
        home.write(name, std::fs::read(example(name)).unwrap());
    }
    home
}

#[test]
fn a_plan_reads_as_a_diff_with_a_line_for_each_node_that_changes() {
    let home = home_with_examples();
    let application = std::fs::read_to_string(example("search.toml")).unwrap();
    home.write("more-web-nodes.toml", application.replace("nodes = 3", "nodes = 4"));
    home.write("fewer-index-nodes.toml", application.replace("nodes = 4", "nodes = 2"));
    home.write("larger-web-nodes.toml", application.replace("vcpu = 4", "vcpu = 6"));
    check(&home.rehearse().with_example_hosts(), "plan");
}

#[test]
fn status_sums_up_an_empty_zone_and_one_in_use() {
    check(&home_with_examples().rehearse(), "status");
}

#[test]
fn explain_tells_what_a_host_or_an_application_is_and_what_it_waits_for() {
    check(&Home::new().rehearse().with_example_application(), "explain");
}

#[test]
fn help_lists_the_commands_and_their_options() {
    check(&Home::new().rehearse(), "help");
}
