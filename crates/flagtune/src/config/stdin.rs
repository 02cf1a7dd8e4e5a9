//! Giving the workloads what flagtune itself has on standard input.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Config;
use crate::error::{Error, Result, refuse};

/// The file in a study that has what the baseline read from a pipe.
pub(crate) const KEPT_STDIN: &str = "flagtune-stdin";

impl Config {
    /// Gives every run of a workload this process's standard input, unless that is a terminal or the
    /// options name a file instead.
    pub fn with_own_stdin(mut self) -> Result<Self> {
        let failed = || Error::io("cannot look at standard input");
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned().map_err(failed())?);
        let kind = input.metadata().map_err(failed())?.file_type();
        if self.options.stdin.is_some() || !(kind.is_file() || kind.is_fifo() || kind.is_socket()) {
            return Ok(self);
        }
        if let Some(path) = path_of_unread(&mut input) {
            self.options.stdin = Some(path.strip_prefix(&self.root).unwrap_or(&path).into());
        } else if !self.options.runs_elsewhere() {
            self.options.stdin = Some(self.options.study_folder().join(KEPT_STDIN));
            self.takes_own_stdin = true;
        } else if has_data(&input) {
            refuse!(
                "standard input is a pipe, which other machines cannot read. If the workloads need \
                 it, save it and give --stdin FILE; if not, add </dev/null"
            );
        }
        Ok(self)
    }

    /// The file that the options give for standard input.
    pub(crate) fn stdin_file(&self) -> Result<Option<PathBuf>> {
        let Some(named) = &self.options.stdin else { return Ok(None) };
        let file = self.root.join(named);
        match file.metadata() {
            Ok(kind) if kind.is_file() || kind.file_type().is_char_device() => Ok(Some(file)),
            // A pipe is kept only if the baseline read it.
            Err(_) if named.ends_with(KEPT_STDIN) => Ok(None),
            _ => refuse!("there is no file {} for --stdin", named.display()),
        }
    }
}

/// A here-document has no path, and a file that a script is part-way through must not start over.
fn path_of_unread(input: &mut File) -> Option<PathBuf> {
    let path = fs::read_link("/proc/self/fd/0").ok()?;
    let (named, open) = (path.metadata().ok()?, input.metadata().ok()?);
    let is_same = open.is_file() && (named.dev(), named.ino()) == (open.dev(), open.ino());
    (is_same && input.stream_position().ok()? == 0).then_some(path)
}

/// Waits a moment, since whatever fills a pipe starts at the same time as flagtune.
fn has_data(input: &File) -> bool {
    let moment = Timespec { tv_sec: 1, tv_nsec: 0 };
    let _ = poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&moment));
    rustix::io::ioctl_fionread(input).is_ok_and(|bytes| bytes > 0)
}
