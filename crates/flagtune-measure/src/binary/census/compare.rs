//! Compares two builds that have line tables, call by call.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;

use super::kind::{PAIRED, VECTOR};
use super::trace::{Site, Traced};
use super::{Change, Fault, Kind, Live};
use crate::binary::lines::Frame;

/// A call in the source: its file, line and column. Each build may have a folder of its own.
type Place<'a> = (Option<&'a OsStr>, u32, u32);

/// A function of the source, by its file and its name.
type Scope<'a> = (Option<&'a OsStr>, Option<&'a str>);

/// One of the two builds.
struct Side<'a> {
    traced: &'a Traced,
    is_baseline: bool,
    live: Live,
    scopes: BTreeMap<Scope<'a>, Vec<&'a Site>>,
    /// Two compilers agree on lines, but not on columns or on the names of functions.
    same_compiler: bool,
}

impl Traced {
    /// How it differs from the baseline in its checks and in its rounding.
    pub fn changes_since(&self, baseline: &Self, same_compiler: bool) -> Vec<Change> {
        if baseline.sites.is_empty() && self.sites.is_empty() {
            return self.census.changes_since(&baseline.census);
        }
        let before = Side::new(baseline, self, true, same_compiler);
        let after = Side::new(self, baseline, false, same_compiler);
        let found = [
            (
                &before,
                before.checks_missing_from(&after),
                Fault::Check,
                "no longer checks its buffer",
            ),
            (
                &before,
                before.maths_missing_from(&after),
                Fault::Rounding,
                "is worked out by the compiler",
            ),
            (
                &before,
                before.vectors_in_doubt_beside(&after),
                Fault::Rounding,
                "may get other elements than in the baseline",
            ),
            (
                &after,
                after.maths_missing_from(&before),
                Fault::Rounding,
                "is a call that the baseline does not make",
            ),
            (
                &after,
                after.fusions_missing_from(&before),
                Fault::Rounding,
                "takes the place of a product and a sum",
            ),
        ];
        let mut changes = Vec::new();
        for (side, sites, fault, what) in found {
            changes.extend(sites.into_iter().map(|site| side.change(site, fault, what)));
        }
        // A call in a file without line tables still shows by its name.
        changes.extend(self.census.new_and_lost_functions(&baseline.census));
        changes
    }
}

impl<'a> Side<'a> {
    fn new(traced: &'a Traced, other: &Traced, is_baseline: bool, same_compiler: bool) -> Self {
        let live = traced.census.live_beside(&other.census);
        let mut scopes = BTreeMap::<_, Vec<_>>::new();
        for site in &traced.sites {
            let Frame { file, function, .. } = &site.frames[0];
            let scope = (file.file_name(), function.as_deref().filter(|_| same_compiler));
            scopes.entry(scope).or_default().push(site);
        }
        Self { traced, is_baseline, live, scopes, same_compiler }
    }

    fn change(&self, site: &Site, fault: Fault, what: &str) -> Change {
        let Frame { file, line, .. } = &site.frames[0];
        let file = file.file_name().unwrap_or_default().display();
        Change {
            fault,
            what: format!("`{}` at {file}:{line} {what}", site.name),
            spot: Some(site.spot(self.is_baseline)),
        }
    }

