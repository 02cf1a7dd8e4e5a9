//! Reordering a linked image's code with BOLT, by a profile from an instrumented copy of it.
//!
//! The profile is applied by a script, and that same script is exported.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use flagtune_measure::{Finished, Process};

use super::built::Placed;
use super::store::{Key, Store};
use super::{BuildError, Built, Context, Doing, IMAGE_SHARE, Profile, Train, tool};
use crate::Family;
use crate::workspace::files_below;

/// The script's name in an export folder.
pub const LAYOUT_FILE: &str = "layout";

/// The name of its profile there.
pub const LAYOUT_PROFILE: &str = "layout.fdata";

/// Switches the script off, so that a build that calls it can be inspected first.
pub(crate) const NO_LAYOUT_VARIABLE: &str = "FLAGTUNE_NO_LAYOUT";

const BOLT: &str = "llvm-bolt";

/// The first version that takes the script's options.
const FIRST_BOLT: u32 = 18;

/// The flags without which BOLT cannot move functions, or follow all of their parts.
pub fn layout_flags(family: Family) -> &'static [&'static str] {
    match family {
        Family::Gcc => &["-fno-reorder-blocks-and-partition", "-Wl,--emit-relocs"],
        Family::Clang => &["-Wl,--emit-relocs"],
        Family::Rustc => &["-Clink-arg=-Wl,--emit-relocs"],
    }
}

/// The command of the newest BOLT on `PATH`.
pub fn find_bolt() -> Option<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten();
    let versions = programs.filter_map(|program| {
        program.file_name().to_str()?.strip_prefix(BOLT)?.strip_prefix('-')?.parse::<u32>().ok()
    });
    let newest = versions.max().filter(|version| *version >= FIRST_BOLT);
    newest.map(|it| format!("{BOLT}-{it}")).or(which::which(BOLT).is_ok().then(|| BOLT.into()))
}

/// Reorders the images of one program.
pub struct Reorderer {
    context: Context,
    store: Store,
}

impl Reorderer {
    /// It keeps its results in the context's workspace.
    pub fn new(context: Context) -> Result<Self, BuildError> {
        let folder = context.workspace.folder("layouts")?;
        Ok(Self { store: Store::open(folder, context.cache_limit / IMAGE_SHARE)?, context })
    }

    /// Trains a layout for the image at this path, and gives the script with its profile.
    pub fn train(&self, built: &Built, path: &str, train: Train) -> Result<Profile, BuildError> {
        let command = find_bolt().ok_or(BuildError::Refused(format!("{BOLT} is not installed")))?;
        // Up to LLVM 19 it finds its library only when it is called by its real path.
        let bolt = which::which(&command).unwrap_or_default();
        let bolt = bolt.canonicalize().doing("find", &bolt)?;
        let counts = self.context.workspace.temporary_folder()?;
        let prefix = counts.path().join("counts");
        let instrumented =
            self.rewrite(built, path, Key::default().text(&prefix), |from, to| {
                let process = Process::new(&bolt).arg(from).arg("-o").arg(to);
                let process = process.args(["-instrument", "-instrumentation-file-append-pid"]);
                Ok(process.arg("-instrumentation-file").arg(&prefix))
            })?;
        train(&instrumented)?;

        let raw: Vec<_> = files_below(counts.path()).collect();
        if raw.is_empty() {
            return Err(BuildError::Failed {
                what: "training wrote no layout".into(),
                message: "a program writes it when it returns from main or calls exit".into(),
            });
        }
        let merged = counts.path().join(LAYOUT_PROFILE);
        let merge = Process::new(bolt.with_file_name("merge-fdata")).arg("-o").arg(&merged);
        self.run(merge.args(raw), Duration::ZERO)?;
        let script = (include_str!("layout.sh").replace("@BOLT@", &command))
            .replace("@PROFILE@", LAYOUT_PROFILE)
            .replace("@NO_LAYOUT@", NO_LAYOUT_VARIABLE);
        Ok(Profile::new([
            (PathBuf::from(LAYOUT_FILE), script.into_bytes()),
            (LAYOUT_PROFILE.into(), fs::read(&merged).doing("read", &merged)?),
        ]))
    }

    /// Runs the script of a `layout` on the image at this path.
    pub fn apply(&self, built: &Built, path: &str, layout: &Profile) -> Result<Built, BuildError> {
        let folder = self.context.workspace.temporary_folder()?;
        layout.write(folder.path())?;
        let mut key = Key::default();
        let reordered =
            self.rewrite(built, path, key.bytes(layout.digest().as_bytes()), |from, to| {
                fs::copy(from, to).doing("copy", from)?;
                Ok(Process::new("/bin/sh").arg(folder.path().join(LAYOUT_FILE)).arg(to))
            })?;
        Ok(reordered.with_layout(layout))
    }

    /// The build with one image replaced by what a `command` makes of it. `key` stands for the command.
    fn rewrite(
        &self,
        built: &Built,
        path: &str,
        key: &mut Key,
        command: impl FnOnce(&Path, &Path) -> Result<Process, BuildError>,
    ) -> Result<Built, BuildError> {
        let mut images = built.images().to_vec();
        let (only, name) = (images.len() == 1, Path::new(path).file_name().unwrap_or_default());
        let Some(image) = images.iter_mut().find(|it| only || it.path.ends_with(path)) else {
            return Err(BuildError::Refused(format!("the build leaves no {path} to reorder")));
        };
        let (old, size) = (&image.entry, built.image().flash);
        let entry = self.store.get(key.bytes(old.content.as_bytes()).finish(), name, |to| {
            Ok(self.run(command(&old.file, &to.join(name))?, reordering_time(size))?.wall)
        })?;
        *image = Placed { entry, path: image.path.clone(), objects: Vec::new() };
        Ok(Built::new(images, built.work())?.with_profile(built.profile()))
    }

    fn run(&self, process: Process, usual: Duration) -> Result<Finished, BuildError> {
        let limits = tool::limits(usual + Duration::from_secs(5), self.context.memory_limit);
        let process =
            self.context.workspace.enter(process).env(NO_LAYOUT_VARIABLE, "").limits(limits);
        tool::run(&self.context.supervisor, &process, "BOLT")
    }
}

/// About how long one run of BOLT takes on an image with this many bytes of code and data.
pub fn reordering_time(bytes: u64) -> Duration {
    const SECONDS_A_MEGABYTE: f64 = 1.5;
    Duration::from_secs_f64(0.2 + SECONDS_A_MEGABYTE * bytes as f64 / 1e6)
}
