//! GIMPLE's operands and references to memory.

use super::Reader;
use super::types::spelled;
use crate::graph::{Kind, Operand, Term, Type, Value, ValueId};
use crate::read::text::{MAX_NESTING, fields, integer, leading_group};

/// A place in memory.
pub struct Reference {
    pub address: Vec<Term>,
    /// The name of its type, or a name shared by places of its type.
    pub spelling: String,
}

impl Reader<'_> {
    /// The value for a single-assignment name such as `_3`, `i_12` or `n_5(D)`.
    pub(super) fn register(&mut self, text: &str) -> Option<ValueId> {
        let name = text.trim_end_matches("(ab)").trim_end_matches("(D)");
        let (variable, version) = name.rsplit_once('_')?;
        version.parse::<u32>().ok()?;
        let declaration =
            self.types.declaration(name).or_else(|| self.types.declaration(variable))?;
        Some(self.declared(name, text.contains("(D)").then_some(variable), declaration.spelling))
    }

    fn declared(&mut self, name: &str, parameter: Option<&str>, spelling: &str) -> ValueId {
        let next = self.builder.function.values.len();
        let value = self.builder.named(name, || Value {
            ty: spelled(spelling),
            name: parameter.and_then(source_name),
            ..Value::default()
        });
        if value == next {
            self.types.spell(value, spelling);
        }
        value
    }

    /// A register or a constant, as opposed to a reference.
    pub(super) fn plain_operand(&mut self, text: &str) -> Option<Operand> {
        if let Some(register) = self.register(text) {
            return Some(Operand::Value(register));
        }
        let digits = text.trim_end_matches("(OVF)");
        if let Some(constant) = integer(digits.trim_end_matches('B')) {
            return Some(Operand::Integer(constant));
        }
        let magnitude = text.trim_start_matches(['-', '+', ' ']);
        let real = magnitude.starts_with(|first: char| first.is_ascii_digit())
            || matches!(magnitude, "Inf" | "Nan")
            || text.starts_with("__complex__");
        let kind = if real { Kind::Float } else { Kind::Other };
        (real || text.starts_with(['{', '"']))
            .then(|| Operand::Value(self.builder.unknown(Type { kind, ..Type::default() })))
    }

    pub(super) fn operand(&mut self, text: &str) -> Operand {
        self.nested_operand(text, 0)
    }

    fn nested_operand(&mut self, text: &str, depth: usize) -> Operand {
        if let Some(operand) = self.plain_operand(text) {
            return operand;
        }
        match text.strip_prefix('&').and_then(|place| self.nested_reference(place, depth + 1)) {
            Some(place) => self.builder.constant_address(place.address),
            None => Operand::Value(self.builder.unknown(Type::default())),
        }
    }

    pub(super) fn reference(&mut self, text: &str) -> Option<Reference> {
        self.nested_reference(text, 0)
    }

    fn nested_reference(&mut self, text: &str, depth: usize) -> Option<Reference> {
        if depth > MAX_NESTING {
            return None;
        }
        let (mut place, mut path) = self.whole_object(text, depth)?;
        while !path.is_empty() {
            // The dump gives no offsets or element sizes, so each becomes an unknown constant.
            if let Some((index, rest)) = leading_group(path, '[') {
                place.spelling.truncate(place.spelling.floor_char_boundary(256));
                place.spelling.push_str("[]");
                let scale = self.layout_constant(&place.spelling);
                place.address.push(Term { operand: self.nested_operand(index, depth + 1), scale });
                path = leading_group(rest, '{').map_or(rest, |(_, rest)| rest);
            } else {
                let field = path.strip_prefix("->").or_else(|| path.strip_prefix('.'))?;
                let (field, rest) = field.split_at(field.find('[').unwrap_or(field.len()));
                place.spelling = format!(".{field}");
                place.address.push(self.layout_constant(&place.spelling).into());
                path = rest;
            }
        }
        Some(place)
    }

    /// The object at the start of a reference, and the fields and subscripts that follow.
    fn whole_object<'t>(&mut self, text: &'t str, depth: usize) -> Option<(Reference, &'t str)> {
        if let Some(rest) = text.strip_prefix("MEM").filter(|rest| rest.starts_with([' ', '['])) {
            return self.memory(rest.trim_start(), depth);
        }
        if let Some((wrapper, inner, path)) = wrapped(text) {
            let mut place = self.nested_reference(inner, depth + 1)?;
            if wrapper != "REALPART_EXPR" && !wrapper.is_empty() {
                place.address.push(self.layout_constant(wrapper).into());
            }
            if !wrapper.is_empty() {
                place.spelling =
                    place.spelling.replacen("complex ", "", 1).replacen("complex(", "real(", 1);
            }
            return Some((place, path));
        }
        let (name, path) = split_name(text.trim_start_matches('*'))?;
        if let Some(pointer) = self.register(name) {
            if !text.starts_with('*') && !path.starts_with("->") {
                return None;
            }
            self.builder.function.values[pointer].ty = Type::POINTER;
            let variable = name.split('(').next()?;
            let declaration = self.types.declaration(variable);
            let declaration =
                declaration.or_else(|| self.types.declaration(variable.rsplit_once('_')?.0))?;
            let address = vec![Operand::Value(pointer).into()];
            return Some((
                Reference { address, spelling: pointee(declaration.spelling).into() },
                path,
            ));
        }
        let declaration = self.types.declaration(name);
        let object = self.builder.named(&format!("&{name}"), || Value {
            ty: Type::POINTER,
            name: source_name(name),
            stack_bytes: declaration.and_then(|it| it.stack_bytes),
            constant: None,
        });
        let spelling = declaration.map_or_else(|| format!("@{name}"), |it| it.spelling.into());
        Some((Reference { address: vec![Operand::Value(object).into()], spelling }, path))
    }

    /// Reads what follows `MEM`: `<double> [(struct P *)p_1 + i_2 * 8 + 16B]`.
    fn memory<'t>(&mut self, text: &'t str, depth: usize) -> Option<(Reference, &'t str)> {
        let (accessed, text) =
            leading_group(text, '<').map_or((None, text), |(ty, rest)| (Some(ty), rest));
        let (inside, path) = leading_group(text.trim_start(), '[')?;
        let (cast, sum) = leading_group(inside, '(')?;
        let mut address = Vec::new();
        if sum.starts_with("&MEM") {
            address.push(self.nested_operand(sum, depth + 1).into());
        } else {
            for term in sum.split(" + ") {
                let (operand, scale) = term.split_once(" * ").unwrap_or((term, "1"));
                let operand = self.nested_operand(operand, depth + 1);
                address.push(Term { operand, scale: Operand::Integer(integer(scale)?) });
            }
        }
        Some((Reference { address, spelling: accessed.unwrap_or(pointee(cast)).into() }, path))
    }

    fn layout_constant(&mut self, name: &str) -> Operand {
        Operand::Value(self.builder.named(&format!("layout {name}"), Value::default))
    }
}

