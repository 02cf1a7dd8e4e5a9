//! Learning the baseline: what it prints, what it reads, how long it takes and how much it varies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flagtune_check::Output;
use flagtune_learn::estimate::robust_deviation;
use flagtune_measure::{Instant, Limits};

use super::bench::{probes_for, read, sizes};
use super::duet::{Duets, Solos};
use super::files::Scrutiny;
use super::reference::Reference;
use super::run::{Conditions, Execution};
use super::{Attempt, Bench, Lab, Noise, Stop};
use crate::config::Workload;
use crate::error::{Error, Result, refuse};
use crate::objective::{Metric, Quantity, Sample, Scorer};

/// Runs go on this long, within the two counts below. Two are needed to see what varies at all.
const SAMPLING_TIME: Duration = Duration::from_millis(350);
const FEWEST_RUNS: usize = 2;
const MOST_RUNS: usize = 9;

/// Nor do they take more than this share of a budget.
const SAMPLING_SHARE: f64 = 0.05;

/// A third run is worth having unless the first two took longer than this.
const TIME_FOR_A_THIRD: Duration = Duration::from_secs(3);

/// No machine repeats a time more closely than this, whatever a few runs suggest.
const LEAST_TIME_NOISE: f64 = 0.015;

/// A higher guess from a few runs is likelier an outlier, and would let no candidate win a race.
const MOST_GUESSED_NOISE: f64 = 0.05;

/// A workload that keeps more cores than this busy has threads or ranks.
const SERIAL_CORES: f64 = 1.25;

/// A [`Bench`], and what else the baseline's runs showed.
pub(crate) struct Baseline {
    pub bench: Bench,
    /// The files in the user's folder that the workloads read.
    pub opened: BTreeSet<PathBuf>,
    /// How long it takes to build a finalist for release and run `--check` on it.
    pub vetting: Duration,
}

impl Baseline {
    pub fn measure(mut lab: Lab, note: &dyn Fn(String)) -> Result<Self> {
        let started = Instant::now();
        let mut probes = probes_for(&lab.config.objective);
        // The peak takes ptrace, under which `sudo` fails. A user who needs that has no inspector.
        probes.peak_memory |= lab.workspace.inspector(None).is_some();
        let (first, opened) = lab.explore(probes, note)?;
        adopt_metric(&mut lab, &first, note);
        scale_limits(&mut lab, &first);
        lab.memory_uses = first.iter().map(|run| (&run.finished).into()).collect();

        let share = lab.config.options.budget.map(|budget| budget.0.mul_f64(SAMPLING_SHARE));
        let sampling_time = share.map_or(SAMPLING_TIME, |share| share.min(SAMPLING_TIME));
        let mut samples = Vec::new();
        let mut outputs = vec![Vec::new(); first.len()];
        let mut solos = vec![Solos::default(); first.len()];
        let mut latest = first;
        loop {
            for (solos, run) in solos.iter_mut().zip(&latest) {
                solos.add(run.finished.wall, run.finished.cpu, run.finished.waiting());
            }
            samples.push(digest(&lab, latest, &mut outputs)?);
            let enough = match samples.len() {
                ..FEWEST_RUNS => false,
                FEWEST_RUNS => {
                    started.elapsed() > TIME_FOR_A_THIRD && agree(&samples[0], &samples[1])
                }
                count => count >= MOST_RUNS || started.elapsed() > sampling_time,
            };
            if enough {
                break;
            }
            // The second run shows where a workload writes that names its files anew each time.
            let scrutiny = if samples.len() == 1 { Scrutiny::Thorough } else { Scrutiny::Usual };
            latest = run_all(&mut lab, scrutiny)?;
        }
        let references = (outputs.into_iter().enumerate())
            .map(|(workload, outputs)| Reference::new(outputs, workload, &lab.config))
            .collect::<Result<_>>()?;

        narrow(&mut lab, &opened)?;
        let vetting = blame(lab.rehearse_release(), "the baseline fails the --check")?;

        // The first run also filled the caches.
        let steady = &samples[usize::from(samples.len() > FEWEST_RUNS)..];
        let weights = lab.config.workloads.iter().map(|workload| workload.weight).collect();
        let typical =
            Sample { program: sizes(lab.footprint(&lab.baseline)), ..Sample::typical(steady) };
        let scorer = Scorer::new(lab.config.objective.clone(), weights, typical);
        let (noise, duets) = (guess_noise(&scorer, steady), Duets::new(&lab, solos));
        Ok(Self { bench: Bench::new(lab, scorer, references, noise, duets), opened, vetting })
    }
}

/// Leaves out of later builds the images that were neither named nor `opened` by a workload.
pub(super) fn narrow(lab: &mut Lab, opened: &BTreeSet<PathBuf>) -> Result<()> {
    let is_built = |name: &PathBuf| lab.is_built(std::slice::from_ref(name));
    if let Some(name) = lab.config.images.iter().find(|name| !is_built(name)) {
        let built: Vec<_> =
            lab.images().iter().take(10).map(|it| it.display().to_string()).collect();
        refuse!(
            "the build does not make the --image {}, only {}",
            name.display(),
            built.join(", ")
        );
    }
    let used = without_clients(lab, opened).into_iter().chain(lab.config.images.clone());
    let used = BTreeSet::from_iter(used);
    lab.narrow(Some(&used).filter(|used| !used.is_empty() || !lab.config.workloads.is_empty()))
}

