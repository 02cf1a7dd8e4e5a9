//! Runs that are checked against the baseline and read for the objective.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use flagtune_check::Output;
use flagtune_measure::{CodeHash, Counter, Limits, Probes};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::duet::Duets;
use super::files::Scrutiny;
use super::reference::Reference;
use super::run::{Conditions, Execution};
use super::{Attempt, Candidate, Cause, Lab, Noise, Stop};
use crate::config::Reach;
use crate::error::Error;
use crate::objective::{Objective, Quantity, Reading, Sample, Scorer};
use crate::record::Footprint;

/// Starting a process can take this long on a busy machine, however fast the program.
const START_UP_ALLOWANCE: Duration = Duration::from_millis(30);

/// Which workloads to run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Workloads {
    /// None: only read the built program.
    None,
    /// Those that steer the search.
    #[default]
    Tuning,
    /// The held-out ones too.
    All,
}

/// How to take a sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pass {
    pub workloads: Workloads,
    /// Stop a run at this multiple of the baseline's time.
    pub cut: Option<f64>,
    /// Run a new copy of the program.
    pub fresh: bool,
    /// Also describe the run to a strategy that learns from counters.
    pub features: bool,
}

pub(crate) struct Bench {
    /// That of a run alone.
    pub noise: Noise,
    /// `None` if the study can have none, or they have stopped working.
    pub(super) duets: Option<Duets>,
    /// Set while a changed output is only noted: whether there has been one.
    leniency: Option<bool>,
    lab: Arc<Lab>,
    scorer: Scorer,
    references: Vec<Reference>,
    /// Those that have had their one failed launch.
    forgiven: HashSet<CodeHash>,
    /// Each candidate and workload for which every private folder has been searched for results.
    pub(super) scrutinised: HashSet<(CodeHash, usize)>,
    /// Each candidate and workload that has been run.
    have_run: HashSet<(CodeHash, usize)>,
    has_had_features: bool,
    random: SmallRng,
}

impl Bench {
    pub(super) fn new(
        lab: Lab,
        scorer: Scorer,
        references: Vec<Reference>,
        noise: Noise,
        duets: Option<Duets>,
    ) -> Self {
        let random = SmallRng::seed_from_u64(lab.config.seed());
        Self {
            noise,
            duets,
            leniency: None,
            has_had_features: false,
            forgiven: HashSet::new(),
            scrutinised: HashSet::new(),
            have_run: HashSet::new(),
            lab: Arc::new(lab),
            scorer,
            references,
            random,
        }
    }

    pub fn lab(&self) -> &Arc<Lab> {
        &self.lab
    }

    pub fn scorer(&self) -> &Scorer {
        &self.scorer
    }

    /// What every run is checked for, a line for each workload.
    pub fn checks(&self) -> Vec<String> {
        let config = &self.lab.config;
        let unrun = self
            .references
            .is_empty()
            .then(|| "nothing was run; required sections are kept".into());
        let tests =
            config.options.check.as_ref().map(|check| format!("`{check}` passes on the answer"));
        let files: Vec<_> = self.lab.files().uncompared.iter().cloned().collect();
        let uncompared =
            (!files.is_empty()).then(|| format!("written but not compared: {}", files.join(", ")));
        let input = self.lab.standard_input().and_then(|file| file.metadata().ok());
        let input =
            input.map(|it| format!("every run reads the same standard input ({} bytes)", it.len()));
        let server = config.has_a_server().then(|| {
            "the server stays up and does not crash; what it prints is not compared".into()
        });
        self.references
            .iter()
            .flat_map(Reference::describe)
            .chain(server)
            .chain(uncompared)
            .chain(input)
            .chain(unrun)
            .chain(tests)
            .collect()
    }

    /// A digest of what the baseline prints, if that is steady enough to have one.
    pub fn results_digest(&self) -> Option<String> {
        self.references
            .iter()
            .map(|reference| Some(reference.digest()?.to_hex()[..16].to_owned()))
            .collect()
    }

    pub(super) fn split_random(&mut self) -> SmallRng {
        SmallRng::from_rng(&mut self.random)
    }

    /// Measures code that is expected to change the output, and says whether it did.
    pub fn leniently<T>(
        &mut self,
        measure: impl FnOnce(&mut Self) -> Attempt<T>,
    ) -> Attempt<(T, bool)> {
        self.leniency = Some(false);
        let measured = measure(self);
        let has_changed = self.leniency.take() == Some(true);
        Ok((measured?, has_changed))
    }

