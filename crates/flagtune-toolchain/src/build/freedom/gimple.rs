//! Licences to reorder arithmetic, in GCC's preprocessed text and in its first GIMPLE.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use flagtune_measure::is_inexact_maths;
use regex::Regex;

use crate::build::pattern;

static OPTIMIZE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)optimize[_ (][ -~]*(fast|unsafe-math|associative|reciprocal|signed-zeros)")
});

static SIMD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)(pragma +omp|omp::)[ -~]*\b(simd|loop)\b"));

static REDUCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"reduction\([^:]*:([^ )]+)"));

static INTEGER: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "char|short|int|long|signed|unsigned|bool|_Bool|s?size_t|ptrdiff_t|u?int[a-z_0-9]+_t";
    let fortran = r"(integer|logical)\(kind=[0-9]+\)";
    pattern(&format!(r"^((({words}) ?)+|{fortran})(\[[^\]]*\])*( [&*]( restrict)?)?$"))
});

/// Whether text has a pragma or an attribute that gives functions flags which loosen arithmetic.
pub(super) fn may_be_loosened(text: &str) -> bool {
    OPTIMIZE.is_match(text)
}

/// Whether text has an OpenMP directive that asks for vectors.
pub(super) fn has_simd(text: &str) -> bool {
    SIMD.is_match(text)
}

/// Whether a function has loose flags, or reduces anything but an integer across vector lanes.
pub(super) fn reorders(dump: &str) -> bool {
    let mut attributes = dump.lines().filter(|line| line.starts_with("__attribute__"));
    attributes.any(may_be_loosened)
        || dump.split("\n}\n").any(|function| {
            let directives = function.lines().filter(|line| has_simd(line));
            let mut reductions = directives.flat_map(|line| REDUCTION.captures_iter(line));
            reductions.any(|reduction| !is_integer(function, &reduction[1]))
        })
}

/// Whether, in the dump of partial redundancy elimination, a number has taken the place of a maths
/// call's result on some path. The results 0 and 1 are exact in the library too.
///
/// That pass marks the values that it merges. Jump threading and peeling do not, so their numbers
/// are told by being absent from `first`, a dump from before any optimisation.
pub(super) fn folds_a_call(first: &str, dump: &str) -> bool {
    let is_inexact_number = |word: &str| {
        word.contains('.') && word.parse::<f64>().is_ok_and(|it| it != 0.0 && it.abs() != 1.0)
    };
    let written: HashSet<_> = first.lines().flat_map(words).collect();
    dump.split("\n;; Function ").any(|function| {
        let assignments = function.lines().filter_map(|line| line.trim().split_once(" = "));
        let (merges, others): (Vec<_>, Vec<_>) =
            assignments.partition(|(it, _)| it.starts_with('#'));
        let origins = origins(&others);
        let merges = Vec::from_iter(merges.iter().map(|(name, value)| Merge {
            is_marked: name.starts_with("# prephitmp"),
            operands: value.split(['<', '>', ',']).map(str::trim).collect(),
            calls: words(value).filter_map(|it| origins.get(it)).flatten().copied().collect(),
        }));
        merges.iter().filter(|merge| !merge.calls.is_empty()).any(|merge| {
            // The source may itself give a variable the number on that path, and those results on others.
            let is_sources = |operand| {
                let mut own = merges.iter().filter(|it| !it.is_marked && it.calls == merge.calls);
                own.any(|it| it.operands.contains(operand))
            };
            merge.operands.iter().any(|operand| {
                let mut numbers = words(operand).filter(|it| is_inexact_number(it));
                numbers.any(|number| !written.contains(number) || !is_sources(operand))
            })
        })
    })
}

/// A value that depends on the path that led to it.
struct Merge<'a> {
    is_marked: bool,
    /// Each is a value and the block that it comes from, as in `2.5e-1(4)`.
    operands: Vec<&'a str>,
    /// The maths calls that those values come from.
    calls: BTreeSet<&'a str>,
}

fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', ',', '<', '>', '(', ')', ';'])
}

/// For each name whose value comes from maths calls, the nearest such calls, by the names of their results.
fn origins<'a>(assignments: &[(&'a str, &'a str)]) -> HashMap<&'a str, BTreeSet<&'a str>> {
    let mut origins = HashMap::<_, BTreeSet<_>>::new();
    loop {
        let mut has_grown = false;
        for &(name, value) in assignments {
            let callee = value.split_once(" (").map_or("", |(it, _)| it);
            let is_call = is_inexact_maths(callee.trim_start_matches("__builtin_"))
                || callee.contains("cexpi");
            let calls = match is_call {
                true => vec![name],
                false => words(value).filter_map(|it| origins.get(it)).flatten().copied().collect(),
            };
            for call in calls {
                has_grown |= origins.entry(name).or_default().insert(call);
            }
        }
        if !has_grown {
            return origins;
        }
    }
}

/// Whether the function declares the variable, and only ever as an integer. The dump gives a
/// typedef's name and not its meaning, so one that is not known may be a floating-point type.
fn is_integer(function: &str, variable: &str) -> bool {
    let lines = function.lines();
    let signature = lines.clone().take_while(|line| *line != "{").last().unwrap_or_default();
    let parameters = signature.split_once(" (").and_then(|(_, list)| list.strip_suffix(')'));
    let locals = lines.filter_map(|line| line.trim().strip_suffix(';'));
    let locals = locals.filter(|it| !it.contains(" = ") && !it.starts_with("return "));
    let declarations = parameters.into_iter().flat_map(|list| list.split(", ")).chain(locals);
    let declared = declarations.filter_map(|declaration| declaration.rsplit_once(' '));
    let own = declared.filter(|(_, name)| name.split('[').next() == Some(variable));
    let mut types = own.map(|(ty, _)| ty.trim_start_matches("static ")).peekable();
    types.peek().is_some() && types.all(|ty| INTEGER.is_match(ty))
}
