//! Reads GCC's `-fdump-tree-optimized-lineno-blocks-details`.

mod location;
mod reference;
mod statement;
mod types;

use super::builder::Builder;
use super::text::{fields, trailing_parentheses};
use crate::graph::{EdgeKind, Function};
use location::Files;
use types::Types;

pub fn parse(dump: &str) -> Vec<Function> {
    let mut read = Vec::new();
    let mut files = Files::default();
    let mut lines = dump.lines();
    let (mut symbol, mut signature) = ("", "");
    while let Some(line) = lines.next() {
        if let Some(heading) = line.strip_prefix(";; Function ") {
            let names = heading.rsplit_once(", funcdef_no").map_or(heading, |(names, _)| names);
            symbol = names.rsplit('(').next().unwrap_or(names).trim_start_matches('*');
        } else if line == "{" {
            let body = lines.by_ref().take_while(|&line| line != "}");
            read.push(function(symbol, signature, body, &mut files));
        }
        signature = line;
    }
    let (mut functions, types): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    types::infer(&mut functions, &types);
    functions
}

/// The state of reading one function.
struct Reader<'a> {
    builder: Builder,
    types: Types<'a>,
}

fn function<'a>(
    symbol: &str,
    signature: &'a str,
    body: impl Iterator<Item = &'a str>,
    files: &mut Files,
) -> (Function, Types<'a>) {
    let mut reader = Reader { builder: Builder::new(symbol), types: Types::default() };
    let parameters = trailing_parentheses(signature).map(|(_, list)| fields(list));
    for parameter in parameters.unwrap_or_default() {
        reader.types.declare(parameter);
    }
    let mut in_successors = false;
    for line in body {
        if let Some(comment) = line.strip_prefix(";;").map(str::trim_start) {
            if let Some(heading) = comment.strip_prefix("basic block ") {
                reader.builder.start_block(heading.split(',').next().unwrap_or(heading));
                in_successors = false;
            } else if in_successors || comment.starts_with("succ:") {
                in_successors = true;
                reader.successor(comment.trim_start_matches("succ:").trim_start());
            }
        } else if reader.builder.function.blocks.is_empty() {
            reader.types.declare(line.trim().trim_end_matches(';'));
        } else {
            let (location, statement) = files.take_locations(line.trim());
            reader.statement(&statement, location);
        }
    }
    (reader.builder.finish(), reader.types)
}

impl Reader<'_> {
    /// Reads `3 [89.0% (guessed)]  count:955630225 (TRUE_VALUE,EXECUTABLE)`.
    fn successor(&mut self, text: &str) {
        let has = |flag| text.split(['(', ',', ')']).any(|part| part == flag);
        let kind = if has("EH") || has("ABNORMAL") {
            EdgeKind::Abnormal
        } else if has("TRUE_VALUE") {
            EdgeKind::WhenTrue
        } else {
            EdgeKind::Plain
        };
        self.builder.add_edge(text.split(' ').next().unwrap_or(text), kind);
    }
}
