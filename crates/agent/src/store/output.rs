//! What a service has printed and logged.

use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::disk::{naming, unless_absent};
use super::node::{NodeFolder, OLDER_OUTPUT, OUTPUT, Subfolder};

const OUTPUT_START: &str = "output-start.json";
const LARGEST_OUTPUT: u64 = 16 << 20;

impl NodeFolder {
    pub(crate) fn output(&self) -> PathBuf {
        self.file(OUTPUT)
    }

    /// Opens the output for appending. It is private, since a service may print its secrets.
    pub(crate) fn open_output(&self) -> io::Result<File> {
        let file = File::options().create(true).append(true).open(self.output()).map_err(naming(&self.output()))?;
        file.set_permissions(Permissions::from_mode(0o600)).map(|()| file)
    }

    /// Makes the older output private. Version 1 of the folder relied on the mode of the node's folder for that.
    pub(crate) fn close_older_output(&self) -> io::Result<()> {
        unless_absent(std::fs::set_permissions(self.file(OLDER_OUTPUT), Permissions::from_mode(0o600))).map(drop)
    }

    /// Hides the output up to now, which is another release's and may have secrets that have been replaced.
    pub(crate) fn close_output(&self) -> io::Result<()> {
        match unless_absent(self.disk.metadata(&self.output()))? {
            Some(output) => self.disk.save_json(&self.file(OUTPUT_START), &output.length),
            None => Ok(()),
        }
    }

    /// The last complete lines of the service's output. There are none if it is unknown where this release's begin.
    pub(crate) fn last_output(&self) -> Option<String> {
        const READ: u64 = 4096;
        let mut file = File::open(self.output()).ok()?;
        let mut bytes = Vec::new();
        let length = file.metadata().ok()?.len();
        let first = self.disk.read_json::<u64>(&self.file(OUTPUT_START)).ok()?;
        let first = first.filter(|&first| first <= length).unwrap_or(0);
        let start = file.seek(SeekFrom::Start(length.saturating_sub(READ).max(first))).ok()?;
        file.take(READ).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(if start > first { text.split_once('\n')?.1 } else { &text }.trim().into())
    }

    pub(crate) fn has_long_output(&self) -> bool {
        self.disk.metadata(&self.output()).is_ok_and(|output| output.length > LARGEST_OUTPUT)
    }

    /// Moves the end of the output to the older file. A process keeps the output open, so it is truncated in place, and
    /// that is done even if there is no room for the copy.
    pub(crate) fn rotate_output(&self) -> io::Result<()> {
        let mut output = File::options().read(true).write(true).open(self.output())?;
        let mut copy = || {
            output.seek(SeekFrom::End(-LARGEST_OUTPUT.cast_signed()))?;
            let mut older = File::create(self.file(OLDER_OUTPUT))?;
            older.set_permissions(Permissions::from_mode(0o600))?;
            io::copy(&mut (&output).take(LARGEST_OUTPUT), &mut older)
        };
        let copied = copy();
        output.set_len(0).and(copied).and(self.delete(OUTPUT_START))
    }

    /// The files that the service has logged to, by their names below the node's folder.
    pub(crate) fn logs(&self) -> Vec<(String, PathBuf)> {
        let found =
            [Subfolder::Logs.name(), OUTPUT, OLDER_OUTPUT].into_iter().flat_map(|it| WalkDir::new(self.file(it)));
        let files = found.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
        files.filter_map(|path| Some((path.strip_prefix(self.path()).ok()?.display().to_string(), path))).collect()
    }
}
