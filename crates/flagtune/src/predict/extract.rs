//! Getting a hot function's features.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::thread;
use std::time::Duration;

use flagtune_analyze::{Function, Stage, dump_flags, find, parse};
use flagtune_measure::Instant;
use flagtune_measure::dynamic::Kind;
use flagtune_predict::{Dynamic, Sight, static_features};

use super::{Hot, if_fit};
use crate::error::Result;
use crate::lab::Lab;

/// Rates settle early, so a simulation is cut off; it gets longer only if it misses a hot function.
const SIMULATION_LIMITS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(15)];

/// Reads static features, and compiles a file only once for each set of flags.
pub(crate) struct Extractor<'a> {
    lab: &'a Lab,
    graphs: HashMap<(String, Vec<String>), Vec<Function>>,
    /// The time that it has taken.
    pub spent: Duration,
}

impl<'a> Extractor<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        Self { lab, graphs: HashMap::new(), spent: Duration::ZERO }
    }

    /// Those of the function as it is with each set of flags after the baseline's; `None` where it
    /// is then gone, or its file does not compile in time.
    pub fn features(&mut self, function: &Hot, flags: &[Vec<String>]) -> Result<Sight> {
        let (started, lab) = (Instant::now(), self.lab);
        let keys: Vec<_> = flags.iter().map(|it| (function.unit.clone(), it.clone())).collect();
        let new: BTreeSet<_> = keys.iter().filter(|key| !self.graphs.contains_key(key)).collect();
        thread::scope(|scope| -> Result<()> {
            let compiles: Vec<_> = new
                .into_iter()
                .map(|key| (key, scope.spawn(|| graphs(lab, &key.0, &key.1))))
                .collect();
            for (key, compile) in compiles {
                self.graphs.insert(key.clone(), compile.join().expect("a compile does not panic")?);
            }
            Ok(())
        })?;
        let features = |key| find(&self.graphs[key], &function.symbol).map(static_features);
        let sight = keys.iter().map(features).collect();
        self.spent += started.elapsed();
        Ok(sight)
    }
}

fn graphs(lab: &Lab, unit: &str, flags: &[String]) -> Result<Vec<Function>> {
    let Some(compilation) = lab.compilations(unit).pop() else { return Ok(Vec::new()) };
    let family = compilation.compiler.family;
    let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
    let took = units.filter(|it| it.source == unit).map(|it| it.build_time).sum();
    let dump = compilation.limited(took).dump(|output| {
        let asking = dump_flags(family, Stage::Optimized, flags, output);
        flags.iter().map(Into::into).chain(asking).collect()
    });
    Ok(if_fit(dump.map_err(Into::into))?.map_or_else(Vec::new, |dump| parse(family, &dump)))
}

/// Observes the baseline. A function that a simulation does not reach in time gets no features.
pub(crate) fn add_dynamic_features(lab: &Lab, functions: &mut [Hot], kind: Kind) -> Result<()> {
    let mut seen = Ok(BTreeMap::new());
    for limit in SIMULATION_LIMITS {
        let has_all =
            |seen: &BTreeMap<_, _>| functions.iter().all(|it| seen.contains_key(&it.symbol));
        if seen.as_ref().is_ok_and(has_all) {
            break;
        }
        seen = lab.events_by_function(kind, limit);
    }
    let seen = seen?;
    for function in functions {
        let own = seen.get(&function.symbol);
        function.dynamic = own.map(|features| Dynamic::new(kind, &features.inputs()));
    }
    Ok(())
}
