//! `archives`.

use api::Client;
use api::zone_v1::{Archive, Archives, NewArchive};

use super::show_message;
use crate::arguments::{ArchiveOwner, ArchivesAction};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<ArchivesAction>, output: &Output) -> Result<(), Problem> {
    let (ArchiveOwner { tenant, account, write }, uri) = match action {
        Some(ArchivesAction::Set { uri, whose }) => (whose, Some(uri)),
        Some(ArchivesAction::Remove(whose)) => (whose, None),
        None => return list(client, output).await,
    };
    if let Some(uri) = uri.as_ref().filter(|uri| !["s3", "file"].contains(&uri.scheme())) {
        return Err(Problem::new(format!("agents cannot upload to {uri}; use s3:// or file://")));
    }
    let is_meant = |archive: &Archive| archive.tenant == tenant && archive.account == account;
    if uri.is_none() && !client.archives().await?.archives.iter().any(is_meant) {
        return Err(Problem::new("there is no such archive to remove; `noderepo archives` lists them"));
    }
    let (kind, key) = tenant.map_or_else(|| ("account", cell(&account)), |tenant| ("tenant", tenant.to_string()));
    let answer = match uri {
        Some(uri) => client.set_archive(kind, &key, &NewArchive { uri }, &write.into()).await?,
        None => client.remove_archive(kind, &key, &write.into()).await?,
    };
    show_message(output, &answer, "");
    Ok(())
}

async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    let row = |Archive { tenant, account, uri }: &Archive| [cell(tenant), cell(account), uri.to_string()];
    output.show(&client.archives().await?, |Archives { archives }| match archives.is_empty() {
        true => "There are no archives. `noderepo archives set URI --tenant NAME` adds one.".into(),
        false => table(["TENANT", "ACCOUNT", "URI"], archives.iter().map(row)),
    });
    Ok(())
}
