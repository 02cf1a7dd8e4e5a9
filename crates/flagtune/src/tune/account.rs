//! What a run of `tune` says of itself: its plan beforehand, and afterwards its cost and what it left.

use std::time::Duration;

use flagtune_measure::{EnergyMeter, own_usage};
use flagtune_search::Report;

use crate::error::Result;
use crate::history::History;
use crate::objective::Quantity;
use crate::recipe::{Kind, Step};
use crate::record::{Conclusion, Effort, NotTried};
use crate::stages::Brief;
use crate::units::{count, seconds, span};

/// Two lines: what the baseline costs, and what is to be done. `workers` is `None` on this machine alone.
pub(super) fn plan(brief: &Brief, budget: Option<Duration>, workers: Option<usize>) -> [String; 2] {
    let Brief { setup, menu, plan, most_trials, .. } = brief;
    let builds = setup.subject.as_ref().map(|_| ("builds", plan.costs.full_build));
    let runs = (plan.costs.run > 0.0).then_some(("runs", plan.costs.run));
    let times = builds.into_iter().chain(runs);
    let times: Vec<_> = times.map(|(does, time)| format!("{does} in {}", seconds(time))).collect();

    let mut moves: Vec<_> = big_moves(brief).iter().map(Step::to_string).collect();
    let environments = menu.compilers[0].extras.iter().flat_map(|it| it.steps.environments());
    moves.extend(environments.map(|environment| format!("{} settings", environment.kind)));
    moves.dedup();
    let options = count(setup.axes.iter().filter(|it| it.compiler.is_none()).count(), "option");
    let search = match most_trials {
        _ if setup.axes.is_empty() => None,
        Some(most) => Some(format!("{} over {options}", count(*most, "trial"))),
        None => Some(format!("a search over {options}")),
    };
    let passes = menu.compilers[0].pass_order.filter(|_| setup.axes.is_empty());
    let passes = passes.map(|_| "the order of LLVM's passes".into());
    let moves = (!moves.is_empty()).then(|| format!("the big moves ({})", moves.join(", ")));
    let mut work =
        moves.into_iter().chain(search).chain(passes).collect::<Vec<_>>().join(", then ");
    work.extend(workers.map(|workers| format!(" on {}", count(workers, "worker"))));
    work.extend(budget.map(|budget| format!(" in a budget of {}", span(budget))));
    let finish = span(Duration::from_secs_f64(plan.finish(1)));
    [
        format!("The baseline {}.", times.join(" and ")),
        format!(
            "Plan: {work}, keeping {finish} to confirm the answer on {} pairs of runs.",
            plan.confirm_rounds
        ),
    ]
}

/// The other compilers, and the first step of each other big kind that any compiler offers.
fn big_moves(brief: &Brief) -> Vec<Step> {
    let compilers = &brief.menu.compilers;
    let others = compilers.iter().filter_map(|it| it.command.clone()).map(Step::Compiler);
    let steps = compilers.iter().flat_map(|it| it.opening.steps().chain(&it.big_steps));
    let first = |kind| steps.clone().find(|step| step.kind() == kind).cloned();
    others.chain([Kind::Isa, Kind::Lto, Kind::Pgo].into_iter().filter_map(first)).collect()
}

/// Adds the big moves that no trial has measured.
pub(super) fn list_untried(
    conclusion: &mut Conclusion,
    brief: &Brief,
    history: &History,
) -> Result<()> {
    let moves = big_moves(brief);
    let mut fates = vec![Err(None); moves.len()];
    history.replay(|trial, _| {
        let has = |step: &Step| match step.kind() {
            Kind::Compiler => trial.recipe.contains(step),
            kind => trial.recipe.has(kind),
        };
        for (_, fate) in
            moves.iter().zip(&mut fates).filter(|(step, fate)| has(step) && fate.is_err())
        {
            *fate =
                trial.measurement.standing.rejection().map_or(Ok(()), |it| Err(Some(it.clone())));
        }
    })?;
    conclusion.not_tried.extend_from_slice(&brief.menu.unavailable);
    // Until each form of a rejected stack has had its trial, the fault may be that of another move.
    let is_complete = conclusion.needed_budget.is_none();
    let is_blamed = |step: &Step| is_complete || step.kind() == Kind::Compiler;
    for (step, fate) in moves.iter().zip(fates) {
        let reason = match fate {
            Ok(()) => continue,
            Err(Some(rejection)) if is_blamed(step) => {
                let why = rejection.to_string();
                format!("{step} {}", why.lines().take(2).collect::<Vec<_>>().join(" "))
            }
            Err(_) => format!("the budget left no time for {step}"),
        };
        conclusion.not_tried.push(NotTried { kind: step.kind(), reason });
    }
    Ok(())
}

/// Adds flagtune's own cost, and what skipped trials have saved in a run of this many `seconds`.
pub(super) fn add_costs(
    effort: &mut Effort,
    brief: &Brief,
    seconds: f64,
    meter: Option<EnergyMeter>,
) {
    let (costs, Report { skipped, skipped_cost, .. }) = (brief.plan.costs, &effort.report);
    let runs = match brief.setup.objective {
        // Only then is a predicted cost a multiple of the baseline's time.
        Quantity::Time => *skipped_cost,
        quantity if quantity.is_static() => 0.0,
        _ => *skipped as f64,
    };
    effort.estimated_seconds_saved = *skipped as f64 * costs.trial_build + runs * costs.run;
    effort.joules = meter.and_then(|mut meter| meter.joules());
    let saved_share = effort.estimated_seconds_saved / seconds;
    effort.estimated_joules_saved = effort.joules.map(|joules| joules * saved_share);
    let (cpu, memory) = own_usage();
    (effort.own_cpu_seconds, effort.own_peak_memory) = (cpu.as_secs_f64(), memory);
}
