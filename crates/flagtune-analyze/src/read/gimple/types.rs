//! The types of GIMPLE's values.
//!
//! A dump declares variables by their typedef names, and defines neither typedefs, structures nor
//! globals. What it leaves out is inferred from the values that such a variable is used with.

use std::collections::HashMap;

use crate::graph::{Function, Kind, Type, Value, ValueId};

#[derive(Default)]
pub struct Types<'a> {
    declarations: HashMap<&'a str, Declaration<'a>>,
    /// Pairs of values that have one type.
    links: Vec<(ValueId, ValueId)>,
    /// A type's name, or the field or global that a value moves to or from.
    spellings: Vec<(ValueId, String)>,
}

#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    /// For an array, the type of an element.
    pub spelling: &'a str,
    /// The size of an array on the stack.
    pub stack_bytes: Option<u64>,
}

impl<'a> Types<'a> {
    /// Reads `double x`, `int a[3][4]` or `static int n = 1`.
    pub fn declare(&mut self, text: &'a str) {
        let text = text.split(" = ").next().unwrap_or(text);
        let text = text.split(" [value-expr").next().unwrap_or(text);
        let Some((spelling, declarator)) = text.rsplit_once(' ') else { return };
        let mut parts = declarator.split('[');
        let name = parts.next().unwrap_or(declarator);
        let element = spelled(spelling).bytes.filter(|_| !spelling.starts_with("static "));
        let stack_bytes = element.and_then(|element| {
            parts.try_fold(element, |bytes, length| {
                bytes.checked_mul(length.trim_end_matches(']').parse().ok()?)
            })
        });
        self.declarations.insert(name, Declaration { spelling, stack_bytes });
    }

    pub fn declaration(&self, name: &str) -> Option<Declaration<'a>> {
        self.declarations.get(name).copied()
    }

    pub fn link(&mut self, a: ValueId, b: ValueId) {
        self.links.push((a, b));
    }

    pub fn spell(&mut self, value: ValueId, spelling: &str) {
        self.spellings.push((value, spelling.trim_start_matches("const ").into()));
    }

    /// Gives types to values from this function's own code.
    fn infer_locally(&self, values: &mut [Value]) {
        self.apply(values, spelled);
        // Names come after links, since `value_type` may mean two things in one function.
        let meanings = meanings(self.known(values));
        self.apply(values, |spelling| meanings.get(spelling).copied().unwrap_or_default());
    }

    fn known<'s>(&'s self, values: &[Value]) -> impl Iterator<Item = (&'s str, Type)> {
        let typed =
            self.spellings.iter().map(|(value, spelling)| (spelling.as_str(), values[*value].ty));
        typed.filter(|(_, ty)| ty.bytes.is_some())
    }

    /// Gives each value the type of its spelling, and spreads that along the links.
    fn apply(&self, values: &mut [Value], meaning: impl Fn(&str) -> Type) {
        for (value, spelling) in &self.spellings {
            if values[*value].ty.bytes.is_none() {
                refine(&mut values[*value].ty, meaning(spelling));
            }
        }
        let mut neighbours = vec![Vec::new(); values.len()];
        for &(a, b) in &self.links {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        let mut pending: Vec<ValueId> = (0..values.len()).collect();
        while let Some(value) = pending.pop() {
            let ty = values[value].ty;
            pending.extend(neighbours[value].iter().filter(|&&it| refine(&mut values[it].ty, ty)));
        }
    }
}

/// Gives a type to each value that has none and can be tied to one that has.
pub fn infer(functions: &mut [Function], types: &[Types]) {
    for (function, types) in functions.iter_mut().zip(types) {
        types.infer_locally(&mut function.values);
    }
    // A typedef or a global means the same throughout a unit. A field or a member type need not.
    let is_global = |name: &str| !name.starts_with('.') && !name.ends_with("type");
    let known =
        types.iter().zip(&*functions).flat_map(|(types, function)| types.known(&function.values));
    let meanings = meanings(known.filter(|(name, _)| is_global(name)));
    for (function, types) in functions.iter_mut().zip(types) {
        types.apply(&mut function.values, |spelling| {
            meanings.get(spelling).copied().unwrap_or_default()
        });
    }
}

