//! What to tell the user of the code that no candidate changes.

use std::collections::{BTreeMap, HashMap};

use flagtune_measure::defined_functions;
use flagtune_toolchain::{Facts, Method};

use super::hot_functions::SampledFunction;
use super::{Lab, Sampled};
use crate::error::Result;

/// Every program spends a little of its time in the C library.
const NOTABLE_SHARE: f64 = 0.1;

/// With fewer samples a share is a guess.
const FEWEST_SAMPLES: u64 = 20;

/// How many files a note names.
const MOST_NAMED: usize = 4;

impl Lab {
    /// Names the sources that are left alone, if there are any.
    pub fn untuned_sources(&self) -> Option<String> {
        let sources = self.facts()?.untuned.iter().map(|(source, why)| format!("{source} ({why})"));
        let sources: Vec<_> = sources.collect();
        (!sources.is_empty()).then(|| format!("Left as the build has them: {}.", listed(&sources)))
    }

    /// Says what share of the baseline's time is out of reach and where, if that is much.
    pub fn untuned_time(&self, sampled: &Sampled) -> Result<Option<String>> {
        let Some(facts) = self.facts().filter(|_| sampled.samples() >= FEWEST_SAMPLES) else {
            return Ok(None);
        };
        let functions = self.functions(&self.baseline, sampled)?;
        let places = Places::new(facts);
        let mut shares = BTreeMap::<String, f64>::new();
        for function in &functions {
            if let Some(place) = places.of(function) {
                *shares.entry(place).or_default() += function.share;
            }
        }
        let total: f64 = shares.values().sum();
        let mut shares = Vec::from_iter(shares);
        shares.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        shares.retain(|(_, share)| *share >= total / 50.0);
        let shares =
            shares.iter().map(|(place, share)| format!("{:.0}% in {place}", 100.0 * share));
        Ok((total >= NOTABLE_SHARE).then(|| {
            let shares = listed(&shares.collect::<Vec<_>>());
            format!(
                "{:.0}% of the user time is in code that is not tuned: {shares}.",
                100.0 * total
            )
        }))
    }
}

/// Tells where a function that is not tuned comes from.
struct Places<'a> {
    facts: &'a Facts,
    /// The functions of the untuned objects and archives.
    by_symbol: HashMap<String, &'a str>,
    /// Whether a function with no unit is known to come from no source, as it is without LTO.
    knows_units: bool,
}

impl<'a> Places<'a> {
    fn new(facts: &'a Facts) -> Self {
        let mut by_symbol = HashMap::new();
        for (file, place) in &facts.untuned_code {
            // The build may have removed an object, which then only goes unnamed.
            let symbols = defined_functions(file).unwrap_or_default();
            by_symbol.extend(symbols.into_iter().map(|symbol| (symbol, place.as_str())));
        }
        let has_lto = facts.units.iter().flat_map(|it| &it.flags).any(|it| it.starts_with("-flto"));
        Self { facts, by_symbol, knows_units: facts.method == Method::Replay && !has_lto }
    }

    fn of(&self, function: &SampledFunction) -> Option<String> {
        let image = function.image.file_name()?.display();
        if function.built_file.is_none() {
            return Some(format!("{image} (not built here)"));
        }
        if let Some(unit) = &function.unit {
            return self.facts.untuned.get(unit).map(|why| format!("{unit} ({why})"));
        }
        match self.by_symbol.get(&function.symbol) {
            Some(place) => Some(place.to_string()),
            None if self.knows_units && !function.symbol.is_empty() => {
                Some(format!("the assembly and static libraries in {image}"))
            }
            None => None,
        }
    }
}

fn listed(items: &[String]) -> String {
    match items.split_at(items.len().min(MOST_NAMED)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}
