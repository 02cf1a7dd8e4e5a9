//! Learns a project's rustflags from the commands that Cargo runs.
//!
//! Its rules for them are many, and grow. So it is asked to check an empty crate under the
//! project's configuration, and the commands that it shows are compared.

use std::{env, fs};

use flagtune_measure::{Ending, Process};

use super::messages::{Invocation, Log};
use super::project::enter;
use crate::build::Doing;
use crate::build::plain_path::PlainPath;
use crate::compiler::{Origin, Rustflags};
use crate::{BuildError, Context};

const MANIFEST: &str = "[package]\nname = 'probe'\nversion = '0.0.0'\nedition = '2021'\n\
                        [lib]\npath = 'lib.rs'\n[workspace]\n";

/// A `[target]` table that always matches, with one word.
const TABLE: &str = "target.'cfg(not(any()))'.rustflags=['--cfg=flagtune_probe']";

pub(super) struct Probe<'a> {
    pub context: &'a Context,
    /// Those of the user's arguments for Cargo that bear on rustflags or on the network.
    pub args: Vec<String>,
}

impl Probe<'_> {
    /// The command that the project's configuration gives an empty crate, and its rustflags.
    pub fn rustflags(&self) -> Result<(Invocation, Rustflags), BuildError> {
        let configured = self.check(|cargo| cargo)?;
        let bare = self.check(|cargo| cargo.env("CARGO_ENCODED_RUSTFLAGS", ""))?;
        // They come last.
        let words =
            configured.arguments().get(bare.arguments().len()..).unwrap_or_default().to_vec();
        let is_set = |name| env::var_os(name).is_some();
        let survives_a_table = || {
            let joined = self.check(|cargo| cargo.args(["--config", TABLE]))?;
            Ok::<_, BuildError>(joined.arguments().len() > configured.arguments().len())
        };
        let origin = if is_set("CARGO_ENCODED_RUSTFLAGS") || is_set("RUSTFLAGS") {
            Origin::Environment
        } else if !words.is_empty() && survives_a_table()? {
            Origin::Target
        } else {
            Origin::Build
        };
        Ok((configured, Rustflags { words, origin }))
    }

    fn check(&self, change: impl FnOnce(Process) -> Process) -> Result<Invocation, BuildError> {
        let folder = self.context.workspace.temporary_folder()?;
        let plain = PlainPath::to(folder.path())?;
        let (manifest, target) = (plain.path.join("Cargo.toml"), plain.path.join("target"));
        fs::write(&manifest, MANIFEST)
            .and_then(|()| fs::write(folder.path().join("lib.rs"), "#![no_std]"))
            .doing("write in", folder.path())?;
        let cargo = Process::new("cargo")
            .args(["check", "--verbose", "--color=never", "--manifest-path"])
            .arg(manifest)
            .args(&self.args)
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", &target)
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "");
        // A lint that the project denies may fail the crate, but not before its command is shown.
        let finished = self.context.supervisor.run(&enter(change(cargo), self.context));
        let finished = finished.doing("start", "cargo".as_ref())?;
        let mut runs = Log::of(&finished).invocations;
        runs.retain(|run| run.crate_name == "probe");
        match (runs.pop(), runs.is_empty()) {
            _ if finished.ending == Ending::Cancelled => Err(BuildError::Cancelled),
            (Some(only), true) => Ok(only),
            (Some(_), false) => {
                Err(BuildError::Refused("name one target to tune for: -- --target TRIPLE".into()))
            }
            (None, _) => Err(BuildError::Failed {
                what: "Cargo's configuration cannot be used".into(),
                message: finished.message(),
            }),
        }
    }
}
