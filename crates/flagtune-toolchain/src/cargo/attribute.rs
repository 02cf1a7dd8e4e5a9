//! Credits functions to packages.
//!
//! A generic or inlined function counts for the crate that instantiated it, since that crate's
//! settings decide its code.

use flagtune_measure::{Function, demangle, functions};

use super::units::Units;
use crate::build::Doing;
use crate::build::built::Placed;
use crate::{BuildError, Linked};

pub(super) fn linked(image: &Placed, units: &Units) -> Result<Linked, BuildError> {
    let functions = functions(&image.entry.file).doing("read", &image.path)?;
    let units = functions.iter().map(|it| Some(owner(it, units)?.as_str().into())).collect();
    Ok(Linked { file: image.entry.file.clone(), functions, units })
}

/// A local symbol follows its object's name, `crate.hash-cgu.0`. A global one has only its own,
/// and so has every one in the single object that LTO makes.
fn owner<'a>(function: &Function, units: &'a Units) -> Option<&'a String> {
    if let Some(unit) = units.c_functions.get(&function.name) {
        return unit.as_ref();
    }
    let by_object = function.source.as_ref().and_then(|object| object.split_once('.'));
    let by_object = by_object.map(|(crate_name, _)| units.package_of(crate_name));
    let by_name = || {
        let name = demangle(&function.name);
        let paths = name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        let mut crates = paths.filter_map(|path| path.split_once("::"));
        crates.find_map(|(first, _)| units.package_of(first))
    };
    if units.has_lto { by_name().or(by_object?) } else { by_object.unwrap_or_else(by_name) }
}
