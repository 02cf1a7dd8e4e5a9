//! A build from an export, and the copy in which it was made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use flagtune_measure::Process;
use tempfile::TempDir;

use super::{BuildError, Built, Doing, substitute, tool};
use crate::Workspace;
use crate::export::{Calls, InForce};

/// A build from an export. Its copy of the user's folder is its own, and is removed on drop.
pub struct Exported {
    /// The images, which nothing that is run in the copy can change.
    pub built: Built,
    pub(crate) copy: Workspace,
    /// Where the build has left each of the images in the copy.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) in_force: InForce,
    /// The sources whose compiles did not get the flags, by their paths below the root.
    pub(crate) unreached: BTreeSet<PathBuf>,
    /// How the build called its compilers.
    pub(crate) calls: Calls,
    /// Where processes see the program that `{exe}` stands for.
    pub(crate) exe: Option<String>,
    /// Holds the profile that further builds in the copy read.
    pub(crate) _profile: Option<TempDir>,
}

impl Exported {
    /// The copy in which it was built.
    pub fn workspace(&self) -> &Workspace {
        &self.copy
    }

    /// Puts the images of `reordered` in place of those that they were made from.
    pub fn replace_images(&self, reordered: &Built) -> Result<(), BuildError> {
        self.files.iter().zip(reordered.files()).try_for_each(|(file, (_, new))| {
            // The old file may be a link to one that is shared with another copy.
            fs::remove_file(file).and_then(|()| fs::copy(new, file)).map(drop).doing("write", file)
        })
    }

    /// A command that runs in the copy, with `{exe}` and the `values` filled in. Whatever it builds
    /// gets the export's options too.
    pub fn shell(&self, command: &str, mut values: BTreeMap<String, String>) -> Process {
        values.extend(self.exe.clone().map(|exe| ("exe".into(), exe)));
        tool::reproducible(self.in_force.shell(&self.copy, &substitute(command, &values)))
    }
}
