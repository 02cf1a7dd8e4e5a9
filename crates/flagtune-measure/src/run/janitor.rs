//! Removes a private folder if the program that owns it dies first.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{self, Path};

use super::watchdog::Watchdog;

/// It works from inside the folder, so it cannot harm a new one that has been given the same name.
/// The first try fails if a build has made a folder read-only, or is not dead yet and adds files.
const REMOVE_FOLDER: &str = r#"
for try in 1 2 3 4 5; do
    rm -rf -- * .[!.]* ..?*
    [ . -ef "$1" ] || exit
    rmdir -- "$1" && exit
    chmod -R u+rwX .
    sleep 1
done
"#;

/// Removes a folder if this program ends in any way, even by SIGKILL, while it is held.
/// Dropping it removes nothing.
#[derive(Debug)]
pub struct Janitor {
    _watchdog: Watchdog,
}

impl Janitor {
    /// `lock` is kept open until the folder is gone, so that others can wait for that.
    ///
    /// # Errors
    ///
    /// If the folder is missing, or `/bin/sh` cannot be started.
    pub fn start(folder: &Path, lock: Option<&OwnedFd>) -> io::Result<Self> {
        let folder = path::absolute(folder)?;
        Ok(Self { _watchdog: Watchdog::with_script(REMOVE_FOLDER, &folder, &folder, lock)? })
    }
}
