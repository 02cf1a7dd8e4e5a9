//! A private copy of a study's database, for reading it where no lock keeps its writer waiting.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use flagtune_measure::private_folder_in;
use tempfile::TempDir;

use super::{BUSY_TIMEOUT, FILE_NAME, JOURNAL_NAME};

/// Copies the database and its journal as they were at one moment. That is what a crash at that
/// moment would have left, so SQLite can undo in the copy whatever was half written.
pub(super) fn snapshot(study: &Path) -> io::Result<TempDir> {
    let read = || {
        let journal = match fs::read(study.join(JOURNAL_NAME)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            journal => journal?,
        };
        io::Result::Ok((journal, fs::read(study.join(FILE_NAME))?))
    };
    let started = Instant::now();
    loop {
        let files = read()?;
        if files == read()? {
            let copy = private_folder_in(env::temp_dir())?;
            fs::write(copy.path().join(JOURNAL_NAME), files.0)?;
            fs::write(copy.path().join(FILE_NAME), files.1)?;
            return Ok(copy);
        } else if started.elapsed() > BUSY_TIMEOUT {
            return Err(io::Error::other("it is being written without a break"));
        }
        thread::sleep(Duration::from_millis(10));
    }
}
