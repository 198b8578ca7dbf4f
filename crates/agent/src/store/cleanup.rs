//! Keeping logs from filling the disk. The cleanup never enters a data folder.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::node::ARCHIVE;
use super::{Store, Subfolder};

/// The shares of the disk at which deleting begins and ends.
const FULL: f64 = 0.8;
const ROOMY: f64 = 0.7;

/// A log that was written to more lately may be open, and deleting it would free nothing.
const OLD: Duration = Duration::from_hours(24);

/// Deletes old logs if the disk is nearly full, and blocks meanwhile. Says whether the disk is still nearly full.
pub(crate) fn clean_up(root: &Path) -> bool {
    let used =
        || rustix::fs::statvfs(root).map_or(0.0, |disk| 1.0 - disk.f_bavail as f64 / disk.f_blocks.max(1) as f64);
    delete_old_logs(root, used, SystemTime::now());
    used() > FULL
}

fn delete_old_logs(root: &Path, used: impl Fn() -> f64, now: SystemTime) {
    let store = Store::unlocked(root.into());
    let nodes = store.nodes();
    if used() <= FULL {
        return;
    }
    let dated = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry)))
    };
    let logs = nodes.iter().flat_map(|node| dated(&node.subfolder(Subfolder::Logs)).collect::<Vec<_>>());
    let old_logs = logs.filter(|(at, entry)| *at + OLD < now && entry.file_type().is_ok_and(|it| it.is_file()));
    let mut spare = Vec::from_iter(dated(&root.join(ARCHIVE)).chain(old_logs));
    spare.sort_by_key(|(at, _)| *at);
    for (_, entry) in spare.iter().take_while(|_| used() > ROOMY) {
        tracing::info!(path = %entry.path().display(), "deleting old logs, since the disk is nearly full");
        let _ = store.disk.delete(&entry.path());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_loses_its_oldest_logs_until_there_is_room_and_never_its_data() {
        let root = tempfile::tempdir().unwrap();
        let now = SystemTime::now();
        let files = [("data/rows", 9), ("logs/a.log", 5), ("logs/b.log", 4), ("logs/c.log", 3), ("logs/open.log", 0)];
        let paths = files.map(|(name, days)| {
            let path = root.path().join("nodes/n").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::File::create(&path).unwrap().set_modified(now - days * OLD).unwrap();
            path
        });
        let left = || paths.each_ref().map(|path| path.exists());
        let fills = |each: f64| move || each * left().into_iter().filter(|&exists| exists).count() as f64;

        delete_old_logs(root.path(), fills(0.15), now);
        assert_eq!(left(), [true; 5]);
        delete_old_logs(root.path(), fills(0.18), now);
        assert_eq!(left(), [true, false, false, true, true]);
        delete_old_logs(root.path(), fills(1.0), now);
        assert_eq!(left(), [true, false, false, false, true]);
    }
}
