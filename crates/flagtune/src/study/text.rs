//! A summary as people read it.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use flagtune_learn::estimate::median;

use super::{Inconclusive, Outcome, RecipeOutcome, Summary};
use crate::lab::Cause;
use crate::objective::Quantity;
use crate::record::{Aside, Gain, Track, WorkloadGain};
use crate::text::field;
use crate::units::{count, shell_words, span};

/// How many files' edits to the order of passes are shown.
const ORDERS_SHOWN: usize = 8;

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let headline = |track| {
            let evidence = self.evidence(track).map(|evidence| format!(" ({evidence})"));
            self.claim(track) + &evidence.unwrap_or_default()
        };
        writeln!(out, "{}\n", headline(self.recipe.track()))?;
        write!(out, "{}", self.recipe)?;
        if !self.recipe.is_plain {
            self.write_workloads(&self.recipe.workloads, out)?;
            field(out, "processor", self.recipe.instruction_set().map(|it| it.warning()))?;
            let is_confirmed = self.recipe.rounds > 0;
            field(out, "to use it", is_confirmed.then_some("flagtune export --output flagtune"))?;
            writeln!(out, "\nWith options alone: {}\n", headline(Track::Plain))?;
        }
        field(out, "cure", self.inconclusive.iter().map(|it| &it.cure))?;
        self.write_answer(out)?;
        self.write_evidence(out)?;
        self.write_search(out)?;
        self.notes.iter().try_for_each(|note| write!(out, "\n{note}\n"))
    }
}

impl Summary {
    /// The outcome, the gain and the confirming rounds of a track's answer.
    fn standing(&self, track: Track) -> (Outcome, Gain, usize) {
        match (track, self.outcome) {
            (Track::Plain, outcome) => (outcome, self.gain, self.rounds),
            (Track::Whole, Outcome::Unfinished) => {
                (Outcome::Unfinished, self.recipe.gain, self.recipe.rounds)
            }
            (Track::Whole, _) => (Outcome::Improved, self.recipe.gain, self.recipe.rounds),
        }
    }

    /// What the [claim](Self::claim) rests on, if that is runs that vary.
    pub(super) fn evidence(&self, track: Track) -> Option<String> {
        let (outcome, Gain { interval: [low, high], .. }, rounds) = self.standing(track);
        let has_runs = outcome == Outcome::Improved && !self.objective?.is_static();
        let shared_core = match track {
            Track::Plain => self.shared_core,
            Track::Whole => self.recipe.shared_core,
        };
        let how = if shared_core { " that shared a core" } else { "" };
        has_runs.then(|| {
            format!("95% interval {low:.3} to {high:.3}, from {rounds} fresh pairs of runs{how}")
        })
    }

    /// How a track's answer stands, in a line.
    pub(super) fn claim(&self, track: Track) -> String {
        let (outcome, gain, rounds) = self.standing(track);
        let (speedup, [low, _]) = (gain.speedup, gain.interval);
        let better = match self.objective {
            Some(Quantity::Time) => "faster than",
            Some(Quantity::Size | Quantity::Ram | Quantity::Memory) => "smaller than",
            _ => "better than",
        };
        match outcome {
            Outcome::Improved if low > 1.0 => {
                // A few bytes of a large program would otherwise read as 1.000x.
                let digits = 3.max(-(speedup - 1.0).log10().floor() as usize);
                format!("{speedup:.digits$}x {better} the baseline")
            }
            Outcome::Improved => {
                format!("Keeps the limits that the baseline breaks, at a speedup of {speedup:.3}x")
            }
            Outcome::NoImprovement if self.breaks_limits => {
                "Nothing that was tried keeps the limits, and neither does the baseline".into()
            }
            Outcome::NoImprovement => match &self.inconclusive {
                None if self.recipe.outcome == RecipeOutcome::Inconclusive => {
                    "Inconclusive: nothing won, but the budget left a big move untried".into()
                }
                None if !self.recipe.is_plain => match self.recipe.needed_budget {
                    Some(_) => "no gain was confirmed in this budget".into(),
                    None => "no confirmed gain".into(),
                },
                None => "No measurable improvement: keep the baseline".into(),
                Some(Inconclusive { cause, rejected, were_finalists: true, .. }) => {
                    format!(
                        "Inconclusive: the search found a gain, but {} {cause}",
                        count(*rejected, "finalist")
                    )
                }
                Some(Inconclusive { cause, rejected: 1, .. }) => {
                    format!("No measurable improvement, but a trial that might have gained {cause}")
                }
                Some(Inconclusive { cause, rejected, .. }) => format!(
                    "Inconclusive: {rejected} of {} {cause}, and too few others could have gained",
                    count(self.trials, "trial")
                ),
            },
            Outcome::Unfinished => {
                let state = if self.running {
                    "Tuning"
                } else {
                    "Unfinished (the same command carries on)"
                };
                match speedup {
                    _ if rounds > 0 => format!("{state}: the last confirmed answer is {gain}"),
                    1.0 => format!("{state}: nothing has beaten the baseline so far"),
                    _ => format!(
                        "{state}: the best so far is about {speedup:.2}x, not yet confirmed"
                    ),
                }
            }
        }
    }