    /// Runs the workloads once each.
    pub fn sample(&mut self, candidate: &Candidate, pass: Pass) -> Attempt<Sample> {
        let mut sample = self.sample_of_no_run(candidate);
        for workload in self.workloads_of(pass) {
            let (reading, features) = self.run_fairly(candidate, workload, pass)?;
            sample.runs.push((workload, reading));
            sample.features = features;
        }
        Ok(sample)
    }

    pub(super) fn sample_of_no_run(&self, candidate: &Candidate) -> Sample {
        Sample { program: sizes(self.lab.footprint(candidate)), ..Sample::default() }
    }

    pub(super) fn workloads_of(&self, pass: Pass) -> Vec<usize> {
        match pass.workloads {
            Workloads::None => Vec::new(),
            Workloads::Tuning => self.lab.config.tuning_workloads().collect(),
            Workloads::All => (0..self.references.len()).collect(),
        }
    }

    /// Does not blame a candidate for what is the machine's fault.
    fn run_fairly(
        &mut self,
        candidate: &Candidate,
        workload: usize,
        pass: Pass,
    ) -> Attempt<(Reading, Vec<f64>)> {
        let rejection = match self.run(candidate, workload, pass) {
            Err(Stop::Rejected(rejection, _))
                if rejection.cause != Cause::Timeout || pass.cut.is_none() =>
            {
                rejection
            }
            run => return run,
        };
        let baseline = self.lab.baseline.clone();
        // Launchers and networks fail now and then. A candidate that does so itself will again.
        if rejection.cause == Cause::Run
            && self.lab.config.reach > Reach::Descendants
            && self.forgiven.insert(candidate.key)
        {
            return self.run_fairly(candidate, workload, pass);
        }
        if candidate.key == baseline.key {
            return Err(Error::Failed(format!(
                "the baseline ran before, but now fails: {}",
                rejection.detail
            ))
            .into());
        }
        if rejection.cause == Cause::Run {
            self.run_fairly(&baseline, workload, Pass::default())?;
        }
        Err(Stop::Rejected(rejection, Some(candidate.key)))
    }

    fn run(
        &mut self,
        candidate: &Candidate,
        workload: usize,
        pass: Pass,
    ) -> Attempt<(Reading, Vec<f64>)> {
        let mut limits = self.lab.limits[workload];
        let usual = self.scorer.baseline().runs[workload].1.get(Quantity::Time);
        if let Some((cut, usual)) = pass.cut.zip(usual) {
            let patience = Duration::from_secs_f64(cut * usual) + START_UP_ALLOWANCE;
            limits.time = limits.time.min(Some(patience));
        }
        let mut probes = probes_for(self.scorer.objective());
        let objective_counters = probes.counters.len();
        let features_command = self.lab.config.options.features.clone().filter(|_| pass.features);
        if pass.features && features_command.is_none() {
            probes.counters.extend(Counter::ALL.iter().filter(|counter| counter.is_available()));
        }

        // Whatever may be shown to the user is measured on fresh runs, so those are searched once.
        let is_first_fresh = pass.fresh && self.scrutinised.insert((candidate.key, workload));
        let scrutiny = if is_first_fresh { Scrutiny::Thorough } else { Scrutiny::Usual };
        let has_run = !self.have_run.insert((candidate.key, workload));
        // In the search all runs are inspected alike, so that none has an advantage.
        let is_trusted = pass.fresh && has_run;
        let conditions = Conditions { limits, probes, scrutiny, is_trusted, fresh: pass.fresh };
        let execution = self.lab.execute(candidate, workload, conditions)?;
        if let Some(duets) = &mut self.duets {
            let (solos, run) = (duets.solos.entry((candidate.key, workload)), &execution.finished);
            solos.or_default().add(run.wall, run.cpu, run.waiting());
        }
        let reading = read(self.scorer.objective(), &execution)
            .map_err(|missing| candidate.reject(Cause::Output, missing))?;
        let counts = execution.finished.counts[objective_counters..].iter();
        let features = match features_command {
            Some(command) => self.features_from(&command, candidate, limits)?,
            // A run that lacks a counter is not described at all, rather than by a false 0.
            None => counts
                .map(|count| Some((*count)? as f64))
                .collect::<Option<_>>()
                .unwrap_or_default(),
        };
        self.compare_output(candidate, workload, execution.output)?;
        Ok((reading, features))
    }

