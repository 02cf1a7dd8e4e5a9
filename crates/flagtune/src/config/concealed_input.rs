//! Text that came through a pipe, kept without its secrets.
//!
//! It is the workload's data, so only secrets that are known by value are taken out. One that merely
//! looked like a secret could never be put back.

use std::cmp::Reverse;
use std::env;

use regex::Captures;

use super::concealed::{REFERENCE, reference};
use crate::error::{Result, refuse};
use crate::secrets::KNOWN;

/// `text` with a reference in place of each secret, if it has any.
pub(crate) fn conceal_input(text: &str) -> Option<String> {
    let known = KNOWN.read().expect("no holder panics");
    let held = known.iter().filter(|it| it.is_distinctive && text.contains(&it.value));
    let mut held: Vec<_> = held.filter_map(|it| Some((&it.value, it.variable.as_ref()?))).collect();
    // One secret may be a part of another.
    held.sort_by_key(|(value, _)| Reverse(value.len()));
    let conceal =
        |text: String, (value, name): &(&String, &String)| text.replace(*value, &reference(name));
    (!held.is_empty()).then(|| held.iter().fold(text.into(), conceal))
}

/// Puts back what [`conceal_input`] took out, if it took anything.
pub(crate) fn reveal_input(text: &str) -> Result<Option<String>> {
    let value_of = |name: &str| {
        let known = KNOWN.read().expect("no holder panics");
        let secret = known.iter().find(|it| it.variable.as_deref() == Some(name));
        secret.map(|it| it.value.clone()).or_else(|| env::var(name).ok())
    };
    if let Some(unset) = REFERENCE.captures_iter(text).find(|it| value_of(&it[1]).is_none()) {
        refuse!("standard input had a secret, which was not stored; set {} again", &unset[1]);
    }
    let value = |groups: &Captures| value_of(&groups[1]).unwrap_or_default();
    Ok(REFERENCE.is_match(text).then(|| REFERENCE.replace_all(text, value).into()))
}
