//! Getting ready: the baseline, the space, the hot files, and what everything costs.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flagtune_measure::Supervisor;
use flagtune_toolchain::{Facts, Family, InstructionSet, Method, Subject, export, reordering_time};

use super::menu::menu;
use super::{Reply, Survey};
use crate::config::Config;
use crate::error::{Error, Result, refuse};
use crate::lab::{Account, Accounts, Baseline, Bench, Depth, Lab, Sampled, blame, hottest};
use crate::menu::Menu;
use crate::objective::Quantity;
use crate::plan::{Costs, FRONT_SIZE, TUNED_BUILD};
use crate::predict::model_for;
use crate::profile::Kept;
use crate::provenance::{SPACE, digest, provenance, setup};
use crate::record::{Measurement, NotTried, Setup, Standing};
use crate::space::{PassChoice, TuningSpace, discover_all, probed_classes};
use crate::units::count;
use crate::why::{self, SHORTEST_TELLING_RUN};

/// Sampling only to say what is out of reach takes no more than this share of a budget.
const SAMPLING_SHARE: f64 = 0.1;

pub(super) fn survey(
    config: Config,
    supervisor: &Supervisor,
    home: &Path,
    reply: &dyn Fn(Reply),
) -> Result<(Bench, TuningSpace, Survey)> {
    let note = |text| reply(Reply::Note(text));
    let started = SystemTime::now();
    reply(Reply::Activity("building the baseline".into()));
    let lab = Lab::new(config, supervisor.clone(), home)?;
    reply(Reply::Activity("running the baseline".into()));
    let Baseline { bench, opened, vetting } = Baseline::measure(lab, &note)?;
    let lab = bench.lab();
    if let Some(Facts { method: Method::WholeBuild { reason }, .. }) = lab.facts() {
        note(format!("Every trial runs the whole build, because {reason}."));
    }

    if let Some(Subject::Project { .. }) = lab.config.subject {
        for name in export::saved_in(&lab.config.root) {
            note(format!(
                "The baseline is built without {name}, which a new answer would replace."
            ));
        }
    }

    reply(Reply::Activity("finding what can be tuned".into()));
    let (branches, unfit) = discover_all(lab)?;
    let space = TuningSpace::new(branches, &lab.config)?;
    if let Some(branch) = space.branches.first().filter(|_| lab.config.options.model.is_some()) {
        model_for(&lab.config, branch.compiler.family)?;
    }
    let matches_nothing = |pattern: &&String| {
        space.branches.iter().all(|branch| {
            branch.catalogue.idle_exclusions.contains(pattern)
                && !(branch.passes.is_some() && PassChoice::is_named_by(pattern))
        })
    };
    for pattern in lab.config.options.exclude.iter().filter(matches_nothing) {
        note(format!("--exclude {pattern} matches no option; `flagtune space` lists them."));
    }
    let sampled = sample(&bench, &note)?;
    let hot_files = match sampled.as_ref().filter(|_| has_hot_files(&bench)) {
        Some(sampled) => find_hot_files(&bench, sampled, &note)?,
        None => Vec::new(),
    };
    let functions = sampled.as_ref().map(|it| lab.functions(&lab.baseline, it)).transpose()?;
    let functions = functions.unwrap_or_default();
    let telling = sampled.as_ref().filter(|it| is_telling(it));
    let accounts = telling.map(|sampled| lab.accounts(sampled, &functions));
    accounts.iter().flat_map(beyond_a_compiler).for_each(note);
    let menu = menu(lab, &space, unfit, &functions, accounts.as_ref())?;
    refuse_empty(&menu, &space)?;
    let untuned_time = sampled.map(|sampled| lab.untuned_time(&sampled)).transpose()?.flatten();
    let notes = untuned_time.into_iter().chain(lab.untuned_sources());
    let notes = notes.chain(lab.note_on_held_files()?).chain(beyond_the_target(lab)).collect();
    let axes = space.axes.clone();
    let mut provenance = provenance(&bench, &space.branches, &opened, started);
    provenance.insert(SPACE.into(), digest(&axes));

    let score = bench.scorer().score(bench.scorer().baseline());
    let costs = costs(&bench, &hot_files, vetting);
    let survey = Survey {
        profile: Kept::in_passing(lab, &costs, &opened, started),
        provenance,
        menu,
        costs,
        baseline: Measurement::new(Some(lab.baseline.key), Standing::Measured(score)),
        setup: Setup { axes, hot_files, notes, ..setup(&bench) },
    };
    Ok((bench, space, survey))
}

