//! Licences to reorder or fuse arithmetic, in the IR that Clang writes.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::build::pattern;

static LOOSENED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)= (f(add|sub|mul|div)|(tail )?call) (nnan |ninf )*(fast|reassoc|nsz|arcp|afn) ")
});

/// LLVM takes either of these on a loop as permission to reorder its sums.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m-u)^(![0-9]+) = !\{!"llvm\.loop\.vectorize\.(enable", i1 true|width", i32 ([2-9]|1[0-9]))"#,
    )
});

static FLOATING_PHI: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)= phi [a-z ]*(<[0-9]+ x )?(half|bfloat|float|double|x86_fp80|fp128)\b")
});

/// A number that stays in memory because a call is given its address, until the call is inlined.
static FLOATING_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)= alloca (\{ )?(half|bfloat|float|double|x86_fp80|fp128)\b"));

/// LLVM writes a number in decimal where six digits say it exactly, and otherwise as its bits.
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b[0-9]\.[0-9]{6}e[+-][0-9]+|\b0x[HKLMR]?[0-9A-F]{4,}"));

/// Whether a flag or a pragma has given some instruction leave to round differently.
pub(super) fn is_loosened(ir: &str) -> bool {
    LOOSENED.is_match(ir)
}

/// Whether it has a multiply-add that LLVM may fuse or not, as it sees fit.
pub(super) fn has_products(ir: &str) -> bool {
    ir.contains("@llvm.fmuladd.")
}

/// Whether a pragma asks for some loop to be vectorised.
pub(super) fn has_vector_hints(ir: &str) -> bool {
    HINT.is_match(ir)
}

/// Whether such a loop hands a floating-point value from one iteration to the next, as a sum does.
pub(super) fn carries_numbers_through_hinted_loop(ir: &str) -> bool {
    let hints: HashSet<_> =
        HINT.captures_iter(ir).filter_map(|it| Some(it.get(1)?.as_str())).collect();
    let loops = ir.lines().filter_map(|line| line.split_once(" = distinct !{"));
    let hinted =
        loops.filter(|(_, parts)| parts.split([',', ' ', '}']).any(|it| hints.contains(it)));
    let hinted: HashSet<_> = hinted.map(|(name, _)| name).collect();
    ir.split("\ndefine ").any(|function| {
        let latches = function.split("\n\n").filter(|block| {
            let named = block.split_once("!llvm.loop ").map(|(_, rest)| rest.split([',', '\n']));
            named.and_then(|mut words| words.next()).is_some_and(|name| hinted.contains(name))
        });
        // What a loop carries goes from its last block to a phi in its first.
        let mut labels = latches.filter_map(|block| Some(block.split_once(':')?.0));
        labels.any(|label| {
            let from_latch = format!(", %{label} ]");
            FLOATING_VARIABLE.is_match(function)
                || function.lines().any(|it| it.contains(&from_latch) && FLOATING_PHI.is_match(it))
        })
    })
}

/// The magnitude of each floating-point constant. Signs move between operations as LLVM pleases.
pub(super) fn constants(ir: &str) -> BTreeSet<String> {
    let magnitude = |text: &str| match text.strip_prefix("0x").map(|it| u64::from_str_radix(it, 16))
    {
        Some(Ok(bits)) => f64::from_bits(bits).abs().to_string(),
        _ => text.into(),
    };
    CONSTANT.find_iter(ir).map(|constant| magnitude(constant.as_str())).collect()
}
