//! Compares a candidate's checks and arithmetic with the baseline's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use flagtune_measure::{Census, Change, Fault};
use flagtune_toolchain::{Built, Class, Delta, Language};

use super::lines::{Files, Lined};
use super::repair::{Culprit, Repair};
use super::restrain::has_whole_vectors;
use super::{Memo, NO_CONTRACTION};
use crate::error::Error;
use crate::lab::{Attempt, Candidate, Cause, Lab, Rejection, Stop};

/// Why a candidate cannot stand as it is.
#[derive(Clone)]
pub(super) struct Objection {
    pub rejection: Rejection,
    /// What is at fault, as far as that is known.
    pub culprits: BTreeSet<Culprit>,
}

impl Objection {
    pub fn reject(self, candidate: &Candidate) -> Stop {
        Stop::Rejected(self.rejection, Some(candidate.key))
    }
}

/// The part of a delta that changes the source rather than how it is compiled: its macros and the
/// values in its commands. Those are the user's own choices, so each has a reference of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SourceChoices {
    macros: Vec<String>,
    parameters: BTreeMap<String, String>,
}

impl SourceChoices {
    fn of(delta: &Delta) -> Self {
        let macros = delta.flags.iter().filter(|flag| is_macro(flag)).cloned().collect();
        Self { macros, parameters: delta.parameters.clone() }
    }
}

pub(super) fn is_macro(flag: &str) -> bool {
    flag.starts_with("-D") || flag.starts_with("-U")
}

/// The baseline with some [`SourceChoices`], and what has been compared with it.
pub(super) struct Reference {
    pub candidate: Candidate,
    pub census: Census,
    /// The same with line tables in some files.
    pub lined: Memo<Files, Lined>,
    /// By the digest of a census, the identity of its compiler if that is another, and its repair.
    objections: Memo<(u64, Option<String>, Repair), Option<Objection>>,
}

impl Lab {
    /// Whether the baseline calls `fma`.
    pub fn calls_fma(&self) -> Attempt<bool> {
        Ok(self.baseline.built.is_some()
            && self.reference(&self.baseline.variant.delta)?.census.calls_fma())
    }

    pub(super) fn inspect(&self, candidate: &Candidate) -> Attempt<Option<Objection>> {
        let Some(built) = &candidate.built else { return Ok(None) };
        if !self.forbids(Fault::Check) && !self.forbids(Fault::Rounding) {
            return Ok(None);
        }
        let (census, delta) = (census_of(built)?, &candidate.variant.delta);
        let baseline = self.reference(&self.baseline.variant.delta)?;
        // A vector call and a scalar one could have changed places, which no digest shows.
        let needs_tracing = has_whole_vectors(delta) && candidate.key != self.baseline.key;
        let is_like = |other: &Census| !needs_tracing && census.digest() == other.digest();
        if is_like(&baseline.census) {
            return Ok(None);
        }
        let reference = self.reference(delta)?;
        if reference.census.fuses_more_than(&baseline.census) && self.forbids(Fault::Rounding) {
            let what = "its parameters bring in fused multiply-add instructions".into();
            return Ok(self.objection(vec![Change { fault: Fault::Rounding, what, spot: None }]));
        }
        if is_like(&reference.census) {
            return Ok(None);
        }
        // GCC gives a product in an argument of `fma` the place of the call, so none would stand out.
        let fused = |built: &Built| built.image().fused_multiply_adds;
        if reference.census.calls_fma()
            && fused(built) > fused(built_of(&reference.candidate))
            && self.may_contract(delta)
            && self.forbids(Fault::Rounding)
        {
            let what = "it has fused multiply-adds, and no -ffp-contract=off".into();
            return Ok(self.objection(vec![Change { fault: Fault::Rounding, what, spot: None }]));
        }
        let compiler = delta.compiler.as_ref().map(|it| it.identity.clone());
        let key = (census.digest(), compiler, Repair::in_force(delta));
        let compare = || self.compare_calls(candidate, &census, &reference);
        if needs_tracing {
            return compare();
        }
        Ok(Option::clone(&*reference.objections.get(key, compare)?))
    }

