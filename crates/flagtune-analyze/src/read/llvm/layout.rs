//! The sizes of LLVM's types and the offsets of their parts, on a 64-bit target.

use std::collections::HashMap;
use std::rc::Rc;

use crate::graph::{Kind, Type};
use crate::read::text::{MAX_NESTING, fields, leading_group};

pub struct Layout {
    pub ty: Type,
    pub bytes: u64,
    alignment: u64,
    pub parts: Parts,
}

pub enum Parts {
    None,
    Elements(Rc<Layout>),
    /// Each with its offset.
    Fields(Vec<(u64, Rc<Layout>)>),
}

pub struct Layouts<'a> {
    definitions: HashMap<&'a str, &'a str>,
    known: HashMap<&'a str, Option<Rc<Layout>>>,
}

impl<'a> Layouts<'a> {
    pub fn new(dump: &'a str) -> Self {
        let named = dump.lines().filter(|line| line.starts_with('%'));
        let definitions = named.filter_map(|line| line.split_once(" = type ")).collect();
        Self { definitions, known: HashMap::new() }
    }

    /// The layout of a type, or `None` if `text` is not one.
    pub fn get(&mut self, text: &'a str) -> Option<Rc<Layout>> {
        self.nested(text, 0)
    }

    fn nested(&mut self, text: &'a str, depth: usize) -> Option<Rc<Layout>> {
        if let Some(known) = self.known.get(text) {
            return known.clone();
        }
        if depth > 4 * MAX_NESTING {
            return None;
        }
        let layout = match self.definitions.get(text) {
            Some(definition) => self.nested(definition, depth + 1),
            None => self.lay_out(text, depth + 1).map(Rc::new),
        };
        self.known.insert(text, layout.clone());
        layout
    }

    fn lay_out(&mut self, text: &'a str, depth: usize) -> Option<Layout> {
        if let Some((list, _)) = leading_group(text.trim_start_matches('<'), '{') {
            return self.structure(list, text.starts_with('<'), depth);
        }
        if let Some((inside, _)) = leading_group(text, '[').or_else(|| leading_group(text, '<')) {
            let (length, element) = inside.trim_start_matches("vscale x ").split_once(" x ")?;
            let (length, element) = (length.parse().ok()?, self.nested(element, depth)?);
            let bytes = element.bytes.checked_mul(length)?;
            let (ty, alignment) = if text.starts_with('<') {
                (element.ty.vector(length), bytes.max(1).checked_next_power_of_two()?)
            } else {
                (Type::scalar(Kind::Other, bytes), element.alignment)
            };
            return Some(Layout { ty, bytes, alignment, parts: Parts::Elements(element) });
        }
        let (kind, bytes) = match text {
            "ptr" => (Kind::Pointer, 8),
            "half" | "bfloat" => (Kind::Float, 2),
            "float" => (Kind::Float, 4),
            "double" => (Kind::Float, 8),
            "x86_fp80" | "fp128" | "ppc_fp128" => (Kind::Float, 16),
            _ => {
                (Kind::Integer, u64::from(text.strip_prefix('i')?.parse::<u32>().ok()?).div_ceil(8))
            }
        };
        let padded = bytes.next_power_of_two();
        Some(Layout {
            ty: Type::scalar(kind, bytes),
            bytes: padded,
            alignment: padded.min(16),
            parts: Parts::None,
        })
    }

    fn structure(&mut self, list: &'a str, packed: bool, depth: usize) -> Option<Layout> {
        let (mut end, mut alignment, mut parts) = (0u64, 1, Vec::new());
        for field in fields(list) {
            let field = self.nested(field, depth)?;
            let field_alignment = if packed { 1 } else { field.alignment };
            let offset = end.checked_next_multiple_of(field_alignment)?;
            end = offset.checked_add(field.bytes)?;
            alignment = alignment.max(field_alignment);
            parts.push((offset, field));
        }
        let bytes = end.checked_next_multiple_of(alignment)?;
        Some(Layout {
            ty: Type::scalar(Kind::Other, bytes),
            bytes,
            alignment,
            parts: Parts::Fields(parts),
        })
    }
}
