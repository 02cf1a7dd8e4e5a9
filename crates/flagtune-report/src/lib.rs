//! The report of a study: plain data in, one HTML file out.
//!
//! The file needs no network and no script; its one script adds the buttons that copy. Every string
//! of a [`Report`] is shown as text, because the markup is checked at compile time and escapes
//! whatever is put into it.
//!
//! ```
//! use flagtune_report::{Answer, Report};
//!
//! let answer = Answer { claim: "Tuning <a.c>".into(), ..Answer::default() };
//! let page = Report { answer, ..Report::default() }.to_html();
//! assert!(page.contains("<h1>Tuning &lt;a.c&gt;</h1>"));
//! ```

mod data;
mod plot;
mod section;
mod words;

use maud::{DOCTYPE, PreEscaped, html};

pub use crate::data::*;

/// Nothing may be fetched, whatever the page holds.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

impl Report {
    /// The whole page. A section with no data is left out.
    pub fn to_html(&self) -> String {
        let sections = section::all(self);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.program) ": " (self.answer.claim) }
                    // Or a browser asks the server for one.
                    link rel="icon" href="data:,";
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    main {
                        p.masthead { b { "flagtune" } " report on " code { (self.program) } }
                        (section::answer(&self.answer))
                        nav aria-label="Sections" {
                            @for section in &sections { a href={ "#" (section.id) } { (section.title) } }
                        }
                        @for section in &sections {
                            section id=(section.id) { h2 { (section.title) } (section.body) }
                        }
                    }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string()
    }
}
