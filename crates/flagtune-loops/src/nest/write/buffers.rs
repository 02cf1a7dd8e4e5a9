//! The declarations of buffers, and the loops that copy to and from them.

use super::bounds::Contents;
use super::words::{IntegerType, is_in_word};
use super::{Code, Purpose, Scope, Writer};
use crate::formula::Formula;
use crate::linear::necessary;
use crate::nest::buffer::{Dimension, Role};
use crate::nest::schedule::{Level, block_size};
use crate::poly::Poly;
use crate::syntax::Node;

impl Writer<'_, '_, '_> {
    /// The buffer that stands for an access at this place of the schedule.
    pub(super) fn buffer_for(&self, place: usize, access: &Node) -> Option<usize> {
        self.design.buffers.iter().position(|it| it.replaces.contains(&(place, access.id)))
    }

    pub(super) fn buffer_name(&mut self, number: usize) -> String {
        let (buffer, source) = (&self.design.buffers[number], self.model.region.source());
        let text =
            source.text(self.model.region.trace.own_text.span(buffer.node).unwrap_or_default());
        let path = text.split(['[', '(']).find(|it| it.contains(is_in_word)).unwrap_or_default();
        let words = path.split(|it| !is_in_word(it)).filter(|it| !it.is_empty() && *it != "this");
        let array = Vec::from_iter(words.map(|it| it.trim_matches('_'))).join("_");
        let stem = match buffer.role {
            Role::Expansion => format!("{}_lanes", buffer.node.name),
            Role::Accumulator if buffer.dimensions.is_empty() => format!("{array}_value"),
            Role::Accumulator => format!("{array}_lanes"),
            Role::Panel => format!("{array}_panel"),
        };
        self.name(Purpose::Buffer(number), &stem)
    }

    /// The buffer's element for the current values of the counters.
    pub(super) fn element(&mut self, number: usize) -> Option<String> {
        let (buffer, name) = (&self.design.buffers[number], self.buffer_name(number));
        if buffer.role != Role::Panel {
            let indices = buffer.dimensions.iter().map(|Dimension { counter, index, .. }| {
                Some(format!("[{}]", self.number(index, &self.type_of(*counter))?))
            });
            return Some(name + &indices.collect::<Option<String>>()?);
        }
        let (long, mut offset) = (IntegerType::named("long"), String::new());
        for Dimension { index, length, .. } in &buffer.dimensions {
            let [index, length] =
                [self.number(index, &long)?, self.number(length, &long)?].map(operand);
            offset = if offset.is_empty() {
                index
            } else {
                format!("{} * {length} + {index}", operand(offset))
            };
        }
        Some(format!("{name}[{offset}]"))
    }

    /// The statement that allocates a panel if the condition holds.
    pub(super) fn allocation(&mut self, number: usize, condition: Option<&str>) -> Option<String> {
        let (buffer, name) = (&self.design.buffers[number], self.buffer_name(number));
        let ty = self.value_type(buffer.node);
        let mut bytes = format!("sizeof({ty})");
        for Dimension { counter, length, .. } in &buffer.dimensions {
            let is_block = *length == block_size(*counter);
            let length = if is_block {
                self.size(*counter)
            } else {
                self.prover.formula(length, "long", "long")?
            };
            bytes +=
                &format!(" * {}{}", if is_block { "" } else { "(unsigned long)" }, operand(length));
        }
        let call = format!("({ty} *)__builtin_malloc({bytes})");
        let value = condition.map_or(call.clone(), |it| format!("{it} ? {call} : 0"));
        Some(format!("{ty} *const {name} = {value};"))
    }

    /// What comes before the loop that uses a buffer.
    pub(super) fn fill(&mut self, number: usize, scope: &Scope) -> Option<Code> {
        let (buffer, name) = (&self.design.buffers[number], self.buffer_name(number));
        let mut code = match buffer.role {
            Role::Expansion => Code::default(),
            _ => self.copy(number, 0, scope, |own, memory| format!("{own} = {memory};"))?,
        };
        let lengths = String::from_iter(
            buffer.dimensions.iter().map(|it| format!("[{}]", self.size_if_blocked(it))),
        );
        let declaration = format!("{} {name}{lengths}", self.value_type(buffer.node));
        match code
            .items
            .first_mut()
            .and_then(|it| Some((it.strip_prefix(&format!("{name} "))?.to_owned(), it)))
        {
            _ if buffer.role == Role::Panel => {}
            Some((value, first)) => *first = format!("{declaration} {value}"),
            None if lengths.is_empty() => code.items.insert(0, format!("{declaration} = 0;")),
            None => code.items.insert(0, format!("{declaration};")),
        }
        Some(code)
    }

    fn size_if_blocked(&mut self, dimension: &Dimension) -> String {
        if self.design.schedule.blocked().contains(&dimension.counter) {
            self.size(dimension.counter)
        } else {
            String::new()
        }
    }

    /// What comes after it.
    pub(super) fn drain(&mut self, number: usize, scope: &Scope) -> Option<Code> {
        match self.design.buffers[number].role {
            Role::Accumulator => {
                self.copy(number, 0, scope, |own, memory| format!("{memory} = {own};"))
            }
            _ => Some(Code::default()),
        }
    }

    /// The loops over a buffer's dimensions from this one on, around an assignment.
    fn copy(
        &mut self,
        number: usize,
        dimension: usize,
        scope: &Scope,
        assign: fn(&str, &str) -> String,
    ) -> Option<Code> {
        let buffer = &self.design.buffers[number];
        if let Some(Dimension { counter, .. }) = buffer.dimensions.get(dimension) {
            let contents =
                Contents { constraints: buffer.domain.clone(), basis: buffer.domain.clone() };
            let opening = self.open(&Level::points(*counter), &contents, scope)?;
            let inner = self.copy(number, dimension + 1, &opening.scope, assign)?;
            let body = self.supplied(vec![inner], &opening.scope)?;
            return self.close(opening, body);
        }
        let (memory, own) =
            (self.expression(buffer.statement, None, buffer.node, scope)?, self.element(number)?);
        let assignment = memory.wrapped(|memory| assign(&own, memory));
        let tests: Vec<Poly> = necessary(buffer.domain.clone(), &scope.known);
        let is_complete = assignment.needs.iter().all(|need| self.is_ready(*need, &scope.levels));
        if tests.is_empty() && is_complete {
            return Some(assignment);
        }
        let head =
            if tests.is_empty() { String::new() } else { format!("if ({})", self.test(&tests)?) };
        let code = self.supplied_late(assignment, scope)?;
        Some(if head.is_empty() && dimension > 0 {
            code
        } else {
            code.wrapped(|it| self.style.block(&head, it))
        })
    }
}

/// In parentheses, unless it is a single term.
fn operand(text: String) -> String {
    let mut depth = 0;
    let is_sum = text.chars().any(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0 && character == ' '
    });
    if is_sum { format!("({text})") } else { text }
}
