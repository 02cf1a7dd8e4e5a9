//! A CMake file that adds the flags to every target, once the project has set its own.

use super::{Answer, header, passes};
use crate::build::BuildError;
use crate::build::profile::{DEFAULT_FOLDER, FOLDER_VARIABLE, Phase, TRAIN_VARIABLE};
use crate::{Family, Language};

pub(super) const FILE_NAME: &str = "flagtune.cmake";

const USAGE: &str = "\
Save this as flagtune.cmake in the project's top folder. Then, with CMake 3.19 or later, put
    include(flagtune.cmake)
before project() in the top CMakeLists.txt";

const WITHOUT_EDITING: &str = ", or configure with
    -DCMAKE_PROJECT_INCLUDE=\"$PWD/flagtune.cmake\"";

const FILE_FUNCTION: &str = r#"
function(flagtune_file source)
  get_filename_component(source "${source}" REALPATH BASE_DIR "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set_property(GLOBAL PROPERTY "flagtune ${source}" ${ARGN})
endfunction()
"#;

/// CMake ends a compile with `-c SOURCE`.
const LAUNCH: &str = "for source; do :; done\ncompile \"$source\" \"$@\"\n";

/// What CMake's lists and generators would give a meaning of their own.
const UNSAYABLE: [&str; 6] = [";", "[", "]", "\\", "$<", "$("];

pub(super) fn render(answer: &Answer) -> Result<String, BuildError> {
    let is_replaced = answer.recipe.compiler.is_some();
    let ending = if is_replaced { ", and use a new build folder." } else { WITHOUT_EDITING };
    let mut text = header(&format!("{USAGE}{ending}"), "-DFLAGTUNE_TRAIN=ON", answer);
    text += "\ninclude_guard(GLOBAL)\ncmake_policy(PUSH)\ncmake_policy(VERSION 3.19)\n\n";

    let languages = [(Language::C, "C"), (Language::Cxx, "CXX"), (Language::Fortran, "Fortran")];
    for (language, name) in languages.into_iter().filter(|_| is_replaced) {
        if let Some(driver) = answer.driver(language) {
            text += &format!("find_program(flagtune_{name} {})\n", quoted(&driver));
            text += &format!(
                "set(CMAKE_{name}_COMPILER \"${{flagtune_{name}}}\" CACHE FILEPATH \"\" FORCE)\n"
            );
        }
    }
    let flags = arguments(&answer.flags_for_any_step())?;
    text += &format!("set_property(GLOBAL PROPERTY flagtune_flags {flags})\n");
    let is_clang = answer.compiler().is_some_and(|compiler| compiler.family == Family::Clang);
    let fortran = if is_clang { "" } else { ",Fortran" };
    text += &format!("set_property(GLOBAL PROPERTY flagtune_languages C,CXX,ASM{fortran})\n");

    if answer.files().next().is_some() {
        text += FILE_FUNCTION;
    }
    for (source, flags) in answer.files() {
        text += &format!("flagtune_file({} {})\n", quoted(source), arguments(&flags)?);
    }
    if let Some(compiler) = answer.compiler().filter(|_| answer.recipe.pgo) {
        text += &profile(compiler.family);
    }
    if !answer.recipe.passes.is_empty() {
        text += &launcher(answer);
    }
    Ok(text + "\n" + include_str!("apply.cmake"))
}

/// Puts a script in front of every compile, since no option of Clang's gives a pass order.
fn launcher(answer: &Answer) -> String {
    let script = format!("root=$1\nshift\n\n{}\n{LAUNCH}", passes::functions(answer));
    // A bracket argument is taken as it is, up to the first bracket of its own length.
    let mut equals = String::from("=");
    while script.contains(&format!("]{equals}]")) {
        equals.push('=');
    }
    format!(
        "\nset(flagtune_script \"${{CMAKE_BINARY_DIR}}/flagtune-passes.sh\")\n\
         file(WRITE \"${{flagtune_script}}\" [{equals}[\n{script}]{equals}])\n\
         set_property(GLOBAL PROPERTY flagtune_launcher\n  \
         sh \"${{flagtune_script}}\" \"${{CMAKE_CURRENT_LIST_DIR}}\")\n"
    )
}

fn profile(family: Family) -> String {
    let add = |phase: Phase| {
        let (option, companions) = (phase.option(), phase.companions(family).join(" "));
        format!(
            "set_property(GLOBAL APPEND PROPERTY flagtune_flags \"{option}${{flagtune_profile}}\" {companions})"
        )
    };
    format!(
        r#"
option({TRAIN_VARIABLE} "Build a program that writes a profile" "$ENV{{{TRAIN_VARIABLE}}}")
set(flagtune_profile "$ENV{{{FOLDER_VARIABLE}}}")
if(NOT flagtune_profile)
  set(flagtune_profile "{DEFAULT_FOLDER}")
endif()
get_filename_component(flagtune_profile "${{flagtune_profile}}" ABSOLUTE
  BASE_DIR "${{CMAKE_CURRENT_LIST_DIR}}")
file(GLOB flagtune_counts "${{flagtune_profile}}/*")
if({TRAIN_VARIABLE})
  {}
elseif(flagtune_counts)
  {}
else()
  message(FATAL_ERROR "There is no profile in ${{flagtune_profile}}: see {FILE_NAME}")
endif()
"#,
        add(Phase::Generate),
        add(Phase::Use)
    )
}

fn arguments(flags: &[String]) -> Result<String, BuildError> {
    match flags.iter().find(|flag| UNSAYABLE.iter().any(|text| flag.contains(text))) {
        Some(flag) => Err(BuildError::Refused(format!(
            "CMake would not pass the flag `{flag}` on as it is: use --format wrapper"
        ))),
        None => Ok(flags.iter().map(|flag| quoted(flag)).collect::<Vec<_>>().join(" ")),
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$"))
}
