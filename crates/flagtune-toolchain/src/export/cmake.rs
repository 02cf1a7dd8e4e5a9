//! A CMake file that adds the flags to every target, once the project has set its own.

use regex::bytes::Regex;

use super::{Answer, Format, header, held, linking, passes, profile, wrapper};
use crate::build::BuildError;
use crate::build::substitute::{quote, quote_all};
use crate::{Family, Language};

pub(super) const FILE_NAME: &str = "flagtune.cmake";

const FILE_FUNCTION: &str = r#"
function(flagtune_file source)
  get_filename_component(source "${source}" REALPATH BASE_DIR "${flagtune_root}")
  set_property(GLOBAL PROPERTY "flagtune ${source}" ${ARGN})
endfunction()
"#;

const COMPILER_FUNCTION: &str = r#"function(flagtune_compiler language name)
  unset(flagtune_${language} CACHE)
  find_program(flagtune_${language} "${name}")
  if(flagtune_${language})
    set(name "${flagtune_${language}}")
  endif()
  set(CMAKE_${language}_COMPILER "${name}" CACHE FILEPATH "" FORCE)
  # If CMake remembered another compiler, it would drop its whole cache, with the build type.
  set(record "${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION}/CMake${language}Compiler.cmake")
  if(EXISTS "${record}")
    file(READ "${record}" text)
    string(FIND "${text}" "_COMPILER \"${name}\")" place)
    if(place EQUAL -1)
      file(REMOVE "${record}")
    endif()
  endif()
endfunction()
"#;

/// Macros that mark the answer's flags in a command, so that a launcher can take them out again.
const BEGIN: &str = "-DFLAGTUNE_BEGIN";
const END: &str = "-DFLAGTUNE_END";

/// A macro that marks a source as one that the delta leaves alone.
const HELD: &str = "-DFLAGTUNE_HELD";

/// What CMake's lists and generators would give a meaning of their own.
const UNSAYABLE: [&str; 6] = [";", "[", "]", "\\", "$<", "$("];

pub(super) fn render(answer: &Answer) -> Result<String, BuildError> {
    let is_replaced = answer.delta.compiler.is_some();
    let (first_step, path) = (answer.first_step(FILE_NAME), answer.path_of(FILE_NAME));
    let ending = match is_replaced {
        true => "where it chooses the compiler.".into(),
        false => format!("or configure with\n    -DCMAKE_PROJECT_INCLUDE=\"$PWD/{path}\""),
    };
    let usage = format!(
        "{first_step} with CMake 3.19 or later, put\n    include({})\n\
         before project() in the top CMakeLists.txt, {ending}",
        if quote(&path) == path { path.clone() } else { quoted(&path) }
    );
    let mut text = header(&usage, "-DFLAGTUNE_TRAIN=ON", answer);
    text += "# An ExternalProject is configured apart, so its own CMakeLists.txt needs the include too.\n";
    text += "\ninclude_guard(GLOBAL)\n";
    if let Some(plain) = answer.plain_in(Format::Cmake) {
        return Ok(text + &plain.body(answer));
    }
    text += &format!(
        "cmake_policy(PUSH)\ncmake_policy(VERSION 3.19)\n\
         get_filename_component(flagtune_root \"${{CMAKE_CURRENT_LIST_DIR}}{}\" ABSOLUTE)\n\n",
        answer.way_up()
    );

    let languages = [(Language::C, "C"), (Language::Cxx, "CXX"), (Language::Fortran, "Fortran")];
    if is_replaced {
        text += COMPILER_FUNCTION;
        for (language, name) in languages {
            let choose =
                |driver: String| format!("flagtune_compiler({name} {})\n", quoted(&driver));
            text.extend(answer.driver(language).map(choose));
        }
    }
    // CMake can only add options, so those of a held file are taken out as it is compiled.
    let (begin, end) = if answer.holds_anything() { (BEGIN, END) } else { ("", "") };
    let set_flags = |how: &str, flags: &str| {
        format!("set_property(GLOBAL {how}PROPERTY flagtune_flags {})\n", flags.trim())
    };
    let (for_programs, flags) = linking::split_flags(answer);
    text += &set_flags("", &format!("{begin} {}", arguments(&flags)?));
    if !for_programs.is_empty() {
        let flags = arguments(&for_programs)?;
        text += &format!("set_property(GLOBAL PROPERTY flagtune_program_flags {flags})\n");
    }
    let is_clang = answer.compiler().is_some_and(|compiler| compiler.family == Family::Clang);
    let fortran = if is_clang { "" } else { ",Fortran" };
    text += &format!("set_property(GLOBAL PROPERTY flagtune_languages C,CXX,ASM{fortran})\n");

    if answer.files().chain(answer.held_files()).next().is_some() {
        text += FILE_FUNCTION;
    }
    for (source, flags) in answer.files() {
        let flags = format!("{begin} {} {end}", arguments(&flags)?);
        text += &format!("flagtune_file({} {})\n", quoted(source), flags.trim());
    }
    // The launcher knows the others by their paths, since it must change their compiler too.
    for (source, flags) in answer.held_files().filter(|it| !answer.delta.unreplaced.contains(it.0))
    {
        text += &format!("flagtune_file({} {HELD} {})\n", quoted(source), arguments(&flags)?);
    }
    text += &profile::cmake(answer).unwrap_or_default();
    if answer.holds_anything() {
        text += &set_flags("APPEND ", END);
    }
    if answer.holds_anything()
        || !answer.delta.passes.is_empty()
        || profile::find_counts(answer).is_some()
    {
        text += &launcher(answer);
    }
    if answer.exceptions().is_some_and(|exceptions| exceptions.has_custom_compiles) {
        text += &custom_launcher(answer);
    }
    Ok(text + "\n" + include_str!("apply.cmake"))
}

