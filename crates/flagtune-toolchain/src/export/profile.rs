//! The profile's part of an export.

use std::fs;
use std::path::{Path, PathBuf};

use super::Answer;
use crate::build::profile::{
    C_FOLDER, DEFAULT_FOLDER, FOLDER_VARIABLE, MERGED, Phase, TRAIN_VARIABLE, WARN_VARIABLE,
};
use crate::build::substitute::double_quote;
use crate::build::{BuildError, Doing};
use crate::python::BUILD_FOLDER;
use crate::{Family, Profile};

/// The subfolder of an exported folder that holds GCC's profile.
const GCC_FOLDER: &str = "gcda";

/// The files of an answer's profile, by their paths below an exported folder.
pub fn profile_files(answer: &Answer) -> Vec<(PathBuf, Vec<u8>)> {
    let folder = Path::new(subfolder(answer));
    let files = answer.profile.iter().filter(|_| answer.delta.pgo).flat_map(Profile::files);
    files.map(|(name, contents)| (folder.join(name), contents.into())).collect()
}

/// Where an answer's profile is, below an exported folder.
fn subfolder(answer: &Answer) -> &'static str {
    if family(answer) == Some(Family::Gcc) { GCC_FOLDER } else { "" }
}

/// Whether the profile comes with the export, in its folder.
fn is_included(answer: &Answer) -> bool {
    answer.folder.is_some() && answer.profile.is_some()
}

/// The profile in an exported folder, if it has one.
pub fn profile_in(folder: &Path) -> Result<Option<Profile>, BuildError> {
    let (counts, merged) = (folder.join(GCC_FOLDER), folder.join(MERGED));
    if merged.exists() {
        let contents = fs::read(&merged).doing("read", &merged)?;
        return Profile::new([(MERGED.into(), contents)])
            .with_subfolder(folder, C_FOLDER)
            .map(Some);
    }
    counts.exists().then(|| Profile::read(&counts)).transpose()
}

/// The family of the compiler, if the answer needs a profile.
fn family(answer: &Answer) -> Option<Family> {
    answer.compiler().filter(|_| answer.delta.pgo).map(|compiler| compiler.family)
}

/// What must exist below a profile's folder for the compiler to be told of it.
fn sign_of(family: Family) -> &'static str {
    if family == Family::Gcc { "" } else { MERGED }
}

/// A paragraph for the opening comment. `training` is how the build is told to instrument.
pub(super) fn instructions(training: &str, answer: &Answer) -> Option<String> {
    let family = family(answer).filter(|_| !is_included(answer))?;
    let mut text = format!(
        "\nThe build needs a profile, in {DEFAULT_FOLDER} or ${FOLDER_VARIABLE}. To make one, \
         build\nwith {training} and run:\n    rm -rf {DEFAULT_FOLDER}\n"
    );
    text.extend(answer.training.iter().map(|command| format!("    {command}\n")));
    if family == Family::Clang {
        text += &format!(
            "    llvm-profdata merge -sparse -o {DEFAULT_FOLDER}/{MERGED} {DEFAULT_FOLDER}/*.profraw\n"
        );
    }
    // CMake remembers an option that is left out.
    let off =
        training.strip_suffix("=ON").map_or("without it".into(), |name| format!("with {name}=OFF"));
    Some(text + &format!("Then build from clean {off}.\n"))
}

/// One line of shell, without a `'`, that adds the profile's flags to the quoted list `$flags`.
///
/// `$root` is the project's top folder, and `$here` the one that holds the export.
pub(super) fn shell(answer: &Answer) -> Option<String> {
    let family = family(answer)?;
    let add = |phase: Phase| {
        let companions = phase.companions(family, &answer.delta).join(" ");
        let flags = double_quote(&format!("{}\"$profile\" {companions}", phase.option()));
        format!("flags=\"$flags \"{flags}")
    };
    let usual = match is_included(answer) {
        true => format!("$here/{}", subfolder(answer)),
        false => DEFAULT_FOLDER.into(),
    };
    // A build must go on if a profile that came with its export has been lost.
    let (kind, stop) = if is_included(answer) { ("warning: ", "") } else { ("", "; exit 1") };
    Some(format!(
        "profile=${{{FOLDER_VARIABLE}:-{usual}}}; \
         case $profile in /*) ;; *) profile=$root/$profile;; esac; \
         if [ \"${{{TRAIN_VARIABLE}-}}\" ]; then {}; \
         elif [ -e \"$profile/{sign}\" ]; then {}; \
         else echo \"flagtune: {kind}there is no profile in $profile\" >&2{stop}; fi",
        add(Phase::Generate),
        add(Phase::Use),
        sign = sign_of(family),
    ))
}

/// Shell for a command `"$@"` that compiles `$source`, which leads GCC to that source's counts and
/// warns if they are out of date. It is `None` unless the answer has such a profile.
///
/// It has no `'`, and can be put on [one line](on_one_line).
pub(super) fn find_counts(answer: &Answer) -> Option<String> {
    (family(answer)? == Family::Gcc).then(|| {
        include_str!("counts.sh")
            .replace("@WARN_VARIABLE@", WARN_VARIABLE)
            .replace("@BUILD_FOLDER@", BUILD_FOLDER)
    })
}

pub(super) fn on_one_line(script: String) -> String {
    let lines = script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    Vec::from_iter(lines).join(" ")
}

/// CMake that adds the profile's flags to the property `flagtune_flags`.
pub(super) fn cmake(answer: &Answer) -> Option<String> {
    let family = family(answer)?;
    let add = |phase: Phase| {
        let (option, companions) =
            (phase.option(), phase.companions(family, &answer.delta).join(" "));
        format!(
            "set_property(GLOBAL APPEND PROPERTY flagtune_flags \"{option}${{flagtune_profile}}\"\n    {companions})"
        )
    };
    let usual = match is_included(answer) {
        true => format!("${{CMAKE_CURRENT_LIST_DIR}}/{}", subfolder(answer)),
        false => DEFAULT_FOLDER.into(),
    };
    Some(format!(
        r#"
option({TRAIN_VARIABLE} "Build a program that writes a profile" "$ENV{{{TRAIN_VARIABLE}}}")
set(flagtune_profile "$ENV{{{FOLDER_VARIABLE}}}")
if(NOT flagtune_profile)
  set(flagtune_profile "{usual}")
endif()
get_filename_component(flagtune_profile "${{flagtune_profile}}" ABSOLUTE
  BASE_DIR "${{flagtune_root}}")
if({TRAIN_VARIABLE})
  {}
elseif(EXISTS "${{flagtune_profile}}/{sign}")
  {}
else()
  message({kind} "There is no profile in ${{flagtune_profile}}: see ${{CMAKE_CURRENT_LIST_FILE}}")
endif()
"#,
        add(Phase::Generate),
        add(Phase::Use),
        sign = sign_of(family),
        kind = if is_included(answer) { "WARNING" } else { "FATAL_ERROR" },
    ))
}
