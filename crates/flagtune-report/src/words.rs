//! Numbers and users' text, as the page shows them.

use maud::{Markup, html};

use crate::Measured;

/// At most `digits` significant digits, with no trailing zeros.
pub fn rounded(value: f64, digits: usize) -> String {
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match value.abs() {
        0.0 | 1e-4..1e6 => value.to_string(),
        _ => format!("{value:e}"),
    }
}

/// A speedup, to as many places as the command line prints.
pub fn ratio(value: f64) -> String {
    if (1e-2..1e3).contains(&value) { format!("{value:.3}") } else { rounded(value, 3) }
}

pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.1), 100.0 * share)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A speedup, over its interval unless it is exact.
pub fn gain(Measured { speedup, interval: [low, high], .. }: &Measured) -> Markup {
    html! {
        b { (ratio(*speedup)) "x" }
        @if low != high { " " small { (ratio(*low)) " to " (ratio(*high)) } }
    }
}

/// Flags, which a browser would otherwise break after any hyphen.
pub fn flags(text: &str) -> Markup {
    html! {
        code.flags {
            @for (index, word) in text.split(' ').enumerate() {
                @if index > 0 { " " }
                span { (word) }
            }
        }
    }
}

/// A processor's name comes with a dozen switches, which the answer has in full.
pub fn abridged(flags: &str) -> String {
    match flags.split_once(' ') {
        Some((first, rest)) if rest.split(' ').count() > 4 => format!("{first} …"),
        _ => flags.into(),
    }
}

/// A sentence with `code` between backticks.
pub fn sentence(text: &str) -> Markup {
    let parts: Vec<&str> = text.split('`').collect();
    // Backticks that do not pair around a word belong to the user's own text, such as a command.
    let is_word = |code: &&str| !code.is_empty() && code.trim() == *code;
    if parts.len().is_multiple_of(2) || !parts.iter().skip(1).step_by(2).all(is_word) {
        return html! { (text) };
    }
    html! {
        @for (index, part) in parts.iter().enumerate() {
            @if index % 2 == 1 { (flags(part)) } @else { (part) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_own_backticks_are_kept() {
        assert_eq!(
            sentence("run `a <b` now").into_string(),
            format!("run {} now", flags("a <b").0)
        );
        for text in ["`./bench `nproc``", "`./bench `nproc` 2`", "`tr -d '`'`"] {
            assert_eq!(sentence(text).into_string(), text);
        }
    }

    #[test]
    fn rounding_leaves_no_binary_residue_and_no_long_number() {
        let shown = [0.1 + 0.2, 1500.0, 0.0, 2.5e-9, f64::MAX].map(|value| rounded(value, 4));
        assert_eq!(shown[..4], ["0.3", "1500", "0", "2.5e-9"]);
        assert!(shown[4].len() < 12, "{shown:?}");
    }
}
