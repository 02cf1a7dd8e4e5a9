//! Defences that a candidate would lose with no flag that turns them off.

use std::collections::{BTreeMap, BTreeSet};

use super::Unit;

/// A part of the name of each flag that hardens one function at a time.
pub(super) const BY_FUNCTION: [&str; 8] = [
    "branch-protection",
    "cf-protection",
    "function-return",
    "indirect-branch",
    "retpoline",
    "stack-clash",
    "stack-protector",
    "zero-call-used-regs",
];

/// The flag that asks for a defence, after the macro that shows it.
const BY_MACRO: [(&str, &str); 6] = [
    ("__SSP__", "-fstack-protector"),
    ("__SSP_STRONG__", "-fstack-protector-strong"),
    ("__SSP_ALL__", "-fstack-protector-all"),
    ("__CET__", "-fcf-protection"),
    ("__ARM_FEATURE_BTI_DEFAULT", "-mbranch-protection=standard"),
    ("_GLIBCXX_ASSERTIONS", "-D_GLIBCXX_ASSERTIONS"),
];

/// The same for those that show only in the commands that a driver runs.
const BY_COMMAND: [(&str, &str); 4] = [
    (" -fstack-clash-protection ", "-fstack-clash-protection"),
    (" -ftrivial-auto-var-init=zero ", "-ftrivial-auto-var-init=zero"),
    (" -z relro ", "-Wl,-z,relro"),
    (" -z now ", "-Wl,-z,now"),
];

/// The flags for the defences that a compiler's `macros` and its driver's `commands` show.
pub(super) fn defences(macros: &BTreeMap<&str, &str>, commands: &str) -> BTreeSet<String> {
    let defined = BY_MACRO.iter().filter(|(name, _)| macros.contains_key(name));
    let passed = BY_COMMAND.iter().filter(|(words, _)| commands.contains(words));
    let fortified = macros.get("_FORTIFY_SOURCE").map(|level| format!("-D_FORTIFY_SOURCE={level}"));
    defined.chain(passed).map(|(_, flag)| flag.to_string()).chain(fortified).collect()
}

/// Whether a flag is one of the [`defences`].
pub(super) fn is_defence(flag: &str) -> bool {
    BY_MACRO.iter().chain(&BY_COMMAND).any(|(_, known)| *known == flag)
}

/// The sources that are hardened otherwise than most. Link-time optimisation must leave them out,
/// since a function that is inlined into another file gets only that file's defences.
pub fn hardened_apart(units: &[Unit]) -> Vec<&str> {
    let mut groups = BTreeMap::<Vec<&String>, Vec<&str>>::new();
    for unit in units {
        let hardens = |flag: &&String| BY_FUNCTION.iter().any(|name| flag.contains(name));
        groups.entry(unit.flags.iter().filter(hardens).collect()).or_default().push(&unit.source);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(Vec::len);
    groups.pop();
    groups.concat()
}
