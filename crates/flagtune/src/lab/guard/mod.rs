//! Keeps the promises that no workload can check: the same bits on other inputs, the same
//! defences, and the same interfaces.
//!
//! Before a build, `restrain` keeps the variant away from the files that any option could round
//! differently. After it, `inspect` compares the image with the baseline's. If that finds fault with
//! some files, `repair` restrains those as little as will do, and the variant is built again.

mod inspect;
mod lines;
mod repair;
mod restrain;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flagtune_toolchain::{Freedoms, Replacement, is_link_only, links_statically};

use self::inspect::{Objection, Reference, SourceChoices};
use self::repair::{Paths, Repair};
use super::{Attempt, Candidate, Cause, Lab, Rejection, Stop};
use crate::variant::Variant;

const NO_CONTRACTION: &str = "-ffp-contract=off";

/// What the guard has learnt, so that it asks nothing twice.
#[derive(Default)]
pub(super) struct Guard {
    /// By the identity of the compiler, if that is not the baseline's.
    freedoms: Memo<Option<String>, Freedoms>,
    /// What the compiler with this identity needs in order to stand in for the baseline's.
    replacements: Memo<String, Replacement>,
    /// Why it cannot, if it cannot.
    refusals: Memo<String, Option<Rejection>>,
    /// Why each file cannot stay with the baseline's compiler beside the one with this identity.
    unmixable: Memo<(String, String), Option<String>>,
    references: Memo<SourceChoices, Reference>,
    /// What each of these variants turned out to need.
    repairs: Mutex<Vec<(Variant, Repair)>>,
    paths_to_maths: Memo<(), Paths>,
    /// Whether a function can be sealed in a file, for the compiler with this identity.
    seals: Memo<(String, String, Option<String>), bool>,
}

/// Answers that are costly to find. A thread that needs one waits for the thread that is finding it.
struct Memo<Key, Value>(Mutex<HashMap<Key, Arc<Slot<Value>>>>);

type Slot<Value> = Mutex<Option<Arc<Value>>>;

impl<Key, Value> Default for Memo<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Eq + Hash, Value> Memo<Key, Value> {
    /// A failure is not kept, since it may only mean that the time for one stage ran out.
    fn get<E>(&self, key: Key, find: impl FnOnce() -> Result<Value, E>) -> Result<Arc<Value>, E> {
        let slot = Arc::clone(lock(&self.0).entry(key).or_default());
        let mut slot = lock(&slot);
        let value = slot.clone().map_or_else(|| find().map(Arc::new), Ok)?;
        Ok(Arc::clone(slot.insert(value)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lab {
    /// Builds as much of `wanted` as keeps every promise. The candidate's variant says what that is.
    pub(super) fn guarded<T>(
        &self,
        mut wanted: Variant,
        build: impl Fn(Variant) -> Attempt<(Candidate, T)>,
    ) -> Attempt<(Candidate, T)> {
        let own = &self.baseline.variant.delta.flags;
        let is_static = |flag: &mut String| links_statically(flag) && !own.contains(flag);
        let statics = Vec::from_iter(wanted.delta.flags.extract_if(.., is_static));
        if statics.is_empty() {
            return self.guarded_dynamic(wanted, build);
        }
        // The system's libraries would swamp the comparison, so the rest is judged without them.
        let mut variant = self.build_as_linked(wanted)?.variant;
        variant.delta.flags.extend(statics);
        let (candidate, more) = build(variant)?;
        self.refuse_lost_parts(&candidate).map(|()| (candidate, more))
    }

    fn guarded_dynamic<T>(
        &self,
        mut wanted: Variant,
        build: impl Fn(Variant) -> Attempt<(Candidate, T)>,
    ) -> Attempt<(Candidate, T)> {
        let patches = mem::take(&mut wanted.delta.patches);
        if patches.is_empty() {
            return self.guarded_unpatched(wanted, build);
        }
        // A patch moves the lines by which calls are matched, so the options are judged without it.
        let unpatched = match wanted == self.baseline.variant {
            true => self.baseline.clone(),
            false => self.build_as_linked(wanted)?,
        };
        let mut variant = unpatched.variant.clone();
        variant.delta.patches = patches;
        let (candidate, more) = build(variant)?;
        self.refuse_lost_parts(&candidate)?;
        match self.inspect_patched(&candidate, &unpatched)? {
            Some(objection) => Err(objection.reject(&candidate)),
            None => Ok((candidate, more)),
        }
    }

    fn guarded_unpatched<T>(
        &self,
        wanted: Variant,
        build: impl Fn(Variant) -> Attempt<(Candidate, T)>,
    ) -> Attempt<(Candidate, T)> {
        self.admit_compiler(&wanted)?;
        let mut variant = self.restrain(wanted.clone())?;
        let mut repair = self.expected_repair(&variant)?;
        let mut first: Option<Objection> = None;
        loop {
            repair.apply(&mut variant.delta);
            let (candidate, more) = build(variant.clone())?;
            // A link's flags may be there for a step that is yet to come.
            let is_spent = !variant.delta.held.is_empty()
                && !variant.delta.flags.iter().any(|flag| is_link_only(flag));
            if candidate.key == self.baseline.key && is_spent {
                // Nothing is left of the variant, so there is no point in exporting it.
                return match first {
                    Some(objection) => Err(Stop::Rejected(objection.rejection, None)),
                    None => Ok((self.baseline.clone(), more)),
                };
            }
            self.refuse_dropped(&candidate)?;
            let Some(objection) = self.inspect(&candidate)? else {
                // This comes last, since an inspection may find a file to blame for it.
                self.refuse_other_vectors(&candidate)?;
                if first.is_some() {
                    lock(&self.guard.repairs).push((wanted, repair));
                }
                return Ok((candidate, more));
            };
            match self.repair_for(&objection, &variant.delta)? {
                Some(more) => repair.extend(&more),
                None => return Err(objection.reject(&candidate)),
            }
            first.get_or_insert(objection);
        }
    }

    pub(super) fn refuse_lost_parts(&self, candidate: &Candidate) -> Attempt<()> {
        self.refuse_dropped(candidate)?;
        self.refuse_other_vectors(candidate)
    }

    fn refuse_dropped(&self, candidate: &Candidate) -> Attempt<()> {
        if let Some((built, baseline)) = candidate.built.as_ref().zip(self.baseline.built.as_ref())
            && let Some(part) = built.lacks(baseline)?
        {
            return Err(candidate.reject(Cause::Dropped, format!("{part} is not in the image")));
        }
        Ok(())
    }

    fn refuse_other_vectors(&self, candidate: &Candidate) -> Attempt<()> {
        if let Some((image, baseline)) = candidate.image().zip(self.baseline.image())
            && image.vector_math != baseline.vector_math
            && !self.config.allows_rounding()
        {
            let what = "it calls other vector maths functions; see --allow rounding";
            return Err(candidate.reject(Cause::Rounding, what));
        }
        Ok(())
    }
}
