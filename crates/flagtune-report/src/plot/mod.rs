//! Plots as inline SVG.
//!
//! Everything is placed in per cent of the plot's box, so a plot stretches to any screen while its
//! text and dots keep their size. Colours come from the page's style.

mod chart;
mod rows;
mod scale;
mod violin;

use maud::{Markup, html};

pub use self::chart::Chart;
pub use self::rows::{Row, bars, matrix, speedups};
pub use self::scale::Scale;

/// A length in per cent of the box.
fn along(position: f64) -> String {
    format!("{position:.2}%")
}

/// A path takes no percentages, so it is drawn in a box of its own that is 100 by 100.
fn path(class: &str, commands: &str) -> Markup {
    html! {
        svg viewBox="0 0 100 100" preserveAspectRatio="none" { path class=(class) d=(commands) {} }
    }
}

fn polyline(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let points = points.into_iter().map(|(x, y)| format!("{x:.2} {y:.2}"));
    format!("M{}", points.collect::<Vec<_>>().join("L"))
}

fn line(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> Markup {
    html! { line class=(class) x1=(along(x1)) y1=(along(y1)) x2=(along(x2)) y2=(along(y2)) {} }
}

/// What each colour of a plot means.
pub fn legend(entries: &[(&str, &str)]) -> Markup {
    html! { ul.legend { @for (class, meaning) in entries { li { i class=(class) {} (meaning) } } } }
}
