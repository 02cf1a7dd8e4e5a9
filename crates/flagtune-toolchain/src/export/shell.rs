//! Pieces of shell with no `'` in them, which a string in a Meson machine file cannot hold.

use std::path::Path;

use crate::build::substitute::{double_quote, quote};
use crate::python::BUILD_FOLDER;

fn word(text: &str) -> String {
    if quote(text) == text {
        text.into()
    } else {
        double_quote(text).replace('\'', r#"$(printf "\47")"#)
    }
}

pub(super) fn words(flags: &[String]) -> String {
    flags.iter().map(|flag| word(flag)).collect::<Vec<_>>().join(" ")
}

/// A test of whether a variable, such as `$1`, names this source of the project in `$root`.
pub(super) fn is_file(variable: &str, source: &str) -> String {
    let root = if Path::new(source).is_absolute() { "" } else { r#""$root"/"# };
    let test = |path: String| format!(r#"[ "{variable}" -ef {path} ]"#);
    let in_place = test(format!("{root}{}", word(source)));
    match source.strip_prefix(BUILD_FOLDER) {
        // meson-python generates it in a temporary folder, where it also runs the compiler.
        Some(inner) => format!("{{ {in_place} || {}; }}", test(word(&format!(".{inner}")))),
        None => in_place,
    }
}
