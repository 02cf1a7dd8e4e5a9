//! Compares a contestant's checks and arithmetic with the baseline's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use flagtune_measure::{Census, Change, Fault, Traced, function_at};
use flagtune_toolchain::{Built, Class, Family, Language, Method, Recipe};

use super::{Memo, NO_CONTRACTION};
use crate::error::Error;
use crate::lab::{Attempt, Cause, Contestant, Rejection, Rig, Stop};
use crate::variant::Variant;

/// Why a contestant cannot stand as it is.
#[derive(Clone)]
pub(super) struct Objection {
    pub rejection: Rejection,
    /// The files at fault, as far as they are known.
    pub files: BTreeSet<String>,
}

impl Objection {
    pub fn reject(self, contestant: &Contestant) -> Stop {
        Stop::Rejected(self.rejection, Some(contestant.key))
    }
}

/// The part of a recipe that changes the source rather than how it is compiled: its macros and the
/// values in its commands. Those are the user's own choices, so each has a reference of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SourceChoices {
    macros: Vec<String>,
    parameters: BTreeMap<String, String>,
}

impl SourceChoices {
    fn of(recipe: &Recipe) -> Self {
        let macros = recipe.flags.iter().filter(|flag| is_macro(flag)).cloned().collect();
        Self { macros, parameters: recipe.parameters.clone() }
    }
}

pub(super) fn is_macro(flag: &str) -> bool {
    flag.starts_with("-D") || flag.starts_with("-U")
}

/// The baseline with some [`SourceChoices`], and what has been compared with it.
pub(super) struct Reference {
    contestant: Contestant,
    census: Census,
    /// The same with line tables, which is built only once a census differs.
    lined: Memo<(), Lined>,
    /// By the digest of a census, and the identity of its compiler if that is another.
    objections: Memo<(u64, Option<String>), Option<Objection>>,
}

/// A build with line tables.
struct Lined {
    built: Built,
    traced: Traced,
    /// The files that were given them; `None` for all.
    files: Option<BTreeSet<String>>,
}

impl Rig {
    /// Whether the baseline calls `fma`.
    pub fn calls_fma(&self) -> Attempt<bool> {
        Ok(self.baseline.built.is_some()
            && self.reference(&self.baseline.variant.recipe)?.census.calls_fma())
    }

    pub(super) fn inspect(&self, contestant: &Contestant) -> Attempt<Option<Objection>> {
        let Some(built) = &contestant.built else { return Ok(None) };
        if !self.forbids(Fault::Check) && !self.forbids(Fault::Rounding) {
            return Ok(None);
        }
        let (census, recipe) = (census_of(built)?, &contestant.variant.recipe);
        let baseline = self.reference(&self.baseline.variant.recipe)?;
        if census.digest() == baseline.census.digest() {
            return Ok(None);
        }
        let reference = self.reference(recipe)?;
        if reference.census.fuses_more_than(&baseline.census) && self.forbids(Fault::Rounding) {
            let what = "its parameters bring in fused multiply-add instructions".into();
            return self.objection(vec![Change { fault: Fault::Rounding, what, spot: None }], None);
        }
        if census.digest() == reference.census.digest() {
            return Ok(None);
        }
        // GCC gives a product in an argument of `fma` the place of the call, so none would stand out.
        let fused = |built: &Built| built.image().fused_multiply_adds;
        if reference.census.calls_fma()
            && fused(built) > fused(built_of(&reference.contestant))
            && self.may_contract(recipe)
            && self.forbids(Fault::Rounding)
        {
            let what = "it has fused multiply-adds, and no -ffp-contract=off".into();
            return self.objection(vec![Change { fault: Fault::Rounding, what, spot: None }], None);
        }
        let key = (census.digest(), recipe.compiler.as_ref().map(|it| it.identity.clone()));
        let compare = || self.compare_calls(contestant, &census, &reference);
        Ok(Option::clone(&*reference.objections.get(key, compare)?))
    }

    /// A patch moves the lines, so its calls can only be counted.
    pub(super) fn inspect_patched(
        &self,
        contestant: &Contestant,
        unpatched: &Contestant,
    ) -> Attempt<Option<Objection>> {
        let Some(built) = &contestant.built else { return Ok(None) };
        let mut changes = census_of(built)?.changes_since(&census_of(built_of(unpatched))?);
        // The proof keeps fusion away from the products of a build that fuses them.
        if self.baseline.image().is_some_and(|image| image.fused_multiply_adds > 0) {
            changes.retain(|change| change.fault == Fault::Check || change.spot.is_some());
        }
        self.objection(changes, None)
    }

    /// Whether the compiler has leave to fuse a product and a sum in some file that is tuned.
    fn may_contract(&self, recipe: &Recipe) -> bool {
        let units = self.facts().into_iter().flat_map(|facts| &facts.units);
        let mut tuned =
            units.filter(|it| it.language != Language::Rust && !recipe.held.contains(&it.source));
        tuned.any(|unit| {
            let own = recipe.files.get(&unit.source).into_iter().flatten();
            let mut flags = unit.flags.iter().chain(&recipe.flags).chain(own);
            flags
                .rfind(|flag| flag.starts_with("-ffp-contract="))
                .is_none_or(|it| it != NO_CONTRACTION)
        })
    }

    fn forbids(&self, fault: Fault) -> bool {
        match fault {
            Fault::Check => !self.config.allow.contains(&Class::Unharden),
            Fault::Rounding => !self.config.allows_rounding(),
        }
    }

