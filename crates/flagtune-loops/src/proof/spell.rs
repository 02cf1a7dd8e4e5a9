//! Writing places and polynomials as C that is valid at the start of the region.

use super::{Facts, Prover};
use crate::formula::{Formula, Operand};
use crate::names;
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, Poly};
use crate::syntax::{Id, Node};

impl Formula for Prover<'_, '_> {
    const MAY_OVERFLOW: bool = true;

    fn operand(&mut self, atom: &Atom) -> Option<Operand> {
        let ty = self.region.trace.type_of(atom);
        let text = match atom {
            Atom::Constant(name, _) => name.clone(),
            Atom::Load(place) => self.value(place)?,
            Atom::Cast(ty, operand) => format!("({ty})({})", self.sum(operand)?),
            Atom::Choice(parts) => {
                let [test, then, otherwise] = &**parts;
                format!(
                    "({} ? {} : {})",
                    self.comparison(test)?,
                    self.sum(then)?,
                    self.sum(otherwise)?
                )
            }
            Atom::Operation { operator, operands, .. } => self.operation(operator, ty, operands)?,
            Atom::Counter(_) | Atom::BlockSize(_) => return None,
        };
        Some(Operand { text, ty: ty.into() })
    }
}

impl Prover<'_, '_> {
    /// The polynomial, computed in `long` whatever the types of its atoms.
    pub fn sum(&mut self, poly: &Poly) -> Option<String> {
        self.formula(poly, "long", "long")
    }

    /// Only what cannot fault, since the region may never come to compute it.
    fn operation(&mut self, operator: &str, ty: &str, operands: &[Poly]) -> Option<String> {
        let [left, right] = operands else { return Some(operator.into()) };
        let is_safe = match operator {
            "+" | "-" | "*" | "&" | "|" => true,
            "/" | "%" => self.assume(&(right.clone() - 1)),
            ">>" => right.value().is_some_and(|shift| (0..31).contains(&shift)),
            _ => false,
        };
        // What has wrapped around is huge, and would overflow the sum that it is part of.
        let may_wrap = ty == "unsigned long" && !self.assume(left) && self.region.is_nest();
        if !is_safe || may_wrap || !self.require_modest(left) || !self.require_modest(right) {
            return None;
        }
        let [left, right] = [self.formula(left, ty, ty)?, self.formula(right, ty, ty)?]
            .map(|text| if text.contains(' ') { format!("({text})") } else { text });
        let is_typed = ty == "int" || operands.iter().any(|it| it.value().is_none());
        Some(format!(
            "({}{left} {operator} {right})",
            if is_typed { "".into() } else { format!("({ty})") }
        ))
    }

    /// What a place holds, if the region is sure to read there too.
    pub fn value(&mut self, place: &Place) -> Option<String> {
        let indexed = place.steps.iter().rposition(|step| matches!(step, Step::Index { .. }));
        if let Some(position) = indexed {
            let element = place.prefix(position + 1);
            let reaches =
                |it: &Place| it.steps.len() > position && it.prefix(position + 1) == element;
            let mut reaching = self.region.trace.accesses.iter().filter(|it| reaches(&it.place));
            if self.region.is_nest() {
                let first = reaching.find(|it| it.is_exact)?;
                self.require_reached(&first.domain).then_some(())?;
            } else {
                reaching.find(|it| it.is_certain)?;
                self.guards.needs_an_item = true;
            }
        }
        self.object(place)
    }

    /// A pointer to the first element of the array that an index after `place` goes into.
    pub(super) fn array(&mut self, place: &Place) -> Option<String> {
        match (&place.root, place.steps.last()) {
            (Root::Target(pointer), None) => self.value(pointer),
            (_, Some(Step::Elements)) => self.value(place),
            _ => self.object(place),
        }
    }

    pub(super) fn object(&mut self, place: &Place) -> Option<String> {
        let index = self.region.site.index;
        let Some((last, before)) = place.steps.split_last() else {
            return match &place.root {
                Root::Variable(id) => self.name(*id),
                Root::Referent(reference) => self.value(reference),
                Root::This => Some("(*this)".into()),
                _ => None,
            };
        };
        let holder = place.prefix(before.len());
        let member = match last {
            Step::Index { at, .. } => {
                return Some(format!("{}[{}]", self.array(&holder)?, self.sum(at.as_ref()?)?));
            }
            Step::Base(_) => return self.object(&holder),
            Step::Elements => "data()".into(),
            Step::Size => "size()".into(),
            Step::Field(field) => index.member_as_seen_by(*field, self.region.site.host)?,
        };
        // A derived class may hide its base's field.
        if matches!(before.last(), Some(Step::Base(_)))
            && index.namesakes(member.trim_end_matches("()")) > 1
        {
            return None;
        }
        let holder = self.object(&holder)?;
        Some(match (holder.strip_suffix("[0]"), &*holder) {
            _ if member.is_empty() => holder,
            (Some(pointer), _) => format!("{pointer}->{member}"),
            (None, "(*this)") => format!("this->{member}"),
            (None, _) => format!("{holder}.{member}"),
        })
    }

    /// A variable's name, if it means that variable at the start of the region.
    fn name(&self, id: Id) -> Option<String> {
        let (index, host) = (self.region.site.index, self.region.site.host);
        let variable = index.declaration(id).filter(|it| &*it.keyword != "register")?;
        let owner = index.owner(id);
        // A lambda can read a variable whose name an inner block has since given to another.
        let may_hide = |other: &Node| {
            other.kind.ends_with("Decl")
                && other.name == variable.name
                && (variable.loc.offset + 1..self.region.span.start).contains(&other.loc.offset)
        };
        let is_in_scope = match owner.filter(|owner| owner.is_function()) {
            Some(function) => function.id == host.id && !host.descendants().any(may_hide),
            None => {
                (owner.is_none() || index.owner_id(id) == index.owner_id(host.id))
                    && (index.namesakes(&variable.name) == 1
                        || index.owner_id(host.id).is_none() && owner.is_none())
                    && !names::declared(host).contains(&*variable.name)
            }
        };
        let is_declared =
            variable.loc.file != index.file || variable.loc.offset < self.region.span.start;
        (is_in_scope && is_declared).then(|| variable.name.to_string())
    }
}
