//! The smallest restraint on some files that answers an objection.
//!
//! A maths call that has gone may have been worked out, or may only have been dead code, and the
//! image does not show which. So the call is *sealed* in its file, by `-fno-builtin-NAME`. The
//! compiler then does not know what the function does, and can remove only calls that never run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;

use flagtune_measure::{Fault, is_inexact_maths};
use flagtune_toolchain::{Delta, Family, may_call_builtin};

use super::inspect::{Objection, built_of, census_of};
use super::lock;
use super::restrain::{NO_LTO, add, has_lto};
use crate::lab::{Attempt, Lab};
use crate::variant::Variant;

const SEAL: &str = "-fno-builtin-";

/// Compilers make calls of these out of calls of other functions, which a seal would not cover.
const DERIVED: [&str; 3] = ["sincos", "exp2", "exp10"];

/// These keep GCC from making one call out of two.
const UNMERGED: [&str; 2] = ["-fno-crossjumping", "-fno-tree-tail-merge"];

/// A count for each file and function.
pub(super) type Paths = BTreeMap<(String, String), usize>;

/// A file at fault.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Culprit {
    pub file: String,
    /// The maths function, if the fault is that a call of one has come or gone.
    pub function: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Repair {
    /// Each is a file, and a flag for it.
    flags: BTreeSet<(String, String)>,
    held: BTreeSet<String>,
}

impl Repair {
    /// The seals and holds that a delta has.
    pub fn in_force(delta: &Delta) -> Self {
        let flags = delta.files.iter().flat_map(|(file, flags)| {
            let seals = flags.iter().filter(|flag| flag.starts_with(SEAL));
            seals.map(|flag| (file.clone(), flag.clone()))
        });
        Self { flags: flags.collect(), held: delta.held.clone() }
    }

    pub fn extend(&mut self, other: &Self) {
        self.flags.extend(other.flags.iter().cloned());
        self.held.extend(other.held.iter().cloned());
    }

    pub fn apply(&self, delta: &mut Delta) {
        for (file, flag) in self.flags.iter().filter(|(file, _)| !delta.held.contains(file)) {
            add(delta.files.entry(file.clone()).or_default(), flag);
        }
        delta.hold(&self.held);
    }
}

impl Lab {
    /// What was needed by the variants that this one adds to, and what it is likely to need itself.
    pub(super) fn expected_repair(&self, variant: &Variant) -> Attempt<Repair> {
        let mut repair = self.foresee_seals(&variant.delta)?;
        let known = lock(&self.guard.repairs);
        let inherited = known.iter().filter(|(earlier, _)| adds_to(variant, earlier));
        inherited.for_each(|(_, earlier)| repair.extend(earlier));
        Ok(repair)
    }

    /// Where several paths lead to calls of one function, a stronger optimiser often merges them, or
    /// finds that one never runs. Sines and cosines are left open, since sealed ones are not paired.
    /// So is everything in a delta with no profile, which may yet be one list of flags.
    fn foresee_seals(&self, delta: &Delta) -> Attempt<Repair> {
        let mut repair = Repair::default();
        if !delta.pgo || !self.forbids(Fault::Rounding) || !self.has_calls_to_trace()? {
            return Ok(repair);
        }
        let paths = self.paths_to_maths()?;
        let is_paired =
            |function: &str| ["sin", "sinf", "sinl", "cos", "cosf", "cosl"].contains(&function);
        let calls = paths.iter().filter(|(_, paths)| **paths > 1).map(|(call, _)| call);
        let calls = calls.filter(|(file, it)| !is_paired(it) && !delta.held.contains(file));
        for batch in Vec::from_iter(calls).chunks(2 * self.config.jobs) {
            thread::scope(|scope| {
                let proofs: Vec<_> = batch
                    .iter()
                    .map(|(file, it)| scope.spawn(|| self.can_seal(file, it, delta)))
                    .collect();
                for ((file, function), proof) in batch.iter().zip(proofs) {
                    if proof.join().expect("a build does not panic")? {
                        repair.flags.insert((file.clone(), seal(function)));
                    }
                }
                Attempt::Ok(())
            })?;
        }
        Ok(repair)
    }

    /// For each of the baseline's files and maths functions, its calls and the calls that lead to them.
    fn paths_to_maths(&self) -> Attempt<Arc<Paths>> {
        self.guard.paths_to_maths.get((), || {
            let reference = self.reference(&self.baseline.variant.delta)?;
            let lined = self.lined_reference(&reference, Some(BTreeSet::new()))?;
            let mut paths = Paths::new();
            for (spot, callers) in lined.traced.maths_calls() {
                for file in self.files_of(&lined, &spot)? {
                    *paths.entry((file, spot.callee.clone())).or_default() += 1 + callers;
                }
            }
            Ok(paths)
        })
    }

