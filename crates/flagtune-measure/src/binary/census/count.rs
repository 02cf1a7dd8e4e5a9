//! Compares two builds that have no line tables, by how many calls of each kind they make.

use std::collections::BTreeMap;

use super::{Census, Change, Entry, Fault, Kind, Spot};

/// An entry in live code, and its image.
type Found<'a> = (usize, &'a Entry);

impl Census {
    /// The changes that show without line tables. Code that only has fewer copies of a check is
    /// taken to have lost it.
    pub fn changes_since(&self, baseline: &Self) -> Vec<Change> {
        let [after, before] = [self.entries_beside(baseline), baseline.entries_beside(self)];
        let mut changes = self.new_and_lost_functions(baseline);
        for (kind, found) in first_of_each(&before, |kind| matches!(kind, Kind::Checked { .. })) {
            let had = before.iter().filter(|(_, it)| it.kind == *kind).count();
            if after.iter().filter(|(_, it)| it.kind.is_as_strict_as(kind)).count() < had {
                let what = format!("a call of `{}` no longer checks its buffer", found.1.name);
                changes.push(Change { fault: Fault::Check, what, spot: None });
            }
        }
        if self.fuses_more_than(baseline) {
            let what = "it has fused multiply-add instructions".into();
            changes.push(Change { fault: Fault::Rounding, what, spot: None });
        }
        changes
    }

    /// Whether it has more fused multiply-adds, which no call of `fma` could account for.
    pub fn fuses_more_than(&self, baseline: &Self) -> bool {
        self.count(&Kind::Fused) > baseline.count(&Kind::Fused) && !baseline.calls_fma()
    }

    /// Whether it calls `fma`, for numbers of any width.
    pub fn calls_fma(&self) -> bool {
        self.count(&Kind::ExplicitFma) > 0
    }

    fn count(&self, kind: &Kind) -> usize {
        self.images.iter().flat_map(|image| &image.entries).filter(|it| it.kind == *kind).count()
    }

    /// The maths functions that only one of the two builds calls.
    pub(super) fn new_and_lost_functions(&self, baseline: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (one, other, in_baseline) in [(self, baseline, false), (baseline, self, true)] {
            let others = || other.images.iter().flat_map(|image| &image.entries);
            let own = one.entries_beside(other);
            for (kind, (image, entry)) in first_of_each(&own, |it| matches!(it, Kind::Maths(_))) {
                if others().all(|it| it.kind != *kind) {
                    let what = match in_baseline {
                        true => format!("it no longer calls `{}`", entry.name),
                        false => format!("it calls `{}`, and the baseline does not", entry.name),
                    };
                    let spot = entry.offset.map(|offset| Spot {
                        in_baseline,
                        image,
                        offset,
                        callee: entry.name.clone(),
                        sources: Vec::new(),
                    });
                    changes.push(Change { fault: Fault::Rounding, what, spot });
                }
            }
        }
        changes
    }

    fn entries_beside(&self, other: &Self) -> Vec<Found<'_>> {
        let live = self.live_beside(other);
        let entries = self.images.iter().enumerate().flat_map(|(index, image)| {
            image
                .entries
                .iter()
                .map(move |it| (index, it.offset.and_then(|at| image.holder(at)), it))
        });
        let entries = entries.filter(|(image, function, _)| live.has(*image, *function));
        entries.map(|(image, _, entry)| (image, entry)).collect()
    }
}

fn first_of_each<'a>(
    found: &[Found<'a>],
    is_wanted: fn(&Kind) -> bool,
) -> BTreeMap<&'a Kind, Found<'a>> {
    let wanted = found.iter().rev().filter(|(_, entry)| is_wanted(&entry.kind));
    wanted.map(|&(image, entry)| (&entry.kind, (image, entry))).collect()
}