/// Splits `(inner)path`, `REALPART_EXPR <inner>path` and the like into wrapper, inner and path.
pub fn wrapped(text: &str) -> Option<(&str, &str, &str)> {
    if let Some(rest) = text.strip_prefix("VIEW_CONVERT_EXPR") {
        let (inner, path) = leading_group(leading_group(rest, '<')?.1, '(')?;
        return Some(("", inner, path));
    }
    if let Some((inner, path)) = leading_group(text, '(') {
        return Some(("", inner, path));
    }
    let (wrapper, rest) = text.split_once(' ')?;
    let (arguments, path) = leading_group(rest, '<')?;
    let inner = *fields(arguments).first()?;
    match wrapper {
        "REALPART_EXPR" | "IMAGPART_EXPR" => Some((wrapper, inner, path)),
        "BIT_FIELD_REF" => Some((arguments.strip_prefix(inner)?, inner, path)),
        _ => None,
    }
}

/// Splits off a leading name. A dot is part of it before a digit, as in `D.123` or `a.0_4(D)`.
fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(path) = text.strip_prefix("<retval>") {
        return Some(("<retval>", path));
    }
    let ends = |&(at, character): &(usize, char)| match character {
        '.' => at > 0 && !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()),
        _ => !character.is_alphanumeric() && !"_$()".contains(character),
    };
    let end = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    (end > 0).then(|| text.split_at(end))
}

fn pointee(pointer: &str) -> &str {
    pointer.rfind(['*', '&']).map_or(pointer, |at| pointer[..at].trim_end())
}

/// `name`, unless the compiler made it up.
fn source_name(name: &str) -> Option<String> {
    (!name.is_empty() && !name.contains(['.', '$', '<'])).then(|| name.into())
}
