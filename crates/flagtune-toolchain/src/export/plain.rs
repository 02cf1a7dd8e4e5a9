//! Exports that only add flags to a build system's own settings.
//!
//! They are a few lines long, but a build is free to ignore or override them. So one is used only
//! where a build from it has [shown](super::reach) that the flags arrive.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Answer, Format};
use crate::Language;
use crate::build::link_flags::is_for_programs;
use crate::options::spelling;

/// The plain export that a project's build takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plain {
    pub(super) format: Format,
    /// The languages of the compiler drivers that the build calls.
    pub(super) languages: BTreeSet<Language>,
    /// Whether a make starts others, which must read the export too.
    pub(super) is_recursive: bool,
}

const FOR_OTHER_MAKES: &str = "
# Makes that this one starts read it too, unless a space in its path prevents that.
export MAKEFILES := $(subst $$,$$$$,$(abspath $(lastword $(MAKEFILE_LIST))))
$(if $(word 2,$(MAKEFILES)),$(error the path of flagtune.mk has a space: build with flagtune-cc))
";

impl Plain {
    /// Whether the answer is the same flags for every file, in words that need no quoting.
    pub(super) fn can_say(format: Format, answer: &Answer) -> bool {
        let is_simple = |c: char| c.is_ascii_alphanumeric() || "-_=+,.:/".contains(c);
        // A library must follow the objects that use it, and no setting is sure to.
        let is_sayable = |flag: &String| {
            flag.chars().all(is_simple) && !flag.starts_with("-l") && !is_for_programs(flag)
        };
        let flags = answer.flags();
        let has_plain_form = match format {
            // The rule for an unoptimised generator may well take no variables.
            Format::Make => answer.delta.held.is_empty(),
            Format::Cmake | Format::Meson => !answer.holds_anything(),
            Format::Flags | Format::Cargo | Format::Wrapper => false,
        };
        has_plain_form
            && !flags.is_empty()
            && flags.iter().all(is_sayable)
            && answer.delta.compiler.is_none()
            && answer.beyond_flags().is_none()
    }

    /// The export's text after its opening comment.
    pub(super) fn body(&self, answer: &Answer) -> String {
        let flags = answer.flags_for_any_step();
        match self.format {
            Format::Cmake => cmake(&flags),
            Format::Meson => self.meson(&flags),
            _ => self.make(&flags),
        }
    }

    /// A pattern's variables follow the makefile's own, whichever of the two files is read first.
    /// Without `private`, a target would pass its flags on to its prerequisites a second time.
    fn make(&self, flags: &[String]) -> String {
        let variables = self.languages.iter().flat_map(|language| match language {
            Language::Cxx => &["CXXFLAGS"][..],
            Language::Fortran => &["FFLAGS", "FCFLAGS"],
            Language::C | Language::Rust => &["CFLAGS"],
        });
        let add = |variable| format!("%: private override {variable} += $(flagtune_flags)\n");
        format!(
            "flagtune_flags = {}\n{}{}",
            flags.join(" "),
            String::from_iter(variables.chain(&["LDFLAGS"]).map(add)),
            if self.is_recursive { FOR_OTHER_MAKES } else { "" }
        )
    }

    fn meson(&self, flags: &[String]) -> String {
        let add = |language: &Language| {
            let name = super::meson::name_of(*language);
            format!("{name}_args = flagtune_flags\n{name}_link_args = flagtune_flags\n")
        };
        format!(
            "[constants]\nflagtune_flags = ['{}']\n\n[built-in options]\n{}",
            flags.join("', '"),
            String::from_iter(self.languages.iter().map(add))
        )
    }
}

fn cmake(words: &[String]) -> String {
    // CMake drops a word that it has seen before, such as a second `-mllvm`, unless it is grouped.
    let group = |flag: String| if flag.contains(' ') { format!("\"SHELL:{flag}\"") } else { flag };
    let flags = Vec::from_iter(spelling::flags(words).into_iter().map(group)).join(" ");
    format!(
        "set(flagtune_flags {flags})\n\
         add_compile_options(${{flagtune_flags}})\nadd_link_options(${{flagtune_flags}})\n"
    )
}
