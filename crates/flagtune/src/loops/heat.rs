//! How the time is spread over the lines of the source, and what the processor is like.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use flagtune_loops::Machine;
use flagtune_measure::cache_sizes;

use crate::lab::{Attempt, Bench, Candidate, Lab, Pass};
use crate::objective::Quantity;
use crate::profile::{LINE_TABLES, spots};
use crate::variant::Variant;

/// What most processors have, for a kernel that does not say.
const USUAL_CACHES: [u64; 2] = [32 << 10, 512 << 10];

/// One run of the workloads.
#[derive(Default)]
pub(super) struct Heat {
    /// In some unit of time, or else of the objective.
    pub total: f64,
    /// The time at each instruction, with its line and those of the calls that were inlined to put it
    /// there. A file goes by its last name, since a patched copy may be anywhere.
    spots: Vec<(f64, Vec<(OsString, usize)>)>,
}

/// Whether samples can say what matters to the objective.
pub(super) fn can_sample(lab: &Lab) -> bool {
    matches!(lab.config.objective.quantity, Quantity::Time | Quantity::Metric)
        && !lab.config.workloads.is_empty()
        && lab.samples_every_program()
}

/// The variant with line tables in these units.
pub(super) fn with_lines<'a>(
    mut variant: Variant,
    units: impl IntoIterator<Item = &'a String>,
) -> Variant {
    for unit in units {
        let flags = variant.delta.files.entry(unit.clone()).or_default();
        flags.extend(
            LINE_TABLES
                .into_iter()
                .filter(|it| !flags.iter().any(|own| own == it))
                .map(String::from)
                .collect::<Vec<_>>(),
        );
    }
    variant
}

impl Heat {
    /// Runs and checks a candidate.
    pub fn of(bench: &mut Bench, candidate: &Candidate) -> Attempt<Self> {
        if !can_sample(bench.lab()) {
            let sample = bench.sample(candidate, Pass::default())?;
            return Ok(Self {
                total: bench.scorer().score(&sample).total.exp(),
                spots: Vec::new(),
            });
        }
        let (functions, samples) = bench.sample_functions(candidate)?;
        let spots = functions.iter().flat_map(spots).map(|spot| {
            let lines = spot
                .frames
                .iter()
                .filter_map(|it| Some((it.file.file_name()?.into(), it.line as usize)));
            (spot.share * samples, lines.collect())
        });
        Ok(Self { total: samples, spots: spots.collect() })
    }

    pub fn has_lines(&self) -> bool {
        !self.spots.is_empty()
    }

    pub fn within(&self, file: &Path, lines: &RangeInclusive<usize>) -> f64 {
        let is_within = |(name, line): &(OsString, usize)| {
            file.file_name() == Some(name) && lines.contains(line)
        };
        self.spots
            .iter()
            .filter(|(_, lines)| lines.iter().any(is_within))
            .map(|(time, _)| time)
            .sum()
    }
}

/// The width of this processor's widest vectors.
pub(crate) fn vector_bytes() -> u64 {
    #[cfg(target_arch = "x86_64")]
    match () {
        _ if is_x86_feature_detected!("avx512f") => return 64,
        _ if is_x86_feature_detected!("avx2") => return 32,
        _ => {}
    }
    16
}

/// This processor, as far as a build lets the compiler use it.
pub(super) fn machine(lab: &Lab, build: &Variant) -> Machine {
    let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
    let mut flags = units.flat_map(|unit| &unit.flags).chain(&build.delta.flags);
    let is_widened = flags.any(|flag| flag.starts_with("-march=") || flag.starts_with("-mavx"));
    let caches = cache_sizes();
    Machine {
        vector_bytes: if is_widened { vector_bytes() } else { 16 },
        cache_bytes: caches.first_chunk().copied().unwrap_or(USUAL_CACHES),
    }
}