    /// A patch moves the lines, so its calls can only be counted.
    pub(super) fn inspect_patched(
        &self,
        candidate: &Candidate,
        unpatched: &Candidate,
    ) -> Attempt<Option<Objection>> {
        let Some(built) = &candidate.built else { return Ok(None) };
        let mut changes = census_of(built)?.changes_since(&census_of(built_of(unpatched))?);
        // The proof keeps fusion away from the products of a build that fuses them.
        if self.baseline.image().is_some_and(|image| image.fused_multiply_adds > 0) {
            changes.retain(|change| change.fault == Fault::Check || change.spot.is_some());
        }
        Ok(self.objection(changes))
    }

    /// Whether the compiler has leave to fuse a product and a sum in some file that is tuned.
    fn may_contract(&self, delta: &Delta) -> bool {
        let units = self.facts().into_iter().flat_map(|facts| &facts.units);
        let mut tuned =
            units.filter(|it| it.language != Language::Rust && !delta.held.contains(&it.source));
        tuned.any(|unit| {
            let own = delta.files.get(&unit.source).into_iter().flatten();
            let mut flags = unit.flags.iter().chain(&delta.flags).chain(own);
            flags
                .rfind(|flag| flag.starts_with("-ffp-contract="))
                .is_none_or(|it| it != NO_CONTRACTION)
        })
    }

    pub(super) fn has_baselines_source(&self, delta: &Delta) -> bool {
        SourceChoices::of(delta) == SourceChoices::of(&self.baseline.variant.delta)
    }

    pub(super) fn forbids(&self, fault: Fault) -> bool {
        match fault {
            Fault::Check => !self.config.allow.contains(&Class::Unharden),
            Fault::Rounding => !self.config.allows_rounding(),
        }
    }

    pub(super) fn reference(&self, delta: &Delta) -> Attempt<Arc<Reference>> {
        let choices = SourceChoices::of(delta);
        self.guard.references.get(choices.clone(), || {
            let mut variant = self.baseline.variant.clone();
            let candidate = if choices == SourceChoices::of(&variant.delta) {
                self.baseline.clone()
            } else {
                variant.delta.flags.retain(|flag| !is_macro(flag));
                variant.delta.flags.extend(choices.macros);
                variant.delta.parameters = choices.parameters;
                self.build_unguarded(variant)?
            };
            let census = census_of(built_of(&candidate))?;
            Ok(Reference { candidate, census, lined: Memo::default(), objections: Memo::default() })
        })
    }

    fn compare_calls(
        &self,
        candidate: &Candidate,
        census: &Census,
        reference: &Reference,
    ) -> Attempt<Option<Objection>> {
        if !self.can_trace() {
            return Ok(self.objection(census.changes_since(&reference.census)));
        }
        let delta = &candidate.variant.delta;
        let [before, after] = self.lined_pair(reference, candidate, census)?;
        let (mut changes, mut culprits) = (Vec::new(), BTreeSet::new());
        for change in after.traced.changes_since(&before.traced, delta.compiler.is_none()) {
            let mut blamed = Vec::new();
            if let Some(spot) = &change.spot {
                let build = if spot.in_baseline { &before } else { &after };
                let function = (change.fault == Fault::Rounding).then(|| spot.callee.clone());
                let files = self.files_of(build, spot)?.into_iter();
                blamed.extend(files.map(|file| Culprit { file, function: function.clone() }));
                if self.is_only_dead_code(&blamed, spot.in_baseline, delta)? {
                    continue;
                }
            }
            if self.forbids(change.fault) {
                changes.push(change);
                culprits.extend(blamed);
            }
        }
        Ok(self.objection(changes).map(|objection| Objection { culprits, ..objection }))
    }

    fn objection(&self, changes: Vec<Change>) -> Option<Objection> {
        let Change { fault, what, .. } = changes.into_iter().find(|it| self.forbids(it.fault))?;
        let rejection = match fault {
            Fault::Check => Rejection::new(Cause::Dropped, format!("{what}; see --allow unharden")),
            Fault::Rounding => {
                Rejection::new(Cause::Rounding, format!("{what}; see --allow rounding"))
            }
        };
        Some(Objection { rejection, culprits: BTreeSet::new() })
    }
}

pub(super) fn built_of(candidate: &Candidate) -> &Built {
    candidate.built.as_ref().expect("a program that has one image has one for every variant")
}

pub(super) fn census_of(built: &Built) -> Attempt<Census> {
    Census::read(built.files().map(|(_, file)| file)).map_err(unreadable)
}

pub(super) fn unreadable(error: io::Error) -> Stop {
    Error::io("cannot read the calls of a build")(error).into()
}
