//! Transfers between two folders, over loopback.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, XattrFlags, lgetxattr, lsetxattr, mknodat};

use super::*;
use crate::applying::Writer;
use crate::attributes::Privilege;
use crate::blocks::{BLOCK, Hashing};
use crate::messages::Change;
use crate::walk::TreePath;

const KEY: Key = [7; 32];

struct Fixture {
    home: tempfile::TempDir,
    listener: Arc<Listener>,
    expected: Option<Expected>,
}

impl Fixture {
    fn new() -> Self {
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let mut fixture = Self { home: tempfile::tempdir().unwrap(), listener, expected: None };
        fs::create_dir(fixture.path("source")).unwrap();
        fixture.restart_target(None);
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn restart_target(&mut self, most_bytes: Option<u64>) {
        while self.expected.as_ref().is_some_and(|expected| !expected.close()) {
            std::thread::yield_now();
        }
        let [incoming, arrived, cache] = ["incoming", "arrived", "cache"].map(|name| self.path(name));
        let destination = Destination { incoming, arrived, cache, most_bytes };
        self.expected = Some(self.listener.clone().expect("t", &KEY, destination).unwrap());
    }

    fn sender_with(&self, key: Key, bytes_per_second: Option<u64>) -> Sender {
        let address = self.listener.address().unwrap();
        Sender::new(self.path("source"), Route { name: "t".into(), address, key, bytes_per_second })
    }

    /// Makes a live pass, and returns the bytes that it has sent.
    fn live_pass(&self) -> u64 {
        let sender = self.sender_with(KEY, None);
        sender.live_pass().unwrap();
        sender.progress().sent
    }

    #[track_caller]
    fn final_pass(&self) -> u64 {
        let sender = self.sender_with(KEY, None);
        sender.final_pass().unwrap();
        let [source, copy] = ["source", "arrived"].map(|name| describe(&self.path(name)));
        assert!(
            source == copy,
            "{:?}",
            source.iter().zip(&copy).find(|(a, b)| a != b).map(|(a, b)| (a.0, &a.1.0, &b.1.0))
        );
        sender.progress().sent
    }
}

/// Everything about a tree that a copy must keep, found without this crate.
fn describe(top: &Path) -> BTreeMap<PathBuf, (String, Vec<u8>)> {
    let mut first_names = BTreeMap::new();
    let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(top).unwrap().to_owned();
        let it = entry.path().symlink_metadata().unwrap();
        let first = first_names.entry(it.ino()).or_insert(path.clone());
        let mut value = [0; 16];
        let note = lgetxattr(entry.path(), "user.note", &mut value).ok().map(|length| value[..length].to_vec());
        let facts =
            (it.mode(), it.uid(), it.gid(), it.modified().unwrap(), first, note, fs::read_link(entry.path()).ok());
        let facts = format!("{facts:?}");
        (path, (facts, if it.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() }))
    };
    entries.map(describe).collect()
}

