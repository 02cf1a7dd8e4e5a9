//! Which folder a study lives in.
//!
//! `--study` may name a folder that has files of the user's. If any of them has a name that a study
//! cannot do without, the study goes into a folder of its own inside that one.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{APPLICATION_ID, CLAIMS, FILE_NAME, JOURNAL_NAME, lock};
use crate::config::KEPT_STDIN;
use crate::own_file::opening;

/// The default, which is flagtune's by its name.
const USUAL: &str = ".flagtune";

const INNER: &str = "flagtune-study";

/// What flagtune replaces or removes at will, besides its lock.
const RESERVED: [&str; 8] = [
    FILE_NAME,
    JOURNAL_NAME,
    CLAIMS,
    "flagtune-scratch",
    "flagtune-objects",
    "flagtune-features",
    KEPT_STDIN,
    "slurm-bin",
];

/// Where SQLite's header has the application's id.
const APPLICATION_ID_OFFSET: usize = 68;

/// The folder of the study that `--study named` stands for.
pub(super) fn resolve(named: &Path) -> PathBuf {
    let inner = named.join(INNER);
    if is_study(named) {
        named.into()
    } else if is_study(&inner) {
        inner
    } else if RESERVED.iter().any(|name| named.join(name).symlink_metadata().is_ok())
        || !lock::is_usable(named)
    {
        resolve(&inner)
    } else {
        named.into()
    }
}

/// Whether flagtune has used this folder for a study.
fn is_study(folder: &Path) -> bool {
    let has_database = || {
        let file = folder.join(FILE_NAME);
        let id = APPLICATION_ID.to_be_bytes();
        file.is_file()
            && opening(&file, 100)
                .get(APPLICATION_ID_OFFSET..)
                .is_some_and(|it| it.starts_with(&id))
    };
    folder.ends_with(USUAL) || lock::is_signed(folder) || has_database()
}

/// Makes the folder, for the user alone and hidden from Git, unless it exists.
pub(super) fn create(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    fs::write(folder.join(".gitignore"), "*\n")
}
