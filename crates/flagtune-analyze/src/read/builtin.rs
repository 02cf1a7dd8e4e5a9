//! Calls that stand for an operation, or for nothing.

use super::builder::Builder;
use crate::graph::{Callee, Kind, Operand, Operation, Transfer, Type};

const MARKERS: &[&str] =
    &["lifetime", "dbg", "assume", "experimental", "invariant", "unreachable", "DEFERRED_INIT"];
/// One instruction or a few, and no arithmetic that a roofline counts. `__muldc3` only repairs a
/// complex product that came out as NaN.
const FREE: &[&str] = &[
    "fabs",
    "fmin",
    "fmax",
    "copysign",
    "floor",
    "ceil",
    "trunc",
    "round",
    "rint",
    "nearbyint",
    "lround",
    "lrint",
    "iround",
    "abs",
    "__muldc3",
    "__mulsc3",
];
const MATHS: &[&str] = &[
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2",
    "expm1", "log", "log2", "log10", "log1p", "pow", "powi", "cbrt", "hypot", "fmod", "erf",
    "erfc", "cexp", "cexpi", "cabs", "__divdc3", "__divsc3",
];

/// What a call to `name` does, or `None` if it generates no code.
pub fn call(builder: &mut Builder, name: &str, arguments: &[Operand]) -> Option<Operation> {
    let intrinsic = ["llvm.", ".", "__builtin_"].iter().find_map(|it| name.strip_prefix(it));
    let stem = intrinsic.and_then(|name| name.split('.').next()).unwrap_or(name);
    // `sinf` and `sinl` are `sin` in other precisions.
    let is = |names: &[&str]| {
        names.iter().any(|name| matches!(stem.strip_prefix(name), Some("" | "f" | "l")))
    };
    Some(if intrinsic.is_some() && is(MARKERS) {
        return None;
    } else if is(&["fma", "fmuladd", "FMA", "FMS", "FNMA", "FNMS"]) {
        Operation::MultiplyAdd
    } else if is(&["sqrt", "SQRT"]) {
        Operation::SquareRoot
    } else if is(MATHS) {
        Operation::Call(Callee::Maths(stem.into()))
    } else if is(&["memcpy", "memmove", "memset"]) {
        let &[to, from, Operand::Integer(bytes @ 0..), ..] = arguments else {
            return Some(Operation::Call(Callee::Named(stem.into())));
        };
        Operation::Memory(Transfer {
            from: (stem != "memset").then(|| vec![from.into()]),
            to: Some(vec![to.into()]),
            value: builder.unknown(Type::scalar(Kind::Other, bytes.unsigned_abs())),
            volatile: false,
        })
    } else if is(FREE) || (intrinsic.is_some() && !is_library_call(name, stem)) {
        Operation::Pure
    } else {
        Operation::Call(Callee::Named(stem.into()))
    })
}

/// GCC also spells ordinary library calls with `__builtin_`, as in `__builtin_puts`.
fn is_library_call(name: &str, stem: &str) -> bool {
    let instructions = ["ia32_", "aarch64_", "popcount", "clz", "ctz", "bswap", "prefetch", "eh_"];
    name.starts_with("__builtin_") && !instructions.iter().any(|prefix| stem.starts_with(prefix))
}
