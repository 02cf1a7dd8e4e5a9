//! Where an answer saves bytes.

use std::collections::BTreeMap;

use flagtune_measure::{demangle, functions};
use flagtune_toolchain::Built;

use crate::saving::{Reason, ReasonKind, Saving};

/// Every function of the baseline, with its clones.
pub(super) fn savings(baseline: &Built, tuned: &Built) -> Vec<Saving> {
    let (total, tuned) = (baseline.image().flash as f64, sizes(tuned));
    let saving = |(name, before): (String, u64)| {
        let after = tuned.get(&name).copied();
        let reason = match after {
            Some(after) => {
                Reason::new(ReasonKind::Unknown, format!("it has {after} bytes, not {before}"))
            }
            None => {
                let text = format!(
                    "its {before} bytes are gone: it is unused, inlined, or merged with a twin"
                );
                Reason::new(ReasonKind::Removed, text)
            }
        };
        let shares = [before, after.unwrap_or(0)].map(|bytes| bytes as f64 / total);
        Saving { reasons: vec![reason], ..Saving::new(name, shares[0], shares[1]) }
    };
    sizes(baseline).into_iter().map(saving).collect()
}

fn sizes(built: &Built) -> BTreeMap<String, u64> {
    let mut sizes = BTreeMap::new();
    for (_, file) in built.files() {
        let mut linked = functions(file).unwrap_or_default();
        // A function with several names counts once.
        linked.dedup_by_key(|function| function.file_offset);
        linked.iter().for_each(|it| *sizes.entry(demangle(&it.name)).or_default() += it.size);
    }
    sizes
}
