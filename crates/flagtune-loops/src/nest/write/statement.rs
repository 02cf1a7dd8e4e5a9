//! A statement's own text, with buffers and copies in place of what they stand for.

use std::collections::HashSet;

use super::{Code, Need, Scope, Writer};
use crate::formula::Formula;
use crate::names::{self, Names};
use crate::nest::buffer::Role;
use crate::nest::interior::decided;
use crate::nest::model::Meaning;
use crate::nest::schedule::is_open;
use crate::patch::{Edit, edit};
use crate::poly::{Atom, Poly};
use crate::syntax::{Node, Span};

/// The changes to some text, as they are gathered.
#[derive(Default)]
struct Draft<'u> {
    edits: Vec<(&'u str, Edit)>,
    /// The kind and the text of each expression that stays.
    kept: HashSet<(&'u str, Span)>,
    code: Code,
}

/// Where a statement is being written.
#[derive(Clone, Copy)]
struct Spot<'s> {
    statement: usize,
    /// Its place in the schedule. A definition or a copy has none.
    place: Option<usize>,
    scope: &'s Scope,
}

impl<'u> Writer<'_, '_, 'u> {
    pub(super) fn statement(
        &mut self,
        number: usize,
        place: Option<usize>,
        scope: &Scope,
    ) -> Option<Code> {
        let (statement, source) = (self.model.statement(number), self.model.region.source());
        let (spot, nodes) = (Spot { statement: number, place, scope }, statement.nodes);
        let whole = |nodes: &[Node]| {
            source.statement(&nodes[0]).start..source.statement(&nodes[nodes.len() - 1]).end
        };
        let Some((variable, _)) = &statement.variable else {
            let mut code = self.text(spot, nodes, whole(nodes))?.ended();
            code.needs_braces = nodes.len() > 1 || nodes[0].is("IfStmt") || nodes[0].is_loop();
            return Some(code);
        };

        let value = nodes[0].inner.iter().rfind(|it| it.is_expression());
        let expanded = place.and_then(|place| self.expansion(number, place));
        let settled = statement.adjustments.as_ref().map(|(_, value)| decided(value, &scope.known));
        let settled = settled.filter(|it| self.is_light(it));
        let mut code = match (expanded, statement.declaration, &settled) {
            (Some(_), ..) if value.is_none() => Code::default(),
            (Some(buffer), ..) => {
                let element = self.element(buffer)?;
                self.expression(number, place, value?, scope)?
                    .wrapped(|it| format!("{element} = {it};"))
            }
            (None, declaration, Some(value)) => {
                let ty = self.integer_type(&variable.ty);
                let start = declaration.map_or(String::new(), |_| format!("const {} ", ty.name));
                Code::of(format!("{start}{} = {};", variable.name, self.number(value, &ty)?))
            }
            (None, Some(declaration), None) => {
                let (specifiers, own) = self.declarator(declaration, variable)?;
                self.text(spot, nodes, own)?.wrapped(|it| format!("{specifiers}{it};"))
            }
            (None, None, None) => self.expression(number, place, &nodes[0], scope)?.ended(),
        };
        if expanded.is_none() && statement.declaration.is_none() {
            code.borrows.insert(variable.name.to_string());
        }
        let adjustments =
            statement.adjustments.iter().filter(|_| expanded.is_some() || settled.is_none());
        for node in adjustments.flat_map(|(nodes, _)| nodes).map(|it| std::slice::from_ref(*it)) {
            code.append(self.text(spot, node, whole(node))?);
        }
        code.needs_braces = true;
        Some(code)
    }

    /// One part of a statement.
    pub(super) fn expression(
        &mut self,
        statement: usize,
        place: Option<usize>,
        node: &'u Node,
        scope: &Scope,
    ) -> Option<Code> {
        let span = self.model.region.trace.own_text.span(node)?;
        self.text(Spot { statement, place, scope }, std::slice::from_ref(node), span)
    }

    /// Gives a loop's own variable the value that it has for the counter's.
    pub(super) fn set_variable(&mut self, counter: usize) -> Option<Code> {
        let (ty, name) = (self.source_type(counter), self.model.name(counter));
        // The source computes this too, so it cannot overflow.
        let value = self.formula(&self.model.counted(counter).header.value, &ty.name, &ty.plain)?;
        Some(match self.is_borrowed(counter) {
            true => {
                Code { borrows: [name.into()].into(), ..Code::of(format!("{name} = {value};")) }
            }
            false => Code::of(format!("const {} {name} = {value};", ty.name)),
        })
    }

    /// The words that all of a declaration's variables share, and the text that is this one's.
    fn declarator(&self, declaration: &Node, variable: &Node) -> Option<(String, Span)> {
        let source = self.model.region.source();
        let (start, end) = (declaration.range.begin.offset, source.span(variable).end);
        let position = declaration.inner.iter().position(|it| it.id == variable.id)?;
        let Some(before) = position.checked_sub(1) else {
            return Some((String::new(), start..end));
        };
        if declaration
            .inner
            .iter()
            .any(|it| it.loc.is_from_macro || !self.model.region.trace.own_text.has(it))
        {
            return None;
        }
        let name = declaration.inner[0].loc.offset;
        let specifiers =
            source.text(start..source.find(start..name, &["*", "&", "("]).unwrap_or(name));
        let comma = source
            .find(source.span(&declaration.inner[before]).end..variable.loc.offset, &[","])?;
        Some((format!("{} ", specifiers.trim_end()), source.trim(comma + 1..end)))
    }

