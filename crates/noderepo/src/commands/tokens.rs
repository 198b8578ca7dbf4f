//! `tokens`.

use api::{Client, WriteOptions};

use crate::arguments::TokensAction;
use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: TokensAction, output: &Output) -> Result<(), Problem> {
    match action {
        TokensAction::Create { name, write, .. } => {
            let options = WriteOptions::from(write);
            output.show(&client.create_token(&name, &options).await?, |new| match options.dry_run {
                true => format!("Plan: create the token {name}. Nothing was changed."),
                false => new.token.clone(),
            })
        }
        TokensAction::Revoke { name, write } => {
            let options = WriteOptions::from(write);
            output.show(&client.revoke_token(&name, &options).await?, |_| match options.dry_run {
                true => format!("Plan: revoke the token {name}. Nothing was changed."),
                false => format!("The token {name} is revoked."),
            })
        }
    };
    Ok(())
}
