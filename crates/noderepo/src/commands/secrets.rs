//! `secrets`.

use std::io::{IsTerminal, Read};

use api::zone_v1::{LARGEST_SECRET, NewSecret, Outcome, Secret, SecretValue, Secrets};
use api::{Client, WriteOptions};

use crate::arguments::{SecretTarget, SecretsAction};
use crate::output::{Output, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<SecretsAction>, output: &Output) -> Result<(), Problem> {
    let (SecretTarget { application, name, write }, secret) = match action {
        None => return list(client, output).await,
        Some(SecretsAction::Set { target, at_once }) => {
            (target, Some(NewSecret { value: read_value(output)?, at_once }))
        }
        Some(SecretsAction::Remove(target)) => (target, None),
    };
    let options = WriteOptions::from(write);
    let (verb, done) = if secret.is_some() { ("set", "set") } else { ("remove", "removed") };
    let outcome = match &secret {
        Some(secret) => client.set_secret(&application, &name, secret, &options).await?,
        None => client.remove_secret(&application, &name, &options).await?,
    };
    // A slip in a name sets another secret, which only this tells from the one that was meant.
    let listed = if secret.is_some() && !options.dry_run { client.secrets().await?.secrets } else { Vec::new() };
    let effect = match listed.iter().find(|it| it.application == application && it.name == name) {
        None => String::new(),
        Some(Secret { nodes: 0, .. }) => " No node uses it yet.".into(),
        Some(Secret { rotation: Some(_), .. }) => " It is rotating, and `noderepo secrets` shows how far.".into(),
        Some(Secret { nodes, .. }) => format!(" It goes to {}.", types::counted(*nodes, "node")),
    };
    output.show(&outcome, |Outcome { changes, .. }| match (changes.is_empty(), options.dry_run) {
        (true, _) => format!("The secret {name} of {application} has that value already."),
        (false, true) => format!("Plan: {verb} the secret {name} of {application}. Nothing was changed."),
        (false, false) => format!("The secret {name} of {application} is {done}.{effect}"),
    });
    Ok(())
}

/// The end of a single line is from the shell or the editor, and no part of the value. Several lines are kept whole.
fn read_value(output: &Output) -> Result<SecretValue, Problem> {
    let input = std::io::stdin();
    let mut text = String::new();
    if input.is_terminal() {
        output.note("type the value, then Enter and Ctrl-D");
    }
    let unreadable = |error| Problem::new(format!("cannot read the value: {error}; encode what is not text as Base64"));
    input.take(2 * LARGEST_SECRET as u64).read_to_string(&mut text).map_err(unreadable)?;
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    Ok(SecretValue(if line.contains('\n') { text } else { line.into() }))
}

async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    let row = |Secret { application, name, set_at, readable, rotation, nodes }: &Secret| {
        let remark = match rotation {
            _ if !readable => "unreadable: restore the server's key file, or set it again".into(),
            Some(awaited) => format!("rotating: {awaited}"),
            None => String::new(),
        };
        [application.to_string(), name.to_string(), format!("{set_at:.0}"), nodes.to_string(), remark]
    };
    output.show(&client.secrets().await?, |Secrets { secrets }| match secrets.is_empty() {
        true => "There are no secrets. Set one with `noderepo secrets set APPLICATION NAME < FILE`.".into(),
        false => table(["APPLICATION", "SECRET", "SET", "NODES", ""], secrets.iter().map(row)),
    });
    Ok(())
}
