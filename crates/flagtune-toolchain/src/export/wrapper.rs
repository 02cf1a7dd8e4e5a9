//! A POSIX shell script that stands in for the compiler, for builds that take no flags.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use super::shell::is_file;
use super::{Answer, header, held, linking, passes, profile, python};
use crate::build::commands::{driver_language, is_compiler};
use crate::build::invocation::TAKES_VALUE;
use crate::build::substitute::{quote, quote_all};
use crate::{Family, Language};

pub(crate) const FILE_NAME: &str = "flagtune-cc";

pub(super) fn render(answer: &Answer) -> String {
    let path = answer.path_of(FILE_NAME);
    let first_step = match answer.folder {
        Some(_) => answer.first_step(FILE_NAME),
        None => format!(
            "Save this as {FILE_NAME} in the project's top folder and make it executable. Then,"
        ),
    };
    let script = quote(&format!("./{path}"));
    let usage = if python::is_extension(answer) {
        format!("{first_step} build with:\n{}", python::usage(&script))
    } else {
        format!(
            "{first_step} from clean:
    {script} make                  any build that finds its compiler on PATH
    {script} cc -O2 a.c b.c        one compiler command
    make CC=\"$PWD/{path}\"          or as the compiler itself"
        )
    };
    format!("#!/bin/sh\n{}\n{}", header(&usage, "FLAGTUNE_TRAIN=1", answer), body(answer))
}

/// The script after its opening comment.
pub(super) fn body(answer: &Answer) -> String {
    // The flags are quoted twice, since the script keeps lists as text for `eval`.
    let list = |flags: &[String]| quote(&quote_all(flags));
    let mut own_flags = String::new();
    for (source, flags) in answer.files() {
        own_flags += &format!("    {} && own={}\n", is_file("$1", source), list(&flags));
    }
    let profile = profile::shell(answer).unwrap_or(":".into());
    format!(
        "flags={flags}\n\n\
         own_flags() {{\n    own=\n{own_flags}}}\n\n\
         {held}\n\
         {passes}\n\
         {linking}\n\
         {python}\n\
         add_profile() {{\n    {profile}\n}}\n\n\
         names={names}\n\
         {drivers}\n\n\
         {find_root}\n{rest}",
        flags = list(&answer.flags_for_any_step()),
        held = held::function(answer),
        passes = passes::functions(answer),
        linking = linking::functions(answer),
        python = python::functions(answer),
        names = quote(&Vec::from_iter(names(answer)).join(" ")),
        drivers = choose_drivers(answer),
        find_root = find_root(answer),
        rest = include_str!("wrapper.sh").replace("@TAKES_VALUE@", &TAKES_VALUE.join(" | ")),
    )
}

/// Sets the variables that name the compiler's drivers.
fn choose_drivers(answer: &Answer) -> String {
    let drivers = |answer: &Answer| {
        let [c, cxx, fortran] = [Language::C, Language::Cxx, Language::Fortran]
            .map(|language| quote(&answer.driver(language).unwrap_or_default()));
        format!("c={c} cxx={cxx} fortran={fortran} linker={}", quote(&linker(answer)))
    };
    if answer.delta.compiler.is_none() {
        return format!("{} replace=''", drivers(answer));
    }
    // A script that is switched off must not build the baseline with the answer's compiler.
    format!(
        "{} replace=yes\n[ \"${{FLAGTUNE_APPLIED-}}\" ] && {} replace=''",
        drivers(answer),
        drivers(&answer.with_own_compiler())
    )
}

/// Defines `find_root`, which sets `$root` to the project's top folder.
fn find_root(answer: &Answer) -> String {
    let Some(folder) = &answer.folder else { return "find_root() { root=$here; }\n".into() };
    let if_moved = folder.landmark.as_ref().map(|landmark| {
        format!(
            "    # This folder may be kept elsewhere, and a build then starts at the project's top.
    export FLAGTUNE_START=\"${{FLAGTUNE_START:-$PWD}}\"
    ! [ -e \"$root\"/{0} ] && [ -e \"$FLAGTUNE_START\"/{0} ] && root=$FLAGTUNE_START\n",
            quote(landmark)
        )
    });
    format!(
        "find_root() {{\n    root=$(cd -P \"$here{}\" && pwd)\n{}}}\n",
        answer.way_up(),
        if_moved.unwrap_or_default()
    )
}

/// The driver for a command that names only objects.
fn linker(answer: &Answer) -> String {
    let baseline = answer.baseline_compiler.as_ref().map(|it| Path::new(&it.command));
    let language = baseline.map_or(Language::C, driver_language);
    answer.driver(language).unwrap_or("cc".into())
}

/// The names by which the build may call the compiler that is tuned.
pub(super) fn names(answer: &Answer) -> BTreeSet<String> {
    let base_name = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
    let Some(compiler) = &answer.baseline_compiler else {
        let path = env::var_os("PATH").unwrap_or_default();
        let programs = env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten();
        let compilers = programs.map(|entry| entry.path()).filter(|path| is_compiler(path));
        return compilers.filter_map(|path| base_name(&path)).collect();
    };
    let usual: &[&str] = match compiler.family {
        // A cross build may use the host's compiler too, for tools, and that is not tuned.
        _ if compiler.is_cross() => &[],
        Family::Gcc => &["cc", "c++", "gcc", "g++", "gfortran", "f95"],
        Family::Clang | Family::Rustc => &["clang", "clang++"],
    };
    // A user who is told of another compiler may well switch the build to it.
    let commands = [compiler].into_iter().chain(&answer.delta.compiler).flat_map(|compiler| {
        let drivers = [Language::C, Language::Cxx, Language::Fortran].map(|it| compiler.driver(it));
        drivers.into_iter().flatten().chain([compiler.command.clone()])
    });
    let own = commands.filter_map(|command| base_name(command.as_ref()));
    let own = own.chain(compiler.exceptions.other_names.iter().cloned());
    own.chain(usual.iter().map(|name| name.to_string())).collect()
}
