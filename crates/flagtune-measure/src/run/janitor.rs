//! Removes private folders if the program that owns them dies first.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use super::watchdog::Watchdog;

/// The first try fails if a build has made a folder read-only, or is not dead yet and adds files.
const REMOVE_FOLDERS: &str = r#"
for try in 1 2 3 4 5; do
    rm -rf -- "$@" && exit
    chmod -R u+rwX -- "$@"
    sleep 1
done
"#;

/// Removes some folders if this program ends in any way, even by SIGKILL, while it is held.
/// Dropping it removes nothing.
#[derive(Debug)]
pub struct Janitor {
    _watchdog: Watchdog,
}

impl Janitor {
    /// `lock` is kept open until the folders are gone, so that others can wait for that.
    ///
    /// # Errors
    ///
    /// If `/bin/sh` cannot be started.
    pub fn start<'a>(
        folders: impl IntoIterator<Item = &'a Path>,
        lock: Option<&OwnedFd>,
    ) -> io::Result<Self> {
        Ok(Self { _watchdog: Watchdog::with_script(REMOVE_FOLDERS, folders, lock)? })
    }
}
