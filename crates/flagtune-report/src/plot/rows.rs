//! Plots with a row for each thing. Labels are HTML, so that a long one wraps.

use maud::{Markup, html};

use super::{Scale, along, line, path, polyline, violin};
use crate::Measured;
use crate::words::{flags, gain, percent};

pub struct Row {
    pub label: Markup,
    pub mark: Markup,
    pub value: Markup,
}

impl Row {
    /// A bar of length `filled` over a pale one of length `whole`, both from 0 to 1.
    pub fn bar(label: Markup, filled: f64, whole: f64, value: Markup) -> Self {
        let bar = |class, length: f64| {
            let width = along(100.0 * length.max(0.0));
            html! { rect class=(class) y="25%" height="50%" rx="2" width=(width) {} }
        };
        Self { label, value, mark: html! { (bar("pale", whole)) (bar("fill", filled)) } }
    }
}

pub fn bars(class: &str, rows: impl IntoIterator<Item = Row>) -> Markup {
    table(class, rows, &[])
}

/// Each speedup with its interval and, if `with_runs`, a violin of its runs. Each has a class.
pub fn speedups(items: &[(&str, &Measured)], with_runs: bool) -> Markup {
    let runs = |item: &Measured| if with_runs { item.runs.clone() } else { Vec::new() };
    let values = items.iter().flat_map(|(_, item)| runs(item).into_iter().chain(item.interval));
    let scale = Scale::of_ratios(values);
    let ticks = scale.ticks();
    let rows = items.iter().map(|&(class, item)| {
        let runs: Vec<f64> = runs(item).into_iter().map(|run| scale.at(run)).collect();
        let [low, high] = item.interval.map(|end| scale.at(end));
        let label = html! { (flags(&item.name)) @if let Some(remark) = &item.remark { small { (remark) } } };
        let mark = html! {
            @for (x, _) in &ticks { (line("grid", (*x, 0.0), (*x, 100.0))) }
            (line("reference", (scale.at(1.0), 0.0), (scale.at(1.0), 100.0)))
            g class=(class) {
                @match violin::outline(&runs) {
                    Some(shape) => (path("violin", &(polyline(shape) + "Z"))),
                    None => @for x in runs { (line("run", (x, 30.0), (x, 70.0))) },
                }
                (line("interval", (low, 50.0), (high, 50.0)))
                circle.estimate cx=(along(scale.at(item.speedup))) cy="50%" r="4" {}
            }
        };
        Row { label, mark, value: gain(item) }
    });
    table(if with_runs { "tall" } else { "" }, rows, &ticks)
}

/// A cell for each pair of `names`, the stronger in colour the larger its `share`.
pub fn matrix(names: &[&str], share: impl Fn(&str, &str) -> Option<f64>) -> Markup {
    let width = 100.0 / names.len() as f64;
    let pairs = names.iter().flat_map(|a| names.iter().map(move |b| (a, b)));
    let largest = pairs.filter_map(|(a, b)| share(a, b)).fold(f64::MIN_POSITIVE, f64::max);
    let rows = names.iter().enumerate().map(|(row, a)| {
        let cell = |column: usize, class: &str, strength: f64, tip: Option<String>| {
            html! {
                rect class={ "cell " (class) } x=(along(column as f64 * width)) width=(along(width))
                    height="100%" fill-opacity=(format!("{strength:.2}")) {
                    @if let Some(tip) = tip { title { (tip) } }
                }
            }
        };
        let mark = html! {
            @for (column, b) in names.iter().enumerate().filter(|(column, _)| *column != row) {
                @match share(a, b) {
                    Some(share) => (cell(column, "fill", 0.15 + 0.85 * share / largest,
                        Some(format!("{a} with {b}: {}", percent(share))))),
                    None => (cell(column, "pale", 0.35, None)),
                }
            }
        };
        Row { label: html! { span.key { (row + 1) } code { (a) } }, mark, value: html! {} }
    });
    let columns =
        (0..names.len()).map(|index| ((index as f64 + 0.5) * width, (index + 1).to_string()));
    table("matrix", rows, &columns.collect::<Vec<_>>())
}

fn table(class: &str, rows: impl IntoIterator<Item = Row>, ticks: &[(f64, String)]) -> Markup {
    html! {
        figure class={ "rows " (class) } {
            @for Row { label, mark, value } in rows {
                div { div.label { (label) } svg.mark aria-hidden="true" { (mark) } div.value { (value) } }
            }
            @if !ticks.is_empty() {
                div.axis {
                    svg.mark aria-hidden="true" {
                        @for (x, label) in ticks { text x=(along(*x)) y="16" { (label) } }
                    }
                }
            }
        }
    }
}
