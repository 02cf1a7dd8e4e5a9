//! The study on disk: one SQLite file, written by one process at a time. The only SQL is here.

mod campaign;
mod claim;
mod folder;
mod lock;
mod migrate;
mod ordering;
mod scrub;
mod snapshot;
mod steps;
mod trial;

use std::cell::RefCell;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::Duration;
use std::{env, io};

use flagtune_measure::private_folder_in;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub(crate) use self::campaign::{Allowance, Campaign};
pub(crate) use self::claim::CLAIMS;
use self::claim::Claim;
pub(crate) use self::lock::Lock;
use self::migrate::{FORMAT, migrate};
use self::snapshot::snapshot;
use self::steps::Steps;
use crate::error::{Error, Result, refuse};
use crate::secrets::hide_in_json;

const FILE_NAME: &str = "study.db";
const JOURNAL_NAME: &str = "study.db-journal";

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// The ways in which SQLite can use a file: with the locks of `fcntl`, or with none.
const LOCKING: &str = "unix";
const NO_LOCKING: &str = "unix-none";

/// As `schema.sql` sets it.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"flgt");

pub(crate) struct Store {
    connection: Connection,
    folder: PathBuf,
    steps: RefCell<Steps>,
    /// That of the lock that it was created under, while that is held.
    claim: Weak<Claim>,
    /// Holds the database if that is a copy of the study's.
    copy: Option<TempDir>,
}

impl Store {
    /// Opens or starts the study in `folder`, for the holder of its lock.
    pub fn create(lock: &Lock) -> Result<Self> {
        // SQLite would let others read it, and gives its journal the same permissions. Whatever stops
        // this, SQLite reports.
        let path = lock.folder().join(FILE_NAME);
        drop(File::options().write(true).create_new(true).mode(0o600).open(path));
        let locking = if lock.is_enforced { LOCKING } else { NO_LOCKING };
        let store = Self::connect(lock.folder(), None, OpenFlags::default(), locking)?;
        let store = Self { claim: lock.claim(), ..store };
        let verdict: String =
            store.sql(|db| db.query_one("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if verdict != "ok" {
            return Err(damaged(&store.folder, &verdict));
        }
        store.sql(scrub::scrub)?;
        Ok(store)
    }

    /// Opens a study that exists, also while it is being tuned.
    pub fn open(named: &Path) -> Result<Self> {
        let folder = &folder::resolve(named);
        if !Self::exists(named) {
            refuse!(
                "there is no study in {}; run `flagtune tune`, or give --study",
                named.display()
            );
        }
        // Writable if possible, to roll back what a killed writer left half done.
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        if lock::locks_reach_writer(folder) {
            return Self::connect(folder, None, flags, LOCKING);
        }
        // In place, SQLite would take a living writer for a killed one, and undo its work.
        let copy = snapshot(folder).map_err(cannot_copy(folder))?;
        Self::connect(folder, Some(copy), flags, NO_LOCKING)
    }

    pub fn exists(named: &Path) -> bool {
        fs::metadata(folder::resolve(named).join(FILE_NAME)).is_ok()
    }

    /// `copy` holds a database to use in place of the study's own.
    fn connect(
        folder: &Path,
        copy: Option<TempDir>,
        flags: OpenFlags,
        locking: &str,
    ) -> Result<Self> {
        let file = copy.as_ref().map_or(folder, TempDir::path).join(FILE_NAME);
        let connection =
            Connection::open_with_flags_and_vfs(file, flags - OpenFlags::SQLITE_OPEN_URI, locking);
        let connection = connection.map_err(|error| explain(folder, &error))?;
        let (steps, claim) = Default::default();
        let mut store = Self { connection, folder: folder.into(), steps, claim, copy };
        let (application, version, tables): (i32, u32, u32) = store.sql(|db| {
            db.busy_timeout(BUSY_TIMEOUT)?;
            let identity = "SELECT *, (SELECT count(*) FROM sqlite_schema) \
                            FROM pragma_application_id, pragma_user_version";
            db.query_one(identity, [], |row| row.try_into())
        })?;
        if version as usize > FORMAT {
            return Err(Error::Failed(format!(
                "the study in {} has format {version}, from a newer flagtune than this one (format \
                 {}); upgrade flagtune, or choose another --study",
                folder.display(),
                FORMAT,
            )));
        }
        if application != APPLICATION_ID && tables > 0 {
            return Err(damaged(folder, "it is some other program's database"));
        }
        store.sql(|db| {
            // A write-ahead log needs shared memory, which a cluster's file system does not give.
            db.pragma_update(None, "journal_mode", "TRUNCATE")?;
            db.pragma_update(None, "synchronous", "NORMAL")
        })?;
        if version as usize != FORMAT {
            if store.sql(|db| db.is_readonly(MAIN_DB))? {
                store.move_to_a_copy()?;
            }
            store.sql(migrate)?;
        }
        // Writes to a copy would be lost with it.
        store.sql(|db| db.pragma_update(None, "query_only", store.copy.is_some()))?;
        Ok(store)
    }

    /// Lets a study that cannot be written be migrated, and so read.
    fn move_to_a_copy(&mut self) -> Result<()> {
        let copy = private_folder_in(env::temp_dir()).map_err(cannot_copy(&self.folder))?;
        let file = copy.path().join(FILE_NAME);
        self.connection = self.sql(|db| {
            db.execute("VACUUM INTO ?", [file.to_string_lossy()])?;
            Connection::open(&file)
        })?;
        self.copy = Some(copy);
        Ok(())
    }

    /// The study itself, for the holder of its lock, if this is only a copy.
    fn original(&self) -> Option<Result<Self>> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        self.copy.as_ref().map(|_| Self::connect(&self.folder, None, flags, NO_LOCKING))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn sql<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        if self.claim.upgrade().is_some_and(|claim| claim.is_lost()) {
            return Err(Error::Failed(format!(
                "another flagtune took over the study in {} while this one was suspended",
                self.folder.display()
            )));
        }
        work(&self.connection).map_err(|error| explain(&self.folder, &error))
    }
}