    pub(super) fn compare_output(
        &mut self,
        candidate: &Candidate,
        workload: usize,
        output: Output,
    ) -> Attempt<()> {
        if candidate.key == self.lab.baseline.key {
            // Or its other output would be taken for a way in which the baseline varies.
            if let Some(input) = self.lab.inputs.edited() {
                let input = input.display();
                let fault =
                    format!("{input} has changed while it was in use; run the command again");
                return Err(Error::Failed(fault).into());
            }
            return Ok(self.references[workload].learn(output)?);
        }
        self.check_output(candidate, workload, &output)
    }

    /// Rejects an output that the baseline does not give when it runs alone.
    pub(super) fn check_output(
        &mut self,
        candidate: &Candidate,
        workload: usize,
        output: &Output,
    ) -> Attempt<()> {
        let Err(mut mismatch) = self.references[workload].check(output) else { return Ok(()) };
        // A date or a timing may vary more than the first few runs of the baseline showed.
        for _ in 0..Reference::LOOKS_FOR_ONE_MISMATCH {
            if !self.references[workload].is_worth_another_look(&mismatch) {
                break;
            }
            let baseline = self.lab.baseline.clone();
            self.run_fairly(&baseline, workload, Pass::default())?;
            match self.references[workload].check(output) {
                Ok(()) => return Ok(()),
                Err(still) => mismatch = still,
            }
        }
        match self.leniency.as_mut().filter(|_| candidate.key != self.lab.baseline.key) {
            Some(has_changed) => *has_changed = true,
            None if mismatch.stream.starts_with("std")
                || self.lab.config.outputs.iter().any(|it| *it == *mismatch.stream) =>
            {
                return Err(candidate.reject(Cause::Output, mismatch));
            }
            None => {
                return Err(candidate.reject(
                    Cause::Output,
                    format!("{mismatch} (--ignore-file leaves out a file that is no result)"),
                ));
            }
        }
        Ok(())
    }

    /// The command must work the first time. After that, a run that it cannot describe has no features.
    fn features_from(
        &mut self,
        command: &str,
        of: &Candidate,
        limits: Limits,
    ) -> Attempt<Vec<f64>> {
        let limits =
            Limits { time: self.lab.limits[0].time, memory: limits.memory, ..Limits::default() };
        let (printed, fault) =
            match self.lab.start(of, command, Conditions { limits, ..Default::default() }) {
                Err(Stop::Rejected(rejection, _)) => (Vec::new(), rejection.detail),
                finished => (finished?.stdout, format!("`{command}` prints no number")),
            };
        let text = String::from_utf8_lossy(&printed);
        let words = text.split(|c: char| c.is_whitespace() || ",:=".contains(c));
        let features: Vec<f64> =
            words.filter_map(|word| word.parse().ok()).filter(|n: &f64| n.is_finite()).collect();
        self.has_had_features |= !features.is_empty();
        if !self.has_had_features {
            return Err(Error::Usage(format!("--features: {fault}")).into());
        }
        Ok(features)
    }
}

pub(super) fn sizes(footprint: Option<Footprint>) -> Reading {
    let sizes =
        footprint.map(|it| vec![(Quantity::Size, it.flash as f64), (Quantity::Ram, it.ram as f64)]);
    Reading(sizes.unwrap_or_default())
}

fn counters(objective: &Objective) -> impl Iterator<Item = Counter> {
    objective.quantities().filter_map(|quantity| match quantity {
        Quantity::Counter(counter) => Some(counter),
        _ => None,
    })
}

pub(super) fn probes_for(objective: &Objective) -> Probes {
    Probes {
        peak_memory: objective.quantities().any(|quantity| quantity == Quantity::Memory),
        counters: counters(objective).collect(),
        ..Probes::default()
    }
}

/// The run's time, and whatever else the objective needs; the error says what is missing.
pub(super) fn read(objective: &Objective, execution: &Execution) -> Result<Reading, String> {
    let Execution { finished, output } = execution;
    let mut reading = vec![(Quantity::Time, finished.wall.as_secs_f64())];
    reading.extend(finished.peak_memory.map(|bytes| (Quantity::Memory, bytes as f64)));
    for (counter, count) in counters(objective).zip(&finished.counts) {
        let count = count.ok_or(format!("the counter {counter} could not be read"))?;
        reading.push((Quantity::Counter(counter), count as f64));
    }
    if let Some(metric) = &objective.metric {
        let figure = metric.read(output).ok_or("--metric finds no number in the output")?;
        reading.push((Quantity::Metric, figure));
    }
    Ok(Reading(reading))
}
