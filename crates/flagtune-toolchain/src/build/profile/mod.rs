//! Profile-guided optimisation: the flags of its two builds, and what happens between them.

mod data;

use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::{Process, Supervisor};

use super::{BuildError, Built, Doing, Train, tool};
use crate::workspace::{files_below, wipe};
use crate::{Compiler, Family};

pub use data::Profile;

/// The file that Clang's raw profiles are merged into, which is also where it looks by default.
pub(crate) const MERGED: &str = "default.profdata";

/// Where an export looks for its profile, beside itself.
pub(crate) const DEFAULT_FOLDER: &str = "flagtune-profile";

/// The variable that names another folder to an export.
pub(crate) const FOLDER_VARIABLE: &str = "FLAGTUNE_PROFILE";

/// The variable that makes an export build the instrumented program.
pub(crate) const TRAIN_VARIABLE: &str = "FLAGTUNE_TRAIN";

/// One of the two builds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Generate,
    Use,
}

impl Phase {
    /// The flag to which the profile's folder is appended.
    pub fn option(self) -> &'static str {
        match self {
            Self::Generate => "-fprofile-generate=",
            Self::Use => "-fprofile-use=",
        }
    }

    /// The flags that go with [`option`](Self::option).
    pub fn companions(self, family: Family) -> &'static [&'static str] {
        match (self, family) {
            (Self::Generate, _) => &[],
            // Threads race on the counters. And an archive's member that no workload links has no
            // profile, which is why it is `train` that insists on there being one.
            (Self::Use, Family::Gcc) => &["-fprofile-correction", "-Wno-error=missing-profile"],
            (Self::Use, _) => &["-Wno-profile-instr-unprofiled"],
        }
    }

    pub fn flags(self, family: Family, folder: &Path) -> Vec<String> {
        let companions = self.companions(family).iter().map(|flag| flag.to_string());
        [format!("{}{}", self.option(), folder.display())].into_iter().chain(companions).collect()
    }
}

/// Runs an instrumented build, and leaves its profile in `folder` ready for use.
pub(crate) fn train(
    instrumented: &Built,
    workloads: Train,
    compiler: &Compiler,
    folder: &Path,
    supervisor: &Supervisor,
) -> Result<(), BuildError> {
    // Tools that ran during the build were instrumented too.
    wipe(folder).and_then(|()| fs::create_dir_all(folder)).doing("empty", folder)?;
    workloads(instrumented)?;
    let is_written = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() > 0);
    let raw: Vec<_> = files_below(folder).filter(is_written).collect();
    if raw.is_empty() {
        return Err(BuildError::Failed {
            what: "training wrote no profile".into(),
            message: "a program writes its profile when it returns from main or calls exit".into(),
        });
    }
    if compiler.family == Family::Clang {
        let locate = Process::new(&compiler.command).arg("-print-prog-name=llvm-profdata");
        let answer = tool::run(supervisor, &locate, "looking for llvm-profdata")?;
        let merger =
            which::which(String::from_utf8_lossy(&answer.stdout).trim()).map_err(|_| {
                BuildError::Failed {
                    what: "llvm-profdata was not found".into(),
                    message: format!("install the LLVM tools that go with {compiler}"),
                }
            })?;
        let merge = Process::new(merger).args(["merge", "-o"]).arg(folder.join(MERGED)).args(raw);
        tool::run(supervisor, &merge, "merging the profile")?;
    }
    Ok(())
}