fn refuse_empty(menu: &Menu, space: &TuningSpace) -> Result<()> {
    let mut compilers = menu.compilers.iter();
    let has_moves = compilers
        .any(|it| !it.stack().is_baseline() || it.pass_order.is_some() || !it.extras.is_empty());
    if has_moves || menu.has_loops || menu.layout.is_some() || !space.axes.is_empty() {
        return Ok(());
    }
    let reasons = menu.unavailable.iter().filter(|it| it.reason != NotTried::UNWANTED);
    let reasons: String = reasons.map(|it| format!("\n  {}: {}", it.kind, it.reason)).collect();
    refuse!(
        "there is nothing to tune: no kind of step is left, and there is no [[parameter]]{reasons}"
    )
}

/// A sentence for a baseline whose own flags may ask more of a processor than the `--target` has.
fn beyond_the_target(lab: &Lab) -> Option<String> {
    let target = lab.config.options.target.as_ref()?;
    let allowed = InstructionSet::needed_by(&[format!("-march={target}")]);
    let mut needs =
        lab.facts()?.units.iter().filter_map(|unit| InstructionSet::needed_by(&unit.flags));
    let own = needs.find(|own| Some(own) != allowed.as_ref())?;
    Some(format!("The baseline's own flags need {own}, and --target takes nothing away from them."))
}

/// Whether trials can be confined to the files that hold the time.
fn has_hot_files(bench: &Bench) -> bool {
    let is_divisible =
        |facts: &Facts| facts.units.len() > 1 && !matches!(facts.method, Method::WholeBuild { .. });
    bench.lab().facts().is_some_and(is_divisible)
        && bench.scorer().objective().quantities().all(Quantity::follows_time)
}

fn is_telling(sampled: &Sampled) -> bool {
    sampled.wall_seconds() >= SHORTEST_TELLING_RUN
}

/// A sentence for a program whose time is mostly where no compiler has a say.
fn beyond_a_compiler(accounts: &Accounts) -> Option<String> {
    let is_beyond = |account: &Account| !matches!(account, Account::Built(_));
    let largest = accounts.largest_first().into_iter().filter(|(it, _)| is_beyond(it)).take(3);
    let places = Vec::from_iter(largest.map(|(it, share)| format!("{it} {:.0}%", 100.0 * share)));
    let share = accounts.share(is_beyond);
    (share > 0.5).then(|| {
        let (share, places) = (100.0 * share, places.join(", "));
        format!("{share:.0}% of the time is beyond any compiler; the largest parts are {places}.")
    })
}

/// One sampled run of each workload, where that is possible and worth its time.
fn sample(bench: &Bench, note: &dyn Fn(String)) -> Result<Option<Sampled>> {
    let lab = bench.lab();
    let budget = lab.config.options.budget.map(|budget| budget.0.as_secs_f64());
    let is_affordable = budget.is_none_or(|it| run_time(bench, false) < SAMPLING_SHARE * it);
    let is_wanted = lab.facts().is_some_and(|facts| facts.compiler.is_some())
        && bench.scorer().objective().quantity.follows_time();
    if !is_wanted || !(is_affordable || has_hot_files(bench)) {
        return Ok(None);
    }
    match lab.sample(&lab.baseline, Depth::Shares) {
        Ok(sampled) => Ok(Some(sampled)),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(error) => {
            if has_hot_files(bench) {
                note(format!("Sampling is not possible here, so every file is tuned ({error})."));
            }
            Ok(None)
        }
    }
}

