//! Arithmetic on integers, as far as it is that of mathematics.
//!
//! A polynomial is always congruent to the value that the program computes, modulo the range of its
//! type. Signed arithmetic cannot overflow, so there the two are equal. The widest unsigned arithmetic
//! wraps as addresses do, so it is as good in an index. Anywhere else the two must be shown equal:
//! by the domain, or by a constraint in the trace's `signs` that the patch will test.

use super::{Value, Walker};
use crate::linear::System;
use crate::poly::{Atom, End, LARGEST, Poly};
use crate::syntax::{Node, Type, integer};

impl Walker<'_, '_> {
    /// Whether the polynomial is never negative where the walk now is.
    pub(super) fn is_never_negative(&self, poly: &Poly) -> bool {
        let is_unsigned = |atom: &&Atom| {
            let ty = integer(self.trace.type_of(atom)).filter(|_| atom.is_fixed());
            // The widest may stand for a negative number, unless the patch tests its size.
            ty.is_some_and(|ty| !ty.is_signed && (ty.bytes < 8 || self.tests_sizes))
        };
        let atoms = self.domain.iter().chain([poly]).flat_map(Poly::atoms);
        let unsigned = Vec::from_iter(atoms.filter(is_unsigned).cloned().map(Poly::from));
        System::default().and(&*self.domain).and(&unsigned).implies(poly)
    }

    pub(super) fn arithmetic(&mut self, node: &Node, left: Poly, right: Poly) -> Option<Poly> {
        let integer = node.ty.integer()?;
        let is_followed = self.tests_sizes || left.is_fixed() && right.is_fixed();
        let opaque = is_followed.then(|| {
            let (operator, ty) = (node.operation.to_string(), node.ty.plain().into());
            Poly::from(Atom::Operation {
                operator,
                ty,
                operands: vec![left.clone(), right.clone()],
            })
        });
        let exact = match (&*node.operation, left.constant(), right.constant()) {
            ("+", ..) => left + &right,
            ("-", ..) => left - &right,
            ("*", ..) => left * &right,
            ("<<", ..) if let Some(shift @ 0..31) = right.value() => left * &Poly::from(1 << shift),
            ("/", Some(left @ 0..), Some(right @ 1..)) => Poly::from(left / right),
            ("%", ..) if !left.is_fixed() && right.is_fixed() => {
                return self.remainder(&left, &right, opaque?);
            }
            _ => return opaque,
        };
        let is_offset = |(atoms, _): (&[Atom], i128)| matches!(atoms, [one] if !matches!(one, Atom::Counter(_)));
        let numeric = exact.evaluated();
        let may_wrap = numeric.constant().is_some_and(|constant| constant < 0)
            || numeric.terms().any(is_offset) && numeric.atoms().count() > 1;
        if integer.is_signed || integer.bytes == 8 {
            return Some(exact);
        }
        // A product may wrap on purpose, as in a hash or with a step that stands for a negative one.
        if matches!(&*node.operation, "*" | "<<") {
            if numeric.terms().any(|(_, factor)| factor.abs() > LARGEST) {
                return opaque;
            }
            let room = [exact.clone(), -&exact].map(|it| (it + 2 * LARGEST, self.domain.clone()));
            self.trace.signs.extend(room);
        }
        if !may_wrap {
            return Some(exact);
        }
        // A small sum that is known not to be negative has not wrapped.
        if self.tests_sizes && exact.is_affine() && self.is_never_negative(&exact) {
            self.trace.signs.push((exact.clone(), self.domain.clone()));
            return Some(exact);
        }
        opaque
    }

    /// Away from the edges of a periodic grid, `(i + n - 1) % n` is simply `i - 1`.
    fn remainder(&mut self, left: &Poly, divisor: &Poly, opaque: Poly) -> Option<Poly> {
        let (periods, rest) = left.divide(divisor)?;
        let inside = match periods.constant() {
            _ if divisor.constant().is_some() => left.clone(),
            Some(0..) => rest,
            _ => return Some(opaque),
        };
        let below = divisor.clone() - &inside - 1;
        let upper = self.choose(Some(below), Some(inside.clone()), Some(opaque.clone()));
        self.choose(Some(inside), upper.integer(), Some(opaque)).integer()
    }

