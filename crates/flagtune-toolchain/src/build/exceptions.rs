//! The parts of a project that cannot take a delta as it stands.
//!
//! Trials and exports both apply a delta through these rules, so they build the same code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::hardening::is_defence;
use super::{Delta, link_flags};
use crate::options::spelling;
use crate::{Compiler, Family, InstructionSet, level};

/// Keeps machine code in an object beside the compiler's own form of it.
pub(super) const FAT_OBJECTS: &str = "-ffat-lto-objects";

/// The first Clang that takes that flag.
const FIRST_FAT_CLANG: u32 = 18;

/// Prefixes of the flags that change what files expect of each other: macros, headers and layouts.
const SHARED: [&str; 7] =
    ["-D", "-U", "-I", "-include", "-fshort-enums", "-fshort-wchar", "-fpack-struct"];

/// Flags under which any other may change how a sum is rounded.
const LOOSE_MATHS: [&str; 4] =
    ["-Ofast", "-ffast-math", "-funsafe-math-optimizations", "-fassociative-math"];

/// The patterns of a [`Hold`] for `-O1`.
const FIRST_LEVEL: [&str; 2] = ["*-O", "*-O1"];

/// Sets `$levels` to a command's `-O` flags. Preprocessing with none is not a choice of level.
const FIND_LEVELS: &str = r#"levels= before=; for given; do case $before:$given in -X*:* | -mllvm:*) ;; *:-O*) levels=$levels$given ;; *:-E) levels=${levels:--E} ;; *:@*) levels=$levels$(tr -s " \t\"\47" "\n" < "${given#@}" | grep "^-O" | tr -d "\n") ;; esac; before=$given; done"#;

/// What the baseline's build showed to need other treatment than the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Exceptions {
    /// Present if the build compiles anything at a lower level than the rest.
    pub hold: Option<Hold>,
    /// Sources that link-time optimisation would rob of symbol versions, or of their assembly.
    pub without_lto: BTreeSet<String>,
    /// The [choices](is_choice) of sources that no workload uses. Those of the others rule options
    /// out of the search, but these need cost it nothing.
    pub choices: BTreeMap<String, BTreeSet<String>>,
    /// Whether the build leaves a static library or an object, which another toolchain may have to link.
    pub leaves_archives: bool,
    /// Whether CMake compiles something in a custom command, which no target's options reach.
    pub has_custom_compiles: bool,
    /// The other names by which the build calls such a compiler, as when one folder has `gcc-12`.
    pub other_names: BTreeSet<String>,
}

/// Tells the commands that a build holds at a lower level by their own `-O` flags.
///
/// Names would not do: a source may be compiled at two levels, or come from a pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// Shell patterns for a held command's `-O` flags, written one after another with no spaces.
    pub patterns: Vec<String>,
    /// Whether the workloads run such code, rather than only the build itself.
    pub is_in_use: bool,
    /// Whether such code preprocesses to other text for another instruction set. Its types might
    /// then differ from the other files', unless it is given their instruction set.
    pub follows_instruction_set: bool,
}

impl Hold {
    /// The hold below the highest of these levels.
    pub fn below(levels: impl IntoIterator<Item = String>) -> Self {
        let mut patterns = vec!["", "*-O0", "*-Og"];
        let levels: BTreeSet<_> = levels.into_iter().collect();
        if levels.iter().any(|level| !["-O0", "-Og", "-O", "-O1"].contains(&level.as_str())) {
            patterns.extend(FIRST_LEVEL);
        }
        let mut patterns: Vec<_> = patterns.into_iter().map(String::from).collect();
        // Parts of a project often differ by chance in these, so only an override is a choice.
        for high in ["-O2", "-O3", "-Ofast"].into_iter().filter(|it| levels.contains(*it)) {
            let lower = ["-O2", "-Os", "-Oz"].into_iter().filter(|low| *low != high);
            patterns.extend(lower.map(|low| format!("*{high}*{low}")));
        }
        Self { patterns, is_in_use: false, follows_instruction_set: false }
    }

    /// Lets compiles at `-O1` be tuned.
    pub fn release_first_level(&mut self) {
        self.patterns.retain(|pattern| !FIRST_LEVEL.contains(&pattern.as_str()));
    }

