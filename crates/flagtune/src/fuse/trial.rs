//! Building, checking and timing patches.

use std::time::Duration;

use flagtune_measure::Instant;

use super::diff::diffs;
use super::survey::Candidate;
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
struct Verdict {
    measured: Option<Gain>,
    /// `None` if its gain is confirmed.
    left_out: Option<String>,
}

impl Verdict {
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
    candidates: &[Candidate],
    deadline: Option<Instant>,
    stage: &dyn Fn(&str),
    fused: &mut Fused,
) -> Result<()> {
    let has_budget = bench.rig().config.options.budget.is_some();
    // What is left is shared among the patches still to time.
    let time_for_one_of = |patches: usize| {
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()) / patches as u32);
        let left = left.unwrap_or(USUAL_CONFIRMATION);
        if has_budget { left } else { left.min(USUAL_CONFIRMATION) }
    };
    let is_one_of_many = candidates.len() > 1;
    let mut verdicts = Vec::new();
    for (number, candidate) in candidates.iter().enumerate() {
        let time = time_for_one_of(candidates.len() - number + usize::from(is_one_of_many));
        verdicts.push(if time.is_zero() && number > 0 {
            Verdict::untimed("the --budget ran out before its turn")
        } else {
            stage(&format!("timing the fusion at {}", loops(candidate)));
            judge(bench, &[candidate], time, is_one_of_many)?
        });
    }

    let mut gaining: Vec<usize> =
        (0..candidates.len()).filter(|&it| verdicts[it].left_out.is_none()).collect();
    gaining.sort_by(|&a, &b| verdicts[b].speedup().total_cmp(&verdicts[a].speedup()));
    let mut chosen: Vec<&Candidate> = Vec::new();
    for &number in &gaining {
        let Candidate { file, fusion } = &candidates[number];
        match chosen.iter().any(|it| it.file.path == file.path && it.fusion.overlaps(fusion)) {
            true => {
                verdicts[number].left_out = Some("a faster fusion changes the same loops".into())
            }
            false => chosen.push(&candidates[number]),
        }
    }
    fused.gain = gaining.first().and_then(|&best| verdicts[best].measured).unwrap_or_default();
    if chosen.len() > 1 {
        stage("timing the fusions together");
        match judge(bench, &chosen, time_for_one_of(1), false)? {
            Verdict { measured: Some(gain), left_out: None } => fused.gain = gain,
            Verdict { left_out, .. } => {
                chosen.truncate(1);
                let why = format!("together with the others: {}", left_out.unwrap_or_default());
                for &number in &gaining[1..] {
                    verdicts[number].left_out.get_or_insert_with(|| why.clone());
                }
            }
        }
    }

    fused.patch = diffs(&chosen).unwrap_or_default().into_values().collect::<String>().into();
    fused.fusions = candidates.iter().zip(verdicts).map(account).collect();
    Ok(())
}

fn judge(
    bench: &mut Bench,
    patch: &[&Candidate],
    time: Duration,
    screens: bool,
) -> Result<Verdict> {
    match measure(bench, patch, time, screens) {
        Err(Stop::Rejected(rejection, _)) => {
            Ok(Verdict::untimed(bench.rig().as_the_user_sees(&format!("it {rejection}"))))
        }
        other => blame(other, "the patch fails"),
    }
}

/// If it `screens`, a few runs come first, and end it there unless they show some gain.
fn measure(
    bench: &mut Bench,
    patch: &[&Candidate],
    time: Duration,
    screens: bool,
) -> Attempt<Verdict> {
    let until = Instant::now().checked_add(time);
    let Some(patches) = diffs(patch) else {
        return Ok(Verdict::untimed("a line that it changes is not UTF-8"));
    };
    let baseline = bench.rig().baseline.clone();
    let mut variant = baseline.variant.clone();
    variant.recipe.patches = patches;
    let contestant = bench.rig().build_for_release(variant, None)?;
    if contestant.key == baseline.key {
        return Ok(Verdict::untimed("it compiles to the same code"));
    }
    let no_gain = || Some("it is not measurably better".into());
    if screens {
        let rounds = Rounds::exactly(FEWEST_ROUNDS);
        let gain =
            bench.compare(&baseline, &contestant, Workloads::Tuning, rounds)?.gain(bench.scorer());
        if gain.centre <= 0.0 {
            return Ok(Verdict { measured: Some(gain.into()), left_out: no_gain() });
        }
    }
    let evidence =
        bench.prove(&contestant, Rounds::between(2 * FEWEST_ROUNDS, MOST_ROUNDS, until))?;
    let left_out = match evidence.holds {
        true => None,
        false if evidence.breaks_limits => Some("it breaks a --limit".into()),
        false => no_gain(),
    };
    Ok(Verdict { measured: Some(evidence.proof.gain), left_out })
}

fn loops(Candidate { file, fusion }: &Candidate) -> Loops {
    Loops {
        file: file.path.clone(),
        function: fusion.function.clone(),
        lines: fusion.lines.clone(),
    }
}

fn account((candidate, verdict): (&Candidate, Verdict)) -> ProvedFusion {
    let fusion = &candidate.fusion;
    ProvedFusion {
        loops: loops(candidate),
        kind: fusion.kind,
        guarded: fusion.is_guarded,
        predicted: [0.0, 1.0].map(|visited| fusion.traffic.saving(fusion.kind, visited)),
        measured: verdict.measured,
        left_out: verdict.left_out,
    }
}
