//! The profiles in the cache folder, and which delta was built with which.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Profile;
use crate::build::exceptions::shared_flags;
use crate::build::link_flags::is_baggage;
use crate::build::store::{Key, Store, digest_of};
use crate::build::{BuildError, Context, Delta, Doing, Program};
use crate::options::spelling;
use crate::{Compiler, Family, level};

/// The part of the disk allowance that is for profiles, one in this many.
pub(crate) const PROFILE_SHARE: u64 = 16;

/// The name of a profile's JSON in the store.
const FILE_NAME: &str = "profile.json";

/// Prefixes of the flags of rustc that Cargo leaves out of the hash in every symbol's name.
const KEEP_RUST_NAMES: [&str; 3] = ["-Ctarget-", "-Cllvm-args", "-Cno-vectorize"];

/// What of a delta bears on the choice of its profile.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Need {
    /// A digest of all that must be the same for two deltas to share a profile.
    kind: String,
    /// Its flags, each with the source that it is for, if it is not for all.
    flags: Vec<(String, String)>,
    /// The sources that are not instrumented.
    held: BTreeSet<String>,
}

impl Need {
    pub fn of(delta: &Delta, compiler: &Compiler) -> Self {
        let all = [("", &delta.flags)].into_iter();
        let lists = all.chain(delta.files.iter().map(|(source, flags)| (&**source, flags)));
        let flags: Vec<_> = lists
            .flat_map(|(source, flags)| {
                spelling::flags(flags).into_iter().map(move |flag| (source.to_owned(), flag))
            })
            .filter(|(_, flag)| !is_baggage(flag))
            .collect();
        // A macro may change the counts and leave the control flow, which is all that is checked.
        let mut decisive = shared_flags(&delta.flags, None);
        match compiler.family {
            // GCC inlines by the level before it counts, so no try with another is worth a build.
            Family::Gcc => decisive.extend(level(&delta.flags).map(String::from)),
            Family::Clang => {}
            Family::Rustc => {
                let renames = |flag: &str| !KEEP_RUST_NAMES.iter().any(|it| flag.starts_with(it));
                let renaming = flags.iter().filter(|(_, flag)| renames(flag));
                decisive.extend(renaming.map(|(package, flag)| format!("{package} {flag}")));
            }
        }
        let (files, held, unreplaced) = Default::default();
        let rest =
            Delta { compiler: None, flags: decisive, files, held, unreplaced, ..delta.clone() };
        let rest = serde_json::to_string(&rest).expect("a delta is plain data");
        let kind = Key::default().text(&compiler.identity).text(rest).finish().to_string();
        Self { kind, flags, held: delta.held.clone() }
    }

    /// The number of flags that only one of the two has, if the `other`'s profile might serve.
    fn distance(&self, other: &Self) -> Option<usize> {
        let (own, others) = (BTreeSet::from_iter(&self.flags), BTreeSet::from_iter(&other.flags));
        (self.kind == other.kind && self.held.is_superset(&other.held))
            .then(|| own.symmetric_difference(&others).count())
    }
}

/// A line of the journal.
#[derive(Serialize, Deserialize)]
struct Choice {
    /// A digest of the sources and the training.
    scope: String,
    need: Need,
    /// The profile's key in the store.
    profile: String,
}

pub(super) struct Kept {
    store: Store,
    scope: String,
    journal: PathBuf,
    choices: Mutex<Vec<Choice>>,
}

impl Kept {
    /// Forgets the choices that were made for other sources or other training.
    pub fn open(context: &Context, program: &dyn Program) -> Result<Self, BuildError> {
        let mut scope = Key::default();
        scope.text(&context.training).text(program.baseline().image().code.to_string());
        let inputs = context.training_inputs.get().into_iter().flatten();
        for file in program.facts().dependencies.iter().chain(inputs) {
            scope.text(digest_of(file).map(|digest| digest.to_string()).unwrap_or_default());
        }
        let scope = scope.finish().to_string();
        let limit = context.cache_limit / PROFILE_SHARE;
        let store = Store::open(context.cache.join("profiles"), limit)?;

        let journal = context.cache.join("profiles.jsonl");
        let text = fs::read_to_string(&journal).unwrap_or_default();
        // A kill may have cut the last line short.
        let choices = text.lines().filter_map(|line| serde_json::from_str(line).ok());
        let choices: Vec<_> = choices.filter(|choice: &Choice| choice.scope == scope).collect();
        fs::write(&journal, String::from_iter(choices.iter().map(line)))
            .doing("write", &journal)?;
        Ok(Self { store, scope, journal, choices: Mutex::new(choices) })
    }

    /// The profile that this very delta was built with.
    pub fn chosen(&self, need: &Need) -> Option<Profile> {
        self.find(&self.lock(), need)
    }

    /// The profile of the delta that is most like this one.
    pub fn nearest(&self, need: &Need) -> Option<Profile> {
        let choices = self.lock();
        let ranked = choices.iter().filter_map(|it| Some((need.distance(&it.need)?, it)));
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|(distance, _)| *distance);
        ranked.into_iter().find_map(|(_, choice)| self.load(choice))
    }

    /// Makes this the delta's profile, unless it has one by now. Returns the one that it has.
    pub fn choose(&self, need: &Need, profile: Profile) -> Result<Profile, BuildError> {
        let mut choices = self.lock();
        if let Some(earlier) = self.find(&choices, need) {
            return Ok(earlier);
        }
        let key = profile.digest();
        self.store.get(key, FILE_NAME.as_ref(), |folder| {
            let json = serde_json::to_vec(&profile).map_err(Into::into);
            json.and_then(|json| fs::write(folder.join(FILE_NAME), json))
                .doing("write in", folder)?;
            Ok(Duration::ZERO)
        })?;
        let choice =
            Choice { scope: self.scope.clone(), need: need.clone(), profile: key.to_string() };
        let journal = File::options().append(true).open(&self.journal);
        journal
            .and_then(|mut it| it.write_all(line(&choice).as_bytes()))
            .doing("write", &self.journal)?;
        choices.push(choice);
        Ok(profile)
    }

    fn find(&self, choices: &[Choice], need: &Need) -> Option<Profile> {
        choices.iter().rfind(|choice| choice.need == *need).and_then(|choice| self.load(choice))
    }

    /// `None` if the store has evicted it.
    fn load(&self, choice: &Choice) -> Option<Profile> {
        let evicted = |_: &_| Err(BuildError::Refused("the profile is gone".into()));
        let entry =
            self.store.get(choice.profile.parse().ok()?, FILE_NAME.as_ref(), evicted).ok()?;
        serde_json::from_slice(&fs::read(&entry.file).ok()?).ok()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Choice>> {
        self.choices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn line(choice: &Choice) -> String {
    serde_json::to_string(choice).expect("a choice is plain data") + "\n"
}