    /// Whether a compile with these flags is held.
    pub fn covers<S: AsRef<str>>(&self, flags: impl IntoIterator<Item = S>) -> bool {
        let levels: String =
            spelling::flags(flags).into_iter().filter(|flag| flag.starts_with("-O")).collect();
        self.patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&levels))
    }

    /// The same test of `"$@"` as a line of shell with no `'`, which runs `action` if it is held.
    pub fn in_shell(&self, action: &str) -> String {
        let patterns = self.patterns.iter().map(|it| if it.is_empty() { r#""""# } else { it });
        let patterns = patterns.collect::<Vec<_>>().join(" | ");
        format!("{FIND_LEVELS}; case $levels in {patterns}) {action} ;; esac")
    }
}

/// Those of a delta's flags that even a held source gets, given the `hold` that covers it.
pub(crate) fn shared_flags(flags: &[String], hold: Option<&Hold>) -> Vec<String> {
    let sets_instructions = |flag: &String| picks_instructions(flag) || flag == "-ffp-contract=off";
    let is_shared = |flag: &String| {
        SHARED.iter().any(|prefix| flag.starts_with(prefix))
            // Another compiler builds held sources too.
            || is_defence(flag)
            || flag.starts_with("-Wno-error")
            || hold.is_some_and(|hold| hold.follows_instruction_set) && sets_instructions(flag)
    };
    spelling::words(spelling::flags(flags).into_iter().filter(is_shared))
}

/// Whether a flag of the build turns an optimisation off, picks instructions or loosens arithmetic.
pub(super) fn is_choice(flag: &str) -> bool {
    flag.starts_with("-fno-") || picks_instructions(flag) || LOOSE_MATHS.contains(&flag)
}

fn picks_instructions(flag: &str) -> bool {
    ["-march=", "-mcpu=", "-mno-"].iter().any(|prefix| flag.starts_with(prefix))
        || InstructionSet::needed_by(&[flag.into()]).is_some()
}

/// Whether `flags`, given after a choice, would change what comes of it.
fn undoes(flags: &[String], choice: &str) -> bool {
    match choice.strip_prefix("-fno-") {
        // Each of Clang's levels turns the vectorisers on again.
        Some(name) if name.ends_with("vectorize") && level(flags).is_some() => true,
        Some(name) => flags.iter().any(|it| spelling::split(it).0.strip_prefix("-f") == Some(name)),
        None if picks_instructions(choice) => flags.iter().any(|flag| picks_instructions(flag)),
        None => !flags.is_empty(),
    }
}

impl Exceptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The delta with what keeps it from harming the project's libraries and other programs.
    pub fn fit(&self, delta: &Delta, baseline: &Compiler) -> Delta {
        let mut delta = delta.clone();
        for (source, choices) in &self.choices {
            if choices.iter().any(|choice| undoes(&delta.flags, choice)) {
                delta.held.insert(source.clone());
            }
        }
        if link_flags::lto(&delta.flags) != Some(true) {
            return delta;
        }
        if self.leaves_archives {
            if !makes_fat_objects(delta.compiler.as_ref().unwrap_or(baseline)) {
                delta.flags.retain(|flag| link_flags::lto([flag]).is_none());
                return delta;
            }
            delta.flags.push(FAT_OBJECTS.into());
        }
        for source in &self.without_lto {
            delta.files.entry(source.clone()).or_default().push("-fno-lto".into());
        }
        delta
    }
}

fn makes_fat_objects(compiler: &Compiler) -> bool {
    compiler.family == Family::Gcc || compiler.major_version() >= FIRST_FAT_CLANG
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_held_by_its_last_level_and_the_projects_highest() {
        for (highest, flags, is_held) in [
            ("-O2", "-g", true),
            ("-O2", "-O2 -Og", true),
            ("-Os", "-O2 -O", true),
            ("-O2", "-O0 -O2 -Xlinker -O1", false),
            ("-O1", "-O1", false),
            ("-O3", "-O2", false),
            ("-O3", "-O3 -g -O2", true),
            ("-O2", "-O3 -g -O2", false),
            ("-O2", "-O2 -Os", true),
            ("-O2", "-Os", false),
            ("-Os", "-O3 -Os", false),
        ] {
            assert_eq!(
                Hold::below(["-O0".into(), highest.into()]).covers(flags.split(' ')),
                is_held,
                "{flags}"
            );
        }
    }

    #[test]
    fn a_held_source_gets_only_what_all_files_must_agree_on() {
        let flags = "-O3 -DTILE=8 -march=znver3 -mllvm -inline-threshold=9 -fshort-enums -flto";
        let flags: Vec<_> = flags.split(' ').map(String::from).collect();
        assert_eq!(shared_flags(&flags, None), ["-DTILE=8", "-fshort-enums"]);
        let hold = Hold { follows_instruction_set: true, ..Hold::below([]) };
        assert_eq!(shared_flags(&flags, Some(&hold))[1], "-march=znver3");
    }
}
