//! A verification as Markdown, for the summary of a CI job or a comment on a pull request.

use super::Verification;
use crate::provenance::describe_changes;
use crate::record::Gain;
use crate::secrets::hide;

impl Verification {
    /// The same as its text, with a table of the workloads.
    pub fn markdown(&self) -> String {
        let mut text = match &self.failure {
            None => {
                "### flagtune: verified\n\nThe export gives the same output, and the gain holds.\n"
                    .to_owned()
            }
            Some(failure) => format!("### flagtune: not verified\n\n{}\n", block(failure)),
        };
        text += "\n| | speedup (95% interval) |\n| --- | --- |\n";
        if self.gain != Gain::default() {
            let how = if self.shared_core { ", from runs that shared a core" } else { "" };
            text += &format!("| **now** | **{}**{how} |\n", self.gain);
        }
        for workload in self.workloads.iter().filter(|_| self.workloads.len() > 1) {
            let held_out = if workload.held_out { " (held out)" } else { "" };
            text += &format!("| {}{held_out} | {} |\n", literal(&workload.run), workload.gain);
        }
        text += &format!("| when tuned | {} |\n", self.tuned);
        if !self.stale.is_empty() {
            text += "\n**Stale.** Run `flagtune refresh`, and commit the folder.\n\n";
            text.extend(self.stale.iter().map(|it| format!("- {}\n", literal(&it.to_string()))));
        }
        if !self.changed.is_empty() {
            let changed = literal(&describe_changes(self.changed.clone()));
            text += &format!("\nChanged since it was tuned: {changed}.\n");
        }
        text
    }
}

/// Text that shows as it is, on one line, in a paragraph or a table.
fn literal(text: &str) -> String {
    let escaped = |character: char| match character {
        '\n' | '\r' => " ".into(),
        ',' | '\'' => character.into(),
        _ if character.is_ascii_punctuation() => format!("\\{character}"),
        _ => character.to_string(),
    };
    // An escape would keep a secret from being recognised later.
    hide(text).chars().map(escaped).collect()
}

/// Lines that show as they are, whatever fences they hold.
fn block(text: &str) -> String {
    Vec::from_iter(hide(text).split(['\n', '\r']).map(|line| format!("    {line}"))).join("\n")
}
