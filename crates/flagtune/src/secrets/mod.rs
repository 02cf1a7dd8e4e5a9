//! Keeps credentials out of everything that flagtune stores or prints.
//!
//! A secret is known in one of two ways. The environment or the options hold it under a telling
//! name, and then it is hidden wherever it turns up, even in what a program prints. Or its place
//! gives it away, as after `Bearer` or in a URL.
//!
//! What is known belongs to the process, as the environment does, so that an error can be shown
//! safely from anywhere.

mod recognise;

use std::borrow::Cow;
use std::env;
use std::ops::Range;
use std::sync::{LazyLock, RwLock};

use regex::{Captures, Regex};

use self::recognise::{by_place, is_distinctive, is_secret};

/// What shows in place of a secret that has no name.
pub(crate) const UNNAMED: &str = "<secret>";

/// The start of a secret is recognised from this many bytes, where something has cut it short.
const SHORTEST_PART: usize = 12;

pub(crate) struct Secret {
    pub value: String,
    /// The variable that holds it, or that can give it back.
    pub variable: Option<String>,
    /// Whether it could not also be an ordinary word, and so may be hidden in any place.
    pub is_distinctive: bool,
}

impl Secret {
    pub fn new(value: &str, variable: Option<&str>) -> Self {
        let is_distinctive = is_distinctive(value);
        Self { value: value.into(), variable: variable.map(String::from), is_distinctive }
    }

    /// Where it is in `text`, whole or cut short.
    fn find_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let value = self.value.as_bytes();
        let start = &value[..self.value.ceil_char_boundary(SHORTEST_PART)];
        let extend = |at: usize| {
            let shared = text[at..].iter().zip(value).take_while(|(a, b)| a == b).count();
            let part = &self.value[..self.value.floor_char_boundary(shared)];
            // `my-project-name` is no secret, though `my-project-name-8f3k2x` is.
            let is_cut = shared < value.len()
                && part.contains(|it: char| !it.is_lowercase() && it.is_alphanumeric());
            (shared == value.len() || is_cut).then_some(at..at + part.len())
        };
        memchr::memmem::find_iter(text, start).filter_map(extend).collect()
    }
}

pub(crate) static KNOWN: LazyLock<RwLock<Vec<Secret>>> = LazyLock::new(|| {
    let mut known = Vec::new();
    for (name, value) in variables() {
        let inside = by_place(value.as_bytes());
        let is_url = value.contains("://") && !value.contains(char::is_whitespace);
        if is_secret(&name, &value) || is_url && !inside.is_empty() {
            known.push(Secret::new(&value, Some(&name)));
            // A message may show a single line of a private key.
            let lines = value.lines().filter(|line| *line != value && !line.contains(' '));
            known.extend(lines.map(|line| Secret::new(line, None)));
        }
        known.extend(inside.into_iter().map(|span| Secret::new(&value[span], None)));
    }
    RwLock::new(known)
});

pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Where the secrets in `text` are, in order.
pub(crate) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut spans = by_place(text);
    for secret in KNOWN.read().expect("no holder panics").iter().filter(|it| it.is_distinctive) {
        spans.extend(secret.find_in(text));
    }
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, kept| {
        let overlaps = later.start < kept.end;
        kept.end = if overlaps { kept.end.max(later.end) } else { kept.end };
        overlaps
    });
    spans
}

/// `text` with each secret replaced by `$` and the name of its variable, or else by `<secret>`.
pub fn hide(text: &str) -> Cow<'_, str> {
    replace(text, |variable, after| match variable {
        Some(name) if after.starts_with(|it: char| it.is_alphanumeric() || it == '_') => {
            format!("${{{name}}}")
        }
        Some(name) => format!("${name}"),
        None => UNNAMED.into(),
    })
}

/// The same for each string in a JSON text, which is otherwise left as it is.
pub fn hide_in_json(json: &str) -> Cow<'_, str> {
    map_strings(json, hide)
}

/// `stand_in` is given a secret's variable, and the text that follows the secret.
pub(crate) fn replace(text: &str, stand_in: impl Fn(Option<&str>, &str) -> String) -> Cow<'_, str> {
    let spans = find(text.as_bytes());
    if spans.is_empty() {
        return text.into();
    }
    let known = KNOWN.read().expect("no holder panics");
    let (mut replaced, mut from) = (String::new(), 0);
    for span in spans {
        let mut same = known.iter().filter(|secret| secret.value == text[span.clone()]);
        replaced += &text[from..span.start];
        replaced += &stand_in(same.find_map(|it| it.variable.as_deref()), &text[span.end..]);
        from = span.end;
    }
    (replaced + &text[from..]).into()
}

pub(crate) fn map_strings(json: &str, mut map: impl FnMut(&str) -> Cow<str>) -> Cow<'_, str> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("a valid pattern"));
    STRING.replace_all(json, |literal: &Captures| {
        let text = serde_json::from_str::<String>(&literal[0]).unwrap_or_default();
        match map(&text) {
            Cow::Borrowed(_) => literal[0].to_owned(),
            Cow::Owned(changed) => serde_json::Value::from(changed).to_string(),
        }
    })
}
