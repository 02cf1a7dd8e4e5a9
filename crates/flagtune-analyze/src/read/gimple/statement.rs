//! GIMPLE's statements.

use super::Reader;
use super::reference::{Reference, wrapped};
use crate::graph::{
    Callee, Instruction, Kind, Location, Operand, Operation, Operator, Relation, Term, Transfer,
    Type, ValueId,
};
use crate::read::builtin;
use crate::read::text::{fields, leading_group, split_at_word, trailing_parentheses, words};

/// An operation and its operands.
type Action = (Operation, Vec<Operand>);

impl Reader<'_> {
    /// Reads one line of a block, from which locations have been taken.
    pub(super) fn statement(&mut self, line: &str, location: Option<Location>) {
        if let Some(comment) = line.strip_prefix("# ") {
            self.phi(comment);
            return;
        }
        // Notes such as `[tail call]` follow the semicolon.
        let text = line.rsplit_once(';').map_or(line, |(text, _)| text);
        let silent = ["", "else", "GIMPLE_NOP"].contains(&text)
            || ["goto <", "//"].iter().any(|start| text.starts_with(start))
            || text.ends_with(':')
            || text.contains("{CLOBBER");
        if silent {
            return;
        }
        let assignment = split_at_word(text, |word| {
            matches!(word, "=" | "={v}" | "={nt}").then(|| word == "={v}")
        });
        let (target, volatile, source) = assignment.unwrap_or(("", false, text));
        let result = self.register(target);
        let action = if let Some(control) = self.control(text) {
            Some(control)
        } else if let Some((callee, arguments)) = call(source) {
            let Some(call) = self.call(callee, arguments) else { return };
            Some(call)
        } else if let Some(result) = result {
            self.expression(result, source, volatile)
        } else {
            self.store(target, source, volatile)
        };
        let (operation, operands) = action.unwrap_or((Operation::Other, Vec::new()));
        self.builder.block().instructions.push(Instruction {
            result,
            operation,
            operands,
            location,
        });
    }

    /// Reads `i_1 = PHI <0(2), i_7(3)>`.
    fn phi(&mut self, text: &str) -> Option<()> {
        let (target, arguments) = text.split_once(" = PHI <")?;
        let result = self.register(target)?;
        let arguments =
            fields(arguments.strip_suffix('>')?).into_iter().filter_map(trailing_parentheses);
        let incoming: Vec<_> =
            arguments.map(|(operand, from)| (from, self.operand(operand))).collect();
        for &(_, operand) in &incoming {
            self.same_type(result, operand);
        }
        self.builder.add_phi(result, incoming);
        Some(())
    }

    fn control(&mut self, text: &str) -> Option<Action> {
        let (keyword, rest) = text.split_once(' ').unwrap_or((text, ""));
        Some(match keyword {
            "if" => {
                let (left, relation, right) = split_at_word(leading_group(rest, '(')?.0, relation)?;
                let operands = self.operands([left, right]);
                if let Some(left) = operands[0].value() {
                    self.same_type(left, operands[1]);
                }
                (Operation::Branch(Some(relation)), operands)
            }
            "switch" => (Operation::Switch, vec![self.operand(leading_group(rest, '(')?.0)]),
            "goto" => (Operation::Switch, vec![self.operand(rest)]),
            "return" => (Operation::Return, self.plain_operand(rest).into_iter().collect()),
            _ if keyword.starts_with("__asm__") => (Operation::Other, Vec::new()),
            _ => return None,
        })
    }

    fn call(&mut self, callee: &str, arguments: &str) -> Option<Action> {
        let arguments = self.operands(fields(arguments));
        let operation = if callee.starts_with("OBJ_TYPE_REF") || self.register(callee).is_some() {
            Operation::Call(Callee::Indirect)
        } else {
            builtin::call(&mut self.builder, callee, &arguments)?
        };
        Some((operation, arguments))
    }

    /// Reads what is assigned to a register.
    fn expression(&mut self, result: ValueId, text: &str, volatile: bool) -> Option<Action> {
        if let Some((left, operator, right)) = split_at_word(text, operator) {
            let operands = self.operands([left, right]);
            self.relate_types(result, operator, [operands[0], operands[1]]);
            return Some((Operation::Binary(operator), operands));
        }
        if let Some((left, relation, right)) = split_at_word(text, relation) {
            return Some((Operation::Compare(relation), self.operands([left, right])));
        }
        if let Some(operand) = self.plain_operand(text) {
            self.same_type(result, operand);
            return Some((Operation::Convert, vec![operand]));
        }
        if let Some(operand) = leading_group(text, '(').and_then(|(_, rest)| rest.strip_prefix(' '))
        {
            return Some((Operation::Convert, vec![self.operand(operand)]));
        }
        if let Some(negated) = text.strip_prefix('-') {
            let operand = self.operand(negated);
            self.same_type(result, operand);
            return Some((
                Operation::Sum(vec![Term { operand, scale: Operand::Integer(-1) }]),
                Vec::new(),
            ));
        }
        if let Some(place) = text.strip_prefix('&') {
            return Some((Operation::Sum(self.reference(place)?.address), Vec::new()));
        }
        // Fortran's array sections are nearly always contiguous, and else no stride would be known.
        if text.ends_with(".dim[0].stride") {
            return Some((Operation::Convert, vec![Operand::Integer(1)]));
        }
        if let Some(operands) = self.pure_operands(text) {
            return Some((Operation::Pure, operands));
        }
        let from = self.reference(text)?;
        Some((self.transfer(Some(from), None, result, volatile), Vec::new()))
    }

    /// The inputs of `~a`, `a ? b : c`, `MAX_EXPR <a, b>` or a part of a register.
    fn pure_operands(&mut self, text: &str) -> Option<Vec<Operand>> {
        if let Some((_, inner, _)) = wrapped(text) {
            let inner = leading_group(inner, '(').map_or(inner, |(inner, _)| inner);
            return self.plain_operand(inner).map(|operand| vec![operand]);
        }
        let parts = match words(text)[..] {
            [single] => vec![single.strip_prefix(['~', '!'])?],
            [.., condition, "?", a, ":", b] => vec![condition, a, b],
            [name, arguments] if name.ends_with("_EXPR") => {
                fields(leading_group(arguments, '<')?.0)
            }
            [name, operand] if name.starts_with('[') => vec![operand],
            _ => return None,
        };
        Some(self.operands(parts))
    }

    fn store(&mut self, target: &str, source: &str, volatile: bool) -> Option<Action> {
        let to = self.reference(target)?;
        let stored = if source.starts_with('&') {
            Some(self.operand(source))
        } else {
            self.plain_operand(source)
        };
        let from = if stored.is_none() { Some(self.reference(source)?) } else { None };
        let value = stored.and_then(Operand::value).unwrap_or_else(|| {
            // A pointer constant is written as `0B`.
            let pointer = stored.is_some() && source.ends_with('B');
            self.builder.unknown(if pointer { Type::POINTER } else { Type::default() })
        });
        Some((self.transfer(from, Some(to), value, volatile), stored.into_iter().collect()))
    }

    fn transfer(
        &mut self,
        from: Option<Reference>,
        to: Option<Reference>,
        value: ValueId,
        volatile: bool,
    ) -> Operation {
        let [from, to] = [from, to].map(|place| {
            let place = place?;
            self.types.spell(value, place.spelling.split('[').next().unwrap_or_default());
            Some(place.address)
        });
        Operation::Memory(Transfer { from, to, value, volatile })
    }

    fn operands<'t>(&mut self, texts: impl IntoIterator<Item = &'t str>) -> Vec<Operand> {
        texts.into_iter().map(|text| self.operand(text)).collect()
    }

    /// Records what a binary operation says of types that are hidden by typedefs.
    fn relate_types(&mut self, result: ValueId, operator: Operator, [left, right]: [Operand; 2]) {
        let kind =
            |operand: Operand| operand.value().map(|it| self.builder.function.values[it].ty.kind);
        let [result_kind, left_kind, right_kind] = [Operand::Value(result), left, right].map(kind);
        // An integer may be the difference of two pointers.
        let of_pointers = result_kind == Some(Kind::Integer) && left_kind != Some(Kind::Integer);
        if operator != Operator::Subtract || !of_pointers {
            self.same_type(result, left);
        }
        // An offset or a shift count need not have the type of the result.
        if matches!(operator, Operator::Multiply | Operator::Divide)
            || right_kind == Some(Kind::Float)
        {
            self.same_type(result, right);
        }
    }

    fn same_type(&mut self, value: ValueId, operand: Operand) {
        if let Some(other) = operand.value() {
            self.types.link(value, other);
        }
    }
}

/// Splits `callee (arguments)`.
fn call(text: &str) -> Option<(&str, &str)> {
    let (callee, arguments) = trailing_parentheses(text)?;
    Some((callee.strip_suffix(' ').filter(|callee| !callee.ends_with("__complex__"))?, arguments))
}

fn operator(word: &str) -> Option<Operator> {
    Some(match word {
        "+" | "w+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" | "w*" => Operator::Multiply,
        "<<" => Operator::ShiftLeft,
        "&" | "|" | "^" | ">>" | "r<<" | "r>>" | "h*" | "&&" | "||" => Operator::Other,
        _ if word.starts_with('/') => Operator::Divide,
        _ if word.starts_with('%') => Operator::Other,
        _ => return None,
    })
}

fn relation(word: &str) -> Option<Relation> {
    Some(match word {
        "==" => Relation::Equal,
        "!=" => Relation::Unequal,
        "<" => Relation::Less,
        "<=" => Relation::AtMost,
        ">" => Relation::Greater,
        ">=" => Relation::AtLeast,
        "u<" | "u<=" | "u>" | "u>=" | "u==" | "<>" | "ord" | "unord" => Relation::Other,
        _ => return None,
    })
}