/// Puts a script in front of every compile, to leave files alone, or to give them a pass order or
/// their part of a profile.
fn launcher(answer: &Answer) -> String {
    let launch = include_str!("launch.sh");
    let launch = launch.replace("@BEGIN@", BEGIN).replace("@END@", END).replace("@HELD@", HELD);
    let (held, passes) = (held::function(answer), passes::functions(answer));
    write_script("flagtune-compile.sh", &format!("root=$1\nshift\n\n{held}\n{passes}\n{launch}"))
        + "set_property(GLOBAL PROPERTY flagtune_launcher\n  \
           sh \"${flagtune_script}\" \"${flagtune_root}\")\n"
}

/// Puts a script in front of every custom command, which gives the flags to a compiler.
fn custom_launcher(answer: &Answer) -> String {
    let names = quote_all(&Vec::from_iter(wrapper::names(answer))).replace(' ', " | ");
    let script = format!(
        "root=$1\nshift\n\n{}\n\
         case ${{1##*/}} in {names}) ;; *) exec \"$@\" ;; esac\n\
         for word; do if_held exec \"$word\" \"$@\"; done\n\
         {} exec \"$@\" {} -fno-lto ;; esac\n\
         exec \"$@\" {} -fno-lto\n",
        held::function(answer),
        linking::IF_LIBRARY,
        quote_all(&linking::split_flags(answer).1),
        quote_all(&answer.flags_for_any_step()),
    );
    write_script("flagtune-custom.sh", &script)
        + "set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM\n  \
           \"sh \\\"${flagtune_script}\\\" \\\"${flagtune_root}\\\"\")\n"
}

/// Writes a file in the build folder, and leaves its path in `flagtune_script`.
fn write_script(name: &str, script: &str) -> String {
    // A bracket argument is taken as it is, up to the first bracket of its own length.
    let mut equals = String::from("=");
    while script.contains(&format!("]{equals}]")) {
        equals.push('=');
    }
    format!(
        "\nset(flagtune_script \"${{CMAKE_BINARY_DIR}}/{name}\")\n\
         file(WRITE \"${{flagtune_script}}\" [{equals}[\n{script}]{equals}])\n"
    )
}

/// A build folder's cache without the compilers that an export chose, if one did.
pub(super) fn without_our_compilers(cache: &[u8]) -> Option<Vec<u8>> {
    let pattern = |text| Regex::new(text).expect("a valid pattern");
    // An entry's comment must go with it, or CMake cannot read the file.
    let entries = pattern(r"(?m-u)^(//.*\n)*(flagtune_|CMAKE_)(C|CXX|Fortran)(_COMPILER\w*)?:.*\n");
    let is_ours = pattern("(?m)^flagtune_(C|CXX|Fortran):").is_match(cache);
    is_ours.then(|| entries.replace_all(cache, b"").into())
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