/// A project may build the client that loads its server. That client stays as the baseline has it, or
/// its own gain would pass for the server's.
fn without_clients(lab: &Lab, opened: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let workloads = &lab.config.workloads;
    let names = |command: &String, file: &Path| {
        let words = shlex::split(command).unwrap_or_default();
        words.iter().any(|word| Path::new(word).file_name() == file.file_name())
    };
    let is_a_client = |file: &PathBuf| {
        workloads.iter().flat_map(Workload::clients).any(|client| names(client, file))
            && !workloads.iter().any(|workload| names(workload.program_command(), file))
    };
    let rest = Vec::from_iter(opened.iter().filter(|file| !is_a_client(file)).cloned());
    // With a server from elsewhere, the client is what the user wants tuned.
    if lab.is_built(&rest) { rest } else { opened.iter().cloned().collect() }
}

/// Two runs that differ much do not show which of them was disturbed.
fn agree(first: &Sample, second: &Sample) -> bool {
    let time = |sample: &Sample| {
        sample.runs.iter().filter_map(|(_, run)| run.get(Quantity::Time)).sum::<f64>()
    };
    (time(first) / time(second)).ln().abs() < 2.0 * MOST_GUESSED_NOISE
}

fn run_all(lab: &mut Lab, scrutiny: Scrutiny) -> Result<Vec<Execution>> {
    let mut runs = Vec::new();
    for workload in 0..lab.limits.len() {
        let (probes, started) = (probes_for(&lab.config.objective), Instant::now());
        let conditions =
            Conditions { limits: lab.limits[workload], probes, scrutiny, ..Conditions::default() };
        let run =
            blame(lab.execute(&lab.baseline, workload, conditions), "the baseline fails to run")?;
        if lab.config.workloads[workload].server.is_some() {
            lab.untimed[workload] = started.elapsed().saturating_sub(run.finished.wall);
        }
        runs.push(run);
    }
    Ok(runs)
}

/// What would only reject a candidate ends the study when the baseline does it.
pub(crate) fn blame<T>(attempt: Attempt<T>, fault: &str) -> Result<T> {
    attempt.map_err(|stop| match stop {
        Stop::Rejected(rejection, _) => Error::Failed(format!("{fault}: {}", rejection.detail)),
        Stop::Cancelled => Error::Interrupted,
        Stop::Fatal(error) => error,
    })
}

/// Switches to a benchmark harness's own figure, and keeps any metric out of the output check.
fn adopt_metric(lab: &mut Lab, first: &[Execution], note: &dyn Fn(String)) {
    let config = &mut lab.config;
    let harness = first.first().and_then(|run| Metric::of_harness(&run.output));
    if let Some((name, metric)) = harness
        && config.options.objective.is_none()
        && config.objective.metric.is_none()
        && first.iter().all(|run| metric.read(&run.output).is_some())
    {
        note(format!("The workload uses {name}, so the times that it prints are tuned."));
        config.objective.quantity = Quantity::Metric;
        config.objective.metric = Some(metric);
    }
    config.rules.metric = config.objective.metric.as_ref().map(|metric| metric.pattern.clone());
}

/// Leaves ample room for a slow candidate, and none for one that hangs, leaks or floods.
fn scale_limits(lab: &mut Lab, first: &[Execution]) {
    let options = &lab.config.options;
    for (limits, Execution { finished, output }) in lab.limits.iter_mut().zip(first) {
        if options.timeout.is_none() {
            limits.time = Some(finished.wall * 10 + Duration::from_secs(2));
        }
        if let (None, Some(peak)) = (options.memory_limit, finished.peak_memory) {
            // The peak is the largest process's, and a run may have one on every core.
            let processes = (finished.cpu.div_duration_f64(finished.wall).ceil() as u64).max(1);
            limits.memory = limits.memory.min(Some(4 * peak * processes + (1 << 30)));
        }
        let printed = output.streams[..2].iter().map(|stream| stream.bytes.len()).max();
        limits.output = Limits::default().output.min(4 * printed.unwrap_or(0) + (1 << 20));
        lab.runs_alone |= finished.cpu > finished.wall.mul_f64(SERIAL_CORES);
    }
}

/// Reads one pass over the workloads, and keeps the outputs that have not been seen before.
fn digest(lab: &Lab, runs: Vec<Execution>, outputs: &mut [Vec<Output>]) -> Result<Sample> {
    let mut sample = Sample::default();
    for (workload, run) in runs.into_iter().enumerate() {
        let reading = read(&lab.config.objective, &run).map_err(|missing| {
            Error::Usage(format!("`{}`: {missing}", lab.config.workloads[workload].run))
        })?;
        sample.runs.push((workload, reading));
        if !outputs[workload].contains(&run.output) {
            outputs[workload].push(run.output);
        }
    }
    Ok(sample)
}

fn guess_noise(scorer: &Scorer, samples: &[Sample]) -> Noise {
    let scores: Vec<f64> = samples.iter().map(|sample| scorer.score(sample).total).collect();
    let repeats_exactly = scores.iter().all(|score| *score == scores[0]);
    Noise::guess(if repeats_exactly {
        0.0
    } else {
        robust_deviation(&scores).clamp(LEAST_TIME_NOISE, MOST_GUESSED_NOISE)
    })
}
