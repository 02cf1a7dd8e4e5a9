//! What is taken from a variant, or added to it, before it is built.

use std::fmt::Display;
use std::sync::Arc;

use flagtune_toolchain::{
    BuildError, Class, Compiler, Delta, Freedoms, Replacement, WHOLE_VECTORS, hardened_apart,
    why_unmixable,
};

use super::NO_CONTRACTION;
use super::inspect::is_macro;
use crate::lab::{Attempt, Cause, Lab, Rejection, Stop};
use crate::variant::Variant;

pub(super) const NO_LTO: &str = "-fno-lto";

impl Lab {
    /// Where the baseline's compiler, or `other`, is free to choose how to round. There is no such
    /// place for a user who allows that.
    pub fn freedoms(&self, other: Option<&Compiler>) -> Result<Arc<Freedoms>, BuildError> {
        self.guard.freedoms.get(other.map(|compiler| compiler.identity.clone()), || {
            match self.program.as_ref().filter(|_| !self.config.allows_rounding()) {
                Some(program) => Freedoms::of(program.as_ref(), other, &self.supervisor),
                None => Ok(Freedoms::default()),
            }
        })
    }

    /// Each file that no option may reach, with a phrase that says why and what would change that.
    pub fn held_files(&self) -> Result<Vec<(String, String)>, BuildError> {
        let freedoms = self.freedoms(None)?;
        let reason = |freedom| format!("needs --allow rounding: {freedom}");
        Ok(freedoms.files.iter().map(|(file, freedom)| (file.clone(), reason(freedom))).collect())
    }

    /// A sentence that tells of those files, if there are any.
    pub fn note_on_held_files(&self) -> Result<Option<String>, BuildError> {
        let freedoms = self.freedoms(None)?;
        Ok(freedoms.files.first_key_value().map(|(file, freedom)| {
            let (files, place) = match freedoms.files.len() - 1 {
                0 => (format!("{file} keeps its"), "There".into()),
                more => (format!("{file} and {more} more keep their"), format!("In {file}")),
            };
            format!(
                "{files} own options, since others could change the last digits of results. \
                 {place}, {freedom}. --allow rounding lifts that."
            )
        }))
    }

    /// Rejects a variant whose compiler cannot stand in for the baseline's.
    pub(super) fn admit_compiler(&self, variant: &Variant) -> Attempt<()> {
        let Some(other) = &variant.delta.compiler else { return Ok(()) };
        let admit = || {
            self.screen_compiler(other)?;
            self.refuse_mostly_held(Some(other))?;
            [None, Some(other)].into_iter().try_for_each(|it| self.refuse_unmixable(it, other))
        };
        let refusal = self.guard.refusals.get(other.identity.clone(), || match admit() {
            Err(Stop::Rejected(rejection, _)) => Ok(Some(rejection)),
            outcome => outcome.map(|()| None),
        })?;
        Option::clone(&refusal).map_or(Ok(()), |rejection| Err(Stop::Rejected(rejection, None)))
    }

    /// The part of that which does not have the other compiler read the sources.
    pub(in crate::lab) fn screen_compiler(&self, other: &Compiler) -> Attempt<()> {
        self.replacement(other)?;
        self.refuse_mostly_held(None)
    }

    /// Another compiler is not worth its builds if the baseline's, or else the one that is `asked`,
    /// has freedom in most files. Those stay with the baseline's.
    fn refuse_mostly_held(&self, asked: Option<&Compiler>) -> Attempt<()> {
        let (freedoms, units) = (self.freedoms(asked)?, self.units());
        let held = units.iter().filter(|unit| freedoms.files.contains_key(&unit.source)).count();
        match freedoms.files.first_key_value().filter(|_| 2 * held > units.len()) {
            Some((file, freedom)) => Err(free_to_round(file, freedom)),
            None => Ok(()),
        }
    }