    /// The buffer that the variable of the statement `declaring` has become at this place.
    fn expansion(&self, declaring: usize, place: usize) -> Option<usize> {
        let mut buffers = self.design.buffers.iter();
        buffers.position(|it| {
            it.role == Role::Expansion && it.statement == declaring && it.places.contains(&place)
        })
    }

    /// The span, which is that of the nodes, as it is now to be written.
    fn text(&mut self, spot: Spot, nodes: &'u [Node], span: Span) -> Option<Code> {
        let mut draft = Draft::default();
        nodes.iter().try_for_each(|node| self.gather(spot, node, &mut draft))?;
        // A macro may use one argument twice, and in two ways.
        let Draft { mut edits, kept, mut code } = draft;
        edits.sort_by_key(|(_, edit)| (edit.span.start, edit.span.end));
        edits.dedup();
        let is_torn = edits.windows(2).any(|pair| pair[1].1.span.start < pair[0].1.span.end)
            || edits.iter().any(|(kind, edit)| kept.contains(&(kind, edit.span.clone())));
        let is_inside = |it: &Edit| span.start <= it.span.start && it.span.end <= span.end;
        if is_torn || !edits.iter().all(|(_, it)| is_inside(it)) {
            return None;
        }
        let text =
            edit(&self.model.region.source().bytes, span.clone(), edits.iter().map(|it| &it.1));
        code.items = vec![self.style.unindent(&String::from_utf8(text).ok()?, span.start)];
        if self.model.statement(spot.statement).variable.is_none() {
            let own = Names::from_iter(nodes.iter().flat_map(names::declared));
            let scratch = nodes.iter().flat_map(|it| names::scratch(self.model.index(), it));
            code.borrows.extend(scratch.filter(|name| !own.contains(name)));
        }
        Some(code)
    }

    fn gather(&mut self, spot: Spot, node: &'u Node, draft: &mut Draft<'u>) -> Option<()> {
        let span = self.model.region.trace.own_text.span(node);
        let meaning =
            node.referenced_decl.as_ref().and_then(|it| self.model.meaning(spot.statement, it.id));
        let buffer = spot.place.and_then(|place| match meaning {
            Some(Meaning::Declared(it)) if let Some(buffer) = self.expansion(it, place) => {
                Some(buffer)
            }
            _ => self.buffer_for(place, node),
        });
        let replacement = match buffer {
            Some(buffer) => Some(self.element(buffer)?),
            None if span.is_some() && !self.model.region.trace.impure.contains(&node.id) => {
                self.copy_of(spot, node).or_else(|| self.settled(spot, node))
            }
            None => None,
        };
        if let Some(text) = replacement {
            draft.edits.push((&node.kind, Edit { span: span?, text }));
            return Some(());
        }
        draft.kept.extend(span.map(|span| (&*node.kind, span)));
        draft.code.needs.extend(match meaning {
            Some(Meaning::Counter(counter)) if !self.is_plain(counter) => {
                Some(Need::Variable(counter))
            }
            Some(Meaning::Declared(it)) if it != spot.statement && self.model.is_definition(it) => {
                Some(Need::Definition(it))
            }
            _ => None,
        });
        node.inner.iter().try_for_each(|child| self.gather(spot, child, draft))
    }

    /// The variable that holds what the node reads, if the compiler would keep reading that again.
    fn copy_of(&mut self, spot: Spot, node: &Node) -> Option<String> {
        let mut reads =
            self.model.accesses(spot.statement).iter().filter(|it| it.node.id == node.id);
        let place =
            reads.next().map(|it| it.place.plain()).filter(|it| self.reloaded.contains(it))?;
        let declaration = match node.ty.unqualified() {
            _ if !node.ty.is_pointer() => format!("const {} ", self.value_type(node)),
            pointer if pointer.ends_with('*') && self.design.arguments.is_empty() => {
                format!("{pointer}const ")
            }
            _ => return None,
        };
        self.fixed(&Atom::Load(place), &declaration)
    }

    /// The node's value, if it chooses between integers and the choice is known here.
    fn settled(&mut self, spot: Spot, node: &Node) -> Option<String> {
        let value: Poly =
            decided(self.model.region.trace.choices.get(&node.id)?, &spot.scope.known);
        let is_at_hand = value.counters().iter().all(|it| is_open(&spot.scope.levels, *it));
        let is_wide = node.ty.integer().is_some_and(|it| it.bytes >= 4);
        let text = (is_at_hand && is_wide && !value.is_fixed())
            .then(|| self.number(&value, &self.integer_type(&node.ty)))??;
        Some(if text.contains(' ') || text.starts_with('-') { format!("({text})") } else { text })
    }
}

impl Code {
    /// With a semicolon, which an assignment from a loop's header lacks.
    fn ended(self) -> Self {
        self.wrapped(|it| if it.ends_with([';', '}']) { it.into() } else { format!("{it};") })
    }
}
