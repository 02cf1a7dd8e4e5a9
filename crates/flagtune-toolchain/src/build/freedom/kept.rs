//! Keeps what the probes found for later commands, one file to a compilation.

use std::fs;

use super::Finding;
use crate::build::store::{Digest, Key};
use crate::build::{BuildError, Compilation};

/// The folder in the cache.
const FOLDER: &str = "probes";

/// The finding that was kept with the same digest of its `inputs`, or else what `find` gives. The
/// cache only saves time, so whatever goes wrong with it is ignored.
pub(super) fn finding(
    compilation: &Compilation,
    inputs: Digest,
    find: impl FnOnce() -> Result<Finding, BuildError>,
) -> Result<Finding, BuildError> {
    let mut name = Key::default();
    name.text(&compilation.compiler.identity).text(&compilation.cwd).text(&compilation.source);
    let name = compilation.flags.iter().fold(&mut name, Key::text).finish();
    let folder = compilation.context.cache.join(FOLDER);
    let file = folder.join(name.to_string());

    // Another release may ask other questions.
    let stamp = format!("{} {inputs} ", env!("CARGO_PKG_VERSION"));
    let text = fs::read_to_string(&file).unwrap_or_default();
    if let Some(kept) = text.strip_prefix(&stamp).and_then(|it| serde_json::from_str(it).ok()) {
        return Ok(kept);
    }
    let finding = find()?;
    let json = serde_json::to_string(&finding).expect("a finding is plain data");
    let _ = fs::create_dir_all(&folder).and_then(|()| fs::write(&file, stamp + &json));
    Ok(finding)
}
