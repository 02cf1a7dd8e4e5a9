//! Keeps the paths of one machine out of a file that others will read.
//!
//! The project's folder and the user's home are written as placeholders, and the reader puts its
//! own in their place.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, mem};

use flagtune_toolchain::substitute;
use regex::Regex;
use serde_json::Value;

/// The keys whose text a shell reads, so that a path in it must be quoted.
const COMMANDS: [&str; 7] = ["build", "run", "held-out", "check", "start", "ready", "stop"];

/// The folders that have placeholders, each after any that it could hold.
pub(super) struct Folders(Vec<(&'static str, String)>);

impl Folders {
    /// `root` is the project's top folder, canonical.
    pub fn new(root: &Path) -> Self {
        let folders = [("project-folder", Some(root.into())), ("home-folder", env::home_dir())];
        let known = folders.into_iter().filter_map(|(name, folder)| {
            Some((name, folder?.to_str()?.trim_end_matches('/').to_owned()))
        });
        Self(known.filter(|(_, folder)| !folder.is_empty()).collect())
    }

    /// Puts placeholders in place of this machine's folders.
    pub fn generalise(&self, value: &mut Value) {
        for (name, folder) in &self.0 {
            // A path starts a word or follows an option such as `-I`, and ends at a whole name.
            let before = r"^|[^\w./~}-]|(?:^|\s)-[A-Za-z]+";
            let pattern = format!(r"({before}){}($|[^\w.-])", regex::escape(folder));
            let pattern = Regex::new(&pattern).expect("a valid pattern");
            let placeholder = format!("${{1}}{{{name}}}${{2}}");
            let replace = |text: &str| pattern.replace_all(text, &placeholder).into_owned();
            // Two paths may share the character between them, which only one match can take.
            map_text(value, "", &|_, text| replace(&replace(text)));
        }
    }

    /// Puts this machine's folders in place of the placeholders.
    pub fn localise(&self, value: &mut Value) {
        for (name, folder) in &self.0 {
            let values = BTreeMap::from([(name.to_string(), folder.clone())]);
            map_text(value, "", &|key, text| match COMMANDS.contains(&key) {
                true => substitute(text, &values),
                false => text.replace(&format!("{{{name}}}"), folder),
            });
        }
    }
}

/// `map` is given each string with the key that it is under, and each key with none.
fn map_text(value: &mut Value, key: &str, map: &impl Fn(&str, &str) -> String) {
    match value {
        Value::String(text) => *text = map(key, text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_text(item, key, map)),
        Value::Object(table) => {
            for (key, mut value) in mem::take(table) {
                map_text(&mut value, &key, map);
                table.insert(map("", &key), value);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_whole_paths_move_and_commands_quote_them() {
        let mut options = json!({
            "run": ["/p/app /p /p /pq /x/p"],
            "flags": ["-I/p/include"],
            "files": { "/p/a.c": [] },
        });
        Folders::new(Path::new("/p")).generalise(&mut options);
        Folders::new(Path::new("/a b")).localise(&mut options);
        let expected = json!({
            "run": ["'/a b'/app '/a b' '/a b' /pq /x/p"],
            "flags": ["-I/a b/include"],
            "files": { "/a b/a.c": [] },
        });
        assert_eq!(options, expected);
    }
}