    fn reference(&self, recipe: &Recipe) -> Attempt<Arc<Reference>> {
        let choices = SourceChoices::of(recipe);
        self.guard.references.get(choices.clone(), || {
            let mut variant = self.baseline.variant.clone();
            let contestant = if choices == SourceChoices::of(&variant.recipe) {
                self.baseline.clone()
            } else {
                variant.recipe.flags.retain(|flag| !is_macro(flag));
                variant.recipe.flags.extend(choices.macros);
                variant.recipe.parameters = choices.parameters;
                self.build_unguarded(variant)?
            };
            let census = census_of(built_of(&contestant))?;
            Ok(Reference {
                contestant,
                census,
                lined: Memo::default(),
                objections: Memo::default(),
            })
        })
    }

    fn compare_calls(
        &self,
        contestant: &Contestant,
        census: &Census,
        reference: &Reference,
    ) -> Attempt<Option<Objection>> {
        // rustc neither fuses nor fortifies, and line tables would cost it two whole builds.
        let family = self.facts().and_then(|facts| Some(facts.compiler.as_ref()?.family));
        if !matches!(family, Some(Family::Gcc | Family::Clang)) {
            return self.objection(census.changes_since(&reference.census), None);
        }
        let before = reference.lined.get((), || {
            let files =
                self.files_in(built_of(&reference.contestant), reference.census.places())?;
            self.build_lined(&reference.contestant.variant, files)
        })?;
        let own = self.files_in(built_of(contestant), census.places())?;
        let files = own.zip(before.files.as_ref()).map(|(own, others)| &own | others);
        let after = self.build_lined(&contestant.variant, files)?;
        let same_compiler = contestant.variant.recipe.compiler.is_none();
        let changes = after.traced.changes_since(&before.traced, same_compiler);
        self.objection(changes, Some([&before.built, &after.built]))
    }

    fn build_lined(&self, variant: &Variant, files: Option<BTreeSet<String>>) -> Attempt<Lined> {
        let mut variant = variant.clone();
        let recipe = &mut variant.recipe;
        let compiler =
            recipe.compiler.as_ref().or(self.facts().and_then(|it| it.compiler.as_ref()));
        let mut flags = vec!["-g1", "-gno-split-dwarf", "-gz=none"];
        // Clang otherwise names only the functions that it inlined something into.
        let is_clang = compiler.is_some_and(|compiler| compiler.family == Family::Clang);
        flags.extend(is_clang.then_some("-fdebug-info-for-profiling"));
        let flags = || flags.iter().map(ToString::to_string);
        if files.is_none() {
            recipe.flags.extend(flags());
        }
        for file in files.as_ref().unwrap_or(&recipe.held) {
            recipe.files.entry(file.clone()).or_default().extend(flags());
        }
        let built = built_of(&self.build_unguarded(variant)?).clone();
        let traced = Traced::of(census_of(&built)?).map_err(unreadable)?;
        Ok(Lined { built, traced, files })
    }

    /// The tuned files that hold some instructions, each given by an image and an offset. `None`
    /// where code cannot be traced to files, as under LTO.
    fn files_in(
        &self,
        built: &Built,
        places: impl Iterator<Item = (usize, u64)>,
    ) -> Attempt<Option<BTreeSet<String>>> {
        let Some(program) = self.program.as_ref().filter(|it| it.facts().method == Method::Replay)
        else {
            return Ok(None);
        };
        let linked = built.files().map(|(path, _)| program.linked(built, path));
        let linked: Vec<_> = linked.collect::<Result<_, _>>()?;
        if linked.iter().flatten().all(|image| image.units.iter().all(Option::is_none)) {
            return Ok(None);
        }
        let files = places.filter_map(|(image, offset)| {
            let image = linked[image].as_ref()?;
            Some(image.units[function_at(&image.functions, offset)?].as_deref()?.to_owned())
        });
        Ok(Some(files.collect()))
    }

    /// `builds` are the baseline and the other, in which the changes have their spots.
    fn objection(
        &self,
        mut changes: Vec<Change>,
        builds: Option<[&Built; 2]>,
    ) -> Attempt<Option<Objection>> {
        changes.retain(|change| self.forbids(change.fault));
        let Some(Change { fault, what, .. }) = changes.first() else { return Ok(None) };
        let rejection = match fault {
            Fault::Check => Rejection::new(Cause::Dropped, format!("{what}; see --allow unharden")),
            Fault::Rounding => {
                Rejection::new(Cause::Rounding, format!("{what}; see --allow rounding"))
            }
        };
        let mut files = BTreeSet::new();
        for (built, in_baseline) in builds.into_iter().flatten().zip([true, false]) {
            let spots = changes.iter().filter_map(|change| change.spot);
            let own = spots.filter(|spot| spot.in_baseline == in_baseline);
            files.extend(
                self.files_in(built, own.map(|it| (it.image, it.offset)))?.unwrap_or_default(),
            );
        }
        Ok(Some(Objection { rejection, files }))
    }
}

fn built_of(contestant: &Contestant) -> &Built {
    contestant.built.as_ref().expect("a program that has one image has one for every variant")
}

fn census_of(built: &Built) -> Attempt<Census> {
    Census::read(built.files().map(|(_, file)| file)).map_err(unreadable)
}

fn unreadable(error: io::Error) -> Stop {
    Error::io("cannot read the calls of a build")(error).into()
}
