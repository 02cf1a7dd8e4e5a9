//! The top of the page: the result, and how to use it.

use maud::{Markup, html};

use crate::Answer;
use crate::words::{flags, sentence};

pub fn answer(answer: &Answer) -> Markup {
    html! {
        header #answer {
            h1 { (answer.claim) }
            @if let Some(evidence) = &answer.evidence { p.evidence { (evidence) } }
            dl.figures {
                @for (label, figure) in &answer.figures { div { dt { (label) } dd { (figure) } } }
            }
            @if !answer.ladder.is_empty() {
                table.ladder {
                    tr { th { "Step" } th { "So far" } th { "Needs" } }
                    @for [steps, speedup, needs] in &answer.ladder {
                        tr { td { code { (steps) } } td { (speedup) } td { (needs) } }
                    }
                }
            }
            @if let Some(plain) = &answer.plain {
                p { code { "flagtune export --output flagtune" } " writes all that this needs." }
                h2 { "With options alone: " (plain) }
            }
            @for (place, settings) in &answer.settings {
                h3 { (sentence(place)) }
                div.snippet { pre { (flags(settings)) } }
            }
            @if !answer.checked.is_empty() {
                h3 { "What was checked" }
                ul { @for check in &answer.checked { li { (sentence(check)) } } }
            }
            @if !answer.exports.is_empty() {
                h3 { "Use it in your build" }
                @for (format, text) in &answer.exports {
                    details name="export" {
                        summary { code { "flagtune export --format " b { (format) } } }
                        div.snippet { pre.file { (text) } }
                    }
                }
            }
            @if !answer.notes.is_empty() {
                ul.notes { @for note in &answer.notes { li { (sentence(note)) } } }
            }
        }
    }
}
