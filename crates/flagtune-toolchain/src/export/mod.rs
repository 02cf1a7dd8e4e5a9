//! Hands the answer back in a form that the user's build takes.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Compiler;
use crate::build::substitute::quote_all;
use crate::build::{BuildError, Recipe, Subject, overriding};

/// A form in which an answer can be given to a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One line of flags, to append to the baseline's.
    Flags,
    /// A makefile to include.
    Make,
    /// A CMake file to include.
    Cmake,
    /// A Meson machine file.
    Meson,
    /// Cargo's configuration.
    Cargo,
    /// A shell script that stands in for the compiler.
    Wrapper,
}

impl Format {
    const NAMES: [(Self, &str); 6] = [
        (Self::Flags, "flags"),
        (Self::Make, "make"),
        (Self::Cmake, "cmake"),
        (Self::Meson, "meson"),
        (Self::Cargo, "cargo"),
        (Self::Wrapper, "wrapper"),
    ];
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMES.iter().find(|(format, _)| format == self);
        f.write_str(named.map_or("", |(_, name)| name))
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::NAMES.iter().find(|(_, name)| *name == text);
        named.map(|(format, _)| *format).ok_or_else(|| {
            format!("`{text}` is not one of {}", Self::NAMES.map(|(_, name)| name).join(", "))
        })
    }
}

/// Everything that an export is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// What was tuned.
    pub subject: Subject,
    /// The compiler of the user's own build, if flagtune knows it.
    pub baseline_compiler: Option<Compiler>,
    /// [`Context::baseline_flags`](crate::Context::baseline_flags).
    pub baseline_flags: Vec<String>,
    /// What won.
    pub recipe: Recipe,
    /// The commands that train a profile.
    pub training: Vec<String>,
}

impl Answer {
    /// The [natural format](natural_format), or the wrapper where flags alone cannot say it.
    pub fn format(&self, root: &Path) -> Format {
        match natural_format(&self.subject, root) {
            Format::Flags if self.beyond_flags().is_some() => Format::Wrapper,
            format => format,
        }
    }

    /// The flags for every compile and link.
    fn flags(&self) -> Vec<String> {
        overriding(self.baseline_flags.iter().chain(&self.recipe.flags))
    }

    /// What one list of flags cannot say, if anything.
    fn beyond_flags(&self) -> Option<&'static str> {
        if self.recipe.files.values().any(|flags| !flags.is_empty()) {
            Some("gives some files flags of their own")
        } else {
            self.recipe.pgo.then_some("needs a profile")
        }
    }
}

/// The text of an export.
pub fn render(format: Format, answer: &Answer) -> Result<String, BuildError> {
    match (format, &answer.subject) {
        (Format::Cargo, _) => return crate::cargo::render(answer),
        (_, Subject::Cargo { .. })
            if format != Format::Flags || answer.beyond_flags().is_some() =>
        {
            return Err(BuildError::Refused(format!(
                "--format {format} cannot say this for a Cargo project: use --format cargo"
            )));
        }
        _ => {}
    }
    match (format, answer.beyond_flags()) {
        (Format::Flags, None) => Ok(quote_all(&answer.flags()) + "\n"),
        (Format::Flags, Some(reason)) => Err(BuildError::Refused(format!(
            "the answer {reason}, which one list of flags cannot say: use --format wrapper, make, \
             cmake or meson"
        ))),
        _ => Err(BuildError::Refused(format!("--format {format} is not supported"))),
    }
}

/// The format that suits the way in which a subject is built.
pub fn natural_format(subject: &Subject, _root: &Path) -> Format {
    match subject {
        Subject::Sources { .. } => Format::Flags,
        Subject::Project { .. } => Format::Wrapper,
        Subject::Cargo { .. } => Format::Cargo,
    }
}
