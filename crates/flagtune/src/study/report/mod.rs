//! A study as the data of an HTML report. Nothing is built or run.

mod answer;
mod profile;
mod trials;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use flagtune_learn::estimate::median;
use flagtune_report::{Cut, Front, Measured, Model, Profile, Report, Strategy};
use flagtune_toolchain::{CargoTarget, Subject};

use self::trials::Tally;
use super::{Study, Summary};
use crate::error::{Error, Result};
use crate::own_file::{self, Readers};
use crate::record::{Aside, Gain, Proof, Setup, WorkloadGain};
use crate::saving::Saving;
use crate::store::Campaign;
use crate::units::{count, shell_words, span};

/// The report's name in the study's folder.
pub const REPORT_NAME: &str = "report.html";

/// What every report has, and how many bytes of title and style can come before it.
const MASTHEAD: &[u8] = br#"<p class="masthead"><b>flagtune</b> report on "#;
const MASTHEAD_WITHIN: u64 = 1 << 20;

/// The seconds to keep for the report of a study of so many trials. Most go to the model, which is
/// fitted to 2,000 at most.
pub(crate) fn reporting_time(trials: usize) -> f64 {
    0.02 + 7e-4 * trials.min(2000) as f64 + 1e-5 * trials as f64
}

impl Study {
    /// The study as it stands, as one HTML page that needs no network. `folder` is the user's.
    pub fn report(&self, folder: &Path) -> Result<String> {
        let (campaign, summary) = (self.campaign()?, self.summary()?);
        let mut tally = Tally::default();
        let model = self.model(&campaign, |trial, leads| tally.add(trial, leads))?;
        let conclusion = campaign.conclusion.clone().unwrap_or_default();
        let asides = |asides: &[Aside]| asides.iter().map(of_aside).collect();
        let profile = self.profile();
        let mut report = Report {
            program: program(&campaign.setup),
            answer: self.answer(&campaign, &summary, folder)?,
            confirmed: conclusion.best().cloned().map(|proof| {
                let [baseline, runs] = proof.runs;
                (Measured { runs, ..measured("tuned", proof.gain) }, baseline)
            }),
            levels: asides(&summary.levels),
            workloads: summary
                .recipe
                .workloads
                .iter()
                .map(|it| of_workload(it, &campaign.setup))
                .collect(),
            probes: asides(&summary.probes),
            effects: asides(&conclusion.effects),
            savings: conclusion.savings.iter().flatten().map(of_saving).collect(),
            patch: conclusion.best().map(Proof::patch).unwrap_or_default(),
            model: of_model(model),
            strategy: Strategy {
                name: campaign.options.strategy.unwrap_or_default().to_string(),
                techniques: tally.techniques(),
                cuts: cuts(&summary.search.report),
                skipped: summary.search.report.skipped,
            },
            front: front(&summary),
            profile: profile.as_ref().ok().and_then(Option::as_ref).map_or_else(
                || Profile { shares: campaign.setup.hot_files.clone(), ..Profile::default() },
                profile::shown,
            ),
            failures: tally.failures(&summary.rejections),
            setting: setting(&campaign, &summary),
            trials: tally.trials,
        };
        report.answer.notes.extend(profile.err().map(|error| format!("No profile: {error}")));
        Ok(report.to_html())
    }

    /// Writes the [report](Self::report) to `file`. It replaces only an earlier report.
    pub fn write_report(&self, folder: &Path, file: &Path) -> Result<()> {
        own_file::check_named(file, "report", is_report)?;
        fs::write(file, self.report(folder)?).map_err(unwritable(file))
    }

    /// Writes the report in the study's folder, and gives its path: [`REPORT_NAME`], or another name
    /// if a file of the user's has that one.
    pub fn save_report(&self, folder: &Path) -> Result<PathBuf> {
        let file = own_file::place(&self.folder().join(REPORT_NAME), is_report);
        own_file::replace(&file, self.report(folder)?.as_bytes(), Readers::User)
            .map_err(unwritable(&file))?;
        Ok(file)
    }
}

fn unwritable(file: &Path) -> impl FnOnce(io::Error) -> Error {
    Error::io(format!("cannot write the report to {}", file.display()))
}

/// Whether the file is a page that any release of flagtune wrote.
fn is_report(file: &Path) -> bool {
    let opening = own_file::opening(file, MASTHEAD_WITHIN);
    opening.starts_with(b"<!DOCTYPE html>") && memchr::memmem::find(&opening, MASTHEAD).is_some()
}

fn program(setup: &Setup) -> String {
    const NAMED: usize = 3;
    match &setup.subject {
        Some(Subject::Sources { sources, .. }) if sources.len() > NAMED => {
            format!("{} and {} more", sources[0], sources.len() - 1)
        }
        Some(Subject::Sources { sources, .. }) => shell_words(sources),
        Some(Subject::Cargo {
            target: CargoTarget::Bin(name) | CargoTarget::Bench(name), ..
        }) => name.clone(),
        Some(Subject::Project { build }) => {
            setup.workloads.first().map_or(build, |it| &it.run).clone()
        }
        None => setup.workloads.first().map(|it| it.run.clone()).unwrap_or_default(),
    }
}

