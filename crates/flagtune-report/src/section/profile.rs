//! Where the baseline spends its time, and what holds its loops back.

use maud::{Markup, html};

use crate::plot::{Chart, Row, Scale, bars};
use crate::words::{percent, rounded, sentence};
use crate::{Loop, Profile, Roof};

const MOST_SHARES: usize = 12;
const MOST_LOOPS: usize = 12;
const GIGA: f64 = 1e9;

pub fn shares(Profile { shares, notes, .. }: &Profile) -> Option<Markup> {
    let (hottest, largest) = shares.first()?;
    let rows = shares.iter().take(MOST_SHARES).map(|(name, share)| {
        Row::bar(html! { code { (name) } }, *share, 1.0, html! { (percent(*share)) })
    });
    Some(html! {
        p { "The baseline spends " (percent(*largest)) " of its sampled CPU time in " code { (hottest) } "." }
        (bars("good", rows))
        @for note in notes { p { small { (sentence(note)) } } }
    })
}

pub fn loops(profile: &Profile) -> Option<Markup> {
    let mut loops: Vec<&Loop> = profile.loops.iter().collect();
    loops.sort_by(|a, b| b.share.total_cmp(&a.share));
    loops.truncate(MOST_LOOPS);
    let roof = profile.roof.as_ref().filter(|_| loops.iter().any(|it| it.intensity.is_some()));
    (!loops.is_empty()).then(|| html! {
        @if let Some(roof) = roof {
            p {
                "On " (roof.machine) ", a loop that does under " (rounded(roof.flops / roof.memory, 2))
                " floating-point operations a byte waits for memory, unless its data fits in a \
                 cache. Each loop is drawn at the most that it could reach, not at a measured speed."
            }
            (roofline(roof, &loops))
        }
        ol.keyed {
            @for (index, hot) in loops.iter().enumerate() {
                li {
                    p {
                        span.key { (index + 1) } code { (hot.place) } " in " code { (hot.function) } ": "
                        (percent(hot.share)) " of the time, " b { (hot.bound) }
                        @if let Some(intensity) = hot.intensity { ", " (rounded(intensity, 2)) " flops a byte" }
                    }
                    ul { @for advice in &hot.advice { li { (sentence(advice)) } } }
                }
            }
        }
    })
}

fn roofline(roof: &Roof, loops: &[&Loop]) -> Markup {
    let (peak, balance) = (roof.flops / GIGA, roof.flops / roof.memory);
    let under =
        |bandwidth: f64, intensity: f64| (intensity, peak.min(intensity * bandwidth / GIGA));
    let intensities = loops.iter().filter_map(|hot| hot.intensity);
    let x = Scale::logarithmic(intensities.chain([balance / 40.0, balance * 4.0]), "");
    let (left, right) = x.ends();
    let chart = Chart { x, y: Scale::logarithmic([under(roof.memory, left).1, 1.3 * peak], "") };
    let ceiling = |bandwidth: f64| {
        [left, (roof.flops / bandwidth).max(left), right].map(|x| under(bandwidth, x))
    };
    let marks = html! {
        @for (name, bandwidth) in &roof.caches {
            (chart.curve("plain thin", ceiling(*bandwidth)))
            (chart.label(under(*bandwidth, left), name))
        }
        (chart.curve("strong", ceiling(roof.memory)))
        (chart.label((right, peak), &format!("{} Gflop/s", rounded(peak, 3))))
        (chart.label(under(roof.memory, left), &format!("memory: {} GB/s", rounded(roof.memory / GIGA, 3))))
        // The hottest last, so that it is on top of any that share its place.
        g.good {
            @for (index, hot) in loops.iter().enumerate().rev() {
                @if let Some(intensity) = hot.intensity { (chart.key(under(roof.memory, intensity), index + 1)) }
            }
        }
    };
    chart.frame(["flops a byte", "attainable Gflop/s"], marks)
}
