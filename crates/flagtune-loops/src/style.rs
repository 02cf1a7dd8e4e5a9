//! Writing code in the manner of the file that it goes into.
//!
//! Code is put together with line feeds and without its outermost indentation, and takes on the
//! file's when it becomes an edit.

use crate::names;
use crate::patch::Edit;
use crate::region::Region;
use crate::syntax::{Index, Node, Source, Span};

pub(crate) struct Style<'u> {
    index: &'u Index<'u>,
    source: &'u Source,
    /// One level of indentation.
    step: String,
    has_braces_below: bool,
    /// What sets this fusion's variables apart from another's.
    number: usize,
}

impl<'u> Style<'u> {
    pub fn of(region: &Region<'u, 'u>) -> Self {
        Self::of_loops(region, &Vec::from_iter(region.sweeps.iter().map(|sweep| sweep.node)))
    }

    pub fn of_loops(region: &Region<'u, 'u>, loops: &[&Node]) -> Self {
        let source = region.source();
        let bodies = loops.iter().filter_map(|it| it.inner.last());
        let steps = loops.iter().zip(bodies.clone()).filter_map(|(outer, body)| {
            Some((outer.range.begin.offset, body.statements().first()?.range.begin.offset))
        });
        let step = steps.chain([(region.site.block.range.end.offset, region.span.start)]).find_map(
            |pair| {
                let [outer, inner] = [pair.0, pair.1].map(|it| source.indentation(it));
                inner.strip_prefix(&*outer).filter(|step| !step.is_empty()).map(String::from)
            },
        );
        let starts_a_line = |node: &Node| {
            let before = &source.bytes[..node.range.begin.offset];
            before[before.trim_ascii_end().len()..].contains(&b'\n')
        };
        Self {
            index: region.site.index,
            source,
            step: step.unwrap_or_else(|| "    ".into()),
            has_braces_below: bodies.filter(|it| it.is("CompoundStmt")).any(starts_a_line),
            number: source.line(region.span.start),
        }
    }

    pub fn fresh(&self, stem: &str) -> String {
        names::fresh(self.index, stem, self.number)
    }

    pub fn excerpt(&self, span: Span) -> String {
        self.unindent(&self.source.text(span.clone()), span.start)
    }

    /// Takes off the indentation of the line at `offset`, where the text begins.
    pub fn unindent(&self, text: &str, offset: usize) -> String {
        let margin = self.source.indentation(offset);
        let lines = text.lines().map(|line| line.strip_prefix(&*margin).unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// What is between the braces of a compound statement.
    pub fn inside(&self, block: &Node) -> Span {
        self.source.trim(block.range.begin.offset + 1..block.range.end.offset)
    }

    pub fn block(&self, head: &str, body: &str) -> String {
        let gap = match head {
            "" => "",
            _ if self.has_braces_below => "\n",
            _ => " ",
        };
        format!("{head}{gap}{{{}\n}}", indent(&format!("\n{body}"), &self.step))
    }

    /// A loop whose body is one statement, without braces.
    pub fn bare_block(&self, head: &str, statement: &str) -> String {
        format!("{head}{}", indent(&format!("\n{statement}"), &self.step))
    }

    pub fn either(&self, condition: &str, then: &str, otherwise: &str) -> String {
        let gap = if self.has_braces_below { "\n" } else { " " };
        format!(
            "{}{gap}{}",
            self.block(&format!("if ({condition})"), then),
            self.block("else", otherwise)
        )
    }

    pub fn all(&self, conditions: &[String]) -> String {
        indent(&conditions.join("\n&& ").replace("\n    ", &format!("\n{}", self.step)), &self.step)
    }

    /// The same, with as many on each line as fit.
    pub fn all_compactly(&self, conditions: &[String]) -> String {
        const WIDTH: usize = 72;
        let mut lines: Vec<String> = Vec::new();
        for condition in conditions {
            match lines.last_mut() {
                Some(line) if line.len() + condition.len() <= WIDTH => {
                    *line += &format!(" && {condition}")
                }
                _ => lines.push(condition.clone()),
            }
        }
        self.all(&lines)
    }

    pub fn replace(&self, span: Span, code: &str) -> Edit {
        self.edit(span.clone(), span.start, code)
    }

    /// Puts code before a `statement`, and after the `last` one of its block.
    pub fn surround(
        &self,
        statement: Span,
        last: Span,
        before: &str,
        after: &str,
        needs_braces: bool,
    ) -> Vec<Edit> {
        let line = |code: &str| if code.is_empty() { String::new() } else { format!("{code}\n") };
        let (open, close) = if needs_braces { ("{", "}") } else { ("", "") };
        let opening = line(open) + &line(before);
        let closing: String =
            [after, close].iter().filter(|it| !it.is_empty()).map(|it| format!("\n{it}")).collect();
        let mut opening = self.edit(statement.start..statement.start, statement.start, &opening);
        if !opening.text.is_empty() {
            opening.text += &self.source.indentation(statement.start);
        }
        vec![opening, self.edit(last.end..last.end, last.start, &closing)]
    }

    /// An edit whose lines are indented as the one at `offset` is.
    fn edit(&self, span: Span, offset: usize, code: &str) -> Edit {
        let text = indent(code, &self.source.indentation(offset));
        Edit {
            span,
            text: if self.source.has_crlf(offset) { text.replace('\n', "\r\n") } else { text },
        }
    }
}

/// One below the other, without those that are empty.
pub(crate) fn join(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Indents every line but the first, the empty ones and the preprocessor's.
fn indent(code: &str, margin: &str) -> String {
    let lines = code.split('\n').enumerate().map(|(number, line)| {
        match number == 0 || line.is_empty() || line.starts_with('#') {
            true => line.to_owned(),
            false => format!("{margin}{line}"),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}
