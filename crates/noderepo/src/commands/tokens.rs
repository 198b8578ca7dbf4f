//! `tokens`.

use api::zone_v1::{Token, TokenRequest, Tokens};
use api::{Client, WriteOptions};

use crate::arguments::TokensAction;
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<TokensAction>, output: &Output) -> Result<(), Problem> {
    let say = |options: &WriteOptions, plan: String, done: String| match options.dry_run {
        true => format!("Plan: {plan}. Nothing was changed."),
        false => done,
    };
    match action {
        None => output.show(&client.tokens().await?, |Tokens { tokens }| {
            table(["TOKEN", "ROLE", "FOR", "EXPIRES"], tokens.iter().map(row))
        }),
        Some(TokensAction::Create { name, role, tenant, host, expires_in, write }) => {
            let request = TokenRequest { role, tenant, host, expires_in };
            let options = write.into();
            let new = client.create_token(&name, &request, &options).await?;
            output.show(&new, |new| say(&options, format!("create the token {name}"), new.token.clone()))
        }
        Some(TokensAction::Expire { name, after, write }) => {
            let options = write.into();
            let when = after.duration().map_or("never".into(), |_| format!("in {after}"));
            output.show(&client.expire_token(&name, after, &options).await?, |_| {
                say(&options, format!("the token {name} expires {when}"), format!("The token {name} expires {when}."))
            })
        }
        Some(TokensAction::Revoke { name, agent, write }) => {
            let options = write.into();
            let (outcome, what) = match (name, agent) {
                (Some(name), _) => (client.revoke_token(&name, &options).await?, name.to_string()),
                (_, Some(host)) => (client.revoke_agent(&host, &options).await?, format!("of the agent of {host}")),
                _ => return Err(Problem::new("name a token, or give --agent")),
            };
            output.show(&outcome, |_| {
                say(&options, format!("revoke the token {what}"), format!("The token {what} is revoked."))
            })
        }
    };
    Ok(())
}

fn row(Token { name, role, tenant, host, expires, expired }: &Token) -> [String; 4] {
    let expiry = expires.map_or("never".into(), |at| format!("{at:.0}{}", if *expired { ", expired" } else { "" }));
    [name.clone(), role.to_string(), cell(tenant) + &cell(host), expiry]
}