    fn place(&self, frame: &'a Frame) -> Place<'a> {
        (frame.file.file_name(), frame.line, if self.same_compiler { frame.column } else { 0 })
    }

    fn places(&self, frames: impl IntoIterator<Item = &'a Frame>) -> HashSet<Place<'a>> {
        frames.into_iter().map(|frame| self.place(frame)).collect()
    }

    fn own_places(&self, sites: &[&'a Site]) -> HashSet<Place<'a>> {
        self.places(sites.iter().map(|site| &site.frames[0]))
    }

    fn sites_in(&self, scope: &Scope<'a>, is_wanted: impl Fn(&Kind) -> bool) -> Vec<&'a Site> {
        let sites = self.scopes.get(scope).into_iter().flatten().copied();
        sites.filter(|site| is_wanted(&site.kind)).collect()
    }

    /// The sites in live code whose kind is wanted, in groups of one scope and one kind.
    fn groups(
        &self,
        is_wanted: fn(&Kind) -> bool,
    ) -> BTreeMap<(Scope<'a>, &'a Kind), Vec<&'a Site>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for scope in self.scopes.keys() {
            let sites = self.sites_in(scope, is_wanted).into_iter();
            for site in sites.filter(|site| self.live.has(site.image, site.function)) {
                groups.entry((*scope, &site.kind)).or_default().push(site);
            }
        }
        groups
    }

    /// A buffer's size often comes from a caller that was inlined, so each call that was inlined
    /// into a check must still lead to one as strict. The check's own line may go, since compilers
    /// merge like calls in a function, but it may not become that of a plain call.
    fn checks_missing_from(&self, other: &Self) -> Vec<&'a Site> {
        let mut missing = Vec::new();
        for ((scope, kind), sites) in self.groups(|kind| matches!(kind, Kind::Checked { .. })) {
            let like = other.sites_in(&scope, |it| it.is_as_strict_as(kind));
            let leading = self.places(other.traced.leading_to(&like));
            let [plain_before, plain] = [self, other]
                .map(|side| self.own_places(&side.sites_in(&scope, |it| *it == Kind::Unchecked)));
            missing.extend(sites.into_iter().filter(|site| {
                let own = self.place(&site.frames[0]);
                like.is_empty()
                    || !self.places(&site.frames[1..]).is_subset(&leading)
                    || plain.contains(&own) && !plain_before.contains(&own)
            }));
        }
        missing
    }

    /// Inlining and unrolling can make an argument constant for one caller and not for another.
    fn maths_missing_from(&self, other: &Self) -> Vec<&'a Site> {
        let mut missing = Vec::new();
        for ((scope, kind), sites) in self.groups(|kind| matches!(kind, Kind::Maths(_))) {
            let like = other.sites_in(&scope, |it| it == kind);
            let (own, leading) =
                (self.own_places(&like), self.places(other.traced.leading_to(&like)));
            // A sine and a cosine that are made as one call may have any line near them.
            let is_paired = sites.iter().chain(&like).any(|site| site.name.starts_with(PAIRED));
            missing.extend(sites.into_iter().filter(|site| {
                let callers = self.traced.direct_callers(site, &self.live);
                like.is_empty()
                    || !is_paired && !own.contains(&self.place(&site.frames[0]))
                    || !self.places(site.frames[1..].iter().chain(callers)).is_subset(&leading)
            }));
        }
        missing
    }

    /// Several calls may share a place, as those of one Fortran statement do. So a place must keep the
    /// number of its vector calls, and have no scalar one that could have changed roles with them.
    fn vectors_in_doubt_beside(&self, other: &Self) -> Vec<&'a Site> {
        let is_vector = |site: &&Site| site.name.starts_with(VECTOR);
        let maths = self.groups(|kind| matches!(kind, Kind::Maths(_)));
        let vectors = maths.into_values().flatten().filter(is_vector);
        let is_in_doubt = |vector: &&'a Site| {
            let place = self.place(&vector.frames[0]);
            let [before, after] = [self, other].map(|side| {
                let here = side.traced.maths().filter(|it| self.place(&it.frames[0]) == place);
                Vec::from_iter(here)
            });
            before.len() != after.len() || !before.iter().chain(&after).all(is_vector)
        };
        vectors.filter(is_in_doubt).collect()
    }

    /// The fused instructions at whose place the other build has neither one nor a call of `fma`.
    fn fusions_missing_from(&self, other: &Self) -> Vec<&'a Site> {
        let mut missing = Vec::new();
        for ((scope, _), sites) in self.groups(|kind| *kind == Kind::Fused) {
            let like = other.sites_in(&scope, |it| matches!(it, Kind::Fused | Kind::ExplicitFma));
            let own = self.own_places(&like);
            missing
                .extend(sites.into_iter().filter(|it| !own.contains(&self.place(&it.frames[0]))));
        }
        missing
    }
}
