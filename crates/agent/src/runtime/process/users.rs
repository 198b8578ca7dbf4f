//! Looking up the user of a plain process among the host's users.

use tokio::process::Command;
use types::User;

use crate::command::run_on_host;
use crate::runtime::ownership::Owner;

/// `getent` is asked, since a host may have its users in a directory service.
pub(super) async fn look_up(user: &User) -> Option<Owner> {
    let (name, group) =
        user.as_str().split_once(':').map_or((user.as_str(), None), |(name, group)| (name, Some(group)));
    if let Some(owner) = Owner::by_number(user).filter(|_| group.is_some()) {
        return Some(owner);
    }
    let own = match numbers("passwd", name).await.as_slice() {
        &[uid, gid, ..] => Owner { uid, gid },
        _ => name.parse().ok().map(|uid| Owner { uid, gid: uid })?,
    };
    let Some(group) = group else { return Some(own) };
    Some(Owner { gid: numbers("group", group).await.first().copied().or(group.parse().ok())?, ..own })
}

/// The numbers that follow the name and the password in an entry of a database.
async fn numbers(database: &str, key: &str) -> Vec<u32> {
    let mut command = Command::new("getent");
    command.args(["--", database, key]);
    let entry = run_on_host(command, "").await.unwrap_or_default();
    entry.split(':').skip(2).map_while(|field| field.parse().ok()).collect()
}

#[tokio::test]
async fn a_user_is_found_by_name_or_by_number_with_or_without_a_group() {
    let found = async |user: &str| look_up(&user.parse().unwrap()).await.map(|owner| [owner.uid, owner.gid]);
    assert_eq!(
        [found("root").await, found("root:77").await, found("7654:root").await],
        [[0, 0], [0, 77], [7654, 0]].map(Some)
    );
    assert_eq!([found("7654").await, found("no-such-user").await, found("-s").await], [Some([7654; 2]), None, None]);
}
