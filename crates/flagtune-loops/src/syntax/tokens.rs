//! Just enough of a lexer to tell code from comments, strings and directives.

use memchr::memmem;

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// A name, a keyword or a number.
    Word,
    Comment,
    /// A whole line for the preprocessor.
    Directive,
    /// A literal in quotes, or one character of punctuation.
    Other,
}

pub(super) fn tokens(text: &[u8]) -> Vec<(Kind, Span)> {
    let mut tokens = Vec::new();
    let mut at = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    while at < text.len() {
        let (kind, length) = match &text[at..] {
            [first, ..] if first.is_ascii_whitespace() => {
                at += 1;
                continue;
            }
            rest @ [b'/', b'/', ..] => (Kind::Comment, line(rest)),
            [b'/', b'*', rest @ ..] => (Kind::Comment, 2 + through(rest, b"*/")),
            rest @ [b'#', ..] => (Kind::Directive, directive(rest)),
            rest @ [b'"', ..] if text[..at].ends_with(b"R") => (Kind::Other, raw_string(rest)),
            rest @ [b'"' | b'\'', ..] => (Kind::Other, quoted(rest)),
            rest @ [first, ..] if is_in_word(*first) => (Kind::Word, word(rest)),
            _ => (Kind::Other, 1),
        };
        tokens.push((kind, at..at + length));
        at += length;
    }
    tokens
}

pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn word(text: &[u8]) -> usize {
    let separates_digits = |byte| byte == b'\'' && text[0].is_ascii_digit();
    text.iter().take_while(|&&byte| is_in_word(byte) || separates_digits(byte)).count()
}

fn through(text: &[u8], end: &[u8]) -> usize {
    memmem::find(text, end).map_or(text.len(), |at| at + end.len())
}

/// The length of a line with its continuations, but without its ending.
fn line(text: &[u8]) -> usize {
    let ends = memchr::memchr_iter(b'\n', text).map(|at| text[..at].trim_ascii_end());
    ends.into_iter().find(|line| !line.ends_with(b"\\")).map_or(text.len(), <[u8]>::len)
}

fn directive(text: &[u8]) -> usize {
    let (mut at, mut end) = (0, line(text));
    while at < end {
        at += match &text[at..] {
            [b'/', b'/', ..] => return end,
            [b'/', b'*', rest @ ..] => 2 + through(rest, b"*/"),
            rest @ [b'"' | b'\'', ..] => quoted(rest),
            _ => 1,
        };
        if at > end {
            end = at + line(&text[at..]);
        }
    }
    end
}

/// A quote that is not closed, as in text under `#if 0`, ends with its line.
fn quoted(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'\n' {
        match &text[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', _, ..] => at += 2,
            [byte, ..] if *byte == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    at
}

fn raw_string(text: &[u8]) -> usize {
    let tag = text[1..].iter().take_while(|&&byte| is_in_word(byte)).count();
    match text.get(1 + tag) {
        Some(b'(') => through(text, &[b")", &text[1..=tag], b"\""].concat()),
        _ => quoted(text),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        let text = "#if A /* x\n */ // y\r\nf(\"a)\\\"\", ')', 1'000, R\"(\")\") // z\\\nz\n;";
        let found: Vec<_> = tokens(text.as_bytes()).into_iter().map(|it| &text[it.1]).collect();
        let expected =
            "#if A /* x\n */ // y|f|(|\"a)\\\"\"|,|')'|,|1'000|,|R|\"(\")\"|)|// z\\\nz|;";
        assert_eq!(found.join("|"), expected);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn tokens_cover_all_but_white_space_in_order(text in "[/*#\"'\\\\R()a1 \r\né]{0,40}") {
            let mut end = 0;
            for (_, span) in tokens(text.as_bytes()) {
                prop_assert!(text[end..span.start].trim().is_empty() && !span.is_empty());
                end = span.end;
            }
            prop_assert!(text[end..].trim().is_empty());
        }
    }
}