    fn refuse_unmixable(&self, asked: Option<&Compiler>, other: &Compiler) -> Attempt<()> {
        for (file, freedom) in &self.freedoms(asked)?.files {
            if let Some(why) = self.why_unmixable(file, other)? {
                return Err(free_to_round(file, format!("{freedom}, and {why}")));
            }
        }
        Ok(())
    }

    /// Why a file cannot stay with the baseline's compiler while `other` builds the rest.
    pub(super) fn why_unmixable(
        &self,
        file: &str,
        other: &Compiler,
    ) -> Result<Option<String>, BuildError> {
        let Some(program) = self.program.as_deref() else { return Ok(None) };
        let key = (file.to_owned(), other.identity.clone());
        let found = self.guard.unmixable.get(key, || why_unmixable(program, other, file))?;
        Ok(Option::clone(&found))
    }

    fn replacement(&self, other: &Compiler) -> Result<Arc<Replacement>, BuildError> {
        self.guard.replacements.get(other.identity.clone(), || match &self.program {
            Some(program) => Replacement::of(program.as_ref(), other, &self.config.allow),
            None => Ok(Replacement::default()),
        })
    }

    /// The variant as it may be built.
    pub fn restrain(&self, variant: Variant) -> Result<Variant, BuildError> {
        let (delta, own) = (&variant.delta, &self.baseline.variant.delta);
        let is_tuned = delta.compiler.is_some()
            || delta.pgo
            || !delta.passes.is_empty()
            || !delta.files.is_empty()
            || delta.flags.iter().any(|flag| !is_macro(flag) && !own.flags.contains(flag));
        if is_tuned { self.restrain_tuned(variant) } else { Ok(variant) }
    }

    /// The same for a variant that is yet to get its order of passes.
    pub(in crate::lab) fn restrain_tuned(
        &self,
        mut variant: Variant,
    ) -> Result<Variant, BuildError> {
        let delta = &mut variant.delta;
        let freedoms = self.freedoms(delta.compiler.as_ref())?;
        delta.hold(freedoms.files.keys().chain(self.freedoms(None)?.files.keys()));
        // A profile decides which loops are vectorised, and the user may train another.
        if delta.pgo {
            delta.hold(&freedoms.whole_vectors);
        }
        for file in freedoms.whole_vectors.difference(&delta.held) {
            // Inlining into another file would put its loops under that file's flags.
            let flags = WHOLE_VECTORS.into_iter().chain(has_lto(delta).then_some(NO_LTO));
            flags.for_each(|flag| add(delta.files.entry(file.clone()).or_default(), flag));
        }
        if freedoms.may_fold_products {
            add(&mut delta.flags, NO_CONTRACTION);
        }
        if let Some(other) = &delta.compiler {
            let replacement = self.replacement(other)?;
            replacement.flags.iter().for_each(|flag| add(&mut delta.flags, flag));
            for (file, flags) in &replacement.files {
                flags.iter().for_each(|it| add(delta.files.entry(file.clone()).or_default(), it));
            }
        }
        if let Some(facts) = self.facts()
            && !self.config.allow.contains(&Class::Unharden)
            && has_lto(delta)
        {
            for file in hardened_apart(&facts.units) {
                add(delta.files.entry(file.into()).or_default(), NO_LTO);
            }
        }
        Ok(variant)
    }
}

fn free_to_round(file: &str, why: impl Display) -> Stop {
    let detail = format!("in {file}, {why}; see --allow rounding");
    Stop::Rejected(Rejection::new(Cause::Rounding, detail), None)
}

pub(super) fn has_lto(delta: &Delta) -> bool {
    delta.flags.iter().any(|flag| flag.starts_with("-flto"))
}

pub(super) fn has_whole_vectors(delta: &Delta) -> bool {
    let has = |flags: &[String], flag| flags.iter().any(|it| it == flag);
    delta.files.values().any(|flags| WHOLE_VECTORS.into_iter().all(|flag| has(flags, flag)))
}

pub(super) fn add(flags: &mut Vec<String>, flag: &str) {
    if !flags.iter().any(|it| it == flag) {
        flags.push(flag.into());
    }
}
