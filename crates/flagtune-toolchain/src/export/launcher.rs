//! A POSIX shell script that starts a program with an answer's environment.

use std::collections::BTreeMap;

use crate::build::substitute::quote;

/// Its name in an export folder.
pub const LAUNCHER_FILE: &str = "run";

pub(super) const OPENING: &str = "Starts a program with the settings found by flagtune";

/// Variables that hold a list, to which the user's own entries are added.
const LISTS: [&str; 2] = ["GLIBC_TUNABLES", "LD_PRELOAD"];

/// The script that sets these variables. A value that the caller has set stays in force.
pub fn launcher(variables: &[(String, String)]) -> String {
    let mut values = BTreeMap::<&str, Vec<&str>>::new();
    for (name, value) in variables {
        values.entry(name).or_default().push(value);
    }
    let export = |(name, values): (&str, Vec<&str>)| {
        let value = quote(&values.join(":"));
        match LISTS.contains(&name) {
            true => format!("export {name}={value}\"${{{name}:+:${name}}}\"\n"),
            false => format!("[ \"${{{name}+set}}\" ] || export {name}={value}\n"),
        }
    };
    let exports = String::from_iter(values.into_iter().map(export));
    format!("#!/bin/sh\n# {OPENING}:  {LAUNCHER_FILE} PROGRAM ARGUMENT...\n{exports}exec \"$@\"\n")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn lists_are_joined_and_the_callers_own_values_stay() {
        let variables =
            [("GLIBC_TUNABLES", "a=1"), ("GLIBC_TUNABLES", "b=2"), ("MODE", "it's $ours")];
        let script = launcher(&variables.map(|(name, value)| (name.into(), value.into())));
        let printed = |own: &[(&str, &str)]| {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", &script, "run", "/bin/sh", "-c", r#"echo "$GLIBC_TUNABLES $MODE""#]);
            String::from_utf8(shell.env_clear().envs(own.to_vec()).output().unwrap().stdout)
                .unwrap()
        };
        assert_eq!(printed(&[]), "a=1:b=2 it's $ours\n");
        assert_eq!(printed(&[("GLIBC_TUNABLES", "c=3"), ("MODE", "")]), "a=1:b=2:c=3 \n");
    }
}
