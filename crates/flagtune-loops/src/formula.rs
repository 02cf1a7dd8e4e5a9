//! Writing polynomials and constraints as C.

use crate::poly::{Atom, LARGEST, Poly};
use crate::syntax::integer;

/// An atom as code that binds as tightly as a cast does.
#[derive(Clone)]
pub(crate) struct Operand {
    pub text: String,
    /// Without typedefs.
    pub ty: String,
}

pub(crate) trait Formula {
    /// Whether a sum of atoms may be too large for their own type.
    const MAY_OVERFLOW: bool;

    fn operand(&mut self, atom: &Atom) -> Option<Operand>;

    /// The polynomial, computed in the type `plain`, which the code calls `ty`.
    fn formula(&mut self, poly: &Poly, ty: &str, plain: &str) -> Option<String> {
        let mut terms = Vec::from_iter(poly.terms());
        let has_positive = terms.iter().any(|(atoms, factor)| !atoms.is_empty() && *factor > 0);
        terms.sort_by_key(|&(atoms, factor)| {
            let is_last = atoms.is_empty() && (has_positive || factor < 0);
            (is_last, factor < 0, usize::MAX - atoms.len())
        });
        let mut text = String::new();
        for (atoms, factor) in terms {
            let mut factors = Vec::new();
            if factor.abs() != 1 || atoms.is_empty() {
                factors.push(number(factor.abs()));
            }
            for atom in atoms {
                let Operand { text, ty: own } = self.operand(atom)?;
                let is_narrow = integer(&own).is_some_and(|it| it.bytes < 4);
                let own = if is_narrow { "int" } else { &own };
                let is_small = is_constant(atom) && own == "int" && atoms.len() == 1;
                factors.push(if own == plain || is_small { text } else { format!("({ty}){text}") });
            }
            text += match (text.is_empty(), factor < 0) {
                (true, true) => "-",
                (true, false) => "",
                (false, true) => " - ",
                (false, false) => " + ",
            };
            text += &factors.join(" * ");
        }
        Some(if text.is_empty() { "0".into() } else { text })
    }

    /// The test that a polynomial is not negative.
    fn comparison(&mut self, constraint: &Poly) -> Option<String> {
        let constant = constraint.only(|atoms, _| atoms.is_empty()).constant()?;
        let variable = constraint.clone() - constant;
        let (greater, lesser) = (variable.only(|_, it| it > 0), -&variable.only(|_, it| it < 0));
        let (left, operator, right) = match constant {
            _ if lesser == Poly::default() => (greater, ">=", (-constant).into()),
            _ if greater == Poly::default() => (lesser, "<=", constant.into()),
            ..0 => (lesser + (-constant - 1), "<", greater),
            _ => (lesser, "<=", greater + constant),
        };
        let atoms = variable.atoms().filter(|it| !is_constant(it));
        let types = atoms.map(|it| Some(self.operand(it)?.ty)).collect::<Option<Vec<_>>>()?;
        let is_single = |side: &Poly| {
            side.constant().is_some() || matches!(Vec::from_iter(side.terms())[..], [([_], 1)])
        };
        // Both sides only add, so unsigned arithmetic is right unless a number is negative.
        let has_negative = |it: &Atom| matches!(it, Atom::Constant(_, ..0));
        let is_exact = |ty: &&String| {
            let (is_signed, bytes) = integer(ty).map_or((false, 0), |it| (it.is_signed, it.bytes));
            types.iter().all(|other| other == *ty)
                && bytes >= 4
                && (is_signed
                    || right.constant().is_none_or(|it| it > 0)
                        && !variable.atoms().any(has_negative))
                && (!Self::MAY_OVERFLOW || is_single(&left) && is_single(&right))
        };
        let ty = types.first().filter(is_exact).map_or("long", String::as_str);
        Some(format!(
            "{} {operator} {}",
            self.formula(&left, ty, ty)?,
            self.formula(&right, ty, ty)?
        ))
    }
}

fn is_constant(atom: &Atom) -> bool {
    matches!(atom, Atom::Constant(..) | Atom::BlockSize(_))
}

fn number(number: i128) -> String {
    if number >= LARGEST && number.count_ones() == 1 && number < 1 << 31 {
        format!("(1 << {})", number.ilog2())
    } else {
        number.to_string()
    }
}