    pub(super) fn convert(&self, value: Poly, from: &Type, to: &Type) -> Option<Poly> {
        let target = to.integer()?;
        // An enumeration is at least as narrow as what it is promoted to.
        let source = from.integer().unwrap_or(target);
        let widens = target.bytes > source.bytes && (target.is_signed || !source.is_signed);
        let is_counter = matches!(value.terms().collect::<Vec<_>>()[..], [([Atom::Counter(_)], 1)]);
        let fits = |constant| (0..1 << (8 * target.bytes - 1)).contains(&constant);
        let has_wrapped = || {
            let subtracts = value.terms().any(|(_, factor)| factor < 0);
            !source.is_signed && source.bytes < 8 && subtracts && !self.is_never_negative(&value)
        };
        let keeps = target == source && (from.integer().is_some() || target.bytes >= 4)
            || (target.bytes == 8 || widens) && !has_wrapped()
            || value.value().is_some_and(fits)
            || is_counter && target.bytes == 4 && target.is_signed
            || from.integer().is_some_and(|it| it.is_signed && it.bytes <= target.bytes)
                && self.is_never_negative(&value);
        match keeps {
            true => Some(value),
            false => {
                let narrower =
                    if target.bytes > source.bytes && !source.is_signed { from } else { to };
                value.is_fixed().then(|| Atom::Cast(narrower.plain().into(), value).into())
            }
        }
    }

    /// `then` where the test is not negative, and otherwise the other.
    pub(super) fn choose(
        &mut self,
        test: Option<Poly>,
        then: Option<Poly>,
        otherwise: Option<Poly>,
    ) -> Value {
        let parts = (|| Some([test.filter(|_| self.tests_sizes)?, then?, otherwise?]))();
        let choice = parts.map(|parts| Poly::from(Atom::Choice(Box::new(parts))));
        self.has_chosen |= choice.as_ref().is_some_and(|it| !it.is_fixed());
        Value::of(choice)
    }

    /// The lesser or the greater of two integers of this type.
    pub(super) fn extreme(
        &mut self,
        ty: &Type,
        end: End,
        a: &Option<Poly>,
        b: &Option<Poly>,
    ) -> Option<Poly> {
        let (a, b) = (a.clone()?, b.clone()?);
        if ty.is_unsigned() && !(self.is_never_negative(&a) && self.is_never_negative(&b)) {
            return None;
        }
        let test = if end == End::Most { a.clone() - &b } else { b.clone() - &a };
        self.choose(Some(test), Some(a), Some(b)).integer()
    }

    /// The value by its name, if the expression is a macro, a template's parameter or a constant.
    pub(super) fn named_constant(&mut self, node: &Node, value: &Poly) -> Option<Poly> {
        let text = self.index.source.text(self.trace.own_text.span(node)?);
        let constant = node.named().filter(|it| !self.bindings.contains_key(&it.id));
        let constant = constant.and_then(|it| self.index.declaration(it.id));
        let is_wide = |it: &Node| it.ty.integer().is_some_and(|integer| integer.bytes >= 4);
        let constant = constant.filter(|it| it.is("VarDecl") && it.ty.is_const() && is_wide(it));
        let number = match constant {
            Some(it) => it.initialiser()?.bare().integer().filter(|it| *it < 1 << 31)?,
            None => value.constant()?,
        };
        let is_macro =
            node.range.begin.is_from_macro && node.range.begin.offset == node.range.end.offset;
        let is_word = text.chars().all(|it| it.is_alphanumeric() || "_:".contains(it));
        let has_a_name = constant.is_some()
            || node.is("SubstNonTypeTemplateParmExpr")
            || is_macro && !node.contains("DeclRefExpr");
        if !is_word || !has_a_name || !is_wide(node) {
            return None;
        }
        let is_operand = constant.is_some() || !node.kind.ends_with("Operator");
        let name = if is_operand { text.into() } else { format!("({text})") };
        Some(self.typed(Atom::Constant(name, number), node.ty.plain()))
    }
}
