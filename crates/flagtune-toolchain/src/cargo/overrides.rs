//! Sorts rustc's flags into profile settings and rustflags.
//!
//! Whatever has a profile setting goes there: Cargo then rebuilds only what it affects, and passes
//! LTO's companion flags to the dependencies.

use toml::{Table, Value};

use crate::BuildError;
use crate::options::spelling;

/// Profile settings with the name of a `-C` flag that one package can override.
const PER_PACKAGE: [&str; 4] =
    ["opt-level", "codegen-units", "overflow-checks", "debug-assertions"];

/// Those that it cannot.
const PER_PROFILE: [&str; 2] = ["lto", "panic"];

/// The settings of a profile, and the words that have none.
pub(super) fn of_program(words: &[String]) -> (Table, Vec<String>) {
    let (mut settings, mut rustflags) = (Table::new(), Vec::new());
    for flag in spelling::flags(words) {
        match setting(&flag) {
            Some((name, value)) => settings.extend([(name.to_owned(), value)]),
            None => rustflags.push(flag),
        }
    }
    (settings, spelling::words(rustflags))
}

/// The overrides of one package.
pub(super) fn of_package(package: &str, words: &[String]) -> Result<Table, BuildError> {
    let overrides = spelling::flags(words).into_iter().map(|flag| {
        let found = setting(&flag).filter(|(name, _)| PER_PACKAGE.contains(name));
        found.map(|(name, value)| (name.to_owned(), value)).ok_or_else(|| {
            BuildError::Refused(format!("Cargo cannot give {flag} to the package {package} alone"))
        })
    });
    overrides.collect()
}

fn setting(flag: &str) -> Option<(&str, Value)> {
    let (name, value) = spelling::split(flag.strip_prefix("-C")?);
    if !PER_PACKAGE.contains(&name) && !PER_PROFILE.contains(&name) {
        return None;
    }
    let value = match value.unwrap_or("yes") {
        "y" | "yes" | "on" | "true" => Value::Boolean(true),
        // To Cargo, `lto = false` still means LTO within each crate.
        "n" | "no" | "off" | "false" if name == "lto" => "off".into(),
        "n" | "no" | "off" | "false" => Value::Boolean(false),
        text => text.parse().map_or_else(|_| text.into(), Value::Integer),
    };
    Some((name, value))
}