fn cannot_copy(folder: &Path) -> impl FnOnce(io::Error) -> Error {
    Error::io(format!("cannot copy the study in {}", folder.display()))
}

fn explain(folder: &Path, error: &rusqlite::Error) -> Error {
    let advice = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "finished trials are kept, so free some space and run the same command"
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "check its permissions, or choose another --study"
        }
        Some(ErrorCode::DatabaseBusy) => "another program has it locked",
        _ => return damaged(folder, &error.to_string()),
    };
    Error::Failed(format!("cannot use the study in {}: {error}; {advice}", folder.display()))
}

fn damaged(folder: &Path, how: &str) -> Error {
    Error::Failed(format!(
        "the study {} is damaged ({how}). It was left as it is: move it away, or choose another \
         --study",
        folder.join(FILE_NAME).display(),
    ))
}

/// With secrets hidden.
fn to_json(value: &impl Serialize) -> String {
    hide_in_json(&serde_json::to_string(value).expect("records are plain data")).into()
}

/// A NULL column reads as JSON's `null`.
fn from_json<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    let value = row.get_ref(column)?;
    let json = value.as_str_or_null()?.unwrap_or("null");
    // An earlier release may have stored secrets. Only the options need them, to be run again.
    let is_shown = ["setup", "conclusion", "standing", "rejection", "step"].contains(&column);
    serde_json::from_str(&if is_shown { hide_in_json(json) } else { json.into() }).map_err(
        |error| rusqlite::Error::FromSqlConversionFailure(0, value.data_type(), error.into()),
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    const FORMAT_1: &str = include_str!("../../tests/studies/format-1.sql");

    #[test]
    fn a_new_or_old_study_can_be_opened_by_several_at_once() {
        for dump in ["", FORMAT_1].repeat(10) {
            let folder = tempfile::tempdir().unwrap();
            drop(Lock::take(folder.path(), Path::new("/")).unwrap());
            Connection::open(folder.path().join(FILE_NAME)).unwrap().execute_batch(dump).unwrap();
            let together = Barrier::new(4);
            thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| {
                        together.wait();
                        let campaign = Store::open(folder.path()).unwrap().current().unwrap();
                        assert_eq!(campaign.is_none(), dump.is_empty());
                    });
                }
            });
        }
    }

    /// Permissions would not stop root, so the connection itself is read-only.
    #[test]
    fn a_read_only_study_of_format_1_is_read_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(FILE_NAME);
        Connection::open(&file).unwrap().execute_batch(FORMAT_1).unwrap();
        let before = fs::read(&file).unwrap();

        let store =
            Store::connect(folder.path(), None, OpenFlags::SQLITE_OPEN_READ_ONLY, LOCKING).unwrap();
        let campaign = store.current().unwrap().unwrap();
        assert!(campaign.conclusion.is_some() && store.ordering(campaign.id).unwrap().is_none());
        let refusal = store.sql(|db| db.execute("DELETE FROM trial", [])).unwrap_err();
        assert!(refusal.to_string().contains("check its permissions"), "{refusal}");
        assert_eq!(fs::read(&file).unwrap(), before);
    }
}
