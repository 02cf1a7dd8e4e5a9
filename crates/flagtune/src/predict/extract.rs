//! Getting a hot function's features.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use flagtune_analyze::{Function, Stage, dump_flags, find, parse};
use flagtune_measure::dynamic::Kind;
use flagtune_predict::{Dynamic, static_features};

use super::{Hot, if_fit};
use crate::error::Result;
use crate::lab::Rig;

/// Rates settle early, so a simulation is cut off; it gets longer only if it misses a hot function.
const SIMULATION_LIMITS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(15)];

/// Reads static features, and compiles a file only once for each set of flags.
pub(crate) struct Extractor<'a> {
    rig: &'a Rig,
    graphs: HashMap<(String, Vec<String>), Vec<Function>>,
    /// The time that it has taken.
    pub spent: Duration,
}

impl<'a> Extractor<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        Self { rig, graphs: HashMap::new(), spent: Duration::ZERO }
    }

    /// Those of the function as it is with `flags` after the baseline's; `None` if it is then gone,
    /// or its file does not compile.
    pub fn features(&mut self, function: &Hot, flags: Vec<String>) -> Result<Option<Vec<f64>>> {
        let started = Instant::now();
        let graphs = match self.graphs.entry((function.unit.clone(), flags)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let graphs = graphs(self.rig, &function.unit, &new.key().1)?;
                new.insert(graphs)
            }
        };
        let features = find(graphs, &function.symbol).map(static_features);
        self.spent += started.elapsed();
        Ok(features)
    }
}

fn graphs(rig: &Rig, unit: &str, flags: &[String]) -> Result<Vec<Function>> {
    let Some(compilation) = rig.compilations(unit).pop() else { return Ok(Vec::new()) };
    let family = compilation.compiler.family;
    let dump = compilation.dump(|output| {
        let asking = dump_flags(family, Stage::Optimized, flags, output);
        flags.iter().map(Into::into).chain(asking).collect()
    });
    Ok(if_fit(dump.map_err(Into::into))?.map_or_else(Vec::new, |dump| parse(family, &dump)))
}

/// Observes the baseline. A function that a simulation does not reach in time gets no features.
pub(crate) fn add_dynamic_features(rig: &Rig, functions: &mut [Hot], kind: Kind) -> Result<()> {
    let mut seen = Ok(BTreeMap::new());
    for limit in SIMULATION_LIMITS {
        let has_all =
            |seen: &BTreeMap<_, _>| functions.iter().all(|it| seen.contains_key(&it.symbol));
        if seen.as_ref().is_ok_and(has_all) {
            break;
        }
        seen = rig.events_by_function(kind, limit);
    }
    let seen = seen?;
    for function in functions {
        let own = seen.get(&function.symbol);
        function.dynamic = own.map(|features| Dynamic::new(kind, &features.inputs()));
    }
    Ok(())
}
