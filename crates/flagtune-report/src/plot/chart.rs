//! Plots with two axes.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{Scale, along, line, path, polyline};

/// Dots are snapped to this many places across and down, so that a chart's size has a bound.
const PLACES: (f64, f64) = (400.0, 100.0);

#[derive(Clone, Copy)]
pub struct Chart {
    pub x: Scale,
    pub y: Scale,
}

impl Chart {
    fn at(self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x.at(x), 100.0 - self.y.at(y))
    }

    /// `marks` on a grid, with the titles of the x and y axes.
    pub fn frame(self, [x_title, y_title]: [&str; 2], marks: Markup) -> Markup {
        html! {
            figure.chart {
                p.y-title { (y_title) }
                svg role="img" aria-label={ (y_title) ", against: " (x_title) } {
                    @for (x, label) in self.x.ticks() {
                        (line("grid", (x, 0.0), (x, 100.0)))
                        text x=(along(x)) y="100%" dy="18" { (label) }
                    }
                    @for (y, label) in self.y.ticks() {
                        (line("grid", (0.0, 100.0 - y), (100.0, 100.0 - y)))
                        text.before y=(along(100.0 - y)) dx="-8" dy="4" { (label) }
                    }
                    @if let Some(y) = self.y.reference() {
                        (line("reference", (0.0, 100.0 - y), (100.0, 100.0 - y)))
                    }
                    (marks)
                }
                p.x-title { (x_title) }
            }
        }
    }

    /// Any number of dots, as the round ends of strokes with no length.
    pub fn dots(self, class: &str, points: impl Iterator<Item = (f64, f64)>) -> Markup {
        let (across, down) = (PLACES.0 / 100.0, PLACES.1 / 100.0);
        let snapped = |(x, y): (f64, f64)| ((x * across).round() as u16, (y * down).round() as u16);
        let places: BTreeSet<_> = points.map(|point| snapped(self.at(point))).collect();
        let dot =
            |(x, y): &(u16, u16)| format!("M{} {}h0", f64::from(*x) / across, f64::from(*y) / down);
        let crowded = if places.len() > 2000 { " crowded" } else { "" };
        path(&format!("dots {class}{crowded}"), &places.iter().map(dot).collect::<String>())
    }

    pub fn curve(self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Markup {
        let mut points: Vec<_> = points.into_iter().map(|point| self.at(point)).collect();
        points.dedup_by(|a, b| (a.0 - b.0).abs().max((a.1 - b.1).abs()) < 0.1);
        path(&format!("curve {class}"), &polyline(points))
    }

    /// A point, with an interval along the y axis.
    pub fn estimate(self, (x, y): (f64, f64), [low, high]: [f64; 2]) -> Markup {
        let centre = self.at((x, y));
        html! {
            (line("interval", self.at((x, low)), self.at((x, high))))
            circle.estimate cx=(along(centre.0)) cy=(along(centre.1)) r="5" {}
        }
    }

    /// Words above a point, on the side that has room.
    pub fn label(self, point: (f64, f64), words: &str) -> Markup {
        let (x, y) = self.at(point);
        let (side, shift) = if x > 50.0 { ("before", -8) } else { ("after", 8) };
        html! { text class={ "note " (side) } x=(along(x)) y=(along(y)) dx=(shift) dy="-7" { (words) } }
    }

    /// A disc with a number, which a list under the chart explains.
    pub fn key(self, point: (f64, f64), number: usize) -> Markup {
        let (x, y) = self.at(point);
        html! {
            circle.estimate cx=(along(x)) cy=(along(y)) r="10" {}
            text.keyed x=(along(x)) y=(along(y)) dy="4" { (number) }
        }
    }
}
