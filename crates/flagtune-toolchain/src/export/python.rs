//! The parts of the wrapper that lead it through pip's build of an extension.

use super::Answer;
use crate::Subject;
use crate::build::substitute::quote;
use crate::python::{BUILD_FOLDER, builds_extension, setuptools_settings};

/// The wrapper's usual uses for an extension. `script` is a word of shell.
pub(crate) fn usage(script: &str) -> String {
    format!("    {script} pip install .\n    {script} pip wheel .")
}

pub(crate) fn is_extension(answer: &Answer) -> bool {
    matches!(&answer.subject, Subject::Project { build } if builds_extension(build))
}

/// Defines `prepare_build`, and `is_in_project` for a compiler's command.
pub(super) fn functions(answer: &Answer) -> String {
    if !is_extension(answer) {
        return "prepare_build() { :; }\nis_in_project() { :; }\n".into();
    }
    include_str!("python.sh")
        .replace("@BUILD_FOLDER@", BUILD_FOLDER)
        .replace("@SETUPTOOLS_SETTINGS@", &quote(&setuptools_settings()))
}
