//! Writing places and polynomials as C that is valid at the start of the region.

use super::Prover;
use crate::names;
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, Poly};
use crate::syntax::{Id, Node};

impl Prover<'_, '_> {
    /// The polynomial, computed in `long` whatever the types of its atoms.
    pub(super) fn sum(&mut self, poly: &Poly) -> Option<String> {
        let mut text = String::new();
        for (atoms, factor) in poly.terms().rev() {
            let mut factors = Vec::new();
            if factor.abs() != 1 || atoms.is_empty() {
                factors.push(factor.abs().to_string());
            }
            for atom in atoms {
                factors.push(format!("(long){}", self.atom(atom)?));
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

    /// A pointer plus a distance, as an operand.
    pub(super) fn moved(&mut self, pointer: &str, distance: &Poly) -> Option<String> {
        Some(match distance.terms().collect::<Vec<_>>()[..] {
            [] => pointer.into(),
            [([atom], 1)] => format!("({pointer} + {})", self.atom(atom)?),
            [([], 1..)] => format!("({pointer} + {})", self.sum(distance)?),
            _ => format!("({pointer} + ({}))", self.sum(distance)?),
        })
    }

    fn atom(&mut self, atom: &Atom) -> Option<String> {
        match atom {
            Atom::Text(text) => Some(text.clone()),
            Atom::Load(place) => self.value(place),
            Atom::Cast(ty, operand) => Some(format!("({ty})({})", self.sum(operand)?)),
            Atom::Counter(_) | Atom::Operation(..) => None,
        }
    }

    /// What a place holds, if the region is sure to read there too.
    fn value(&mut self, place: &Place) -> Option<String> {
        let indexed = place.steps.iter().rposition(|step| matches!(step, Step::Index { .. }));
        if let Some(position) = indexed {
            let element = place.prefix(position + 1);
            let reaches =
                |it: &Place| it.steps.len() > position && it.prefix(position + 1) == element;
            self.region.trace.accesses.iter().find(|it| it.is_certain && reaches(&it.place))?;
            self.guards.needs_an_item = true;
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
            Step::Elements => "data()",
            Step::Size => "size()",
            Step::Field(field) => &index.declaration(*field)?.name,
        };
        // A derived class may hide its base's field.
        if matches!(before.last(), Some(Step::Base(_))) && index.namesakes(member) > 1 {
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
            variable.loc.file != Some(0) || variable.loc.offset < self.region.span.start;
        (is_in_scope && is_declared).then(|| variable.name.to_string())
    }
}
