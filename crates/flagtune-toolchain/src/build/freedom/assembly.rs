//! Floating-point arithmetic in a compiler's assembly, where no typedef or template can hide it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::build::pattern;

static ARITHMETIC: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // x86.
        r"^\tv?(h?add|h?sub|addsub|mul|div|r?sqrt|rcp|dp|fn?m(add|sub))[a-z0-9]*[sp][sdh]\s",
        // The x87 unit, AArch64, PowerPC and RISC-V.
        r"^\tf(add|sub|mul|div|sqrt|n?m(add|sub|ul)|ml[as])",
        // Arm.
        r"^\tv(add|sub|n?mul|div|sqrt|n?ml[as]|fn?m[as])[a-z]*\.f",
        // Processors that leave it to a library.
        r"__aeabi_[fd](add|r?sub|mul|div)|__(add|sub|mul|div)[sdtx][fc]3",
    ];
    pattern(&format!("(?m-u){}", forms.join("|")))
});

/// Local labels and the suffixes of static variables are numbered through the whole file.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.L[A-Za-z0-9_.]+|\.[0-9]+"));

pub(super) fn has_arithmetic(assembly: &str) -> bool {
    ARITHMETIC.is_match(assembly)
}

/// The instructions of each function, or only of those that do floating-point arithmetic.
pub(super) fn functions(assembly: &str, only_arithmetic: bool) -> BTreeSet<String> {
    let mut bodies = vec![String::new()];
    for line in assembly.lines() {
        if line.starts_with("\t.size") {
            bodies.push(String::new());
        } else if line.starts_with('\t')
            && !line.starts_with("\t.")
            && let Some(body) = bodies.last_mut()
        {
            body.push_str(&NUMBERED.replace_all(line, ""));
            body.push('\n');
        }
    }
    bodies.into_iter().filter(|body| !only_arithmetic || has_arithmetic(body)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_is_told_from_moves_and_integers_on_each_architecture() {
        let is_arithmetic = |instruction| has_arithmetic(&format!("f:\n\t{instruction}\tx\n"));
        for instruction in
            ["addss", "vfmadd231pd", "vrsqrt14ps", "fmulp", "fmla", "vmul.f32", "bl __aeabi_dadd"]
        {
            assert!(is_arithmetic(instruction), "{instruction}");
        }
        for instruction in ["movss", "addl", "subs", "vpaddd", "vshufps", "fmov", "vmul.i32"] {
            assert!(!is_arithmetic(instruction), "{instruction}");
        }
    }
}
