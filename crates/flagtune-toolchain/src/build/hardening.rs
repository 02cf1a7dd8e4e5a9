//! Defences that a candidate would lose with no flag that turns them off.

use std::collections::BTreeMap;

use flagtune_measure::Supervisor;

use super::{BuildError, Unit};
use crate::Compiler;
use crate::compiler::{ask, macros, query};

/// A part of the name of each flag that hardens one function at a time.
const BY_FUNCTION: [&str; 8] = [
    "branch-protection",
    "cf-protection",
    "function-return",
    "indirect-branch",
    "retpoline",
    "stack-clash",
    "stack-protector",
    "zero-call-used-regs",
];

/// The flags that give `other` the defences that the `baseline` compiler has without being asked.
/// One that the build of any of the `units` names is left as the build has it.
pub fn built_in_hardening(
    baseline: &Compiler,
    other: &Compiler,
    units: &[Unit],
    supervisor: &Supervisor,
) -> Result<Vec<String>, BuildError> {
    let had = defences(other, supervisor)?;
    let is_named = |name: &str| units.iter().flat_map(|it| &it.flags).any(|it| it.contains(name));
    let wanted = defences(baseline, supervisor)?.into_iter();
    let missing = wanted.filter(|(name, flag)| had.get(name) != Some(flag) && !is_named(name));
    Ok(missing.map(|(_, flag)| flag).collect())
}

/// Each defence that is on by default, by a part of its name, with the flag that says the same.
fn defences(
    compiler: &Compiler,
    supervisor: &Supervisor,
) -> Result<BTreeMap<&'static str, String>, BuildError> {
    let asking = query(&compiler.command).args(["-v", "-O2", "-dM", "-E", "-x", "c", "/dev/null"]);
    let answer = ask(asking, supervisor)?;
    let [text, log] = [&answer.stdout, &answer.stderr].map(|it| String::from_utf8_lossy(it));
    let defined = macros(&text);
    let mut defences = BTreeMap::new();
    for (name, strength) in
        [("__SSP__", ""), ("__SSP_STRONG__", "-strong"), ("__SSP_ALL__", "-all")]
    {
        if defined.contains_key(name) {
            defences.insert("stack-protector", format!("-fstack-protector{strength}"));
        }
    }
    if let Some(level) = defined.get("_FORTIFY_SOURCE") {
        defences.insert("_FORTIFY_SOURCE", format!("-D_FORTIFY_SOURCE={level}"));
    }
    if defined.contains_key("__CET__") {
        defences.insert("cf-protection", "-fcf-protection".into());
    }
    // It has no macro, but the driver passes it on to the compiler proper.
    if log.contains("-fstack-clash-protection") {
        defences.insert("stack-clash", "-fstack-clash-protection".into());
    }
    Ok(defences)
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
