//! What a processor must have to run code that was compiled with some flags.

use std::fmt;

use crate::options::spelling;

/// Processors that stand for every machine of their architecture.
const GENERIC: [&str; 5] = ["x86-64", "generic", "armv8-a", "i386", "i686"];

/// The standard levels of x86-64, with the extension by which each is known.
const LEVELS: [(&str, &str); 3] =
    [("x86-64-v2", "SSE4.2"), ("x86-64-v3", "AVX2"), ("x86-64-v4", "AVX-512")];

/// How the names of x86 extensions begin. GCC and Clang turn each on with `-mNAME`.
const EXTENSIONS: &str = "abm adx aes amx apx avx bmi crc32 cx16 f16c fma gfni lzcnt movbe pclmul \
                          popcnt prfchw rdrnd rdseed sahf sha sse3 sse4 ssse3 tbm vaes vpclmul xop";

/// The instructions that a build needs beyond those of every machine of its architecture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstructionSet {
    /// A standard level, an architecture's version or a processor.
    base: Option<String>,
    /// The extensions that are turned on by name.
    extensions: Vec<String>,
}

impl InstructionSet {
    /// What these flags of GCC, Clang or rustc need, or `None` if the code runs anywhere.
    pub fn needed_by(flags: &[String]) -> Option<Self> {
        let (mut architecture, mut processor, mut extensions) = (None, None, Vec::new());
        let mut switch = |name: &str, on: bool| {
            extensions.retain(|known| known != name);
            extensions.extend(on.then(|| name.to_owned()));
        };
        for flag in spelling::flags(flags) {
            match spelling::split(&flag) {
                ("-march", Some(name)) => architecture = Some(name.to_owned()),
                ("-mcpu" | "-Ctarget-cpu", Some(name)) => processor = Some(name.to_owned()),
                ("-Ctarget-feature", Some(list)) => {
                    // This one says how the program is linked, and nothing of the processor.
                    for feature in list.split(',').filter(|it| !it.ends_with("crt-static")) {
                        switch(feature.trim_start_matches(['+', '-']), feature.starts_with('+'));
                    }
                }
                (option, None) => match (option.strip_prefix("-mno-"), option.strip_prefix("-m")) {
                    (Some(name), _) => switch(name, false),
                    (_, Some(name)) if is_extension(name) => switch(name, true),
                    _ => {}
                },
                _ => {}
            }
        }
        // Where both are given, the processor only decides how the code is scheduled.
        let base = architecture.or(processor).filter(|name| !GENERIC.contains(&name.as_str()));
        Some(Self { base, extensions }).filter(|needed| *needed != Self::default())
    }

    /// One sentence that tells the user of the need, and how to do without it.
    pub fn warning(&self) -> String {
        format!(
            "It needs a processor with {self}, and stops with an illegal instruction on other \
             machines; tune with --portable for those."
        )
    }
}

fn is_extension(name: &str) -> bool {
    // `-mavx256-split-unaligned-load` and its twin only choose among instructions.
    EXTENSIONS.split(' ').any(|start| name.starts_with(start)) && !name.starts_with("avx256-")
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base.iter().map(|name| match LEVELS.iter().find(|it| it.0 == name) {
            Some((level, extension)) => format!("{level} ({extension})"),
            None if name == "native" => "the instructions of the machine that builds it".into(),
            None => format!("the instructions of {name}"),
        });
        let mut parts: Vec<_> =
            base.chain(self.extensions.iter().map(|name| name.to_uppercase())).collect();
        let last = parts.pop().unwrap_or_default();
        if parts.is_empty() {
            f.write_str(&last)
        } else {
            write!(f, "{} and {last}", parts.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed(flags: &str) -> Option<String> {
        let words: Vec<_> = flags.split(' ').map(String::from).collect();
        InstructionSet::needed_by(&words).map(|it| it.to_string())
    }

    #[test]
    fn every_compilers_spelling_is_read_and_the_last_word_counts() {
        for (flags, name) in [
            ("-O3 -march=znver3 -march=x86-64-v3 -mno-fma", "x86-64-v3 (AVX2)"),
            ("-march=haswell -msha -mgfni", "the instructions of haswell, SHA and GFNI"),
            ("-mavx2 -mfma -mno-fma", "AVX2"),
            ("-march=armv8.2-a -mcpu=neoverse-v1", "the instructions of armv8.2-a"),
            ("-C target-cpu=x86-64-v4 -Ctarget-feature=+sha,-fma", "x86-64-v4 (AVX-512) and SHA"),
        ] {
            assert_eq!(needed(flags).as_deref(), Some(name));
        }
    }

    #[test]
    fn tuning_for_a_processor_needs_nothing_of_it() {
        for flags in [
            "-O3 -mtune=znver3 -mprefer-vector-width=512 -mavx256-split-unaligned-load -msse2",
            "-march=znver3 -march=x86-64 -mllvm -mavx",
            "-Ctarget-feature=+crt-static",
        ] {
            assert_eq!(needed(flags), None, "{flags}");
        }
    }
}
