//! The whole answer as a ladder: its steps by kind, each with the speedup so far.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use bytesize::ByteSize;
use flagtune_toolchain::InstructionSet;
use serde::Serialize;

use crate::recipe::{Kind, Recipe, Rung, Step};
use crate::record::{Gain, NotTried, Proof, Prospect, Track, Trial, WorkloadGain};
use crate::units::{count, span};

/// The best recipe of all. It may need more than options: another compiler, a profile or a patch.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RecipeSummary {
    /// How it stands.
    pub outcome: RecipeOutcome,
    /// Its speedup over the baseline.
    #[serde(flatten)]
    pub gain: Gain,
    /// How many rounds of runs confirmed it.
    pub rounds: usize,
    /// Whether the two runs of each round went on at once, on one core.
    pub shared_core: bool,
    /// Its result on each workload.
    pub workloads: Vec<WorkloadGain>,
    /// Its steps. One that was not measured apart, or measured no lower than the next, has the speedup
    /// of the next.
    pub steps: Vec<Rung>,
    /// Whether it is also the plain answer, which the summary's other fields describe.
    pub is_plain: bool,
    /// The kinds of step that were not measured.
    pub not_tried: Vec<NotTried>,
    /// What a class that is not allowed would add to it.
    pub prospect: Option<Prospect>,
    /// The budget in seconds that would leave time for every big move, if this one did not.
    pub needed_budget: Option<f64>,
}

/// How the search for the best recipe stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecipeOutcome {
    /// Fresh runs confirmed it.
    Improved,
    /// Every big move was tried, and nothing measurably beat the baseline.
    NoImprovement,
    /// Nothing won, but a big move was left untried, or most trials were rejected.
    Inconclusive,
    /// Tuning is running or was stopped.
    #[default]
    Unfinished,
}

/// The rungs of an answer. The last has its own figure, and the others those of `trials`.
pub(super) fn rungs(answer: &Proof, trials: &[Trial]) -> Vec<Rung> {
    let measured = |rung: &Recipe| {
        let own = trials.iter().rfind(|trial| trial.recipe == *rung)?;
        own.measurement.standing.score().map(|score| score.speedup())
    };
    let mut speedup = answer.gain.speedup;
    let mut rungs: Vec<_> = answer.recipe.rungs().collect();
    rungs.reverse();
    let rungs = rungs.into_iter().map(|(kind, rung)| {
        // A step that was kept has won its own race, which says more than two trials' figures do.
        let own = measured(&rung).filter(|_| rung != answer.recipe);
        speedup = own.map_or(speedup, |own| own.min(speedup));
        let steps = rung.only(|step| step.kind() == kind);
        Rung { kind, what: describe(&steps), speedup, needs: needs(kind, &steps, answer) }
    });
    Vec::from_iter(rungs).into_iter().rev().collect()
}

fn describe(steps: &Recipe) -> String {
    let texts = steps.steps().map(Step::to_string);
    match steps.steps().len() {
        files @ 2.. if steps.has(Kind::Passes) => format!("pass order on {}", count(files, "file")),
        _ if steps.steps().any(|it| it.file().is_some() || matches!(it, Step::Environment(_))) => {
            Vec::from_iter(texts).join(", ")
        }
        _ => steps.to_string(),
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

fn needs(kind: Kind, steps: &Recipe, answer: &Proof) -> Vec<String> {
    let words = words(&steps.to_string());
    match kind {
        Kind::Compiler => {
            steps.steps().map(|it| it.needs().cloned().unwrap_or(it.to_string())).collect()
        }
        Kind::Isa => Vec::from_iter(InstructionSet::needed_by(&words).map(|it| it.to_string())),
        Kind::Lto => {
            words.iter().filter_map(|it| Some(it.strip_prefix("-fuse-ld=")?.into())).collect()
        }
        Kind::Passes => vec!["LLVM's opt".into()],
        Kind::Pgo => {
            let size = answer
                .profile
                .as_ref()
                .map(|it| format!(" ({})", ByteSize(it.bytes()).display().si()));
            vec![format!("the exported profile{}", size.unwrap_or_default())]
        }
        Kind::Loops => {
            steps.steps().filter_map(|it| Some(format!("the patch of {}", it.file()?))).collect()
        }
        Kind::Memory | Kind::Runtime => {
            let extra = answer.extra_memory.filter(|_| kind == Kind::Memory);
            let own = steps.steps().filter_map(Step::needs).cloned();
            let launcher = steps.launcher().map(|_| "flagtune/run to start it".into());
            let peak = extra.map(|extra| format!("peak memory {:+.0}%", 100.0 * extra));
            launcher.into_iter().chain(own).chain(peak).collect()
        }
        Kind::Layout => {
            vec!["llvm-bolt".into(), "flagtune/layout after the link".into(), "no GNU strip".into()]
        }
        _ => Vec::new(),
    }
}

impl RecipeSummary {
    /// The track whose figures a reader should see first.
    pub(super) fn track(&self) -> Track {
        if self.is_plain { Track::Plain } else { Track::Whole }
    }

    /// What it asks of a processor beyond the baseline.
    pub(super) fn instruction_set(&self) -> Option<InstructionSet> {
        let rung = self.steps.iter().find(|rung| rung.kind == Kind::Isa)?;
        InstructionSet::needed_by(&words(&rung.what))
    }

    /// The ladder's lines: the steps, the speedup so far, and what they need. Steps that were measured
    /// together share a line.
    pub(super) fn lines(&self) -> Vec<[String; 3]> {
        let lines = self.steps.chunk_by(|a, b| a.speedup == b.speedup).map(|rungs| {
            let what = rungs
                .iter()
                .map(|rung| rung.what.clone())
                .reduce(|line, next| line + if next.starts_with('-') { " " } else { ", " } + &next);
            let needs: Vec<_> = rungs.iter().flat_map(|rung| rung.needs.clone()).collect();
            [what.unwrap_or_default(), format!("{:.2}x", rungs[0].speedup), needs.join(", ")]
        });
        lines.collect()
    }

    /// A sentence on what a class would add, one for each kind that the user has not left out
    /// themselves, and one on the budget.
    pub(super) fn omissions(&self) -> Vec<String> {
        let unasked = self.not_tried.iter().filter(|it| it.reason != NotTried::UNWANTED);
        let budget = self.needed_budget.map(|seconds| {
            format!(
                "--budget {} leaves time for every big move",
                span(Duration::from_secs_f64(seconds))
            )
        });
        let prospect = self.prospect.iter().map(|Prospect { allow, gain, price }| {
            format!(
                "with --allow {allow}: about {:.2}x ({price})",
                self.gain.speedup * gain.speedup
            )
        });
        let untried = unasked.map(|it| format!("not tried: {} ({})", it.kind, it.reason));
        prospect.chain(untried).chain(budget).collect()
    }
}

impl Display for RecipeSummary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        /// A longer step pushes its own figure to the right, and no other.
        const WIDEST: usize = 48;
        let (lines, omissions) = (self.lines(), self.omissions());
        if !lines.is_empty() {
            let width = lines.iter().map(|[what, ..]| what.len()).filter(|it| *it <= WIDEST).max();
            let width = width.unwrap_or_default().max("step".len());
            for [what, speedup, needs] in
                [["step", "so far", "needs"].map(String::from)].iter().chain(&lines)
            {
                writeln!(out, "{}", format!("  {what:width$}   {speedup:6}   {needs}").trim_end())?;
            }
            writeln!(out)?;
        }
        omissions.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        if omissions.is_empty() { Ok(()) } else { writeln!(out) }
    }
}
