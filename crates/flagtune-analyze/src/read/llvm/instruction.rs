//! LLVM's instructions.

use std::rc::Rc;

use super::layout::{Layout, Parts};
use super::{Reader, global_name};
use crate::graph::{
    Callee, EdgeKind, Instruction, Kind, Operand, Operation, Operator, Relation, Term, Transfer,
    Type, Value, ValueId,
};
use crate::read::builtin;
use crate::read::text::{MAX_NESTING, fields, integer, leading_group, trailing_parentheses, words};

/// An operation, its operands and the type of its result.
type Action = (Operation, Vec<Operand>, Type);

impl<'a> Reader<'a, '_> {
    pub(super) fn parameter(&mut self, text: &'a str) {
        let Some(name) = words(text).last().and_then(|name| name.strip_prefix('%')) else { return };
        // Rust passes a slice `a` as `a.0` and `a.1`.
        let value = Value {
            ty: self.ty(text),
            name: source_name(name.trim_end_matches(".0")),
            ..Value::default()
        };
        self.builder.named(&format!("%{name}"), || value);
    }

    pub(super) fn instruction(&mut self, text: &'a str) {
        let (attachments, mut parts): (Vec<_>, Vec<_>) =
            fields(text).into_iter().partition(|part| part.starts_with('!'));
        let attached = |key| attachments.iter().find_map(|it| it.strip_prefix(key));
        if let Some(id) = attached("!llvm.loop ") {
            self.builder.block().loop_start = self.metadata.loop_start(id);
        }
        let Some(first) = parts.first_mut() else { return };
        let assignment = first.split_once(" = ").filter(|_| first.starts_with('%'));
        let result = assignment.map(|(name, _)| self.builder.named(name, Value::default));
        let statement = assignment.map_or(*first, |(_, statement)| statement);
        let statement = ["tail ", "musttail ", "notail "]
            .iter()
            .fold(statement, |it, prefix| it.trim_start_matches(prefix));
        let (opcode, rest) = statement.split_once(' ').unwrap_or((statement, ""));
        *first = rest;

        self.edges(opcode, &parts);
        let action = match (opcode, result) {
            ("phi", Some(result)) => return self.phi(result, &parts),
            ("alloca", Some(result)) => return self.local(result, &parts),
            ("br", _) if parts.len() == 1 => return,
            ("unreachable" | "landingpad", _) => return,
            ("call" | "invoke", _) => match self.call(rest) {
                None => return,
                call => call,
            },
            ("load" | "store" | "atomicrmw" | "cmpxchg", _) => {
                self.transfer(opcode, &parts, result)
            }
            _ => self.action(opcode, &parts),
        };
        let (operation, operands, ty) =
            action.unwrap_or((Operation::Other, Vec::new(), Type::default()));
        if let Some(result) = result {
            self.builder.function.values[result].ty = ty;
        }
        let location = attached("!dbg ").and_then(|id| self.metadata.location(id));
        self.builder.block().instructions.push(Instruction {
            result,
            operation,
            operands,
            location,
        });
    }

    fn edges(&mut self, opcode: &str, parts: &[&str]) {
        if !matches!(opcode, "br" | "switch" | "indirectbr" | "invoke" | "callbr") {
            return;
        }
        let targets = parts.iter().flat_map(|part| part.split("label %").skip(1));
        for (position, target) in targets.enumerate() {
            let kind = match (opcode, position) {
                ("br", 0) if parts.len() > 1 => EdgeKind::WhenTrue,
                ("indirectbr", _) | ("invoke", 1) => EdgeKind::Abnormal,
                _ => EdgeKind::Plain,
            };
            let label = words(target).first().copied().unwrap_or_default();
            self.builder.add_edge(label.trim_end_matches([',', ']']), kind);
        }
    }

    /// Reads `i64 [ 0, %entry ], [ %next, %body ]`.
    fn phi(&mut self, result: ValueId, parts: &[&'a str]) {
        self.builder.function.values[result].ty = self.ty(parts[0]);
        let incoming = parts.iter().filter_map(|part| {
            let pair = fields(leading_group(words(part).last()?, '[')?.0);
            Some((pair.get(1)?.strip_prefix('%')?, self.operand(pair[0])))
        });
        let incoming = incoming.collect();
        self.builder.add_phi(result, incoming);
    }

    fn local(&mut self, result: ValueId, parts: &[&'a str]) {
        let fixed = parts.get(1).is_none_or(|part| part.starts_with("align"));
        let stack_bytes = self.ty(parts[0]).bytes.filter(|_| fixed);
        self.builder.function.values[result] =
            Value { ty: Type::POINTER, stack_bytes, ..Value::default() };
    }

    /// `None` for a call that generates no code.
    fn call(&mut self, text: &'a str) -> Option<Action> {
        let ty = self.ty(text);
        let named = words(text).into_iter().filter(|word| word.starts_with(['@', '%']));
        let Some((callee, arguments)) = named.filter_map(trailing_parentheses).next() else {
            return Some((Operation::Other, Vec::new(), ty));
        };
        let arguments = self.operands(&fields(arguments));
        let operation = if callee.starts_with('@') {
            builtin::call(&mut self.builder, &global_name(callee), &arguments)?
        } else {
            Operation::Call(Callee::Indirect)
        };
        Some((operation, arguments, ty))
    }

    fn transfer(
        &mut self,
        opcode: &str,
        parts: &[&'a str],
        result: Option<ValueId>,
    ) -> Option<Action> {
        let updates = !matches!(opcode, "load" | "store");
        let (pointer, data) =
            if updates { (parts[0], *parts.get(1)?) } else { (*parts.get(1)?, parts[0]) };
        let volatile = updates || data.starts_with("volatile") || data.starts_with("atomic");
        let ty = self.ty(data);
        let address = vec![self.operand(pointer).into()];
        let stored = (opcode != "load").then(|| self.operand(data));
        let transfer = Transfer {
            from: (opcode != "store").then(|| address.clone()),
            to: stored.map(|_| address),
            value: result.unwrap_or_else(|| self.builder.unknown(ty)),
            volatile,
        };
        Some((Operation::Memory(transfer), stored.into_iter().collect(), ty))
    }

    fn action(&mut self, opcode: &str, parts: &[&'a str]) -> Option<Action> {
        let first = parts[0];
        let mut ty = self.ty(first);
        let (operation, inputs) = match opcode {
            "getelementptr" => {
                return Some((Operation::Sum(self.element(parts, 0)?), Vec::new(), Type::POINTER));
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp"
            | "sitofp" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast" => {
                let (source, target) = first.rsplit_once(" to ")?;
                return Some((Operation::Convert, vec![self.operand(source)], self.ty(target)));
            }
            "freeze" => (Operation::Convert, parts),
            "icmp" | "fcmp" => {
                ty = Type::scalar(Kind::Integer, 1);
                let predicate = first.trim_start_matches("samesign ").split(' ').next()?;
                (
                    Operation::Compare(if opcode == "icmp" {
                        relation(predicate)
                    } else {
                        Relation::Other
                    }),
                    parts,
                )
            }
            "select" => {
                ty = self.ty(parts.get(1)?);
                (Operation::Pure, parts)
            }
            "extractvalue" | "extractelement" => {
                let index = parts.get(1).and_then(|index| integer(index));
                ty = self
                    .layout(first)
                    .and_then(|whole| Some(part(&whole, index)?.1.ty))
                    .unwrap_or_default();
                (Operation::Pure, parts)
            }
            "fneg" | "insertvalue" | "insertelement" | "shufflevector" => (Operation::Pure, parts),
            "br" => (Operation::Branch(None), &parts[..1]),
            "switch" | "indirectbr" => (Operation::Switch, &parts[..1]),
            "ret" => (Operation::Return, &parts[..1]),
            _ => (Operation::Binary(operator(opcode, first)?), parts.get(..2)?),
        };
        Some((operation, self.operands(inputs), ty))
    }

    /// Reads the fields of a `getelementptr`: a type, a pointer, and indices.
    fn element(&mut self, parts: &[&'a str], depth: usize) -> Option<Vec<Term>> {
        let &[ty, base, first, ref indices @ ..] = parts else { return None };
        let step = |operand, layout: &Layout| Term {
            operand,
            scale: Operand::Integer(layout.bytes.cast_signed()),
        };
        let mut layout = self.layout(ty)?;
        let mut terms = vec![
            self.nested_operand(base, depth).into(),
            step(self.nested_operand(first, depth), &layout),
        ];
        for index in indices {
            let operand = self.nested_operand(index, depth);
            let constant = if let Operand::Integer(index) = operand { Some(index) } else { None };
            let (offset, inner) = part(&layout, constant)?;
            terms.push(
                offset
                    .map_or(step(operand, &inner), |it| Operand::Integer(it.cast_signed()).into()),
            );
            layout = inner;
        }
        Some(terms)
    }

    fn operands(&mut self, texts: &[&'a str]) -> Vec<Operand> {
        texts.iter().map(|text| self.operand(text)).collect()
    }

    /// The operand among the type, flags and attributes in `text`.
    fn operand(&mut self, text: &'a str) -> Operand {
        self.nested_operand(text, 0)
    }

    fn nested_operand(&mut self, text: &'a str, depth: usize) -> Operand {
        let words = words(text);
        let ordering = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
        let last = words.iter().rfind(|word| !ordering.contains(word)).copied().unwrap_or_default();
        if let Some(constant) = integer(last) {
            return Operand::Integer(constant);
        }
        if depth < MAX_NESTING
            && words.contains(&"getelementptr")
            && let Some((list, _)) = leading_group(last, '(')
            && let Some(parts) = self.element(&fields(list), depth + 1)
        {
            return self.builder.constant_address(parts);
        }
        Operand::Value(match last.split_at_checked(1) {
            Some(("%", _)) => self.builder.named(last, Value::default),
            Some(("@", name)) => self.builder.named(last, || Value {
                ty: Type::POINTER,
                name: source_name(name),
                ..Value::default()
            }),
            _ => self.builder.unknown(Type::default()),
        })
    }

    /// The first type among the words of `text`.
    fn layout(&mut self, text: &'a str) -> Option<Rc<Layout>> {
        words(text).into_iter().find_map(|word| self.layouts.get(word))
    }

    fn ty(&mut self, text: &'a str) -> Type {
        self.layout(text).map(|layout| layout.ty).unwrap_or_default()
    }
}

/// An element, or a field with its offset.
fn part(whole: &Layout, index: Option<i64>) -> Option<(Option<u64>, Rc<Layout>)> {
    match &whole.parts {
        Parts::None => None,
        Parts::Elements(element) => Some((None, Rc::clone(element))),
        Parts::Fields(fields) => {
            let (offset, field) = fields.get(usize::try_from(index?).ok()?)?;
            Some((Some(*offset), Rc::clone(field)))
        }
    }
}

/// `name`, unless the compiler made it up or mangled it.
fn source_name(name: &str) -> Option<String> {
    let plain = name.starts_with(|first: char| first.is_ascii_alphabetic()) && !name.contains('.');
    plain.then(|| name.into())
}

fn operator(opcode: &str, flags: &str) -> Option<Operator> {
    Some(match opcode {
        "add" | "fadd" => Operator::Add,
        "or" if flags.starts_with("disjoint") => Operator::Add,
        "sub" | "fsub" => Operator::Subtract,
        "mul" | "fmul" => Operator::Multiply,
        "udiv" | "sdiv" | "fdiv" => Operator::Divide,
        "shl" => Operator::ShiftLeft,
        "and" | "or" | "xor" | "lshr" | "ashr" | "urem" | "srem" | "frem" => Operator::Other,
        _ => return None,
    })
}

fn relation(predicate: &str) -> Relation {
    match predicate.trim_start_matches(['s', 'u']) {
        "eq" => Relation::Equal,
        "ne" => Relation::Unequal,
        "lt" => Relation::Less,
        "le" => Relation::AtMost,
        "gt" => Relation::Greater,
        "ge" => Relation::AtLeast,
        _ => Relation::Other,
    }
}
