//! `machines`.

use api::zone_v1::{Outcome, Stray, Strays};
use api::{Client, WriteOptions};

use super::diff;
use crate::arguments::MachinesAction;
use crate::output::{Output, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<MachinesAction>, output: &Output) -> Result<(), Problem> {
    let (verb, stray) = match action {
        Some(MachinesAction::Adopt(stray)) => ("adopt", stray),
        Some(MachinesAction::Release(stray)) => ("release", stray),
        None => return list(client, output).await,
    };
    let options = WriteOptions::from(stray.write);
    output.show(&client.settle_stray(verb, &stray.id, &options).await?, |Outcome { revision, changes, .. }| {
        let end = if options.dry_run { "Nothing was changed.".into() } else { format!("Done as revision {revision}.") };
        diff::lines(changes, usize::MAX) + &end
    });
    Ok(())
}

async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    let row = |Stray { id, hostname, flavor, since, fate, .. }: &Stray| {
        [id.to_string(), hostname.to_string(), flavor.to_string(), format!("{since:.0}"), fate.clone()]
    };
    let strays = client.strays().await?;
    strays.warnings.iter().for_each(|warning| output.note(warning));
    output.show(&strays, |Strays { machines, load_balancers, .. }| {
        let mut text = match machines.is_empty() {
            true => "No stray machine is known. `noderepo jobs run MachineSweeper` looks again.\n".into(),
            false => table(["MACHINE", "BOUGHT AS", "FLAVOR", "SEEN SINCE", ""], machines.iter().map(row)),
        };
        if !load_balancers.is_empty() {
            text += "\nThese are not on record either. Deploy their applications, or delete each with `noderepo machines release`.\n";
            text += &table(["LOAD BALANCER", "MADE FOR"], load_balancers.iter().map(|(name, id)| [name.clone(), id.clone()]));
        }
        text
    });
    Ok(())
}
