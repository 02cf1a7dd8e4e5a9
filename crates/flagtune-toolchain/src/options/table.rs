//! The data files, which say what each known option is. `docs/options.md` describes their format.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::spelling::{self, Globs};
use super::{Class, Goal};
use crate::{Compiler, Family, Language};

/// Everything known about one family's options.
pub(super) struct Table {
    /// The level comes first, since on a command line it resets other options.
    pub entries: Vec<Entry>,
    /// Baseline flags that the compiler needs to see when it is asked about its options.
    pub context: Globs,
    /// Baseline flags that keep a whole class out.
    pub pins: BTreeMap<Class, Globs>,
    pub levers: Levers,
    useless: Vec<Useless>,
    /// The [key](spelling::key) of each entry.
    keys: Vec<String>,
}

/// One known option.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Entry {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub group: String,
    weight: f64,
    size_weight: Option<f64>,
    pub class: Class,
    pub also: Class,
    /// The evidence against an experimental option.
    pub why: Option<String>,
    pub whole: bool,
    pub goal: Option<Goal>,
    pub language: Option<Language>,
    arch: Vec<String>,
    pub unlisted: bool,
    pub links: bool,
    values: Vec<toml::Value>,
    /// More values, by architecture.
    values_on: BTreeMap<String, Vec<toml::Value>>,
    pub choices: Vec<String>,
    speed: Vec<String>,
    size: Vec<String>,
    pub range: Option<(i64, i64)>,
    pub on_at: Vec<String>,
    pub needs: String,
    pub pinned_by: Globs,
    pub resets: Globs,
}

/// The levers of a family, most promising first.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Levers {
    /// Each is named as a class, and applies if that class is allowed.
    pub allowed: Vec<Move>,
    pub speed: Vec<Move>,
    pub size: Vec<Move>,
}

/// A lever, as flags.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    pub name: String,
    pub set: String,
    #[serde(default)]
    pub late: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Useless {
    reason: String,
    names: Globs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    context: Globs,
    pins: BTreeMap<Class, Globs>,
    size_factor: BTreeMap<String, f64>,
    groups: BTreeMap<String, BTreeMap<String, toml::Value>>,
    useless: Vec<Useless>,
    levers: Levers,
}

impl Table {
    pub fn of(family: Family) -> Self {
        let (text, llvm_prefix) = match family {
            Family::Gcc => (include_str!("../../data/gcc.toml"), None),
            Family::Clang => (include_str!("../../data/clang.toml"), Some("-mllvm ")),
            Family::Rustc => (include_str!("../../data/rustc.toml"), Some("-Cllvm-args=")),
        };
        let mut file = File::parse(text);
        let mut entries = file.take_entries();
        if let Some(prefix) = llvm_prefix {
            let llvm = File::parse(include_str!("../../data/llvm.toml")).take_entries();
            entries.extend(llvm.into_iter().map(|entry| Entry {
                name: format!("{prefix}{}", entry.name),
                needs: entry.needs.split_whitespace().map(|f| format!("{prefix}{f} ")).collect(),
                // Cargo has no stable way to give one package its own flags.
                whole: family == Family::Rustc,
                ..entry
            }));
        }
        entries.sort_by_key(|entry| (!entry.is_level(), entry.group.clone()));
        let File { context, pins, levers, useless, .. } = file;
        let keys = entries.iter().map(|entry| spelling::key(&entry.name)).collect();
        Self { keys, entries, context, pins, levers, useless }
    }

    /// The entry that a flag sets.
    pub fn entry(&self, flag: &str) -> Option<&Entry> {
        let key = spelling::key(flag);
        self.keys.iter().position(|known| *known == key).map(|index| &self.entries[index])
    }

    /// Why an option without an entry is not tried.
    pub fn reason_against(&self, name: &str) -> &str {
        let useless = self.useless.iter().find(|useless| useless.names.matches(name));
        useless.map_or("unknown to flagtune's tables", |useless| &useless.reason)
    }

    /// The optimisation levels to try.
    pub fn levels(&self, goal: Goal) -> Vec<String> {
        let mut levels: Vec<String> = Vec::new();
        for level in goal.choose(&self.entries[0].speed, &self.entries[0].size) {
            if !levels.contains(level) {
                levels.push(level.clone());
            }
        }
        levels
    }
}

impl File {
    fn parse(text: &str) -> Self {
        toml::from_str(text).expect("the data files are well formed")
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (group, members) in std::mem::take(&mut self.groups) {
            let size_factor = self.size_factor.get(&group).copied().unwrap_or(1.0);
            for (name, value) in members {
                let entry = if value.is_table() {
                    value.try_into()
                } else {
                    value.try_into().map(|weight| Entry { weight, ..Entry::default() })
                };
                let entry: Entry = entry.expect("the data files' entries are well formed");
                entries.push(Entry {
                    name,
                    group: group.clone(),
                    size_weight: entry.size_weight.or(Some(entry.weight * size_factor)),
                    goal: entry.goal.or((size_factor == 0.0).then_some(Goal::Speed)),
                    ..entry
                });
            }
        }
        entries
    }
}

impl Entry {
    pub fn weight(&self, goal: Goal) -> f64 {
        let for_size = self.size_weight.unwrap_or(self.weight);
        match goal {
            Goal::Speed => self.weight,
            Goal::Size => for_size,
            Goal::Both => self.weight.midpoint(for_size),
        }
    }

    /// Whether it is meant for this compiler's architecture.
    pub fn fits(&self, compiler: &Compiler) -> bool {
        self.arch.is_empty() || self.arch.iter().any(|arch| arch == compiler.architecture())
    }

    pub fn is_level(&self) -> bool {
        !self.speed.is_empty()
    }

    /// Whether it selects the instruction set.
    pub fn is_instruction_set(&self) -> bool {
        self.whole && self.values.iter().any(|value| value.as_str() == Some("native"))
    }

    /// What may follow the name and `=`.
    pub fn values(&self, compiler: &Compiler) -> impl Iterator<Item = String> {
        let own = self.values_on.get(compiler.architecture()).into_iter().flatten();
        self.values.iter().chain(own).map(|value| match value {
            toml::Value::String(text) => text.clone(),
            toml::Value::Integer(number) => number.to_string(),
            toml::Value::Boolean(truth) => truth.to_string(),
            other => unreachable!("the data files hold no value like {other:?}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn options_are_listed_once_and_levers_use_only_listed_ones() {
        for family in [Family::Gcc, Family::Clang, Family::Rustc] {
            let table = Table::of(family);
            let keys: BTreeSet<_> = table.entries.iter().map(|e| spelling::key(&e.name)).collect();
            assert_eq!(keys.len(), table.entries.len(), "{family}");
            let Levers { allowed, speed, size } = &table.levers;
            for lever in allowed.iter().chain(speed).chain(size) {
                for flag in spelling::parse(&lever.set) {
                    assert!(keys.contains(&spelling::key(&flag)), "{family} has no {flag}");
                }
            }
            assert!(allowed.iter().all(|lever| lever.name.parse::<Class>().is_ok()));
        }
    }

    #[test]
    fn an_option_is_experimental_only_for_a_reason_or_because_it_needs_one_that_is() {
        for family in [Family::Gcc, Family::Clang, Family::Rustc] {
            let table = Table::of(family);
            for entry in &table.entries {
                let needs = spelling::parse(&entry.needs);
                let mut own = needs.iter().filter_map(|flag| table.entry(flag)).chain([entry]);
                let has_reason = own.any(|entry| entry.why.is_some());
                assert_eq!(entry.class == Class::Experimental, has_reason, "{}", entry.name);
            }
        }
    }
}