    fn write_answer(&self, out: &mut Formatter) -> fmt::Result {
        field(out, "compiler", &self.compiler)?;
        field(out, "baseline", self.baseline_flags.iter().map(shell_words))?;
        field(
            out,
            "add flags",
            (!self.flags.is_empty() && self.outcome != Outcome::NoImprovement)
                .then(|| shell_words(&self.flags)),
        )?;
        field(out, "but not on", (!self.held.is_empty()).then(|| shell_words(&self.held)))?;
        let files =
            self.files.iter().map(|(file, flags)| format!("{file}: {}", shell_words(flags)));
        field(out, "then, on", files)?;
        field(out, "processor", self.needs().map(|needs| needs.warning()))?;
        let orders = self.pass_edits.iter().take(ORDERS_SHOWN);
        let orders = orders.map(|(file, edits)| format!("{file}: {}", edits.join(", ")));
        let others = self.pass_edits.len().saturating_sub(ORDERS_SHOWN);
        let others = (others > 0).then(|| format!("and {}, in --json", count(others, "more file")));
        let how =
            (!self.passes.is_empty()).then(|| "`flagtune export --format wrapper` runs it".into());
        field(out, "pass order", orders.chain(others).chain(how))?;
        field(
            out,
            "profile",
            self.pgo.then_some("guided by the workloads; `flagtune export` has the steps"),
        )?;
        field(
            out,
            "parameters",
            self.parameters.iter().map(|(name, value)| format!("{name} = {value}")),
        )
    }

    fn write_workloads(&self, workloads: &[WorkloadGain], out: &mut Formatter) -> fmt::Result {
        let Some(objective) = self.objective else { return Ok(()) };
        let workload = |WorkloadGain { run, held_out, baseline, tuned, gain }: &WorkloadGain| {
            let change = format!(
                "{} -> {}",
                objective.show(median(baseline)),
                objective.show(median(tuned))
            );
            match (workloads.len(), held_out) {
                (1, _) => change,
                (_, false) => format!("{change}, {gain} on `{run}`"),
                (_, true) => format!("{change}, {gain} on `{run}`, held out"),
            }
        };
        field(out, &objective.to_string(), workloads.iter().map(workload))
    }

    fn write_evidence(&self, out: &mut Formatter) -> fmt::Result {
        self.write_workloads(&self.workloads, out)?;
        let sizes = self.footprints.map(|[before, after]| {
            format!(
                "{} -> {} B of flash, {} -> {} B of static RAM",
                before.flash, after.flash, before.ram, after.ram
            )
        });
        field(out, "size", sizes)?;

        field(
            out,
            "levels",
            self.levels.iter().map(|level| format!("{} {}", level.name, level.gain)),
        )?;
        let probe = |Aside { name, gain, changes_output, .. }: &Aside| {
            format!(
                "{name}: {gain}{}",
                if *changes_output { ", but the output changes" } else { "" }
            )
        };
        field(out, "would add", self.probes.iter().map(probe))?;
        let versus = self.versus.map(|versus| versus.to_string()).unwrap_or_default();
        let front = self.front.iter().map(|point| {
            let settings = if point.settings.is_empty() {
                "the baseline".into()
            } else {
                shell_words(&point.settings)
            };
            format!(
                "{:.2}x with {:.2} of the {versus}: {settings}",
                point.gain.speedup, point.versus
            )
        });
        field(out, "trade-offs", front)?;
        field(out, "checked", &self.checked)
    }

    fn write_search(&self, out: &mut Formatter) -> fmt::Result {
        let time = |seconds| span(Duration::from_secs_f64(seconds));
        let budget = self.budget.map(|budget| format!(" of {}", time(budget))).unwrap_or_default();
        let moves = (self.moves > 0).then(|| format!("{} and ", count(self.moves, "big move")));
        let trials = moves.unwrap_or_default() + &count(self.trials, "trial");
        let mut lines = vec![format!("{trials} in {}{budget}", time(self.spent))];
        if self.inherited > 0 {
            lines.push(format!(
                "{} of those trials are from before the options changed",
                self.inherited
            ));
        }
        if self.workers.len() > 1 {
            lines[0] += &format!(" on {} workers", self.workers.len());
        }
        if self.pass_trials > 0 {
            lines
                .push(format!("{} tried, each on one file", count(self.pass_trials, "pass order")));
        }
        if !self.search.report.techniques.is_empty() {
            lines.push(self.search.report.to_string());
        }
        if self.search.report.skipped > 0 {
            let joules =
                self.search.estimated_joules_saved.map(|joules| format!(" and {joules:.0} J"));
            let saved = time(self.search.estimated_seconds_saved) + &joules.unwrap_or_default();
            lines.push(format!("skipped trials saved an estimated {saved}"));
        }
        field(out, "search", lines)?;

        let rejections = self.rejections.iter().map(|group| {
            let first = &group.first;
            // A compiler's errors run to many lines, and are all in `--json` and the CSV export.
            let lines = if first.cause == Cause::Output { usize::MAX } else { 2 };
            let detail: Vec<_> = first.detail.lines().take(lines).collect();
            format!(
                "{} {}; the first: {}",
                count(group.trials, "trial"),
                first.cause,
                detail.join("\n")
            )
        });
        field(out, "rejected", rejections)?;
        field(out, "gave up on", &self.obstacles)?;
        field(out, "report", &self.report)
    }
}