fn measured(name: &str, Gain { speedup, interval }: Gain) -> Measured {
    Measured { name: name.into(), speedup, interval, ..Measured::default() }
}

fn of_aside(aside: &Aside) -> Measured {
    let remark = aside.changes_output.then(|| "changes the output".into());
    Measured { remark, runs: aside.runs.clone(), ..measured(&aside.name, aside.gain) }
}

fn of_workload(workload: &WorkloadGain, setup: &Setup) -> Measured {
    let held_out = if workload.held_out { ", held out" } else { "" };
    let remark = Some(change(workload, setup) + held_out);
    Measured { remark, ..measured(&workload.run, workload.gain) }
}

/// The baseline's median, and the answer's.
fn change(workload: &WorkloadGain, setup: &Setup) -> String {
    let show = |values| setup.objective.show(median(values));
    format!("{} → {}", show(&workload.baseline), show(&workload.tuned))
}

fn of_saving(saving: &Saving) -> flagtune_report::Saving {
    let lines = saving.lines.iter().map(|it| (format!("{}:{}", it.file, it.line), it.text.clone()));
    flagtune_report::Saving {
        place: saving.place.clone(),
        shares: [saving.before, saving.after],
        reasons: saving.reasons.iter().map(|reason| reason.text.clone()).collect(),
        lines: lines.collect(),
    }
}

fn of_model(model: flagtune_search::Explanation) -> Model {
    Model {
        options: model.options.into_iter().map(|it| (it.name, it.importance)).collect(),
        interactions: model
            .interactions
            .into_iter()
            .map(|it| ([it.a, it.b], it.importance))
            .collect(),
        trials: model.rows,
        fit: model.r2,
        trustworthy: model.trustworthy,
    }
}

fn cuts(search: &flagtune_search::Report) -> Vec<Cut> {
    let rounds = search.rounds.iter().zip(1..).map(|(round, number)| {
        let fit = round.r2.map(|r2| format!(" (R² {r2:.2})")).unwrap_or_default();
        Cut { name: format!("round {number}{fit}"), options: round.options, kept: round.kept }
    });
    let screens = search.screens.iter().filter(|screen| screen.tested > 0).map(|screen| Cut {
        name: format!("screen of {}", screen.name),
        options: screen.tested,
        kept: screen.survivors.len(),
    });
    rounds.chain(screens).collect()
}

fn front(summary: &Summary) -> Option<Front> {
    let points = summary.front.iter();
    let points = points.map(|it| (measured(&shell_words(&it.settings), it.gain), it.versus));
    Some(Front { versus: summary.versus?.to_string(), points: points.collect() })
}

fn setting(Campaign { setup, options, .. }: &Campaign, summary: &Summary) -> Vec<(String, String)> {
    let code = |text: &str| format!("`{text}`");
    let build = match &setup.subject {
        Some(Subject::Sources { flags, .. }) => Some(code(&shell_words(flags))),
        Some(Subject::Project { build }) => Some(code(build)),
        Some(Subject::Cargo { .. }) | None => None,
    };
    let compiler = setup.compiler.as_ref().map(|it| format!("{it}, for {}", it.target));
    let runs: Vec<_> = setup.workloads.iter().map(|workload| code(&workload.run)).collect();
    let allowed: Vec<_> = options.allow.iter().map(|class| class.name()).collect();
    let limits: Vec<_> = options.limit.iter().map(|it| code(&it.to_string())).collect();
    let direction = if setup.maximize { "highest" } else { "lowest" };
    let budget = summary.budget.map(|budget| span(Duration::from_secs_f64(budget)));
    let instruction_set = match options.portable {
        true => Some("the baseline's (`--portable`)".into()),
        false => options.target.as_ref().map(|target| format!("at most {}", code(target))),
    };
    let facts = [
        ("CPU", Some(setup.cpu.clone())),
        ("Workers", (summary.workers.len() > 1).then(|| summary.workers.len().to_string())),
        ("Compiler", compiler),
        ("Baseline", build),
        ("Workloads", Some(runs.join(", "))),
        ("Objective", Some(format!("the {direction} {}", setup.objective))),
        ("Limits", Some(limits.join(", "))),
        ("Traded against", setup.versus.map(|versus| versus.to_string())),
        ("Instruction set", instruction_set),
        (
            "Space",
            Some(count(setup.axes.iter().filter(|it| it.compiler.is_none()).count(), "option")),
        ),
        ("Also allowed", Some(allowed.join(", "))),
        ("Budget", budget),
        ("Seed", Some(options.seed.unwrap_or(0).to_string())),
        ("Report by", Some(concat!("flagtune ", env!("CARGO_PKG_VERSION")).into())),
    ];
    let known = facts.into_iter().filter_map(|(label, fact)| Some((label.to_string(), fact?)));
    known.filter(|(_, fact)| !fact.is_empty()).collect()
}
