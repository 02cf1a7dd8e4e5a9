//! Speedup against time, as a picture for the manual.

use std::collections::BTreeMap;

use super::Point;
use super::entrants::ENTRANTS;
use super::tables::speedup;

/// One for each entrant.
const COLOURS: [&str; ENTRANTS.len()] = [
    "#777777", "#999933", "#d55e00", "#cc79a7", "#44aa99", "#882255", "#0072b2", "#e69f00",
    "#009e73",
];

/// The plot's box: left, top, width and height.
const BOX: [f64; 4] = [60.0, 30.0, 520.0, 300.0];

pub fn draw(points: &[Point]) -> String {
    let curves: Vec<_> = ENTRANTS.iter().map(|entrant| curve(points, entrant.name)).collect();
    let most = curves.iter().flatten().map(|(_, speedup)| *speedup).fold(1.1, f64::max);
    let tenths = ((most - 1.0) * 10.0).ceil();
    let [left, top, width, height] = BOX;
    let x = |share: f64| left + share * width;
    let y = |speedup: f64| top + height * (1.0 - (speedup - 1.0) * 10.0 / tenths);
    let text = |x: f64, y: f64, style: &str, words: &str| {
        format!("<text x='{x:.0}' y='{y:.0}' {style}>{words}</text>\n")
    };

    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 380' font-family='sans-serif' \
         font-size='13'>\n<rect width='720' height='380' fill='white'/>\n",
    );
    svg += &text(left, 18.0, "", "Speedup over -O3, geometric mean");
    svg += &text(x(0.5), 370.0, "text-anchor='middle'", "share of the budget");
    for speedup in (0..=tenths as u32).map(|tenth| 1.0 + f64::from(tenth) / 10.0) {
        svg += &format!("<path d='M{left} {:.0}h{width}' stroke='#ddd'/>\n", y(speedup));
        svg += &text(left - 8.0, y(speedup) + 4.0, "text-anchor='end'", &format!("{speedup:.1}x"));
    }
    for percent in (0..=100).step_by(20) {
        let at = x(f64::from(percent) / 100.0);
        svg += &text(at, top + height + 18.0, "text-anchor='middle'", &format!("{percent}%"));
    }
    let drawn = ENTRANTS.iter().zip(COLOURS).zip(&curves).filter(|(_, curve)| !curve.is_empty());
    for (row, ((entrant, colour), curve)) in drawn.enumerate() {
        let mut line = String::new();
        for (x, y) in curve.iter().map(|&(share, speedup)| (x(share), y(speedup))) {
            line += &format!("{x:.0},{y:.0} ");
            svg += &format!("<circle cx='{x:.0}' cy='{y:.0}' r='4' fill='{colour}'/>\n");
        }
        svg += &format!(
            "<polyline points='{line}' fill='none' stroke='{colour}' stroke-width='2'/>\n"
        );
        svg += &text(
            x(1.0) + 24.0,
            top + 20.0 * row as f64,
            &format!("fill='{colour}'"),
            entrant.name,
        );
    }
    svg + "</svg>\n"
}

/// An entrant's speedup at each share of the budget.
fn curve(points: &[Point], entrant: &str) -> Vec<(f64, f64)> {
    let mut by_share = BTreeMap::<u64, Vec<&Point>>::new();
    for point in points.iter().filter(|point| point.entrant == entrant) {
        by_share.entry(point.share.to_bits()).or_default().push(point);
    }
    by_share.values().filter_map(|points| Some((points[0].share, speedup(points)?))).collect()
}
