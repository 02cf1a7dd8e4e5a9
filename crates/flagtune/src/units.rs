//! Numbers as people read them.

use std::time::Duration;

/// A measured time, to three significant digits.
pub(crate) fn seconds(value: f64) -> String {
    match value {
        ..1e-3 => format!("{} µs", significant(value * 1e6, 3)),
        ..1.0 => format!("{} ms", significant(value * 1e3, 3)),
        _ => format!("{} s", significant(value, 3)),
    }
}

/// A length of time in the form that `--budget` takes.
pub fn span(duration: Duration) -> String {
    let rounded = match duration.as_secs_f64() {
        ..1.0 => Duration::from_millis(duration.as_millis() as u64),
        seconds => Duration::from_secs(seconds.round() as u64),
    };
    humantime::format_duration(rounded).to_string().replace(' ', "")
}

/// A figure with no known unit.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        _ if value.fract() == 0.0 => format!("{value}"),
        1e-3..1e9 => significant(value, 4),
        _ => format!("{value:.3e}"),
    }
}

/// `1 trial` or `2 trials`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Words as a shell would read them back.
pub(crate) fn shell_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=+.,/:@%".contains(c);
    let quoted = words.into_iter().map(|word| match shlex::try_quote(word) {
        Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted,
        _ => word.into(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

pub(crate) fn significant(value: f64, digits: i32) -> String {
    let magnitude = if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 };
    format!("{value:.*}", (digits - 1 - magnitude).max(0) as usize)
}
