//! Gives builds the line tables by which their calls are compared, and traces calls to files.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use flagtune_measure::{Census, Fault, Spot, Traced, function_at};
use flagtune_toolchain::{Built, Delta, Family, Method, Unit};

use super::inspect::{Reference, built_of, census_of, unreadable};
use super::restrain::{has_lto, has_whole_vectors};
use crate::lab::{Attempt, Candidate, Lab};
use crate::variant::Variant;

/// Some of the tuned files; `None` for all.
pub(super) type Files = Option<BTreeSet<String>>;

/// A build with line tables.
pub(super) struct Lined {
    built: Built,
    pub traced: Traced,
}

/// Whether a second build of the delta would take far longer than the baseline's, or is sure to be needed.
fn is_lined_at_once(delta: &Delta) -> bool {
    delta.pgo || has_lto(delta) || has_whole_vectors(delta)
}

impl Lab {
    /// Builds a trial. Some get line tables at once if they may be needed, so that the comparison finds
    /// its build in the cache.
    pub(in crate::lab) fn build_for_inspection(&self, variant: Variant) -> Attempt<Candidate> {
        if !is_lined_at_once(&variant.delta) || !self.has_calls_to_trace()? {
            return self.build_unguarded(variant);
        }
        let lined = self.build_unguarded(self.with_lines(&variant, &None))?;
        Ok(Candidate { variant, ..lined })
    }

    /// rustc neither fuses nor fortifies, and line tables would cost it two whole builds.
    pub(super) fn can_trace(&self) -> bool {
        matches!(self.family(), Some(Family::Gcc | Family::Clang))
    }

    /// Whether the baseline has calls that must be kept, and builds that are cached.
    pub(super) fn has_calls_to_trace(&self) -> Attempt<bool> {
        Ok(self.can_trace()
            && self.is_replayed()
            && (self.forbids(Fault::Check) || self.forbids(Fault::Rounding))
            && self.reference(&self.baseline.variant.delta)?.census.places().next().is_some())
    }

    /// The reference and the candidate, each with every line that the other's calls are matched to.
    pub(super) fn lined_pair(
        &self,
        reference: &Reference,
        candidate: &Candidate,
        census: &Census,
    ) -> Attempt<[Arc<Lined>; 2]> {
        let files = match is_lined_at_once(&candidate.variant.delta) {
            true => None,
            false => union(
                self.files_in(built_of(candidate), census.places())?,
                self.files_with_calls(reference)?,
            ),
        };
        let after = self.build_lined(&candidate.variant, &files)?;
        let routes = after.traced.routes_to_maths().map(|route| {
            let files = BTreeSet::from_iter(route.into_iter().flat_map(|it| self.units_named(it)));
            // A function of a header may have been compiled in any file.
            Some(files).filter(|files| !files.is_empty())
        });
        let on_routes = routes.fold(Some(BTreeSet::new()), union).or(files);
        Ok([self.lined_reference(reference, on_routes)?, Arc::new(after)])
    }

    /// The reference with line tables in the files that have its calls, and in `more`.
    pub(super) fn lined_reference(
        &self,
        reference: &Reference,
        more: Files,
    ) -> Attempt<Arc<Lined>> {
        // Clang's own line tables lack some names.
        let has_own = self.family() == Some(Family::Gcc) && self.units().iter().all(has_lines);
        let files = if has_own { None } else { union(self.files_with_calls(reference)?, more) };
        reference.lined.get(files.clone(), || {
            let own = has_own.then(|| Lined::of(built_of(&reference.candidate)).ok()).flatten();
            let own = own.filter(|own| own.traced.has_lines());
            own.map_or_else(|| self.build_lined(&reference.candidate.variant, &files), Ok)
        })
    }

    /// The file whose object has a spot. Under LTO, the tuned files that its lines are in.
    pub(super) fn files_of(&self, lined: &Lined, spot: &Spot) -> Attempt<BTreeSet<String>> {
        let by_object = self.files_in(&lined.built, [(spot.image, spot.offset)].into_iter())?;
        Ok(by_object.unwrap_or_else(|| {
            let mut named = spot.sources.iter().map(|source| self.units_named(source));
            named.find(|files| !files.is_empty()).filter(|_| !spot.in_baseline).unwrap_or_default()
        }))
    }

    fn build_lined(&self, variant: &Variant, files: &Files) -> Attempt<Lined> {
        Lined::of(built_of(&self.build_unguarded(self.with_lines(variant, files))?))
    }

    fn with_lines(&self, variant: &Variant, files: &Files) -> Variant {
        let mut variant = variant.clone();
        let delta = &mut variant.delta;
        let mut flags = vec!["-g1", "-gno-split-dwarf", "-gz=none"];
        // Clang otherwise names only the functions that it inlined something into. Names are
        // compared only between builds of one compiler.
        let needs_names = delta.compiler.is_none() && self.family() == Some(Family::Clang);
        flags.extend(needs_names.then_some("-fdebug-info-for-profiling"));
        let flags = || flags.iter().map(ToString::to_string);
        if files.is_none() {
            delta.flags.extend(flags());
        }
        for file in files.as_ref().unwrap_or(&delta.held) {
            delta.files.entry(file.clone()).or_default().extend(flags());
        }
        variant
    }

    fn files_with_calls(&self, reference: &Reference) -> Attempt<Files> {
        self.files_in(built_of(&reference.candidate), reference.census.places())
    }

    /// The tuned files that hold some instructions, each given by an image and an offset. `None`
    /// where code cannot be traced to files, as under LTO.
    fn files_in(
        &self,
        built: &Built,
        places: impl Iterator<Item = (usize, u64)>,
    ) -> Attempt<Files> {
        let Some(program) = self.program.as_ref().filter(|_| self.is_replayed()) else {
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

    /// The tuned files that have this one's name. Each build may have a folder of its own.
    fn units_named(&self, file: &Path) -> BTreeSet<String> {
        let sources = self.units().iter().map(|unit| &unit.source);
        sources.filter(|it| Path::new(it).file_name() == file.file_name()).cloned().collect()
    }

    pub fn units(&self) -> &[Unit] {
        self.facts().map_or(&[], |facts| &facts.units)
    }

    pub(super) fn family(&self) -> Option<Family> {
        Some(self.facts()?.compiler.as_ref()?.family)
    }

    fn is_replayed(&self) -> bool {
        self.facts().is_some_and(|facts| facts.method == Method::Replay)
    }
}

impl Lined {
    fn of(built: &Built) -> Attempt<Self> {
        let traced = Traced::of(census_of(built)?).map_err(unreadable)?;
        Ok(Self { built: built.clone(), traced })
    }
}

/// Whether its own flags ask for plain debug information.
fn has_lines(unit: &Unit) -> bool {
    let mut flags = unit.flags.iter().filter(|flag| flag.starts_with("-g")).peekable();
    flags.peek().is_some() && flags.all(|it| ["-g", "-g1", "-g2", "-g3", "-ggdb"].contains(&&**it))
}

fn union(one: Files, other: Files) -> Files {
    Some(&one? | &other?)
}
