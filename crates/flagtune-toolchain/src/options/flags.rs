//! Spells settings as a command line.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::draft::Draft;
use super::{Catalogue, Values, spelling};
use crate::{Compiler, Family};

/// Clang warns of these wherever they do nothing: `-mllvm` in a link, the others in a compile.
const STAGE_SPECIFIC: [&str; 4] = ["-mllvm ", "-Wl,", "-fuse-ld=", "-no-pie"];

/// From version 20, Clang warns of an `-ffp-contract` that overrides what one of these implies.
const IMPLY_CONTRACTION: [&str; 4] =
    ["-Ofast", "-ffast-math", "-ffp-model=", "-funsafe-math-optimizations"];

/// The words to put after the baseline's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// Must be the same on every file and on the link.
    pub program: Vec<String>,
    /// May be given to some files only, after `program`.
    pub unit: Vec<String>,
}

/// What has to go along with a knob's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Companions {
    /// For each knob, the flags without which it does nothing.
    needs: Vec<Vec<String>>,
    /// Those of them that the baseline has.
    satisfied: BTreeSet<String>,
    /// Whether a warning about an unused argument would fail the build.
    unused_is_fatal: bool,
    /// The same for a warning about overridden contraction.
    overriding_is_fatal: bool,
    /// Whether the baseline has a flag that implies contraction.
    implies_contraction: bool,
}

impl Companions {
    pub fn new(drafts: &[Draft], baseline: &Baseline, compiler: &Compiler) -> Self {
        let needs: Vec<_> = drafts.iter().map(|draft| draft.needs.clone()).collect();
        let is_fatal = |warning: &str| {
            let names_it = |flag: &String| flag.strip_prefix("-Werror=") == Some(warning);
            compiler.family == Family::Clang
                && baseline.flags().any(|flag| flag == "-Werror" || names_it(flag))
        };
        Self {
            satisfied: needs.iter().flatten().filter(|need| baseline.has(need)).cloned().collect(),
            needs,
            unused_is_fatal: is_fatal("unused-command-line-argument"),
            overriding_is_fatal: compiler.major_version() >= 20 && is_fatal("overriding-option"),
            implies_contraction: baseline.flags().any(|flag| implies_contraction(flag)),
        }
    }
}

fn implies_contraction(flag: &str) -> bool {
    IMPLY_CONTRACTION.iter().any(|start| flag.starts_with(start))
}

impl Catalogue {
    /// The words for some settings, each a knob's index with a choice's index or a number.
    ///
    /// The order of the settings does not matter. Options that a setting needs are added, and a
    /// setting is dropped if another turns off what it needs.
    ///
    /// # Panics
    ///
    /// If there is no such knob or choice.
    pub fn flags(&self, settings: &[(usize, i64)]) -> Flags {
        let chosen: BTreeMap<usize, Vec<String>> = settings
            .iter()
            .map(|&(knob, value)| (knob, spelling::flags(self.knobs[knob].values.words(value))))
            .collect();
        let is_turned_off = |need: &String| {
            spelling::opposite(need)
                .is_some_and(|off| chosen.values().any(|own| own.contains(&off)))
        };
        let must_quieten_overriding = self.companions.overriding_is_fatal
            && (self.companions.implies_contraction
                || chosen.values().flatten().any(|flag| implies_contraction(flag)));
        let mut seen = BTreeSet::new();
        let [program, unit] = [true, false].map(|whole_program| {
            let mut flags = Vec::new();
            for (&knob, own) in &chosen {
                let needs = &self.companions.needs[knob];
                let applies = self.knobs[knob].whole_program == whole_program && !own.is_empty();
                if applies && !needs.iter().any(is_turned_off) {
                    flags.extend(
                        needs.iter().filter(|need| !self.companions.satisfied.contains(*need)),
                    );
                    flags.extend(own);
                }
            }
            let mut flags: Vec<_> = flags.into_iter().map(String::as_str).collect();
            let can_be_unused =
                |flag: &&str| STAGE_SPECIFIC.iter().any(|start| flag.starts_with(start));
            if self.companions.unused_is_fatal && flags.iter().any(can_be_unused) {
                flags.push("-Qunused-arguments");
            }
            if must_quieten_overriding && flags.iter().any(|it| it.starts_with("-ffp-contract=")) {
                flags.push("-Wno-error=overriding-option");
            }
            spelling::words(flags.into_iter().filter(|flag| seen.insert(*flag)))
        });
        Flags { program, unit }
    }
}

impl Values {
    /// The words of one value alone, which are none for the baseline's.
    ///
    /// # Panics
    ///
    /// If there is no such choice.
    pub fn words(&self, value: i64) -> Vec<String> {
        match self {
            Self::Choice(choices) => {
                choices[usize::try_from(value).expect("a choice's index")].clone()
            }
            Self::Integer { default, .. } if value == *default => Vec::new(),
            Self::Integer { prefix, .. } => {
                let mut words = prefix.clone();
                if let Some(last) = words.last_mut() {
                    last.push_str(&value.to_string());
                }
                words
            }
        }
    }
}
