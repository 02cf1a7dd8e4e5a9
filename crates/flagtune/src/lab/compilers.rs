//! The installed compilers that are worth trying in place of the baseline's.

use flagtune_toolchain::{
    BuildError, Compiler, Family, Language, Program, Replacement, c_compiler_flags, why_unmixable,
};

use super::{Cause, Lab, Stop};
use crate::error::Error;

/// The highest version that is looked for in a compiler's name.
const LATEST_VERSION: u32 = 40;

/// The newest compiler of the other family and a newer one of the baseline's own, each or the reason
/// why it is not tried. There is none for Cargo, or for a program that another machine runs.
pub(crate) fn other_compilers(lab: &Lab) -> Vec<Result<Compiler, String>> {
    let own = lab.facts().and_then(|facts| facts.compiler.as_ref());
    let runs_here = lab.baseline.image().is_some_and(|image| image.runs_here);
    let Some(own) = own.filter(|own| runs_here && !own.is_cross()) else { return Vec::new() };
    let other_family = match own.family {
        Family::Gcc => Family::Clang,
        Family::Clang => Family::Gcc,
        Family::Rustc => return Vec::new(),
    };
    let other = newest(other_family, lab).ok_or_else(|| format!("{other_family} is not installed"));
    let newer = newest(own.family, lab).filter(|newest| version(newest) > version(own));
    let found = [other].into_iter().chain(newer.map(Ok));
    found.map(|compiler| screened(compiler?, lab)).collect()
}

/// The newest compiler of the other family than that of a Cargo project's build scripts, with the
/// flags that choose it; or the reason why it is not tried. `None` if there is no such code.
pub(crate) fn other_c_compiler(lab: &Lab) -> Option<Result<(Compiler, Vec<String>), String>> {
    let program = lab.program.as_deref()?;
    let rustc = program.facts().compiler.as_ref()?;
    let own = rustc.of_build_scripts().filter(|own| !own.is_cross())?;
    let family = if own.family == Family::Gcc { Family::Clang } else { Family::Gcc };
    let Some(other) = newest(family, lab) else {
        return Some(Err(format!("{family} is not installed")));
    };
    Some(match hardening_for_c(program, &other, lab) {
        Ok(hardening) => {
            let flags = c_compiler_flags(&other, &hardening, rustc, &lab.supervisor);
            Ok((other, flags))
        }
        Err(error) => Err(error.to_string().lines().take(1).collect()),
    })
}

/// The flags with which `other` keeps the defences of the build scripts' compiler. Refuses it if it
/// could round otherwise, or cannot be mixed with the files that stay with that one.
fn hardening_for_c(
    program: &dyn Program,
    other: &Compiler,
    lab: &Lab,
) -> Result<Vec<String>, BuildError> {
    let refuse = |why: String| Err(BuildError::Refused(format!("{}: {why}", other.command)));
    let Replacement { mut flags, files } = Replacement::of(program, other, &lab.config.allow)?;
    if let Some(file) = files.keys().next() {
        return refuse(format!("{file} is hardened otherwise than the rest; see --allow unharden"));
    }
    let (held, free) = (lab.freedoms(None)?, lab.freedoms(Some(other))?);
    if let Some((file, freedom)) = free.files.iter().find(|(it, _)| !held.files.contains_key(*it)) {
        return refuse(format!("in {file}, {freedom}; see --allow rounding"));
    }
    // A held package is among the untuned units too, and has no C.
    let is_c =
        |unit: &&String| program.compilations(unit).iter().all(|it| it.language != Language::Rust);
    for file in held.files.keys().chain(program.facts().untuned.keys().filter(is_c)) {
        if let Some(why) = why_unmixable(program, other, file)? {
            return refuse(format!("{file} keeps its compiler, and {why}"));
        }
    }
    // The link is rustc's.
    flags.retain(|flag| !flag.starts_with("-Wl,"));
    Ok(flags)
}

/// The commands on `PATH` that may be a family's newest: its plain name, and its highest version.
pub(crate) fn installed(family: Family) -> impl Iterator<Item = String> {
    let name = family.to_string().to_lowercase();
    let is_on_path = |name: &String| which::which(name).is_ok();
    let highest = (1..=LATEST_VERSION).rev().map(|it| format!("{name}-{it}")).find(is_on_path);
    Some(name).filter(is_on_path).into_iter().chain(highest)
}

/// Of two names for one version, the plain one is taken, since more machines have it.
fn newest(family: Family, lab: &Lab) -> Option<Compiler> {
    let detected = installed(family).flat_map(|name| Compiler::detect(&name, &lab.supervisor));
    let members = detected.filter(|compiler| compiler.family == family);
    members.reduce(|first, second| if version(&second) > version(&first) { second } else { first })
}

fn version(compiler: &Compiler) -> Vec<u32> {
    compiler.version.split('.').flat_map(str::parse).collect()
}

fn screened(compiler: Compiler, lab: &Lab) -> Result<Compiler, String> {
    match lab.screen_compiler(&compiler) {
        Ok(()) => Ok(compiler),
        Err(Stop::Rejected(rejection, _)) if rejection.cause == Cause::Rounding => {
            Err(format!("{} {rejection}", compiler.command))
        }
        Err(Stop::Rejected(rejection, _)) => Err(lab.as_the_user_sees(&rejection.detail)),
        Err(Stop::Cancelled) => Err(Error::Interrupted.to_string()),
        Err(Stop::Fatal(error)) => Err(error.to_string()),
    }
}
