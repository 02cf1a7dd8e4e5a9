//! Why the answer gains: what was measured, and what a model of the trials says.

use maud::{Markup, html};

use super::comparisons::{best, judged};
use crate::plot::{Row, bars, matrix};
use crate::words::{abridged, count, flags, percent, ratio, sentence};
use crate::{Measured, Model, Saving};

const MOST_OPTIONS: usize = 10;
const MOST_PAIRED: usize = 8;

/// A smaller share would print as nothing.
const SMALLEST: f64 = 0.001;

pub fn effects(effects: &[Measured]) -> Option<Markup> {
    let shortened = |effect: &Measured| Measured { name: abridged(&effect.name), ..effect.clone() };
    let rows: Vec<_> = effects.iter().map(shortened).collect();
    let best = best(&rows)?;
    Some(html! {
        p {
            (flags(&best.name)) " is worth the most, " (ratio(best.speedup)) "x. Each row is the \
             answer's speedup over itself without that setting, from fresh runs."
            @if effects.iter().any(|effect| effect.interval[0] <= 1.0) {
                " A grey one may be chance, or another setting may stand in for it."
            }
        }
        (judged(&rows))
    })
}

pub fn savings(savings: &[Saving]) -> Option<Markup> {
    (!savings.is_empty()).then(|| html! {
        p { "Each figure is a share of the baseline's whole cost. What has changed is read from the code of both programs." }
        ol.keyed {
            @for (index, Saving { place, shares: [before, after], reasons, lines }) in savings.iter().enumerate() {
                li {
                    p { span.key { (index + 1) } code { (place) } " fell from " (percent(*before)) " to " b { (percent(*after)) } }
                    ul { @for reason in reasons { li { (sentence(reason)) } } }
                    @if !lines.is_empty() {
                        pre { @for (place, text) in lines { (place) ":  " (text) "\n" } }
                    }
                }
            }
        }
    })
}

pub fn patch(diff: &str) -> Option<Markup> {
    (!diff.is_empty()).then(|| html! { pre { (diff) } })
}

pub fn importance(model: &Model) -> Option<Markup> {
    let options =
        || model.options.iter().filter(|(_, share)| *share >= SMALLEST).take(MOST_OPTIONS);
    let (first, largest) = options().next().filter(|_| predicts(model))?;
    let rows = options().map(|(name, share)| {
        Row::bar(flags(name), share / largest, 0.0, html! { (percent(*share)) })
    });
    Some(html! {
        p {
            "A random forest fitted to " (count(model.trials, "result")) " finds that " (flags(first))
            " moved the search's trials the most, for better or worse, whether or not the answer has it. Each bar is an option's mean \
             absolute SHAP value, as a share of the baseline's cost."
            @if let Some(fit) = model.fit { " On held-out trials the forest's R² is " (format!("{fit:.2}")) "." }
        }
        (doubt(model))
        (bars(if model.trustworthy { "good" } else { "plain" }, rows))
    })
}

pub fn interactions(model: &Model) -> Option<Markup> {
    let pairs = || model.interactions.iter().filter(|(_, share)| *share >= SMALLEST);
    let ([a, b], strongest) = pairs().next().filter(|_| predicts(model))?;
    let mut names: Vec<&str> = Vec::new();
    for (pair, _) in pairs() {
        let new: Vec<_> =
            pair.iter().map(String::as_str).filter(|it| !names.contains(it)).collect();
        if names.len() + new.len() <= MOST_PAIRED {
            names.extend(new);
        }
    }
    let share = |a: &str, b: &str| {
        pairs().find(|(pair, _)| *pair == [a, b] || *pair == [b, a]).map(|(_, share)| *share)
    };
    Some(html! {
        p {
            "In the same forest, " (flags(a)) " and " (flags(b)) " depend on each other the most, by "
            (percent(*strongest)) " of the baseline's cost. The stronger a cell's colour, the more \
             its pair does beyond what each option does alone."
        }
        (doubt(model))
        div class=(if model.trustworthy { "good" } else { "plain" }) { (matrix(&names, share)) }
    })
}

/// With no better guess at a new trial than the mean, its ranking is noise.
fn predicts(model: &Model) -> bool {
    model.fit.is_none_or(|fit| fit > 0.0)
}

fn doubt(model: &Model) -> Markup {
    html! {
        @if !model.trustworthy {
            p.doubt { "The model is too poor to trust: take this as a hint, or run more trials." }
        }
    }
}
