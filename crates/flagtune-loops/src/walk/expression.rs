//! Walking expressions.

use std::mem;

use super::{Value, Walker};
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, Poly};
use crate::refusal::{Proved, refuse};
use crate::syntax::{Id, Node};

impl<'u> Walker<'_, 'u> {
    pub(super) fn evaluate(&mut self, node: &'u Node) -> Proved<Value> {
        let (effects, had_chosen) = (self.effects, mem::take(&mut self.has_chosen));
        let value = self.nested(|walker| walker.compute(node))?;
        if self.effects > effects {
            self.trace.impure.insert(node.id);
        }
        let value = match value {
            Value::Integer(poly) if self.callers.is_empty() && self.trace.own_text.has(node) => {
                if mem::take(&mut self.has_chosen) {
                    self.trace.choices.insert(node.id, poly.clone());
                }
                Value::Integer(self.named_constant(node, &poly).unwrap_or(poly))
            }
            other => other,
        };
        self.has_chosen |= had_chosen;
        Ok(value)
    }

    fn compute(&mut self, node: &'u Node) -> Proved<Value> {
        if let Some(item) = self.bindings.get(&node.id) {
            return Ok(Value::Address(item.place.clone()));
        }
        if node.is_floating_arithmetic() {
            self.trace.arithmetic.get_or_insert(node);
            self.trace.operations += 1;
        }
        if node.is_floating_product() {
            self.trace.product.get_or_insert(node);
        }
        match (&*node.kind, &*node.inner) {
            ("IntegerLiteral", _) => Ok(Value::of(node.integer().map(Poly::from))),
            (
                "FloatingLiteral"
                | "CharacterLiteral"
                | "CXXBoolLiteralExpr"
                | "CXXNullPtrLiteralExpr"
                | "GNUNullExpr"
                | "ImplicitValueInitExpr"
                | "CXXScalarValueInitExpr",
                _,
            ) => Ok(Value::Unknown),
            ("StringLiteral", _) => Ok(Value::Address(self.temporary())),
            (
                "ParenExpr" | "ConstantExpr" | "ExprWithCleanups" | "SubstNonTypeTemplateParmExpr",
                [.., inner],
            ) => self.evaluate(inner),
            ("DeclRefExpr", _) if let Some(named) = node.named() => self.variable(named.id, node),
            ("CXXThisExpr", _) => Ok(Value::Address(self.frame.this.clone())),
            ("MemberExpr", [object]) => self.member(node, object),
            ("ArraySubscriptExpr", [array, _]) if array.ty.is_pointer() => {
                let array = self.evaluate(array)?.place();
                self.subscript(array, node, 1)
            }
            (kind, [operand]) if kind.ends_with("CastExpr") => self.cast(node, operand),
            ("UnaryOperator", [operand]) => self.unary(node, operand),
            (_, [target, value]) if node.assigned().is_some() => {
                self.evaluate(value)?;
                self.assign(node, target)
            }
            ("BinaryOperator", [left, right]) => self.binary(node, left, right),
            ("ConditionalOperator", [condition, then, otherwise]) => {
                let condition = self.condition(condition)?;
                // Whoever uses the result reads one of them, as the result is not known to be either.
                let then = self.given(&condition.if_true, |walker| walker.read(then))?;
                let otherwise = self.given(&condition.if_false, |walker| walker.read(otherwise))?;
                let chosen = self.choose(condition.test(), then, otherwise);
                if !node.is_object() {
                    return Ok(chosen);
                }
                self.chosen.insert(node.id, chosen);
                let is_only_read =
                    node.is_object() && node.ty.is_const() && node.ty.is_arithmetic();
                Ok(if is_only_read { Value::Address(self.temporary()) } else { Value::Unknown })
            }
            ("InitListExpr", parts)
                if !node.is_object() && !self.index.may_need_destroying(&node.ty) =>
            {
                parts.iter().try_for_each(|part| self.read(part).map(drop)).map(|()| Value::Unknown)
            }
            ("CompoundLiteralExpr" | "MaterializeTemporaryExpr", [.., initialiser]) => {
                let (value, place) = (self.evaluate(initialiser)?, self.temporary());
                if node.ty.is_const() {
                    self.values.push((place.root.clone(), value));
                }
                Ok(Value::Address(place))
            }
            ("UnaryExprOrTypeTraitExpr", operand) => {
                let ty = node.arg_type.as_deref().or(operand.first().map(|it| &it.ty));
                let Some(ty) = ty.filter(|ty| !ty.has_variable_length()) else {
                    return self.not_understood(node);
                };
                let (operator, ty) =
                    (format!("{}({})", node.name, ty.full()), node.ty.plain().into());
                Ok(Value::Integer(Atom::Operation { operator, ty, operands: Vec::new() }.into()))
            }
            ("CallExpr" | "CXXMemberCallExpr" | "CXXOperatorCallExpr", _) => self.call(node),
            ("CXXConstructExpr" | "CXXTemporaryObjectExpr", _) => self.construct(node),
            _ => self.not_understood(node),
        }
    }

    /// Evaluates an expression, and reads the object that it names, if it names one. Only an
    /// integer's value is given.
    pub(super) fn read(&mut self, node: &'u Node) -> Proved<Option<Poly>> {
        let value = self.evaluate(node)?;
        match node.is_object() {
            false => Ok(value.integer()),
            true if self.tests_sizes && node.ty.integer().is_some() => {
                Ok(self.value_of(node, value)?.integer())
            }
            true => self.touch(&value.place(), node, false).map(|()| None),
        }
    }

    /// What the object holds that an expression has just been found to name.
    fn value_of(&mut self, node: &'u Node, object: Value) -> Proved<Value> {
        let mut inner = node;
        while let ("ParenExpr", _, [it]) | (_, "NoOp", [it]) =
            (&*inner.kind, &*inner.operation, &*inner.inner)
        {
            inner = it;
        }
        // Both branches of a conditional expression have been read.
        self.chosen.remove(&inner.id).map_or_else(|| self.load(object.place(), node), Ok)
    }

    fn variable(&mut self, id: Id, node: &Node) -> Proved<Value> {
        if let Some(binding) = self.bindings.get(&id) {
            return Ok(Value::Address(binding.place.clone()));
        }
        let first = self.index.first(id);
        let is_renamed =
            |it: &Node| it.inner.iter().any(|it| it.is("AliasAttr") || it.is("AsmLabelAttr"));
        let Some(variable) = self.index.declaration(id).filter(|it| !is_renamed(it)) else {
            refuse!("{} belongs to a library", self.index.quote(node));
        };
        let place = Place::from(Root::Variable(first));
        match &*variable.kind {
            "EnumConstantDecl" => Ok(Value::Integer(self.typed(Atom::Load(place), "int"))),
            "VarDecl" | "ParmVarDecl" => Ok(Value::Address(through_reference(place, variable))),
            _ => self.not_understood(node),
        }
    }

    fn member(&mut self, node: &'u Node, object: &'u Node) -> Proved<Value> {
        let id = node.referenced_member_decl;
        let place = self.evaluate(object)?.place();
        let Some(field) = self.index.declaration(id) else {
            refuse!("{} is in a library's type", self.index.quote(node));
        };
        if !field.is("FieldDecl") {
            return self.variable(id, node);
        }
        // A copy would lose its width, and neighbours share their memory.
        if field.is_bitfield && self.tests_sizes {
            refuse!("{} is a bit-field", self.index.quote(node));
        }
        if self.index.owner(id).is_none_or(|record| &*record.keyword == "union") {
            refuse!("{} is in a union", self.index.quote(node));
        }
        Ok(match node.is_object() {
            true => Value::Address(through_reference(place.then(Step::Field(id)), field)),
            false => Value::Unknown,
        })
    }

    /// The element of `array` that the operand of `parent` at `position` picks.
    pub(super) fn subscript(
        &mut self,
        mut array: Place,
        parent: &'u Node,
        position: usize,
    ) -> Proved<Value> {
        // `&matrix[0][0]` is often used to reach every row.
        let is_direct = &*parent.inner[0].operation == "ArrayToPointerDecay";
        if let [.., Step::Index { at: row, .. }, Step::Index { at: column, .. }] = &mut *array.steps
            && row.as_ref().is_some_and(Poly::is_fixed)
            && !is_direct
        {
            (*row, *column) = (None, None);
        }
        let start = self.trace.accesses.len();
        let distance = self.evaluate(&parent.inner[position])?.integer();
        let subscript = self.note_subscript(parent, position, start);
        Ok(Value::Address(array.moved(distance, subscript)))
    }

    fn assign(&mut self, node: &Node, target: &'u Node) -> Proved<Value> {
        let place = self.evaluate(target)?.place();
        self.touch(&place, target, true)?;
        Ok(if node.is_object() { Value::Address(place) } else { Value::Unknown })
    }

    fn cast(&mut self, node: &'u Node, operand: &'u Node) -> Proved<Value> {
        let value = self.evaluate(operand)?;
        Ok(match &*node.operation {
            "LValueToRValue" => self.value_of(operand, value)?,
            // What `std::max` picks is taken for a copy, which holds only while nothing writes it.
            "NoOp" if node.is_object() && operand.ty.is_const() && !node.ty.is_const() => {
                refuse!("{} casts `const` away", self.index.quote(node))
            }
            "NoOp" | "ConstructorConversion" | "UserDefinedConversion" => value,
            "ArrayToPointerDecay" => Value::Address(value.place().then(Step::index(0.into()))),
            "IntegralCast" => {
                Value::of(value.integer().and_then(|it| self.convert(it, &operand.ty, &node.ty)))
            }
            "DerivedToBase" | "UncheckedDerivedToBase"
                if node.bases.iter().all(|it| !it.is_virtual) =>
            {
                let bases = node.bases.iter().map(|base| Step::Base(base.name.to_string()));
                Value::Address(bases.fold(value.place(), Place::then))
            }
            "IntegralToFloating" | "FloatingToIntegral" | "FloatingCast" | "IntegralToBoolean"
            | "FloatingToBoolean" | "PointerToBoolean" | "NullToPointer" | "ToVoid" => {
                Value::Unknown
            }
            "BitCast"
                if operand.descendants().any(|it| &*it.operation == "NullToPointer")
                    && !operand.contains("DeclRefExpr") =>
            {
                Value::Unknown
            }
            _ => refuse!("{} is taken as another type", self.index.quote(node)),
        })
    }

    fn unary(&mut self, node: &'u Node, operand: &'u Node) -> Proved<Value> {
        if node.assigned().is_some() {
            return self.assign(node, operand);
        }
        let value = self.evaluate(operand)?;
        match &*node.operation {
            "&" if matches!(&*operand.bare().kind, "CallExpr" | "ConditionalOperator") => {
                Ok(Value::Unknown)
            }
            "*" | "&" | "+" | "__extension__" => Ok(value),
            "-" => {
                Ok(Value::of(value.integer().and_then(|it| self.arithmetic(node, 0.into(), it))))
            }
            "!" | "~" => Ok(Value::Unknown),
            _ => self.not_understood(node),
        }
    }

    fn binary(&mut self, node: &'u Node, left: &'u Node, right: &'u Node) -> Proved<Value> {
        if matches!(&*node.operation, "&&" | "||") {
            return self.condition(node).map(|_| Value::Unknown);
        }
        let first = self.evaluate(left)?;
        match &*node.operation {
            "," => self.evaluate(right),
            "+" if left.ty.is_pointer() => self.subscript(first.place(), node, 1),
            ".*" | "->*" => self.not_understood(node),
            operator => {
                let second = self.evaluate(right)?.integer();
                if operator == "-" && node.ty.is_pointer() {
                    let back = second.map(|distance| -&distance);
                    return Ok(Value::Address(first.place().moved(back, None)));
                }
                let operands = first.integer().zip(second);
                Ok(Value::of(operands.and_then(|(a, b)| self.arithmetic(node, a, b))))
            }
        }
    }
}

fn through_reference(place: Place, declaration: &Node) -> Place {
    match declaration.ty.is_reference() {
        true if place.is_fixed() => Root::Referent(place.plain().into()).into(),
        true => Root::Unknown.into(),
        false => place,
    }
}
