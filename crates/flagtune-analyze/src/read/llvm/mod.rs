//! Reads textual LLVM IR with opaque pointers, as written by LLVM 15 and later.

mod instruction;
mod layout;
mod metadata;

use super::builder::Builder;
use super::text::{fields, trailing_parentheses, words};
use crate::graph::Function;
use layout::Layouts;
use metadata::Metadata;

pub fn parse(dump: &str) -> Vec<Function> {
    let mut layouts = Layouts::new(dump);
    let mut metadata = Metadata::new(dump);
    let definitions = dump.match_indices("define ").map(|(at, _)| at);
    let starts: Vec<_> = definitions.filter(|&at| at == 0 || dump[..at].ends_with('\n')).collect();
    let ends = starts.iter().copied().skip(1).chain([dump.len()]);
    let texts = starts.iter().zip(ends).map(|(&start, end)| &dump[start..end]);
    texts.filter_map(|text| function(text, &mut layouts, &mut metadata)).collect()
}

/// The state of reading one function.
struct Reader<'a, 'm> {
    builder: Builder,
    layouts: &'m mut Layouts<'a>,
    metadata: &'m mut Metadata<'a>,
}

fn function<'a>(
    text: &'a str,
    layouts: &mut Layouts<'a>,
    metadata: &mut Metadata<'a>,
) -> Option<Function> {
    let (heading, body) = text.split_once('\n')?;
    let signature = words(heading).into_iter().find(|word| word.starts_with('@'))?;
    let (symbol, parameters) = trailing_parentheses(signature)?;
    let mut reader = Reader { builder: Builder::new(&global_name(symbol)), layouts, metadata };
    for parameter in fields(parameters) {
        reader.parameter(parameter);
    }
    for statement in statements(body.split("\n}").next()?) {
        if statement.starts_with(' ') {
            reader.instruction(statement.trim());
        } else if let Some(label) = words(statement).first().and_then(|it| it.strip_suffix(':')) {
            reader.builder.start_block(label);
        }
    }
    Some(reader.builder.finish())
}

/// Labels and instructions. The later lines of a `switch`, `invoke` or `landingpad` are indented
/// further, as are the debug records that stand between instructions.
fn statements(body: &str) -> Vec<&str> {
    let mut spans: Vec<(usize, usize)> = Vec::new();
    let mut start = 0;
    for line in body.split_inclusive('\n') {
        let end = start + line.len();
        match spans.last_mut() {
            _ if line.trim_start().starts_with([';', '#']) || line.trim().is_empty() => {}
            Some(last) if line.starts_with("   ") || line.starts_with("  ]") => last.1 = end,
            _ => spans.push((start, end)),
        }
        start = end;
    }
    spans.into_iter().map(|(start, end)| &body[start..end]).collect()
}

fn global_name(text: &str) -> String {
    unescape(text.trim_start_matches('@').trim_matches('"').trim_start_matches("\\01"))
}

/// Decodes the `\C3` escapes of a quoted name.
fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest =
            if byte.is_some() { &escape[2..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
