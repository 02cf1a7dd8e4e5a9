//! Finds a delta its profile: a kept one that fits, or else a new one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use flagtune_measure::Finished;
use memchr::memmem;

use super::kept::{Kept, Need};
use super::{MERGED, Profile, gcc, tools, why_no_profiles};
use crate::build::{BuildError, Built, Context, Delta, Doing, Program, Train};
use crate::workspace::{files_below, wipe};
use crate::{Compiler, Family, Workspace};

/// What GCC and LLVM say of a function whose profile was taken on other code.
const MISMATCHES: [&str; 4] = [
    "does not match its profile data",
    "not found in profile data",
    "(hash mismatch)",
    "(counter mismatch)",
];

/// What a build fails with, if it must fit its profile and does not.
const MISFIT: &str = "the profile does not fit";

/// The ends of the names of functions that start threads: those of POSIX, C, C++ and OpenMP.
const THREAD_STARTERS: [&str; 6] = [
    "pthread_create\0",
    "thrd_create\0",
    "_M_start_thread",
    "GOMP_parallel",
    "GOMP_teams",
    "__kmpc_fork_",
];

/// How well a profile must match the code that is built with it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    /// It was trained for other flags, so every function must be seen to match.
    Checked,
    /// No other profile would match better.
    Trusted,
}

impl Fit {
    /// Fails if the fit is checked, and a compiler in this build has reported a mismatch.
    pub fn judge(self, finished: &Finished) -> Result<(), BuildError> {
        let says = |text: &&str| {
            let streams = [&finished.stderr, &finished.stdout];
            streams.iter().any(|stream| memmem::find(stream, text.as_bytes()).is_some())
        };
        if self == Self::Checked && MISMATCHES.iter().any(says) {
            return Err(BuildError::Failed { what: MISFIT.into(), message: finished.message() });
        }
        Ok(())
    }
}

/// The profiles of one program.
pub(crate) struct Profiles {
    context: Context,
    /// Opened at its first use, by when the program's sources are known.
    kept: OnceLock<Kept>,
    /// Held throughout a training, so that a second thread waits for its result.
    turn: Mutex<()>,
}

impl Profiles {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), kept: OnceLock::new(), turn: Mutex::new(()) }
    }

    pub fn trainer<'a>(&'a self, program: &'a dyn Program, workloads: Train<'a>) -> Trainer<'a> {
        Trainer { profiles: self, program, workloads }
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gets profiles for one build.
pub(crate) struct Trainer<'a> {
    profiles: &'a Profiles,
    program: &'a dyn Program,
    workloads: Train<'a>,
}

