//! What a proof may rely on, given how a unit is compiled.

use std::fs;
use std::path::PathBuf;

use flagtune_loops::Assumptions;
use flagtune_measure::may_read_errno;
use flagtune_toolchain::{Class, Compilation, Family, Freedom, Language};

use crate::error::Result;
use crate::lab::Lab;

pub(super) fn of(lab: &Lab, unit: &str, compilation: &Compilation) -> Result<Assumptions> {
    Ok(Assumptions {
        strict_aliasing: has_strict_aliasing(&compilation.words()),
        visited_once: lab.config.options.visited_once,
        // A patch that brings in the first such instruction is rejected once it is built.
        products_must_stay: !lab.config.allows_rounding()
            && lab.baseline.image().is_some_and(|image| image.fused_multiply_adds > 0)
            && contracts_across_statements(compilation),
        arithmetic_must_stay: matches!(lab.freedoms(None)?.files.get(unit), Some(Freedom::Flag(_))),
        errno_must_stay: sets_errno(&compilation.words()) && needs_errno(lab),
        may_use_threads: lab.config.allow.contains(&Class::Threads) && !minds_threads(lab),
    })
}

/// `-fopenmp` goes on every file, and would wake any code that waits for it. A thread that is running
/// already would miss a change to the floating-point modes.
fn minds_threads(lab: &Lab) -> bool {
    const SIGNS: [&str; 6] =
        ["omp", "_OPENMP", "fesetround", "fesetenv", "_mm_setcsr", "_MM_SET_FLUSH_ZERO_MODE"];
    own_texts(lab).any(|(_, text)| {
        let mut words = text.split(|it| !it.is_ascii_alphanumeric() && *it != b'_');
        words.any(|word| SIGNS.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
    })
}

/// The user's files that the build reads, each with its bytes.
pub(super) fn own_texts(lab: &Lab) -> impl Iterator<Item = (&PathBuf, Vec<u8>)> {
    let files = lab.facts().into_iter().flat_map(|facts| &facts.dependencies);
    let own = files.filter(|file| file.starts_with(&lab.config.root));
    own.filter_map(|file| Some((file, fs::read(file).ok()?)))
}

/// GCC relies on strict aliasing only from `-O2` on, so code that is built lower may break it.
fn has_strict_aliasing(flags: &[String]) -> bool {
    let last =
        |is_wanted: fn(&str) -> bool| flags.iter().map(String::as_str).rfind(|it| is_wanted(it));
    match last(|flag| flag.ends_with("strict-aliasing") && flag.starts_with("-f")) {
        Some(flag) => flag == "-fstrict-aliasing",
        None => !matches!(
            last(|flag| flag.starts_with("-O")),
            None | Some("-O0" | "-O" | "-O1" | "-Og")
        ),
    }
}

/// Whether a build with these flags promises that the maths library sets `errno`.
fn sets_errno(flags: &[String]) -> bool {
    let promise = flags.iter().rev().find_map(|flag| match flag.as_str() {
        "-fmath-errno" | "-fno-fast-math" => Some(true),
        "-fno-math-errno" | "-ffast-math" | "-Ofast" => Some(false),
        _ => None,
    });
    promise.unwrap_or(true)
}

fn needs_errno(lab: &Lab) -> bool {
    let mut images = lab.baseline.built.iter().flat_map(|built| built.files());
    !lab.config.allow.contains(&Class::FastMath)
        && images.any(|(_, file)| may_read_errno(file).unwrap_or(true))
}

/// GCC does unless it is held to ISO C. Clang stays within an expression unless it is told otherwise.
fn contracts_across_statements(compilation: &Compilation) -> bool {
    let flags = compilation.words();
    let last = |option: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(option));
    let is_fast_math = flags.iter().any(|flag| matches!(&**flag, "-ffast-math" | "-Ofast"));
    let is_iso_c = compilation.language == Language::C
        && last("-std=").is_some_and(|it| !it.starts_with("gnu"));
    match last("-ffp-contract=") {
        Some(mode) => mode.starts_with("fast"),
        None => is_fast_math || compilation.compiler.family == Family::Gcc && !is_iso_c,
    }
}