/// Empty where every file must be tuned.
fn find_hot_files(
    bench: &Bench,
    sampled: &Sampled,
    note: &dyn Fn(String),
) -> Result<Vec<(String, f64)>> {
    let lab = bench.lab();
    let Some(facts) = lab.facts() else { return Ok(Vec::new()) };
    let mut build_times = BTreeMap::<&str, f64>::new();
    for unit in &facts.units {
        *build_times.entry(&unit.source).or_default() += unit.build_time.as_secs_f64();
    }
    let overhead = facts.link_time.as_secs_f64() + run_time(bench, false);
    let times =
        blame(bench.file_times(&lab.baseline, &sampled.runs), "the baseline is unreadable")?;
    let hot_files = hottest(&times, overhead, |file| *build_times.get(file).unwrap_or(&0.0));
    if hot_files.is_empty() {
        note("Too little time could be traced to source files, so every file is tuned.".into());
        return Ok(hot_files);
    }
    let shares =
        hot_files.iter().take(6).map(|(file, share)| format!("{file} {:.0}%", 100.0 * share));
    let more = if hot_files.len() > 6 { ", ..." } else { "" };
    note(format!(
        "Trials rebuild {} of {}: {}{more}",
        hot_files.len(),
        count(facts.units.len(), "file"),
        shares.collect::<Vec<_>>().join(", "),
    ));
    Ok(hot_files)
}

/// The baseline's seconds on the workloads that are held out, or on the others.
fn run_time(bench: &Bench, held_out: bool) -> f64 {
    let workloads = &bench.lab().config.workloads;
    let runs = bench.scorer().baseline().runs.iter();
    let runs = runs.filter(|(index, _)| workloads[*index].held_out == held_out);
    let untimed = |workload: usize| bench.lab().untimed[workload].as_secs_f64();
    runs.filter_map(|(index, reading)| Some(reading.get(Quantity::Time)? + untimed(*index))).sum()
}

fn costs(bench: &Bench, hot_files: &[(String, f64)], vetting: Duration) -> Costs {
    let lab = bench.lab();
    let config = &lab.config;
    let running = Costs {
        run: run_time(bench, false),
        held_out: run_time(bench, true),
        release: vetting.as_secs_f64(),
        parallel_builds: 1,
        front: if config.objective.versus.is_some() { FRONT_SIZE } else { 0 },
        ..Costs::default()
    };
    let Some(facts) = lab.facts() else { return running };

    let is_hot =
        |source: &String| hot_files.is_empty() || hot_files.iter().any(|(file, _)| file == source);
    let times =
        facts.units.iter().map(|unit| (is_hot(&unit.source), unit.build_time.as_secs_f64()));
    let (all, longest) = times.clone().fold((0.0, 0.0), |(sum, max), (_, t)| (sum + t, t.max(max)));
    let hot: f64 = times.filter(|(is_hot, _)| *is_hot).map(|(_, time)| time).sum();
    let link = facts.link_time.as_secs_f64();
    let is_replayed = matches!(facts.method, Method::Replay);
    let clean_build = lab.baseline_build_time.as_secs_f64();
    let full_build =
        if is_replayed { (all / config.jobs as f64).max(longest) + link } else { clean_build };
    // Sources have no build of their own, so their answer is built as a trial is, but on every file.
    let is_as_built =
        matches!(config.subject, Some(Subject::Sources { .. })) && config.options.check.is_none();
    Costs {
        full_build,
        explaining: why::cost(config.objective.quantity, full_build, running.run),
        trial_build: if is_replayed { hot + link } else { clean_build },
        release: if is_as_built { TUNED_BUILD * full_build } else { running.release },
        fat_objects: if facts.leaves_archives { TUNED_BUILD * full_build } else { 0.0 },
        reordering: lab.baseline.image().map_or(0.0, |it| reordering_time(it.flash).as_secs_f64()),
        parallel_builds: if is_replayed { config.jobs } else { 1 },
        has_levels: facts
            .compiler
            .as_ref()
            .is_some_and(|compiler| compiler.family != Family::Rustc),
        probes: probed_classes(lab).len(),
        ..running
    }
}
