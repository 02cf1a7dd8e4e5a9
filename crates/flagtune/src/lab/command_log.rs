//! The log of every process that is started for a study.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use flagtune_measure::{Finished, Process, ProcessLog};

use crate::own_file::{self, Readers};
use crate::secrets::hide;

const FILE_NAME: &str = "commands.log";

/// The first line, by which the file is known to be flagtune's.
const HEADER: &str =
    "# flagtune's commands: when each ended (UTC), its time, how it ended, and where it ran.\n";

/// Past this many bytes, the older half of the log is dropped.
const LONGEST: usize = 8 << 20;

/// Takes the progress line off a terminal. It is drawn again below the command.
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Debug)]
pub(super) struct CommandLog {
    path: Mutex<PathBuf>,
    is_verbose: bool,
}

impl CommandLog {
    /// Where the log in `folder` is, or will be.
    pub fn path(folder: &Path) -> PathBuf {
        let is_own =
            |path: &Path| own_file::opening(path, HEADER.len() as u64) == HEADER.as_bytes();
        own_file::place(&folder.join(FILE_NAME), is_own)
    }

    /// Goes on with the log in `folder`. One that `is_verbose` writes to stderr too.
    pub fn new(folder: &Path, is_verbose: bool) -> Self {
        Self { path: Mutex::new(Self::path(folder)), is_verbose }
    }

    fn append(&self, line: &str) -> io::Result<()> {
        let path = self.path.lock().unwrap_or_else(PoisonError::into_inner);
        if !path.exists() {
            own_file::replace(&path, HEADER.as_bytes(), Readers::User)?;
        }
        let mut file = File::options().append(true).open(&*path)?;
        file.write_all(line.as_bytes())?;
        if file.metadata()?.len() <= LONGEST as u64 {
            return Ok(());
        }
        let text = fs::read(&*path)?;
        let newer = flagtune_measure::last_words(&text, LONGEST / 2);
        own_file::replace(&path, [HEADER, &newer].concat().as_bytes(), Readers::User)
    }
}

impl ProcessLog for CommandLog {
    /// A log that cannot be written must not end the study.
    fn record(&self, process: &Process, outcome: &io::Result<Finished>) {
        let line = line(process, outcome);
        let _ = self.append(&line);
        if self.is_verbose {
            let clear = if io::stderr().is_terminal() { CLEAR_LINE } else { "" };
            let _ = write!(io::stderr(), "{clear}{line}");
        }
    }
}

fn line(process: &Process, outcome: &io::Result<Finished>) -> String {
    let (seconds, ending) = match outcome {
        Ok(finished) => (finished.wall.as_secs_f64(), finished.ending.to_string()),
        Err(error) => (0.0, format!("did not start ({error})")),
    };
    let folder = process.cwd.as_deref().unwrap_or(Path::new(".")).display();
    // Quotes would disguise a secret, so each word is searched first. The whole line is searched
    // too, since an option and its value may be two words.
    let words = iter::once(&process.program).chain(&process.args);
    let words: Vec<_> = words.map(|word| quoted(&hide(&word.to_string_lossy()))).collect();
    let now = jiff::Timestamp::now();
    let text = format!("{now:.3} {seconds:8.3}s {ending} in {folder}: {}", words.join(" "));
    hide(&text).replace('\n', "\\n") + "\n"
}

/// Leaves the `=` and `,` of options bare, which a library's quoting does not.
fn quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "-_=,./:+@%".contains(it);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_its_header_and_its_newer_lines_whole() {
        let folder = tempfile::tempdir().unwrap();
        let log = CommandLog::new(folder.path(), false);
        let line = |digit: usize| digit.to_string().repeat(LONGEST / 5) + "\n";
        (1..=5).for_each(|digit| log.append(&line(digit)).unwrap());
        let text = fs::read_to_string(folder.path().join(FILE_NAME)).unwrap();
        assert!(text == [HEADER, &line(4), &line(5)].concat());
    }
}