impl Trainer<'_> {
    /// Builds a delta with the first profile that fits: that of the most similar delta, one that
    /// is trained on `cheaper`, or its own. From then on the delta keeps that profile.
    ///
    /// No two calls of `train` overlap.
    pub fn build<T>(
        &self,
        delta: &Delta,
        cheaper: &Delta,
        train: impl Fn(&Delta) -> Result<Profile, BuildError>,
        build: impl Fn(&Profile, Fit) -> Result<T, BuildError>,
    ) -> Result<T, BuildError> {
        let (kept, compiler) = (self.kept()?, self.compiler(delta)?);
        let (need, cheaper_need) = (Need::of(delta, compiler), Need::of(cheaper, compiler));
        let find_or_train = |find: &dyn Fn() -> Option<Profile>, trainee: &Delta| {
            if let Some(profile) = find() {
                return Ok(profile);
            }
            let _turn = self.profiles.take_turn();
            find().map_or_else(|| kept.choose(&Need::of(trainee, compiler), train(trainee)?), Ok)
        };
        let finders: [&dyn Fn() -> _; 2] =
            [&|| kept.nearest(&need), &|| kept.chosen(&cheaper_need)];
        let mut misfit = None;
        for find in finders {
            let profile = find_or_train(find, cheaper)?;
            if kept.chosen(&need).is_some() {
                break;
            }
            if misfit.as_ref() == Some(&profile) {
                continue;
            }
            match build(&profile, Fit::Checked) {
                Ok(built) if kept.choose(&need, profile.clone())? == profile => return Ok(built),
                // Another thread has built the same delta meanwhile, and its choice stands.
                Ok(_) => break,
                Err(BuildError::Failed { what, .. }) if what == MISFIT => misfit = Some(profile),
                Err(error) => return Err(error),
            }
        }
        build(&find_or_train(&|| kept.chosen(&need), delta)?, Fit::Trusted)
    }

    /// The delta to instrument for this one's profile. Fails if its compiler cannot use one.
    pub fn trainee(&self, delta: &Delta) -> Result<Delta, BuildError> {
        let compiler = self.compiler(delta)?;
        if let Some(message) = why_no_profiles(compiler, &self.profiles.context.supervisor) {
            return Err(BuildError::Failed { what: "no profile can be used".into(), message });
        }
        let counters = match (compiler.family, starts_threads(&self.program.baseline())?) {
            (Family::Gcc, true) => Some("-fprofile-update=prefer-atomic"),
            // GCC would make them atomic for any command that has `-pthread`.
            (Family::Gcc, false) => Some("-fprofile-update=single"),
            (Family::Clang, true) => Some("-fprofile-update=atomic"),
            (Family::Rustc, true) => Some("-Cllvm-args=-instrprof-atomic-counter-update-all"),
            (_, false) => None,
        };
        let mut trainee = delta.clone();
        trainee.flags.extend(counters.map(String::from));
        Ok(trainee)
    }

    /// Runs the workloads on a trainee that was built in `copy`, and writes its counts to `folder`.
    pub fn run(
        &self,
        trainee: &Delta,
        instrumented: &Built,
        folder: &Path,
        copy: &Workspace,
    ) -> Result<Profile, BuildError> {
        // Tools that ran during the build were instrumented too.
        wipe(folder).and_then(|()| fs::create_dir_all(folder)).doing("empty", folder)?;
        (self.workloads)(instrumented)?;
        let is_written = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() > 0);
        let raw: Vec<_> = files_below(folder).filter(is_written).collect();
        if raw.is_empty() {
            return Err(BuildError::Failed {
                what: "training wrote no profile".into(),
                message: "a program writes its profile when it returns from main or calls exit"
                    .into(),
            });
        }
        let (compiler, supervisor) = (self.compiler(trainee)?, &self.profiles.context.supervisor);
        if compiler.family == Family::Gcc {
            gcc::finish(folder, &self.program.facts().dependencies, copy, supervisor)?;
            return Profile::read(folder);
        }
        tools::merge(compiler, folder, &raw, supervisor)?;
        let merged = folder.join(MERGED);
        Ok(Profile::new([(MERGED.into(), fs::read(&merged).doing("read", &merged)?)]))
    }

    fn compiler<'a>(&'a self, delta: &'a Delta) -> Result<&'a Compiler, BuildError> {
        let compiler = delta.compiler.as_ref().or(self.program.facts().compiler.as_ref());
        compiler.ok_or_else(|| BuildError::Refused("a profile needs GCC, Clang or rustc".into()))
    }

    fn kept(&self) -> Result<&Kept, BuildError> {
        let Profiles { context, kept, .. } = self.profiles;
        let _turn = kept.get().is_none().then(|| self.profiles.take_turn());
        if let Some(kept) = kept.get() {
            return Ok(kept);
        }
        let opened = Kept::open(context, self.program)?;
        Ok(kept.get_or_init(|| opened))
    }
}

/// Whether any of its images names a function that starts threads.
fn starts_threads(built: &Built) -> Result<bool, BuildError> {
    for (_, file) in built.files() {
        let image = fs::read(file).doing("read", file)?;
        if THREAD_STARTERS.iter().any(|name| memmem::find(&image, name.as_bytes()).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}
