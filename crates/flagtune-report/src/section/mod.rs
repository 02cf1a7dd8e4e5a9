//! The parts of the page. Each says its finding in a sentence, then shows the evidence.

mod answer;
mod causes;
mod comparisons;
mod profile;
mod search;

use maud::{Markup, html};

pub use self::answer::answer;
use crate::Report;
use crate::words::sentence;

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

/// The sections that have data, in order.
pub fn all(report: &Report) -> Vec<Section> {
    let sections = [
        ("effects", "What each setting is worth", causes::effects(&report.effects)),
        ("savings", "Where it gains, and why", causes::savings(&report.savings)),
        ("patch", "The patch", causes::patch(&report.patch)),
        ("levels", "Against the standard levels", comparisons::levels(report)),
        ("workloads", "Workloads", comparisons::workloads(&report.workloads)),
        ("probes", "What more could be had", comparisons::probes(&report.probes)),
        ("convergence", "Convergence", search::convergence(report)),
        ("importance", "Which options moved the search", causes::importance(&report.model)),
        ("interactions", "Which options interact", causes::interactions(&report.model)),
        ("techniques", "Techniques", search::techniques(&report.strategy)),
        ("pruning", "Pruning", search::pruning(&report.strategy.cuts)),
        ("front", "Trade-offs", report.front.as_ref().and_then(comparisons::front)),
        ("hot", "Where the time goes", profile::shares(&report.profile)),
        ("loops", "Hot loops", profile::loops(&report.profile)),
        ("failures", "Rejected trials", search::failures(report)),
        ("setting", "Machine and compiler", setting(&report.setting)),
    ];
    let filled = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?)));
    filled.map(|(id, title, body)| Section { id, title, body }).collect()
}

fn setting(facts: &[(String, String)]) -> Option<Markup> {
    (!facts.is_empty()).then(|| {
        html! { dl.facts { @for (label, fact) in facts { dt { (label) } dd { (sentence(fact)) } } } }
    })
}
