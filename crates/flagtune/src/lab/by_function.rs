//! Runs that say what each function did, for learning from.

use std::collections::BTreeMap;
use std::time::Duration;

use flagtune_measure::dynamic::{Event, Features, Kind, Profile};
use flagtune_measure::{Counter, Probes, original_symbol};

use super::compare::interleave;
use super::run::Conditions;
use super::{Attempt, Bench, Candidate, Lab, Rounds, Sampled, SampledFunction, Stop, blame};
use crate::error::{Error, Result};

/// About 10 kHz. Every build pays the same share for it, and runs can then be short.
const FINE_SAMPLING: (Counter, u64) = (Counter::TaskClock, 100_003);

/// The samples in each function, by its unit and symbol.
pub(crate) type FunctionTimes = BTreeMap<(String, String), f64>;

impl Bench {
    /// Samples and checks one run of each workload. Gives the functions and the count of samples.
    pub fn sample_functions(
        &mut self,
        candidate: &Candidate,
    ) -> Attempt<(Vec<SampledFunction>, f64)> {
        let (lab, mut sampled) = (self.lab().clone(), Sampled::default());
        for workload in lab.config.tuning_workloads() {
            let probes = Probes { sample_every: Some(FINE_SAMPLING), ..Probes::default() };
            let conditions = Conditions {
                limits: lab.limits[workload],
                probes,
                fresh: true,
                ..Default::default()
            };
            let execution = lab.execute(candidate, workload, conditions)?;
            self.compare_output(candidate, workload, execution.output)?;
            sampled.runs.push(lab.sampled_run(workload, execution.finished));
        }
        Ok((lab.functions(candidate, &sampled)?, sampled.samples() as f64))
    }

    /// Each candidate's interleaved runs; `None` for a run that is rejected, and any after it.
    pub fn time_by_function(
        &mut self,
        candidates: &[&Candidate],
        rounds: usize,
    ) -> Result<Vec<Vec<Option<FunctionTimes>>>> {
        let _quiet = self.lab().supervisor.hold();
        let (mut random, mut is_rejected) = (self.split_random(), vec![false; candidates.len()]);
        let run = |index: usize| {
            let sampled = (!is_rejected[index]).then(|| self.sample_functions(candidates[index]));
            let (functions, samples) = match sampled {
                None | Some(Err(Stop::Rejected(..))) => {
                    is_rejected[index] = true;
                    return Ok(None);
                }
                Some(sampled) => blame(sampled, "a run fails")?,
            };
            let times = functions.into_iter().map(|function| {
                Some(((function.unit?, function.symbol), function.share * samples))
            });
            Ok(Some(times.flatten().collect()))
        };
        interleave(candidates.len(), Rounds::exactly(rounds), &mut random, run)
    }
}

impl Lab {
    /// What the baseline's functions do in the first workload, by symbol. A simulation is cut off
    /// at `limit`.
    pub fn events_by_function(
        &self,
        kind: Kind,
        limit: Duration,
    ) -> Result<BTreeMap<String, Features>> {
        let failed = || Error::io(format!("cannot get {kind} features"));
        let mut found = BTreeMap::<String, Features>::new();
        let workload = self.config.tuning_workloads().next();
        let Some((workload, built)) = workload.zip(self.baseline.built.as_ref()) else {
            return Ok(found);
        };
        self.undo_last_run()?;
        let command = match (self.config.workloads[workload].script(), self.exit_statuses[workload])
        {
            (command, 0) => command,
            (command, status) => format!("({command}\n); [ $? = {status} ]"),
        };
        let prepared = self.prepare(self.site(), &self.baseline, &command, false);
        let (_installed, mut process) = blame(prepared, "the baseline cannot be run")?;
        process.input = self.open_standard_input()?;
        process.limits = self.limits[workload];
        if kind == Kind::Simulated {
            process.limits.time = Some(limit);
        }
        let profile = Profile::record(kind, &self.supervisor, &process).map_err(failed())?;

        let work = |features: &Features| features.counts.get(&Event::Instructions).copied();
        for (seen_as, file) in built.files() {
            for (function, features) in profile.functions(seen_as, file).map_err(failed())? {
                // Of a function's clones, the busiest stands for it.
                let symbol = original_symbol(&function.name);
                if found.get(symbol).is_none_or(|known| work(known) < work(&features)) {
                    found.insert(symbol.into(), features);
                }
            }
        }
        Ok(found)
    }
}
