//! What the language says about two accesses that start from different names.

use super::Prover;
use crate::place::{Place, Root};
use crate::syntax::Node;
use crate::walk::Access;

/// Where the memory behind a name comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// No pointer leads to it, or nothing may change it.
    Sheltered,
    /// A variable of one iteration, which no unchanging pointer leads to.
    Local,
    Variable,
    /// This function's own call to an allocator.
    Allocation,
    Restricted,
    Parameter,
    Pointer,
    Unknown,
}

impl Prover<'_, '_> {
    pub(super) fn are_different_objects(&self, a: &Place, b: &Place) -> bool {
        use Origin::*;
        let are_different = |a, b| match (a, b) {
            (Local, other) => other != Unknown,
            (Sheltered, _) | (Variable, Variable) => true,
            (Allocation, Allocation | Variable | Parameter | Restricted) => true,
            (Restricted, Restricted | Variable | Parameter) => true,
            _ => false,
        };
        let (a, b) = (self.origin(a), self.origin(b));
        are_different(a, b) || are_different(b, a)
    }

    fn origin(&self, place: &Place) -> Origin {
        let index = self.region.site.index;
        match &place.root {
            Root::Hidden(_) | Root::Local { escapes: false, .. } => Origin::Sheltered,
            Root::Local { .. } => Origin::Local,
            Root::Variable(id) => {
                let is_const = index.declaration(*id).is_some_and(|it| it.ty.is_const());
                let is_read_only =
                    is_const && place.last_field().is_none() && !index.is_automatic(*id);
                let is_sheltered = is_read_only || !index.is_exposed(*id);
                if is_sheltered { Origin::Sheltered } else { Origin::Variable }
            }
            Root::Target(pointer) => {
                let variable = match (&pointer.root, &*pointer.steps) {
                    (Root::Variable(id), []) if index.is_automatic(*id) => index.declaration(*id),
                    _ => None,
                };
                match variable.filter(|it| index.usage(it.id).keeps_its_value()) {
                    Some(it) if it.is("ParmVarDecl") && it.ty.is_restricted() => Origin::Restricted,
                    Some(it) if it.is("ParmVarDecl") => Origin::Parameter,
                    Some(it) if it.initialiser().is_some_and(|it| self.allocates(it)) => {
                        Origin::Allocation
                    }
                    _ => Origin::Pointer,
                }
            }
            Root::Referent(_) | Root::Rows(..) | Root::This => Origin::Pointer,
            Root::Unknown => Origin::Unknown,
        }
    }

    fn allocates(&self, node: &Node) -> bool {
        let is_allocator = |named: &Node| {
            matches!(&*named.name, "malloc" | "calloc" | "aligned_alloc")
                && self.region.site.index.is_standard(named.id)
        };
        match &*node.inner {
            [inner] if node.kind.ends_with("CastExpr") || node.is("ParenExpr") => {
                self.allocates(inner)
            }
            [callee, ..] if node.is("CallExpr") => callee.named().is_some_and(is_allocator),
            _ => false,
        }
    }

    /// Whether strict aliasing keeps them apart: by their own types, or by those of what holds them.
    pub fn differ_in_type(&self, a: &Access, b: &Access) -> bool {
        let is_scalar = |it: &Access| it.node.ty.is_arithmetic() || it.node.ty.is_pointer();
        let is_lone = |it: &Access| {
            matches!(it.place.root, Root::Variable(_) | Root::Local { .. })
                && it.place.steps.is_empty()
        };
        let in_different_holders = match (a.place.last_field(), b.place.last_field()) {
            (Some(a), Some(b)) => a != b,
            (Some(_), None) => is_lone(b),
            (None, Some(_)) => is_lone(a),
            (None, None) => false,
        };
        let families = a.node.ty.family().zip(b.node.ty.family());
        self.region.site.has_strict_aliasing
            && (families.is_some_and(|(a, b)| a != b)
                || is_scalar(a) && is_scalar(b) && in_different_holders)
    }
}
