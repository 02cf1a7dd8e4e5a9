//! The account that goes with a patch.

use std::fmt;

use super::{Fused, FusionKind, HotNest, Loops, ProvedFusion, Restructured};
use crate::record::Gain;
use crate::text::field;
use crate::units::count;

/// More refusals than this are left to `--json`.
const MOST_REFUSALS: usize = 20;

impl fmt::Display for Loops {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.lines.iter().map(usize::to_string).collect();
        write!(out, "{}:{} in {}", self.file.display(), lines.join(","), self.function)
    }
}

impl fmt::Display for ProvedFusion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            FusionKind::Adjacent => "ordinary fusion",
            FusionKind::Staged => "staged fusion",
            FusionKind::StagedOnce => "staged fusion, on your word that no item is visited twice",
        };
        let guard = if self.guarded { ", guarded at run time" } else { "" };
        writeln!(out, "{}: {kind}{guard}", self.loops)?;
        let [none, all] = self.predicted.map(|share| format!("{:.0}%", 100.0 * share));
        let predicted = match self.kind {
            FusionKind::Adjacent => format!("{all} of the loops' memory traffic saved"),
            _ => format!(
                "{none} of the loops' memory traffic saved if no item is visited, {all} if all are"
            ),
        };
        field(out, "predicted", [predicted])?;
        field(out, "measured", self.measured.map(saving))?;
        field(out, "left out", &self.left_out)
    }
}

fn saving(gain: Gain) -> String {
    let saved = 100.0 * (1.0 - 1.0 / gain.speedup);
    format!("{:.1}% {}, {gain}", saved.abs(), if saved < 0.0 { "lost" } else { "saved" })
}

impl fmt::Display for HotNest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let share = self.share.map(|it| format!(", {:.0}% of the time", 100.0 * it));
        writeln!(out, "{}{}", self.loops, share.unwrap_or_default())?;
        if let Some(best) = &self.rewrite {
            let steps = Vec::from_iter(best.transformations.iter().map(ToString::to_string));
            let guard = if best.guarded { "; guarded at run time" } else { "" };
            field(out, "rewrite", [format!("{}{guard}", steps.join(", "))])?;
            let sizes =
                Vec::from_iter(best.sizes.iter().map(|(name, size)| format!("{name} = {size}")));
            field(out, "sizes", (!sizes.is_empty()).then(|| sizes.join(", ")))?;
        }
        field(out, "tried", (self.tried > 0).then(|| count(self.tried, "variant")))?;
        field(out, "measured", self.measured.map(saving))?;
        field(out, "left out", &self.left_out)
    }
}

impl fmt::Display for Restructured {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        self.nests.iter().try_for_each(|nest| write!(out, "{nest}"))?;
        self.fusions.iter().try_for_each(|fusion| write!(out, "{fusion}"))?;
        let nests = self.nests.iter().map(|it| &it.left_out);
        match nests
            .chain(self.fusions.iter().map(|it| &it.left_out))
            .filter(|it| it.is_none())
            .count()
        {
            0 if self.nests.is_empty() && self.fusions.is_empty() => {
                writeln!(out, "No patch: no loop of yours has 2% of the time")
            }
            0 => writeln!(out, "No patch: no change has a confirmed gain"),
            kept => {
                writeln!(out, "The patch has {}: {}", count(kept, "change"), self.gain)?;
                field(out, "checked", &self.checks)
            }
        }
    }
}

impl fmt::Display for Fused {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        for refusal in self.refusals.iter().take(MOST_REFUSALS) {
            writeln!(out, "{}: not fused: {}", refusal.loops, refusal.reason)?;
        }
        if let Some(more @ 1..) = self.refusals.len().checked_sub(MOST_REFUSALS) {
            writeln!(out, "--json lists {}.", count(more, "more refusal"))?;
        }
        self.fusions.iter().try_for_each(|fusion| write!(out, "{fusion}"))?;
        match self.fusions.iter().filter(|fusion| fusion.left_out.is_none()).count() {
            0 if self.fusions.is_empty() => {
                writeln!(out, "No patch: no loops can be proved safe to fuse")
            }
            0 => writeln!(out, "No patch: no fusion has a confirmed gain"),
            kept => {
                writeln!(out, "The patch has {}: {}", count(kept, "fusion"), self.gain)?;
                field(out, "checked", &self.checks)
            }
        }
    }
}