fn noise(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

fn writable(path: impl AsRef<Path>) -> File {
    File::options().write(true).create(true).truncate(false).open(path).unwrap()
}

/// Lets the files that have been written so far get stamps.
fn let_a_tick_pass() {
    std::thread::sleep(Duration::from_millis(40));
}

#[test]
fn a_copy_keeps_names_modes_owners_times_attributes_links_and_holes() {
    let fixture = Fixture::new();
    let at = |name: &str| fixture.path("source").join(name);
    fs::create_dir_all(at("a/b")).unwrap();
    fs::write(at("a").join(OsStr::from_bytes(b"caf\xe9\n")), "latin").unwrap();
    fs::write(at("a/b/rows"), "rows").unwrap();
    fs::write(at("a.b"), "").unwrap();
    fs::write(at("zeros"), vec![0; 1 << 20]).unwrap();
    fs::hard_link(at("a/b/rows"), at("twin")).unwrap();
    symlink("/etc/passwd", at("link")).unwrap();
    mknodat(CWD, at("pipe"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let sparse = writable(at("sparse"));
    sparse.set_len(40 << 20).unwrap();
    sparse.write_all_at(b"island", 20 << 20).unwrap();
    drop(sparse);
    for name in ["a", "twin"] {
        lsetxattr(at(name), "user.note", b"kept", XattrFlags::empty()).unwrap();
    }
    for name in ["a", "twin", "link"].into_iter().filter(|_| Privilege::own() == Privilege::Root) {
        lchown(at(name), Some(4321), Some(1234)).unwrap();
    }
    fs::set_permissions(at("twin"), Permissions::from_mode(0o4550)).unwrap();
    fs::set_permissions(at("a/b"), Permissions::from_mode(0o500)).unwrap();

    fixture.live_pass();
    assert_eq!(fixture.final_pass(), 0);
    let sectors = |name: &str| fixture.path("arrived").join(name).metadata().unwrap().blocks();
    assert!(sectors("sparse") <= 16 && sectors("zeros") >= 2048);
}

#[test]
fn only_the_blocks_that_differ_are_sent_also_after_both_ends_have_restarted() {
    let mut fixture = Fixture::new();
    let file = writable(fixture.path("source/table"));
    file.write_all_at(&noise(&mut fastrand::Rng::with_seed(1), 3 << 20), 0).unwrap();
    assert_eq!(fixture.live_pass(), 3 << 20);
    file.write_all_at(b"new", 1 << 20).unwrap();
    assert_eq!(fixture.live_pass(), BLOCK as u64);
    fixture.restart_target(None);
    file.write_all_at(b"newer", 2 << 20).unwrap();
    drop(file);
    assert_eq!(fixture.final_pass(), BLOCK as u64);
}

#[test]
fn a_change_that_keeps_size_and_time_is_found_at_either_end() {
    for end in ["source", "incoming"] {
        for length in [10, 100_000] {
            let fixture = Fixture::new();
            fs::write(fixture.path("source/table"), vec![1; length]).unwrap();
            let_a_tick_pass();
            fixture.live_pass();
            let_a_tick_pass();
            let file = writable(fixture.path(end).join("table"));
            let modified = file.metadata().unwrap().modified().unwrap();
            file.write_all_at(b"x", 5).and_then(|()| file.set_modified(modified)).unwrap();
            drop(file);
            assert!(fixture.final_pass() > 0);
        }
    }
}

#[test]
fn a_write_through_a_mapping_is_found() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};
    let fixture = Fixture::new();
    fs::write(fixture.path("source/table"), vec![1; 100_000]).unwrap();
    let script = "import mmap, sys\nfile = open(sys.argv[1], 'r+b')\npages = mmap.mmap(file.fileno(), 0)\n\
        for line in sys.stdin:\n  pages[5] += 1\n  print(flush=True)";
    let mut python = Command::new("python3");
    python.args(["-c", script]).arg(fixture.path("source/table")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut service = python.spawn().unwrap();
    let mut answers = BufReader::new(service.stdout.take().unwrap()).lines();
    let mut write = || service.stdin.as_ref().unwrap().write_all(b"\n").map(|()| answers.next()).unwrap();
    write();
    let_a_tick_pass();
    fixture.live_pass();
    write();
    service.wait().unwrap();
    assert_eq!(fixture.final_pass(), BLOCK as u64);
}

fn change_at_random(top: &Path, rng: &mut fastrand::Rng) {
    let mut path =
        || (0..rng.usize(1..=3)).fold(top.to_owned(), |path, _| path.join(["a", "b", "a.b"][rng.usize(..3)]));
    let (path, other) = (path(), path());
    let is_plain = path.ancestors().all(|it| !it.is_symlink());
    let open = || File::options().write(true).create(true).truncate(false).open(&path);
    // Many changes do not fit what is there, and fail.
    let _ = match rng.u8(..10) {
        _ if !is_plain => fs::remove_file(&path),
        0 | 1 => fs::create_dir_all(&path),
        2 => fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)),
        3 => fs::rename(&path, other),
        4 => fs::hard_link(other, &path),
        5 => symlink(format!("missing-{}", rng.u8(..2)), &path),
        6 => open().and_then(|file| file.set_len(rng.u64(..4) * 8192 + rng.u64(..2))),
        7 => lsetxattr(&path, "user.note", &[rng.u8(..)], XattrFlags::empty()).map_err(Into::into),
        _ => {
            let [length, offset] = [(); 2].map(|()| 1 << rng.u32(..20));
            let bytes = if rng.bool() { noise(rng, length) } else { vec![0; length] };
            open().and_then(|file| file.write_all_at(&bytes, offset as u64 - 1))
        }
    };
}

#[test]
fn a_tree_that_changes_between_and_during_passes_arrives_as_it_was_at_the_end() {
    for seed in 0..30 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut fixture = Fixture::new();
        let source = fixture.path("source");
        for _ in 0..4 {
            std::thread::scope(|scope| {
                scope.spawn(|| fixture.live_pass());
                (0..30).for_each(|_| change_at_random(&source, &mut rng));
            });
            match rng.u8(..4) {
                0 => fixture.restart_target(None),
                1 => drop(fixture.live_pass()),
                _ => drop(fixture.final_pass()),
            }
        }
        fixture.final_pass();
    }
}

#[test]
fn a_sender_with_another_key_is_refused_and_so_is_any_once_the_transfer_is_closed() {
    let fixture = Fixture::new();
    assert!(matches!(fixture.sender_with([8; 32], None).live_pass(), Err(Error::Connection(_))));
    fixture.expected.as_ref().unwrap().close();
    assert!(matches!(fixture.sender_with(KEY, None).live_pass(), Err(Error::Connection(_))));
    assert!(!fixture.path("incoming").exists());
}

