//! Building, checking and timing patches.

use std::time::Duration;

use flagtune_measure::Instant;

use super::diff::diffs;
use super::survey::LegalFusion;
use super::{Fused, Loops, ProvedFusion};
use crate::config::Config;
use crate::error::Result;
use crate::lab::{Attempt, Bench, Rounds, Stop, Workloads, blame};
use crate::plan::FEWEST_ROUNDS;
use crate::record::Gain;

/// Without a `--budget`, no patch is started after the first, and none is timed for longer than
/// the second once it has had its fewest rounds.
const USUAL_BUDGET: Duration = Duration::from_secs(300);
const USUAL_CONFIRMATION: Duration = Duration::from_secs(20);

const MOST_ROUNDS: usize = 40;

pub(super) fn deadline(config: &Config) -> Option<Instant> {
    Instant::now().checked_add(config.options.budget.map_or(USUAL_BUDGET, |budget| budget.0))
}

/// What became of one patch.
struct Timing {
    measured: Option<Gain>,
    /// `None` if its gain is confirmed.
    left_out: Option<String>,
}

impl Timing {
    fn untimed(why: impl ToString) -> Self {
        Self { measured: None, left_out: Some(why.to_string()) }
    }

    fn speedup(&self) -> f64 {
        self.measured.unwrap_or_default().speedup
    }
}

/// Times each candidate alone, and then together those that gain and do not overlap.
pub(super) fn keep_those_that_pay(
    bench: &mut Bench,
    candidates: &[LegalFusion],
    deadline: Option<Instant>,
    stage: &dyn Fn(&str),
    fused: &mut Fused,
) -> Result<()> {
    let has_budget = bench.lab().config.options.budget.is_some();
    // What is left is shared among the patches still to time.
    let time_for_one_of = |patches: usize| {
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()) / patches as u32);
        let left = left.unwrap_or(USUAL_CONFIRMATION);
        if has_budget { left } else { left.min(USUAL_CONFIRMATION) }
    };
    let is_one_of_many = candidates.len() > 1;
    let mut timings = Vec::new();
    for (number, candidate) in candidates.iter().enumerate() {
        let time = time_for_one_of(candidates.len() - number + usize::from(is_one_of_many));
        timings.push(if time.is_zero() && number > 0 {
            Timing::untimed("the --budget ran out before its turn")
        } else {
            stage(&format!("timing the fusion at {}", loops(candidate)));
            judge(bench, &[candidate], time, is_one_of_many)?
        });
    }

    let mut gaining: Vec<usize> =
        (0..candidates.len()).filter(|&it| timings[it].left_out.is_none()).collect();
    gaining.sort_by(|&a, &b| timings[b].speedup().total_cmp(&timings[a].speedup()));
    let mut chosen: Vec<&LegalFusion> = Vec::new();
    for &number in &gaining {
        let LegalFusion { file, fusion } = &candidates[number];
        match chosen.iter().any(|it| it.file.path == file.path && it.fusion.overlaps(fusion)) {
            true => {
                timings[number].left_out = Some("a faster fusion changes the same loops".into())
            }
            false => chosen.push(&candidates[number]),
        }
    }
    fused.gain = gaining.first().and_then(|&best| timings[best].measured).unwrap_or_default();
    if chosen.len() > 1 {
        stage("timing the fusions together");
        match judge(bench, &chosen, time_for_one_of(1), false)? {
            Timing { measured: Some(gain), left_out: None } => fused.gain = gain,
            Timing { left_out, .. } => {
                chosen.truncate(1);
                let why = format!("together with the others: {}", left_out.unwrap_or_default());
                for &number in &gaining[1..] {
                    timings[number].left_out.get_or_insert_with(|| why.clone());
                }
            }
        }
    }

    fused.patch = diffs(&chosen).unwrap_or_default().into_values().collect::<String>().into();
    fused.fusions = candidates.iter().zip(timings).map(account).collect();
    Ok(())
}

fn judge(
    bench: &mut Bench,
    patch: &[&LegalFusion],
    time: Duration,
    screens: bool,
) -> Result<Timing> {
    match measure(bench, patch, time, screens) {
        Err(Stop::Rejected(rejection, _)) => {
            Ok(Timing::untimed(bench.lab().as_the_user_sees(&format!("it {rejection}"))))
        }
        other => blame(other, "the patch fails"),
    }
}

/// If it `screens`, a few runs come first, and end it there unless they show some gain.
fn measure(
    bench: &mut Bench,
    patch: &[&LegalFusion],
    time: Duration,
    screens: bool,
) -> Attempt<Timing> {
    let until = Instant::now().checked_add(time);
    let Some(patches) = diffs(patch) else {
        return Ok(Timing::untimed("a line that it changes is not UTF-8"));
    };
    let baseline = bench.lab().baseline.clone();
    let mut variant = baseline.variant.clone();
    variant.delta.patches = patches;
    let candidate = bench.lab().build_for_release(variant, None)?;
    if candidate.key == baseline.key {
        return Ok(Timing::untimed("it compiles to the same code"));
    }
    let no_gain = || Some("it is not measurably better".into());
    if screens {
        let rounds = Rounds::exactly(FEWEST_ROUNDS);
        let gain =
            bench.compare(&baseline, &candidate, Workloads::Tuning, rounds)?.gain(bench.scorer());
        if gain.centre <= 0.0 {
            return Ok(Timing { measured: Some(gain.into()), left_out: no_gain() });
        }
    }
    let evidence =
        bench.prove(&candidate, Rounds::between(2 * FEWEST_ROUNDS, MOST_ROUNDS, until))?;
    let left_out = match evidence.holds {
        true => None,
        false if evidence.breaks_limits => Some("it breaks a --limit".into()),
        false => no_gain(),
    };
    Ok(Timing { measured: Some(evidence.proof.gain), left_out })
}

fn loops(LegalFusion { file, fusion }: &LegalFusion) -> Loops {
    Loops {
        file: file.path.clone(),
        function: fusion.function.clone(),
        lines: fusion.lines.clone(),
    }
}

fn account((candidate, timing): (&LegalFusion, Timing)) -> ProvedFusion {
    let fusion = &candidate.fusion;
    ProvedFusion {
        loops: loops(candidate),
        kind: fusion.kind,
        guarded: fusion.is_guarded,
        predicted: [0.0, 1.0].map(|visited| fusion.traffic.saving(fusion.kind, visited)),
        measured: timing.measured,
        left_out: timing.left_out,
    }
}
