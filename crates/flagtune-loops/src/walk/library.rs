//! The functions of the standard libraries whose effects are known.

use super::call::Call;
use super::{Failure, Value, Walker};
use crate::place::Step;
use crate::poly::{End, Poly};
use crate::refusal::Proved;
use crate::syntax::{Id, Node};

/// Functions of numbers that only compute, each also with an `f` or `l` after it.
const PURE: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc \
    exp exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot isfinite isinf isnan ldexp \
    llrint llround log log10 log1p log2 lrint lround nearbyint pow remainder rint round signbit sin \
    sinh sqrt tan tanh trunc __builtin_clz __builtin_ctz __builtin_expect __builtin_popcount";

/// The codes that those functions can leave in `errno`.
const FAILURES: [(&str, &str); 2] = [
    (
        "EDOM",
        "acos acosh asin atanh cos fmod llrint llround log log10 log1p log2 lrint lround pow \
         remainder sin sqrt tan",
    ),
    (
        "ERANGE",
        "atan2 atanh cosh erfc exp exp2 expm1 fdim hypot ldexp log log10 log1p log2 pow sinh",
    ),
];

/// About this many additions take as long as one of those functions.
const COST_OF_A_CALL: usize = 20;

/// Functions that only compute, and have no such ending.
const WHOLE: [&str; 3] = ["abs", "labs", "llabs"];

/// C leaves these names to the user. Those of C++ return a reference, which no C function does.
const CHOICES: [&str; 3] = ["clamp", "max", "min"];

impl<'u> Walker<'_, 'u> {
    /// `None` if the function is not one of those known.
    pub(super) fn library_call(&mut self, call: &Call<'u>) -> Proved<Option<Value>> {
        let Some(object) = call.object else { return self.mathematics(call) };
        if !self.is_container_method(call.function, object) {
            return Ok(None);
        }
        let container = self.evaluate(object)?.place();
        let first = container.clone().then(Step::Elements).then(Step::index(0.into()));
        Ok(match call.name {
            "operator[]" => Some(self.subscript(first, call.node, call.node.inner.len() - 1)?),
            "data" => Some(Value::Address(first)),
            "size" if container.is_fixed() => Some(Value::Integer(self.size(&container))),
            "size" | "empty" => Some(Value::Unknown),
            _ => None,
        })
    }

    pub(super) fn is_container_method(&self, method: Id, object: &Node) -> bool {
        self.index.is_standard(method) && object.ty.is_container()
    }

    fn mathematics(&mut self, call: &Call<'u>) -> Proved<Option<Value>> {
        let name = call.name.strip_prefix("__builtin_").unwrap_or(call.name);
        let is_pure = is_among(PURE, name)
            || is_among(PURE, call.name)
            || WHOLE.contains(&name)
            || CHOICES.contains(&name) && call.node.is_object();
        if !is_pure || !call.arguments.iter().all(|argument| argument.ty.is_arithmetic()) {
            return Ok(None);
        }
        // A compiler makes a product of a small power.
        if name.starts_with("pow") {
            self.trace.product.get_or_insert(call.node);
        }
        let values = call.arguments.iter().map(|argument| self.read(argument));
        let values: Vec<Option<Poly>> = values.collect::<Proved<_>>()?;
        for &(code, _) in FAILURES.iter().filter(|(_, functions)| is_among(functions, name)) {
            self.trace.failures.push(Failure { call: call.node, code });
            self.trace.operations += COST_OF_A_CALL;
            self.effects += 1;
        }
        if !call.node.is_object() {
            return Ok(Some(Value::Unknown));
        }
        let (result, ty) = (self.temporary(), &call.node.ty);
        let chosen = match (name, &*values) {
            ("min", [a, b]) => self.extreme(ty, End::Least, a, b),
            ("max", [a, b]) => self.extreme(ty, End::Most, a, b),
            ("clamp", [value, low, high]) => {
                let raised = self.extreme(ty, End::Most, value, low);
                self.extreme(ty, End::Least, &raised, high)
            }
            _ => None,
        };
        self.values.push((result.root.clone(), Value::of(chosen)));
        Ok(Some(Value::Address(result)))
    }
}

/// Whether the name is that of one of the functions, for `double`, `float` or `long double`.
fn is_among(functions: &str, name: &str) -> bool {
    functions.split(' ').any(|it| matches!(name.strip_prefix(it), Some("" | "f" | "l")))
}
