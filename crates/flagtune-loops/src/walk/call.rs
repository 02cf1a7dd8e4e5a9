//! Walking into the functions that are called.

use std::mem;

use super::{Access, Expansion, Frame, Value, Walker, Wording};
use crate::inline::Inlining;
use crate::place::Place;
use crate::poly::Poly;
use crate::refusal::{Proved, refuse};
use crate::syntax::{Id, Node};

/// A call, taken apart.
pub(super) struct Call<'u> {
    pub node: &'u Node,
    pub function: Id,
    pub name: &'u str,
    /// What a method is called on, or a pointer to that.
    pub object: Option<&'u Node>,
    pub arguments: &'u [Node],
}

impl<'u> Call<'u> {
    fn of(node: &'u Node) -> Option<Self> {
        let (callee, arguments) = node.inner.split_first()?;
        let callee = callee.bare();
        if callee.is("MemberExpr") && node.is("CXXMemberCallExpr") {
            let (function, object) = (callee.referenced_member_decl, callee.inner.first());
            return Some(Self { node, function, name: &callee.name, object, arguments });
        }
        let named = callee.named().filter(|named| named.is_function())?;
        let is_method = node.is("CXXOperatorCallExpr") && named.is("CXXMethodDecl");
        let (object, arguments) = arguments.split_at_checked(usize::from(is_method))?;
        Some(Self {
            node,
            function: named.id,
            name: &named.name,
            object: object.first(),
            arguments,
        })
    }
}

