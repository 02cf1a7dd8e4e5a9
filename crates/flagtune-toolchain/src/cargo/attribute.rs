//! Credits samples to packages.
//!
//! A generic or inlined function counts for the crate that instantiated it, since that crate's
//! settings decide its code.

use std::collections::BTreeMap;

use flagtune_measure::{Function, Samples, functions};

use super::units::Units;
use crate::build::Doing;
use crate::build::attribute::function_at;
use crate::{BuildError, Built};

pub(super) fn attribute(
    built: &Built,
    samples: &Samples,
    units: &Units,
) -> Result<BTreeMap<String, u64>, BuildError> {
    let mut shares = BTreeMap::new();
    for image in built.images().iter().filter(|_| !units.has_lto) {
        let linked = functions(&image.entry.file).doing("read", &image.path)?;
        for (offset, count) in samples.in_file(&image.path) {
            let function = function_at(&linked, offset).map(|index| &linked[index]);
            if let Some(package) = function.and_then(|function| owner(function, units)) {
                *shares.entry(package.clone()).or_default() += count;
            }
        }
    }
    Ok(shares)
}

/// A local symbol follows its object's name, `crate.hash-cgu.0`. A global one has only its own.
fn owner<'a>(function: &Function, units: &'a Units) -> Option<&'a String> {
    if let Some((crate_name, _)) =
        function.source.as_ref().and_then(|object| object.split_once('.'))
    {
        return units.package_of(crate_name);
    }
    let name = format!("{:#}", rustc_demangle::demangle(&function.name));
    let paths = name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    paths.filter_map(|path| path.split_once("::")).find_map(|(first, _)| units.package_of(first))
}