/// The type for each spelling, which is unknown where the evidence conflicts.
fn meanings<'s>(evidence: impl Iterator<Item = (&'s str, Type)>) -> HashMap<&'s str, Type> {
    let mut meanings = HashMap::new();
    for (spelling, ty) in evidence {
        let meaning = meanings.entry(spelling).or_insert(ty);
        if *meaning != ty {
            *meaning = Type::default();
        }
    }
    meanings
}

/// Whether `evidence` added to what was known.
fn refine(ty: &mut Type, evidence: Type) -> bool {
    let knowledge = |ty: Type| (ty.bytes.is_some(), ty.kind != Kind::Other);
    let adds = ty.bytes.is_none() && knowledge(evidence) > knowledge(*ty);
    if adds {
        *ty = evidence;
    }
    adds
}

/// The type with this name in C, C++ or Fortran.
pub fn spelled(spelling: &str) -> Type {
    let qualifiers = ["const", "volatile", "restrict", "static", "register", "atomic"];
    let words: Vec<_> = spelling.split(' ').filter(|word| !qualifiers.contains(word)).collect();
    if words.last().is_some_and(|last| last.ends_with(['*', '&'])) || spelling.contains("(*") {
        return Type::POINTER;
    }
    match words.as_slice() {
        ["complex", parts @ ..] => Type { lanes: None, ..scalar(parts).vector(2) },
        [first, lane @ ..] if let Some(lanes) = number_in(first, "vector(", ")") => {
            scalar(lane).vector(lanes)
        }
        words => scalar(words),
    }
}

fn scalar(words: &[&str]) -> Type {
    let has = |word| words.contains(&word);
    let &[.., last] = words else { return Type::default() };
    let (kind, bytes) = match last.trim_start_matches('_') {
        _ if has("struct") || has("union") => return Type::default(),
        "double" => (Kind::Float, if has("long") { 16 } else { 8 }),
        "float" => (Kind::Float, 4),
        "char" | "Bool" | "bool" => (Kind::Integer, 1),
        _ if has("__int128") => (Kind::Integer, 16),
        "int" | "unsigned" | "short" if has("short") => (Kind::Integer, 2),
        "int" | "unsigned" | "long" => (Kind::Integer, if has("long") { 8 } else { 4 }),
        "sizetype" | "ssizetype" | "size_t" | "ssize_t" | "size_type" | "ptrdiff_t"
        | "intptr_t" | "uintptr_t" => (Kind::Integer, 8),
        name => return sized_by_name(name).unwrap_or_default(),
    };
    Type::scalar(kind, bytes)
}

/// A type such as `real(kind=8)`, `uint16_t` or `<unnamed-unsigned:24>`.
fn sized_by_name(name: &str) -> Option<Type> {
    let bits_in_units = [
        ("real(kind=", ")", Kind::Float, 8),
        ("complex(kind=", ")", Kind::Float, 16),
        ("integer(kind=", ")", Kind::Integer, 8),
        ("logical(kind=", ")", Kind::Integer, 8),
        ("character(kind=", ")", Kind::Integer, 8),
        ("Float", "", Kind::Float, 1),
        ("int", "_t", Kind::Integer, 1),
        ("uint", "_t", Kind::Integer, 1),
        ("<unnamed-signed:", ">", Kind::Integer, 1),
        ("<unnamed-unsigned:", ">", Kind::Integer, 1),
        ("<signed-boolean:", ">", Kind::Integer, 1),
    ];
    bits_in_units.into_iter().find_map(|(prefix, suffix, kind, bits)| {
        Some(Type::scalar(kind, number_in(name, prefix, suffix)?.checked_mul(bits)?.div_ceil(8)))
    })
}

fn number_in(text: &str, prefix: &str, suffix: &str) -> Option<u64> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
}