impl<'u> Walker<'_, 'u> {
    /// Walks an expression that is a whole statement.
    pub(super) fn effect(&mut self, node: &'u Node) -> Proved<()> {
        let hosts = [&[self.host], &self.callers[..]].concat();
        let anchor = self.anchor.filter(|_| self.is_editable);
        let inlinable =
            anchor.and_then(|it| Some((it, Inlining::new(self.index, node, &hosts).ok()?)));
        let Some((anchor, inlining)) = inlinable else { return self.evaluate(node).map(drop) };

        let (function, start) = (inlining.function, self.trace.accesses.len());
        self.scoped(function, |walker| {
            walker.pass_arguments(function, &node.bare().inner[1..], node.bare(), true)
        })?;
        let is_shared = |at: &usize| {
            let access = &self.trace.accesses[*at];
            let is_exposed = |it: &Node| self.index.is_exposed(it.id);
            let named = access.node.named().filter(|it| !access.is_write && is_exposed(it));
            named.is_some_and(|named| inlining.shares(&named.name))
        };
        let steady = (start..self.trace.accesses.len()).filter(is_shared).collect();
        self.trace.expansions.push(Expansion { inlining, anchor, steady });
        let outer = self.expansion.replace(self.trace.expansions.len() - 1);
        self.enter(function, self.frame.this.clone(), None)?;
        self.expansion = outer;
        Ok(())
    }

    pub(super) fn call(&mut self, node: &'u Node) -> Proved<Value> {
        let Some(call) = Call::of(node) else {
            refuse!("{} calls through a pointer", self.index.quote(node));
        };
        if self.index.is_standard(call.function)
            && let Some(value) = self.library_call(&call)?
        {
            return Ok(value);
        }
        let first = self.index.declaration(self.index.first(call.function));
        let class = self.index.owner(call.function).filter(|_| call.object.is_some());
        if let (Some(method), Some(class), Some(object)) = (first, class, call.object) {
            // A method that overrides another is virtual without saying so.
            if method.is_virtual || class.definition_data.is_polymorphic && !class.bases.is_empty()
            {
                refuse!("{} may be a virtual call", self.index.quote(node));
            }
            // A lambda's body names the captured variables themselves, even where it has copies.
            let is_copy = |it: &Node| it.is("FieldDecl") && !it.ty.is_reference();
            if class.definition_data.is_lambda && class.inner.iter().any(is_copy) {
                refuse!("{} captures by value, or captures `this`", self.index.quote(node));
            }
            if method.is_implicit && class.definition_data.is_trivially_copyable {
                call.arguments.iter().try_for_each(|argument| self.read(argument).map(drop))?;
                let place = self.evaluate(object)?.place();
                self.touch(&place, object, true)?;
                return Ok(Value::Address(place));
            }
        }
        let Some(function) = self.index.definition(call.function) else {
            refuse!(
                "{} may do anything, as the body of `{}` is not in this file or its headers",
                self.index.quote(node),
                call.name
            );
        };
        let (mut this, mut wording) = (self.frame.this.clone(), None);
        if let Some(object) = call.object {
            let start = self.trace.accesses.len();
            this = self.evaluate(object)?.place();
            wording =
                self.wording(object, None, start).map(|wording| match object.ty.is_pointer() {
                    true => wording,
                    false => Wording { text: format!("(&{})", wording.text), ..wording },
                });
        }
        let value = self.sealed(|walker| {
            walker.pass_arguments(function, call.arguments, node, false)?;
            walker.enter(function, this, wording)
        })?;
        // A call that only returns an element is as good as that element.
        let is_returned =
            |read: &&mut Access| returned_object(function).is_some_and(|it| it.id == read.node.id);
        if let Some(read) = self.trace.accesses.last_mut().filter(is_returned) {
            read.node = node;
        }
        Ok(value)
    }

    pub(super) fn construct(&mut self, node: &'u Node) -> Proved<Value> {
        let records = self.index.records(&node.ty);
        let is_chosen = |member: &&Node| {
            member.is("CXXConstructorDecl")
                && node.arg_type.as_ref().is_some_and(|ty| ty.full() == member.ty.full())
        };
        let constructors: Vec<_> =
            records.iter().flat_map(|it| &it.inner).filter(is_chosen).collect();
        let has_no_destructor = records.iter().all(|it| it.definition_data.is_trivially_copyable);
        if constructors.is_empty() || !has_no_destructor {
            return self.not_understood(node);
        }
        // The dump does not say which instance of a template it is, so all are walked.
        for constructor in constructors {
            // It is implicit too, yet runs the base's code.
            if constructor.contains("CXXInheritedCtorInitExpr") {
                refuse!("{} calls an inherited constructor", self.index.quote(node));
            }
            let is_copy = constructor.is_implicit && !node.inner.is_empty();
            match self.index.definition(constructor.id).filter(|_| !is_copy) {
                Some(function) => self.sealed(|walker| {
                    walker.pass_arguments(function, &node.inner, node, false)?;
                    let this = walker.temporary();
                    walker.enter(function, this, None).map(drop)
                })?,
                None if constructor.is_implicit => {
                    node.inner.iter().try_for_each(|it| self.read(it).map(drop))?
                }
                None => return self.not_understood(node),
            }
        }
        Ok(Value::Unknown)
    }

    /// Walks code into which no patch can reach.
    fn sealed<T>(&mut self, walk: impl FnOnce(&mut Self) -> Proved<T>) -> Proved<T> {
        let was_editable = mem::replace(&mut self.is_editable, false);
        let result = walk(self);
        self.is_editable = was_editable;
        result
    }

    /// With `is_inlined`, a patch can name the parameters themselves.
    pub(super) fn pass_arguments(
        &mut self,
        function: &'u Node,
        arguments: &'u [Node],
        call: &'u Node,
        is_inlined: bool,
    ) -> Proved<()> {
        if function.parameters().count() != arguments.len() {
            return self.not_understood(call);
        }
        let skipped = call.inner.len().saturating_sub(arguments.len());
        let mut values = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let start = self.trace.accesses.len();
            let value = self.evaluate(argument)?;
            let wording = self.wording(argument, Some((call, skipped + position)), start);
            values.push((value, wording.filter(|_| !is_inlined)));
        }
        let mut pairs = function.parameters().zip(values);
        pairs.try_for_each(|(parameter, (value, wording))| self.bind(parameter, value, wording))
    }

    fn enter(
        &mut self,
        function: &'u Node,
        this: Place,
        wording: Option<Wording>,
    ) -> Proved<Value> {
        let name = &function.name;
        if self.callers.iter().chain([&self.host]).any(|caller| caller.id == function.id) {
            refuse!("`{name}` is recursive");
        }
        if function.child("WeakAttr").is_some() {
            refuse!("`{name}` is weak, so the linker may take another");
        }
        let source = self.index.source_of(function);
        if source.is_some_and(|it| it.directives(it.span(function)).next().is_some()) {
            refuse!("`{name}` has a preprocessor directive or a pragma");
        }
        if !function.is_implicit {
            let initialisers = function.inner.iter().filter(|it| it.is("CXXCtorInitializer"));
            let mut code = initialisers.flat_map(|it| &it.inner).chain(function.body());
            code.try_for_each(|part| self.must_be_as_built(part))?;
        }
        let is_in_scope = self.is_editable;
        let frame = Frame { this, this_wording: wording, returned: Vec::new(), is_in_scope };
        let (caller, jumps) = (mem::replace(&mut self.frame, frame), self.jumps);
        self.callers.push(function);
        for initialiser in function.inner.iter().filter(|it| it.is("CXXCtorInitializer")) {
            initialiser.inner.iter().try_for_each(|value| self.read(value).map(drop))?;
        }
        function.body().map(|body| self.statement(body)).transpose()?;
        self.callers.pop();
        self.jumps = jumps;
        let returned = mem::replace(&mut self.frame, caller).returned;
        Ok(self.result(function, returned))
    }

    /// A function's value, if it has one `return`, or if the others each follow a test of their own.
    fn result(&mut self, function: &Node, mut returned: Vec<(Value, Option<Poly>)>) -> Value {
        let last = returned.pop().map_or(Value::Unknown, |(value, _)| value);
        let statements = function.body().map_or(&[][..], Node::statements);
        let exits = statements.iter().filter(|it| it.is("ReturnStmt") || is_early_return(it));
        let ends_in_one = statements.last().is_some_and(|it| it.is("ReturnStmt"));
        if !returned.is_empty() && (exits.count() != returned.len() + 1 || !ends_in_one) {
            return Value::Unknown;
        }
        returned.into_iter().rfold(last, |otherwise, (value, test)| {
            self.choose(test, value.integer(), otherwise.integer())
        })
    }
}

/// Whether the statement is `if (test) return value;`.
pub(super) fn is_early_return(statement: &Node) -> bool {
    let ("IfStmt", [_, branch]) = (&*statement.kind, &*statement.inner) else { return false };
    matches!(branch.statements(), [only] if only.is("ReturnStmt"))
}

/// The number that a function copies and returns, if it does nothing else.
fn returned_object(function: &Node) -> Option<&Node> {
    let [statement] = function.body()?.statements() else { return None };
    let copy = statement.inner.first().filter(|_| statement.is("ReturnStmt"))?;
    copy.inner.first().filter(|_| &*copy.operation == "LValueToRValue" && copy.ty.is_arithmetic())
}