#[test]
fn a_tree_that_is_too_large_is_refused_before_anything_is_sent() {
    let mut fixture = Fixture::new();
    fs::write(fixture.path("source/table"), vec![1; 3_000_000]).unwrap();
    fixture.restart_target(Some(1_000_000));
    let refusal = fixture.sender_with(KEY, None).live_pass().unwrap_err().to_string();
    assert!(refusal.contains("has a disk_gb of 1 MB, and the data takes 4 MB"), "{refusal}");
    assert!(!fixture.path("incoming/table").exists());
}

#[test]
fn a_frame_is_compressed_only_if_that_pays_and_is_read_back_either_way() {
    for (text, pays) in [(b"row ".repeat(1000), true), (noise(&mut fastrand::Rng::with_seed(1), 4000), false)] {
        let mut wire = wire::Wire::new(std::collections::VecDeque::new());
        wire.push(&text).unwrap();
        assert_eq!((wire.compress().unwrap(), wire.flush().unwrap() < 100), (pays, pays));
        assert_eq!(wire.receive::<Vec<u8>>().unwrap(), text);
    }
}

#[test]
fn a_pass_that_is_cancelled_on_its_way_is_taken_up_where_it_ended() {
    let fixture = Fixture::new();
    fs::write(fixture.path("source/table"), noise(&mut fastrand::Rng::with_seed(1), 16 << 20)).unwrap();
    let sender = fixture.sender_with(KEY, Some(2_000_000));
    std::thread::scope(|scope| {
        let pass = scope.spawn(|| sender.live_pass());
        while sender.progress().sent < 1 << 20 {
            std::thread::sleep(Duration::from_millis(5));
        }
        sender.cancel();
        assert!(matches!(pass.join().unwrap(), Err(Error::Cancelled)));
    });
    assert!((1..16 << 20).contains(&fixture.final_pass()));
}

#[test]
fn nothing_that_the_source_names_lands_outside_the_tree() {
    let fixture = Fixture::new();
    fs::create_dir(fixture.path("incoming")).unwrap();
    fs::write(fixture.path("source/precious"), "precious").unwrap();
    let before = describe(&fixture.path("source"));
    let cache = cache::Cache::new(&fixture.path("cache"), Hashing::new(&KEY)).unwrap();
    let mut writer = Writer::new(Arc::new(File::open(fixture.path("incoming")).unwrap().into()), &cache);
    let path = |names: &[&str]| names.iter().fold(TreePath::default(), |path, name| path.join(name.as_bytes()));
    let attributes =
        || Privilege::own().attributes(&rustix::fs::stat(fixture.path("cache")).unwrap(), Default::default());
    for (name, target) in [("door", "../source"), ("window", "../source/precious")] {
        writer.apply(Change::MakeSymlink(path(&[name]), target.into(), attributes())).unwrap();
    }
    let absolute = fixture.path("source/precious").display().to_string();
    let ways = [&["..", "source", "precious"][..], &["../source/precious"], &[&absolute], &["door", "precious"]];
    for way in ways.map(path) {
        writer.apply(Change::Remove(way.clone())).unwrap_err();
        writer.apply(Change::Link { path: path(&["stolen"]), first: way.clone() }).unwrap_err();
        writer.apply(Change::OpenFile { path: way, size: 0, is_new: false, is_sparse: false }).unwrap_err();
    }
    writer.apply(Change::OpenFile { path: path(&["window"]), size: 0, is_new: false, is_sparse: false }).unwrap_err();
    writer.apply(Change::CloseFolder(path(&["door"]), attributes())).unwrap_err();
    writer.apply(Change::Remove(path(&["door"]))).unwrap();
    assert_eq!(describe(&fixture.path("source")), before);
}

#[test]
fn a_final_pass_fails_while_a_file_is_open_for_writing_and_not_for_a_reader() {
    let fixture = Fixture::new();
    let path = fixture.path("source").join("log");
    let writer = writable(&path);
    let _reader = File::open(&path).unwrap();
    assert!(matches!(fixture.sender_with(KEY, None).final_pass(), Err(Error::InUse { .. })));
    drop(writer);
    fixture.final_pass();
}

#[test]
fn a_write_that_is_under_way_during_a_live_pass_arrives_whole() {
    let fixture = Fixture::new();
    let path = fixture.path("source").join("table");
    fs::write(&path, vec![1; 64 << 20]).unwrap();
    let new = vec![2; 64 << 20];
    std::thread::scope(|scope| {
        let write = scope.spawn(|| writable(&path).write_all_at(&new, 0).unwrap());
        while !write.is_finished() {
            fixture.live_pass();
        }
    });
    fixture.final_pass();
}

#[test]
fn a_link_that_would_lead_back_to_the_original_is_refused_before_the_service_stops() {
    let fixture = Fixture::new();
    symlink(fixture.path("source/table"), fixture.path("source/current")).unwrap();
    let error = fixture.sender_with(KEY, None).live_pass().unwrap_err().to_string();
    assert!(error.contains("./current: it links into the folder"), "{error}");
}
