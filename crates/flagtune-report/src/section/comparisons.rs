//! The answer beside other builds, from fresh runs.

use maud::{Markup, html};

use crate::plot::{Chart, Scale, speedups};
use crate::words::{count, flags, gain, percent, ratio};
use crate::{Front, Measured, Report};

/// A longer list of flags starts folded.
const LONGEST_OPEN: usize = 300;

pub fn levels(report: &Report) -> Option<Markup> {
    let answer = report.confirmed.as_ref().map(|(answer, _)| answer);
    let baseline = report.confirmed.as_ref().map(|(_, runs)| Measured {
        name: "baseline".into(),
        remark: None,
        speedup: 1.0,
        interval: [1.0; 2],
        runs: runs.clone(),
    });
    let others = baseline.iter().chain(&report.levels).map(|other| ("plain", other));
    let rows: Vec<_> = answer.map(|answer| ("good", answer)).into_iter().chain(others).collect();
    let varies = |item: &Measured| item.runs.iter().any(|run| *run != item.runs[0]);
    let has_runs = rows.iter().any(|(_, item)| varies(item));
    (has_runs || !report.levels.is_empty()).then(|| html! {
        p {
            @if let Some(level) = best(&report.levels) {
                "The best standard level is " (flags(&level.name)) ", at " (ratio(level.speedup)) "x. "
            }
            "Further right is better."
            @if has_runs {
                " Each shape shows how one build's runs spread, as speedups over the baseline's \
                 median run; a few runs are drawn one by one. The bar is the 95% interval."
            }
        }
        (speedups(&rows, has_runs))
    })
}

pub fn workloads(workloads: &[Measured]) -> Option<Markup> {
    let gaining = workloads.iter().filter(|workload| workload.interval[0] > 1.0).count();
    (workloads.len() > 1).then(|| html! {
        p { "The answer's whole interval is above 1x on " (gaining) " of " (count(workloads.len(), "workload")) "." }
        (judged(workloads))
    })
}

pub fn probes(probes: &[Measured]) -> Option<Markup> {
    let best = best(probes)?;
    Some(html! {
        p {
            "These were not allowed in the search, and were each tried once on top of its result. "
            "The largest gain is " (ratio(best.speedup)) "x, with " (flags(&best.name))
            @if let Some(remark) = &best.remark { ", which " (remark) }
            "."
        }
        (judged(probes))
    })
}

pub fn front(Front { versus, points }: &Front) -> Option<Markup> {
    let chart = Chart {
        x: Scale::of_ratios(points.iter().map(|(_, versus)| *versus)),
        y: Scale::of_ratios(points.iter().flat_map(|(point, _)| point.interval)),
    };
    let places = || points.iter().map(|(point, versus)| (*versus, point.speedup));
    let marks = html! {
        g.plain { (chart.estimate((1.0, 1.0), [1.0; 2])) (chart.label((1.0, 1.0), "baseline")) }
        g.good {
            (chart.curve("thin", places()))
            @for (index, (place, (point, _))) in places().zip(points).enumerate() {
                (chart.estimate(place, point.interval)) (chart.key(place, index + 1))
            }
        }
    };
    (!points.is_empty()).then(|| html! {
        p { "No other trial beat these on both counts, and each was measured again. Up and left is better." }
        (chart.frame([&format!("{versus}, as a multiple of the baseline's"), "speedup"], marks))
        ol.keyed {
            @for (index, (point, share)) in points.iter().enumerate() {
                li {
                    p { span.key { (index + 1) } (gain(point)) " with " (percent(*share)) " of the " (versus) }
                    @if point.name.is_empty() { p { "The baseline itself." } }
                    @else {
                        details open[point.name.len() <= LONGEST_OPEN] {
                            summary { (count(point.name.split(' ').count(), "setting")) }
                            div.snippet { pre { (flags(&point.name)) } }
                        }
                    }
                }
            }
        }
    })
}

/// Intervals, coloured by which side of 1 they are on.
pub fn judged(items: &[Measured]) -> Markup {
    let class = |item: &Measured| match item.interval {
        [low, _] if low > 1.0 => "good",
        [_, high] if high < 1.0 => "bad",
        _ => "plain",
    };
    speedups(&items.iter().map(|item| (class(item), item)).collect::<Vec<_>>(), false)
}

pub fn best(items: &[Measured]) -> Option<&Measured> {
    items.iter().max_by(|a, b| a.speedup.total_cmp(&b.speedup))
}
