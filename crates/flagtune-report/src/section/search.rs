//! How the search went.

use std::iter;

use flagtune_learn::stats::quantile;
use maud::{Markup, html};

use crate::plot::{Chart, Row, Scale, bars, legend};
use crate::words::{count, flags, percent, ratio, rounded};
use crate::{Cut, Report, Strategy, Trial, TrialResult};

pub fn convergence(report: &Report) -> Option<Markup> {
    let trials = &report.trials;
    let end = trials.last()?.ended;
    let (unit, seconds) = match end {
        ..300.0 => (" s", 1.0),
        ..18_000.0 => (" min", 60.0),
        _ => (" h", 3600.0),
    };
    let points = |speedup: fn(TrialResult) -> Option<f64>| {
        trials.iter().filter_map(move |trial| Some((trial.ended / seconds, speedup(trial.result)?)))
    };
    let leaders: Vec<_> =
        points(|result| if let TrialResult::Led(it) = result { Some(it) } else { None }).collect();
    let measured =
        || points(|result| if let TrialResult::Measured(it) = result { Some(it) } else { None });
    let cut_short =
        || points(|result| if let TrialResult::CutShort(it) = result { Some(it) } else { None });
    let over_limit =
        || points(|result| if let TrialResult::OverLimit(it) = result { Some(it) } else { None });
    let rejected = || points(|result| (result == TrialResult::Rejected).then_some(0.0));
    let confirmed = report.confirmed.as_ref().map(|(answer, _)| answer);

    // A few ruinous trials would flatten everything of interest.
    let others: Vec<f64> =
        measured().chain(cut_short()).chain(over_limit()).map(|(_, speedup)| speedup).collect();
    let ends = [0.05, 1.0].into_iter().filter_map(|share| quantile(&others, share));
    let shown = (ends.map(|end| end.max(0.25)))
        .chain(leaders.iter().map(|(_, speedup)| *speedup))
        .chain(confirmed.into_iter().flat_map(|answer| answer.interval));
    let end = end / seconds;
    let chart = Chart { x: Scale::up_to(1.04 * end, unit), y: Scale::of_ratios(shown) };

    let marks = html! {
        (chart.dots("pale", cut_short()))
        (chart.dots("plain", measured()))
        (chart.dots("warm", over_limit()))
        (chart.dots("bad", rejected()))
        (chart.curve("good", staircase(&leaders, end)))
        (chart.dots("good", leaders.iter().copied()))
        @if let Some(answer) = confirmed {
            g.strong { (chart.estimate((1.04 * end, answer.speedup), answer.interval)) }
        }
    };
    let keys = [
        (true, ("good", "best so far")),
        (confirmed.is_some(), ("strong", "confirmed on fresh runs")),
        (measured().next().is_some(), ("plain", "trial")),
        (cut_short().next().is_some(), ("pale", "cut short, and no better than this")),
        (over_limit().next().is_some(), ("warm", "over a limit")),
        (rejected().next().is_some(), ("bad", "rejected")),
    ];
    let keys: Vec<_> =
        keys.into_iter().filter(|(is_drawn, _)| *is_drawn).map(|key| key.1).collect();
    // The highest of many estimates is the luckiest, so the last leader's is the one to give.
    let best = leaders.last().and_then(|last| leaders.iter().find(|it| it.1 == last.1));
    Some(html! {
        p {
            @match best {
                Some((time, speedup)) => {
                    "The search's best, about " (rounded(*speedup, 3)) "x, came after "
                    (rounded(*time, 2)) (unit) ". "
                },
                None => "No trial took the lead from the baseline. ",
            }
            @match confirmed {
                Some(answer) => {
                    "The figure to quote is the confirmed " (ratio(answer.speedup)) "x, which is for \
                     the finished answer on every workload."
                },
                None => "The search's figures are not confirmed.",
            }
        }
        (chart.frame(["time into the study", "speedup over the baseline"], marks))
        (legend(&keys))
    })
}

/// From the baseline at the start, through each leader, to the `end`.
fn staircase(leaders: &[(f64, f64)], end: f64) -> impl Iterator<Item = (f64, f64)> {
    let steps = iter::once((0.0, 1.0)).chain(leaders.iter().copied());
    let until = leaders.iter().map(|(time, _)| *time).chain([end]);
    steps.zip(until).flat_map(|((from, speedup), until)| [(from, speedup), (until, speedup)])
}

pub fn techniques(strategy: &Strategy) -> Option<Markup> {
    let techniques = &strategy.techniques;
    let most = techniques.first()?.trials as f64;
    let total: usize = techniques.iter().map(|technique| technique.trials).sum();
    let rows = techniques.iter().map(|technique| {
        let trials = technique.trials as f64;
        let value = html! { b { (percent(trials / total as f64)) } " " small { (technique.wins) " new best" } };
        Row::bar(html! { (technique.name) }, technique.wins as f64 / most, trials / most, value)
    });
    Some(html! {
        p {
            "How the " code { (strategy.name) } " strategy shared out its " (count(total, "trial"))
            ". The coloured part of a bar found a new best."
            @if strategy.skipped > 0 {
                " It also skipped " (count(strategy.skipped, "candidate")) " that it predicted to be poor."
            }
        }
        (bars("good", rows))
    })
}

pub fn pruning(cuts: &[Cut]) -> Option<Markup> {
    let most = cuts.iter().map(|cut| cut.options).max()? as f64;
    let rows = cuts.iter().map(|Cut { name, options, kept }| {
        let value = html! { b { (kept) } " " small { "of " (options) } };
        Row::bar(html! { (name) }, *kept as f64 / most, *options as f64 / most, value)
    });
    Some(html! {
        p { "How many options each step kept. The others went back to their defaults." }
        (bars("good", rows))
    })
}

pub fn failures(Report { failures, trials, .. }: &Report) -> Option<Markup> {
    let total: usize = failures.iter().map(|failure| failure.trials).sum();
    let any_passed = trials.iter().any(|Trial { result, .. }| *result != TrialResult::Rejected);
    (total > 0).then(|| html! {
        p {
            (count(total, "trial")) " could not win, whatever the result."
            @if !any_passed { " No trial has passed." }
        }
        @for failure in failures {
            h3 { (count(failure.trials, "trial")) " " (failure.cause) }
            @if !failure.suspects.is_empty() {
                p { "Common among these, and in no trial that passed: " (flags(&failure.suspects.join(" "))) }
            }
            pre.message { (failure.example) }
        }
    })
}
