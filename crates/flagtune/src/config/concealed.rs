//! Options that are kept, and run again later, without their secrets.
//!
//! Each secret is replaced by a reference to a variable. One that was typed gets a variable of its
//! own, which the user can set unless `flagtune.toml` still has the secret.

use std::borrow::Cow;
use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{FILE_NAME, Options};
use crate::error::{Result, refuse};
use crate::secrets::{KNOWN, Secret, UNNAMED, find, hide, map_strings, replace, variables};

/// With a number, the variable for a secret that was typed.
const TYPED: &str = "FLAGTUNE_SECRET_";

/// Unlike `$NAME`, this cannot be a part of the user's own command.
pub(super) static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<secret \$([^>]+)>").expect("a valid pattern"));

/// Makes options ready for use: puts back the secrets that [`conceal`] took out, and notes those
/// that they hold, so that no message shows them. `folder` is the user's.
pub(super) fn admit(options: Options, folder: &Path) -> Result<Options> {
    let local = options.local;
    let mut table = Value::from(options.clone().into_table());
    let mut has_changed = false;
    for text in strings(&mut table).into_iter().filter(|text| REFERENCE.is_match(text)) {
        (*text, has_changed) = (reveal(text, folder)?, true);
    }
    take_note(&mut table);
    if !has_changed {
        return Ok(options);
    }
    Ok(Options {
        local,
        ..serde_json::from_value(table).expect("options read back what they wrote")
    })
}

/// The options as JSON, with a reference in place of each secret.
pub(crate) fn conceal(options: &Options) -> String {
    // A later command that runs the stored options has not been asked to be verbose.
    let options = Options { verbose: false, ..options.clone() };
    conceal_json(&Value::from(options.into_table()).to_string()).into()
}

/// The same for options that are JSON already.
pub(crate) fn conceal_json(json: &str) -> Cow<'_, str> {
    take_note(&mut serde_json::from_str(json).unwrap_or_default());
    map_strings(json, with_references)
}

/// The same for the words of a command line whose options have been [admitted](admit), with the
/// variables that it then needs.
pub(crate) fn concealed_words(words: &[String]) -> (Vec<String>, Vec<(String, String)>) {
    let words: Vec<String> = words.iter().map(|word| with_references(word).into()).collect();
    let known = KNOWN.read().expect("no holder panics");
    let named = known.iter().filter_map(|it| Some((it.variable.clone()?, it.value.clone())));
    let needed = named.filter(|(name, _)| words.iter().any(|it| it.contains(&reference(name))));
    let needed = needed.collect();
    (words, needed)
}

pub(super) fn reference(variable: &str) -> String {
    format!("<secret ${variable}>")
}

fn with_references(text: &str) -> Cow<'_, str> {
    replace(text, |variable, _| variable.map_or(UNNAMED.into(), reference))
}

/// Gives every secret in the options a variable.
fn take_note(table: &mut Value) {
    let mut texts: Vec<String> = strings(table).into_iter().map(|text| text.clone()).collect();
    // In a list of flags, an option and its value are two strings.
    let pairs: Vec<_> =
        texts.windows(2).filter(|it| it[0].starts_with('-')).map(|it| it.join(" ")).collect();
    texts.extend(pairs);
    for text in &texts {
        for value in find(text.as_bytes()).into_iter().map(|span| &text[span]) {
            let mut known = KNOWN.write().expect("no holder panics");
            if known.iter().any(|it| it.value == value && it.variable.is_some()) {
                continue;
            }
            let is_free = |name: &String| {
                env::var_os(name).is_none()
                    && known.iter().all(|it| it.variable.as_ref() != Some(name))
            };
            let holder = variables().find(|(_, theirs)| theirs == value).map(|(name, _)| name);
            let variable = holder.or_else(|| (1..).map(|n| format!("{TYPED}{n}")).find(is_free));
            known.push(Secret::new(value, variable.as_deref()));
        }
    }
}

fn reveal(text: &str, folder: &Path) -> Result<String> {
    let mut names = REFERENCE.captures_iter(text).map(|groups| groups[1].to_owned());
    let Some(unset) = names.find(|name| env::var(name).unwrap_or_default().is_empty()) else {
        let value = |groups: &Captures| env::var(&groups[1]).unwrap_or_default();
        return Ok(REFERENCE.replace_all(text, value).into());
    };
    if let Some(written) = as_written(text, folder) {
        return Ok(written);
    }
    let shown = REFERENCE.replace_all(text, "$$$1");
    let how = match unset.starts_with(TYPED) {
        true => format!("set {unset} to it, or write the option in {FILE_NAME}"),
        false => format!("set {unset} again"),
    };
    refuse!("`{}` had a secret in place of ${unset}, which was not stored; {how}", hide(&shown))
}

/// The string in `flagtune.toml` that is `text` apart from its secrets.
fn as_written(text: &str, folder: &Path) -> Option<String> {
    let mut table = Value::from(Options::read(folder).ok()?.into_table());
    take_note(&mut table);
    let anonymous = REFERENCE.replace_all(text, UNNAMED);
    let mut same: Vec<_> = strings(&mut table);
    same.retain(|written| replace(written, |_, _| UNNAMED.into()) == anonymous);
    // Where several differ only in their secrets, the variables tell them apart.
    let exact = same.iter().position(|written| with_references(written) == text);
    same.get(exact.or((same.len() == 1).then_some(0))?).map(|written| written.to_string())
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(table) => table.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
