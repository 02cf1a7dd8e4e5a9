//! A file's text, and where in it a node is written.

use std::borrow::Cow;
use std::ops::Range;

use super::Node;
use super::node::Location;
use super::tokens::{Kind, tokens};

/// Byte offsets into a file.
pub(crate) type Span = Range<usize>;

pub(crate) struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
    /// All but the comments.
    tokens: Vec<(Kind, Span)>,
    comments: Vec<Span>,
    line_ends: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        let (comments, tokens): (Vec<_>, _) =
            tokens(&bytes).into_iter().partition(|(kind, _)| *kind == Kind::Comment);
        Self {
            name: name.into(),
            comments: comments.into_iter().map(|(_, span)| span).collect(),
            line_ends: memchr::memchr_iter(b'\n', &bytes).collect(),
            tokens,
            bytes,
        }
    }

    pub fn text(&self, span: Span) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes.get(span).unwrap_or_default())
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    /// The white space that starts the line.
    pub fn indentation(&self, offset: usize) -> Cow<'_, str> {
        let start = self.line(offset).checked_sub(2).map_or(0, |line| self.line_ends[line] + 1);
        let width = self.bytes[start..].iter().take_while(|byte| b" \t".contains(byte)).count();
        self.text(start..start + width)
    }

    pub fn has_crlf(&self, offset: usize) -> bool {
        let end = self.line_ends.get(self.line(offset) - 1).or(self.line_ends.last());
        end.is_some_and(|&end| self.bytes[..end].ends_with(b"\r"))
    }

    fn tokens_in(&self, span: Span) -> &[(Kind, Span)] {
        let rest = &self.tokens[self.tokens.partition_point(|it| it.1.start < span.start)..];
        &rest[..rest.partition_point(|it| it.1.start < span.end)]
    }

    fn tokens_from(&self, offset: usize) -> impl Iterator<Item = (&[u8], &Span)> {
        let tokens = self.tokens_in(offset..usize::MAX).iter();
        tokens.map(|(_, span)| (&self.bytes[span.clone()], span))
    }

    /// Whether a pragma comes right before this offset.
    pub fn follows_pragma(&self, offset: usize) -> bool {
        let before = self.tokens_in(0..offset).iter().rev();
        let mut directives = before.take_while(|(kind, _)| *kind == Kind::Directive);
        let line_before = self.text(0..offset);
        let line_before = line_before.trim_end().rsplit('\n').next().unwrap_or_default();
        directives.any(|(_, span)| self.text(span.clone()).contains("pragma"))
            || line_before.contains("_Pragma")
    }

    /// Whether the text closes all that it opens, and has no comma outside that.
    pub(super) fn is_one_argument(&self, span: Span) -> bool {
        let mut tokens = self.tokens_in(span).iter().map(|(_, span)| &self.bytes[span.clone()]);
        let depth = tokens.try_fold(0usize, |depth, token| match token {
            b"(" | b"[" => Some(depth + 1),
            b")" | b"]" => depth.checked_sub(1),
            b"," if depth == 0 => None,
            _ => Some(depth),
        });
        depth == Some(0)
    }

    /// Where the first token in the span is that is one of these.
    pub fn find(&self, span: Span, wanted: &[&str]) -> Option<usize> {
        let mut tokens = self.tokens_in(span).iter().map(|(_, span)| span);
        tokens.find(|it| wanted.contains(&&*self.text((*it).clone()))).map(|it| it.start)
    }

    pub fn has_code(&self, span: Span) -> bool {
        !self.tokens_in(span).is_empty()
    }

    pub fn directives(&self, span: Span) -> impl Iterator<Item = Span> {
        let tokens = self.tokens_in(span).iter();
        let is_directive = |(kind, span): &&(Kind, Span)| {
            *kind == Kind::Directive || self.bytes[span.clone()] == *b"_Pragma"
        };
        tokens.filter(is_directive).map(|(_, span)| span.clone())
    }

    /// The words that do not name a member.
    pub fn words(&self, span: Span) -> impl Iterator<Item = Cow<'_, str>> {
        let words = self.tokens_in(span).iter().filter(|(kind, span)| {
            let before = &self.bytes[..span.start];
            *kind == Kind::Word && !before.ends_with(b".") && !before.ends_with(b"->")
        });
        words.map(|(_, span)| self.text(span.clone()))
    }

    pub fn comments(&self, span: Span) -> impl Iterator<Item = Span> {
        let first = self.comments.partition_point(|it| it.start < span.start);
        self.comments[first..].iter().take_while(move |it| it.end <= span.end).cloned()
    }

    /// The span without the white space around it.
    pub fn trim(&self, span: Span) -> Span {
        let bytes = self.bytes[span.clone()].trim_ascii_start();
        let start = span.end - bytes.len();
        start..start + bytes.trim_ascii_end().len()
    }

    /// The span and the comment that ends its last line, if there is one.
    pub fn with_remark(&self, span: Span) -> Span {
        let next = self.tokens_from(span.end).next().map_or(self.bytes.len(), |it| it.1.start);
        let line = self.line(span.end);
        let remark = self.comments(span.end..next).next();
        let remark = remark.filter(|it| self.line(it.start) == line && self.line(next) > line);
        span.start..remark.map_or(span.end, |remark| remark.end)
    }

    /// The end of the parentheses that open at the first token from `offset`, if they do.
    pub fn parentheses(&self, offset: usize) -> Option<usize> {
        let mut depth = 0;
        for (token, span) in self.tokens_from(offset) {
            match token {
                b"(" => depth += 1,
                _ if depth == 0 => return None,
                b")" if depth == 1 => return Some(span.end),
                b")" => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// Where a node is written, with the whole of any macro at its ends.
    pub fn span(&self, node: &Node) -> Span {
        self.between(node.range.begin, node.range.end)
    }

    /// From the start of one token to the end of another.
    pub(super) fn between(&self, begin: Location, last: Location) -> Span {
        let end = self.tokens_from(last.offset).next().map_or(last.offset, |it| it.1.end);
        let end = match self.bytes.get(last.offset..last.offset + 2) {
            _ if last.is_from_macro => self.parentheses(end).unwrap_or(end),
            Some(b"++" | b"--") => last.offset + 2,
            _ => self.number_end(last.offset).unwrap_or(end),
        };
        begin.offset..end.max(begin.offset)
    }

    /// The lexer splits a number such as `1.5e-3`.
    fn number_end(&self, offset: usize) -> Option<usize> {
        let rest = self.bytes.get(offset..)?;
        rest.first().filter(|first| first.is_ascii_digit() || **first == b'.')?;
        let continues = |pair: &&[u8]| {
            pair[1].is_ascii_alphanumeric()
                || b".'_".contains(&pair[1])
                || b"+-".contains(&pair[1]) && b"eEpP".contains(&pair[0])
        };
        Some(offset + 1 + rest.windows(2).take_while(continues).count())
    }

    /// Where a statement is written, with its semicolon.
    pub fn statement(&self, node: &Node) -> Span {
        let span = self.span(node);
        let is_closed = matches!(self.bytes[..span.end].last(), Some(b';'))
            || ends_in_block(node) && !node.range.end.is_from_macro;
        match self.tokens_from(span.end).next() {
            Some((b";", semicolon)) if !is_closed => span.start..semicolon.end,
            _ => span,
        }
    }

    /// Whether the text of each statement holds that statement and no part of another. A macro that
    /// makes several breaks this.
    pub fn are_separate(&self, statements: &[Node]) -> bool {
        let is_before = |pair: &[Node]| self.statement(&pair[0]).end <= pair[1].range.begin.offset;
        statements.windows(2).all(is_before)
    }

    /// The text of the operand at `position`, if no macro runs across its ends.
    pub fn operand(&self, parent: &Node, position: usize) -> Option<Cow<'_, str>> {
        let span = self.span(parent.inner.get(position)?);
        let is_clear = |(other, sibling): (usize, &Node)| {
            let sibling = self.span(sibling);
            // An overloaded operator's own node covers its brackets and what is between them.
            let is_operator = other == 0 && parent.is("CXXOperatorCallExpr");
            other == position
                || is_operator
                || sibling.end <= span.start
                || span.end <= sibling.start
        };
        let last = parent.range.end;
        let is_enclosed = !last.is_from_macro
            && parent.range.begin.offset < span.start
            && span.end <= last.offset;
        let is_one_line = self.line(span.start) == self.line(span.end);
        (is_enclosed && is_one_line && parent.inner.iter().enumerate().all(is_clear))
            .then(|| self.text(span))
    }
}

fn ends_in_block(statement: &Node) -> bool {
    let nests = statement.kind.ends_with("Stmt") && !statement.is("DoStmt");
    statement.is("CompoundStmt") || nests && statement.inner.last().is_some_and(ends_in_block)
}