    /// What to add to the delta. `None` if something at fault cannot be restrained any further.
    pub(super) fn repair_for(
        &self,
        objection: &Objection,
        delta: &Delta,
    ) -> Attempt<Option<Repair>> {
        let mut repair = Repair::default();
        for Culprit { file, function } in &objection.culprits {
            // A bad order is for its own search to undo.
            if delta.held.contains(file) || delta.passes.contains_key(file) {
                return Ok(None);
            }
            let is_new = |flag: &String| !has_flag(delta, file, flag);
            if let Some(function) = function
                && is_new(&seal(function))
                && self.can_seal(file, function, delta)?
            {
                repair.flags.insert((file.clone(), seal(function)));
            } else if self.can_hold(file, delta)? {
                repair.held.insert(file.clone());
            } else if has_lto(delta) && is_new(&NO_LTO.into()) {
                repair.flags.insert((file.clone(), NO_LTO.into()));
            } else {
                return Ok(None);
            }
        }
        Ok(Some(repair).filter(|_| !objection.culprits.is_empty()))
    }

    fn can_hold(&self, file: &str, delta: &Delta) -> Attempt<bool> {
        let Some(other) = &delta.compiler else { return Ok(true) };
        Ok(self.why_unmixable(file, other)?.is_none())
    }

    /// Whether one build can lack a call that the other has in these files only because it never
    /// runs, or has been merged with another.
    pub(super) fn is_only_dead_code(
        &self,
        culprits: &[Culprit],
        in_baseline: bool,
        delta: &Delta,
    ) -> Attempt<bool> {
        let [Culprit { file, function }] = culprits else { return Ok(false) };
        if in_baseline && delta.held.contains(file) {
            return Ok(true);
        }
        let Some(function) = function else { return Ok(false) };
        Ok(has_flag(delta, file, &seal(function)) && self.can_seal(file, function, delta)?)
    }

    /// Whether a seal would reach every call of the function in the file, and the baseline works out
    /// none of them.
    fn can_seal(&self, file: &str, function: &str, delta: &Delta) -> Attempt<bool> {
        let (other, call) = (delta.compiler.as_ref(), (file.to_owned(), function.to_owned()));
        let Some(program) = self.program.as_deref() else { return Ok(false) };
        if !is_inexact_maths(function)
            || DERIVED.iter().any(|it| function.starts_with(it))
            || !self.has_calls_to_trace()?
            || !self.has_baselines_source(delta)
            || !self.paths_to_maths()?.contains_key(&call)
        {
            return Ok(false);
        }
        let key = (call.0, call.1, other.map(|compiler| compiler.identity.clone()));
        let prove = || -> Attempt<bool> {
            if may_call_builtin(program, None, file, function)?
                || other.is_some() && may_call_builtin(program, other, file, function)?
            {
                return Ok(false);
            }
            self.baseline_folds_none(file, function)
        };
        Ok(*self.guard.seals.get(key, prove)?)
    }

    /// That is so if a seal leaves its code as it is, or adds no call even where none are merged.
    fn baseline_folds_none(&self, file: &str, function: &str) -> Attempt<bool> {
        let build = |flags: &[&str]| {
            let mut variant = self.baseline.variant.clone();
            variant
                .delta
                .files
                .insert(file.into(), flags.iter().map(ToString::to_string).collect());
            self.build_unguarded(variant)
        };
        let calls = |flags: &[&str]| Attempt::Ok(census_of(built_of(&build(flags)?))?.digest());
        let seal = seal(function);
        Ok(build(&[&seal])?.key == self.baseline.key
            || self.family() == Some(Family::Gcc)
                && calls(&UNMERGED)? == calls(&[&UNMERGED[..], &[&seal]].concat())?)
    }
}

fn seal(function: &str) -> String {
    format!("{SEAL}{function}")
}

fn has_flag(delta: &Delta, file: &str, flag: &str) -> bool {
    delta.files.get(file).is_some_and(|flags| flags.iter().any(|it| it == flag))
}

/// Whether a variant has all that an earlier one had.
fn adds_to(variant: &Variant, earlier: &Variant) -> bool {
    fn flags(delta: &Delta) -> BTreeSet<&String> {
        delta.flags.iter().chain(delta.files.values().flatten()).collect()
    }
    let (delta, before) = (&variant.delta, &earlier.delta);
    delta.compiler == before.compiler
        && delta.passes == before.passes
        && variant.parameters == earlier.parameters
        && (delta.pgo || !before.pgo)
        && flags(delta).is_superset(&flags(before))
}
