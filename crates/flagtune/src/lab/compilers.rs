//! The installed compilers that are worth trying in place of the baseline's.

use flagtune_toolchain::{Compiler, Family};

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
