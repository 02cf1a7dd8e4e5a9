//! A ranking as the user reads it.

use std::fmt::{self, Display, Formatter};

use super::{MeasuredRecipe, Ranking, RejectedRecipe};
use crate::text::field;
use crate::units::count;

/// Room for a speedup and its interval.
const GAIN_WIDTH: usize = 26;

impl Display for Ranking {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.measured.first() {
            None => writeln!(out, "No recipe could be measured")?,
            Some(best) => {
                let pairs = count(best.rounds, "fresh pair");
                writeln!(out, "Speedups over the baseline (95% intervals, from {pairs} of runs)\n")?
            }
        }
        self.measured.iter().try_for_each(|recipe| recipe.fmt(out))?;
        if let (Some(lead), [best, second, ..]) = (self.lead, &self.measured[..]) {
            let (best, second) = (&best.recipe, &second.recipe);
            let verdict = match lead.interval {
                [low, _] if low > 1.0 => "is ahead of",
                _ => "is not measurably ahead of",
            };
            writeln!(out, "\n`{best}` {verdict} `{second}`: {lead} in runs of their own.")?;
        }
        writeln!(out)?;
        let rejected = self.rejected.iter();
        field(out, "rejected", rejected.map(RejectedRecipe::to_string))?;
        field(out, "checked", &self.checks)
    }
}

impl Display for MeasuredRecipe {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "  {:GAIN_WIDTH$} {}", self.gain.to_string(), self.recipe)?;
        let remarks = [
            (self.same_code, "It builds the same code as the baseline."),
            (self.shared_core, "Its runs shared a core with the baseline's."),
            (self.breaks_limits, "It is over a --limit."),
            (
                self.fails_inspection,
                "It may round otherwise on other inputs, or lose hardening or an exported symbol.",
            ),
        ];
        let remarks = remarks.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        let classes = self.gives_up.iter();
        let remarks =
            remarks.chain(classes.map(|it| format!("`tune` would need --allow {it} for it.")));
        let workloads = self.workloads.iter().filter(|_| self.workloads.len() > 1);
        let mut lines = workloads.map(|it| format!("{} on `{}`", it.gain, it.run)).chain(remarks);
        lines.try_for_each(|line| writeln!(out, "  {:GAIN_WIDTH$}   {line}", ""))
    }
}

impl Display for RejectedRecipe {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "`{}` {}", self.recipe, self.rejection)
    }
}
