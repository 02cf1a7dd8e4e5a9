//! Licences to reorder arithmetic, in GCC's preprocessed text and in its first GIMPLE.

use std::collections::HashSet;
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
    let alternatives: HashSet<_> = functions(first).flat_map(alternatives_to_results).collect();
    functions(dump).any(|function| {
        let results = results_of_calls(function);
        assignments(function).filter(|(name, _)| is_merge(name)).any(|(name, value)| {
            let known = if name.starts_with("# prephitmp") { &alternatives } else { &written };
            words(value).any(|it| is_inexact_number(it) && !known.contains(it))
                && words(value).any(|it| results.contains(it))
        })
    })
}

fn functions(dump: &str) -> impl Iterator<Item = &str> {
    dump.split("\n;; Function ")
}

/// Each is a name and its value.
fn assignments(function: &str) -> impl Iterator<Item = (&str, &str)> {
    function.lines().filter_map(|line| line.trim().split_once(" = "))
}

fn is_merge(name: &str) -> bool {
    name.starts_with('#')
}

fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', ',', '<', '>', '(', ')', ';'])
}

/// The names whose values come from a maths call.
fn results_of_calls(function: &str) -> HashSet<&str> {
    let plain = Vec::from_iter(assignments(function).filter(|(name, _)| !is_merge(name)));
    let mut results = HashSet::new();
    loop {
        let known = results.len();
        for (name, value) in &plain {
            let callee = value.split_once(" (").map_or("", |(it, _)| it);
            if is_inexact_maths(callee.trim_start_matches("__builtin_"))
                || callee.contains("cexpi")
                || words(value).any(|word| results.contains(word))
            {
                results.insert(*name);
            }
        }
        if results.len() == known {
            return results;
        }
    }
}

/// What the source itself assigns to a variable that elsewhere gets such a result, as it does 0.5 in
/// `weight = is_first ? 0.5 : exp(x)`.
fn alternatives_to_results(function: &str) -> impl Iterator<Item = &str> {
    fn variable(name: &str) -> Option<&str> {
        let (variable, version) = name.rsplit_once('_')?;
        (!variable.is_empty() && version.parse::<u32>().is_ok()).then_some(variable)
    }
    let variables: HashSet<_> =
        results_of_calls(function).into_iter().filter_map(variable).collect();
    let own = assignments(function)
        .filter(move |(name, _)| variable(name).is_some_and(|it| variables.contains(it)));
    own.map(|(_, value)| value.trim_end_matches(';'))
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
