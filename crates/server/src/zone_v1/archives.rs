//! Where logs are kept.

use api::zone_v1::{Archive, Archives, Message, NewArchive};
use types::{Location, abridged};
use zone::ArchiveOwner;

use crate::http::{Answer, ApiError, App, Json, Parameter, Path, Reply, Write, json};

/// The two segments `{kind}/{key}`.
impl crate::http::Segment for ArchiveOwner {
    fn read<'a>(texts: &mut impl Iterator<Item = &'a str>) -> Result<Self, ApiError> {
        match (texts.next().unwrap_or_default(), texts.next().unwrap_or_default()) {
            ("tenant", key) => Ok(Self::Tenant(key.parse()?)),
            ("account", key) => Ok(Self::Account(key.parse()?)),
            (kind, _) => {
                Err(ApiError::not_found(format!("'{}' has no archives; use tenant or account", abridged(kind))))
            }
        }
    }

    fn parameters() -> Vec<Parameter> {
        let schema = |_: &mut _| schemars::json_schema!({"enum": ["tenant", "account"]});
        let kind = Parameter { name: "kind", description: "Whose archive it is", schema };
        vec![kind, Parameter::of::<String>("key", "That tenant or account")]
    }
}

pub(crate) async fn list(app: App) -> Reply<Archives> {
    let show = |(owner, uri)| match owner {
        ArchiveOwner::Tenant(tenant) => Archive { tenant: Some(tenant), account: None, uri },
        ArchiveOwner::Account(account) => Archive { tenant: None, account: Some(account), uri },
    };
    json(&Archives { archives: app.engine.zone().control().archives.clone().into_iter().map(show).collect() })
}

pub(crate) async fn set(write: Write, Path(owner): Path<ArchiveOwner>, Json(new): Json<NewArchive>) -> Answer<Message> {
    change(write, owner, Some(new.uri)).await
}

pub(crate) async fn remove(write: Write, Path(owner): Path<ArchiveOwner>) -> Answer<Message> {
    change(write, owner, None).await
}

pub(crate) async fn change(write: Write, owner: ArchiveOwner, location: Option<Location>) -> Answer<Message> {
    let (verb, done) = if location.is_some() { ("set", "Updated") } else { ("remove", "Removed") };
    let what = format!("{verb} the archive of {owner}");
    let done = match &owner {
        ArchiveOwner::Tenant(tenant) => format!("{done} archive URI for {tenant}"),
        ArchiveOwner::Account(account) => format!("{done} archive URI for {account}"),
    };
    write.message(what, move |draft| rules::archives::set(draft, owner, location).map(|()| done)).await
}
