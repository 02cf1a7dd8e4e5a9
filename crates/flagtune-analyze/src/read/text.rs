//! Splitting text while respecting brackets and quotes.

/// How deeply types and constants may nest before they are treated as unknown.
pub const MAX_NESTING: usize = 32;

/// The positions of the bytes outside all brackets and quotes, and of the outermost brackets.
fn outermost(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    let mut open = Vec::new();
    let mut quoted = false;
    bytes.iter().copied().enumerate().filter(move |&(at, byte)| {
        quoted ^= byte == b'"';
        if quoted {
            return false;
        }
        let before = at.checked_sub(1).map(|before| bytes[before]);
        // `a < b`, `a <= b` and `a << b` open nothing, and `p->x` closes nothing.
        let opens_angle = || {
            before != Some(b'<') && !matches!(bytes.get(at + 1), Some(b' ' | b'=' | b'<') | None)
        };
        match byte {
            b'(' | b'[' | b'{' | b'<' if byte != b'<' || opens_angle() => {
                open.push(byte);
                return open.len() == 1;
            }
            b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
            b'>' if open.last() == Some(&b'<') && before != Some(b'-') => drop(open.pop()),
            _ => {}
        }
        open.is_empty()
    })
}

fn split(text: &str, separates: impl Fn(u8) -> bool) -> Vec<&str> {
    let ends = outermost(text).filter(|&(_, byte)| separates(byte)).map(|(at, _)| at);
    let mut start = 0;
    let parts = ends.chain([text.len()]).map(|end| {
        let part = text[start..end].trim();
        start = end + 1;
        part
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The parts between outermost commas.
pub fn fields(text: &str) -> Vec<&str> {
    split(text, |byte| byte == b',')
}

/// The parts between outermost white space.
pub fn words(text: &str) -> Vec<&str> {
    split(text, |byte| byte.is_ascii_whitespace())
}

/// What lies on either side of the first outermost word for which `meaning` has one.
pub fn split_at_word<T>(
    text: &str,
    meaning: impl Fn(&str) -> Option<T>,
) -> Option<(&str, T, &str)> {
    let mut spaces = outermost(text).filter(|&(_, byte)| byte == b' ').map(|(at, _)| at);
    let mut start = spaces.next()?;
    spaces.find_map(|end| {
        let before = std::mem::replace(&mut start, end);
        Some((&text[..before], meaning(&text[before + 1..end])?, &text[end + 1..]))
    })
}

/// Splits `(inside)after`, where the brackets are of the kind `open`.
pub fn leading_group(text: &str, open: char) -> Option<(&str, &str)> {
    if !text.starts_with(open) {
        return None;
    }
    let (close, _) = outermost(text).nth(1).filter(|(_, byte)| b")]}>".contains(byte))?;
    Some((&text[1..close], &text[close + 1..]))
}

/// Splits `before(inside)`.
pub fn trailing_parentheses(text: &str) -> Option<(&str, &str)> {
    let unclosed = text.strip_suffix(')')?;
    let (open, _) = outermost(text).filter(|&(_, byte)| byte == b'(').last()?;
    Some((&text[..open], unclosed.get(open + 1..)?))
}

/// An integer constant, wrapped to 64 bits as address arithmetic is.
pub fn integer(text: &str) -> Option<i64> {
    text.parse::<i128>().ok().map(|wide| wide as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_brackets_and_quotes_do_not_split() {
        assert_eq!(
            fields(r#"<{ i8, i8 }> %"a,b", f(x, y), p->q[1]"#),
            [r#"<{ i8, i8 }> %"a,b""#, "f(x, y)", "p->q[1]"]
        );
    }

    #[test]
    fn comparisons_and_shifts_are_not_brackets() {
        assert_eq!(words("a < b << c <= MEM <char * const> d").len(), 9);
    }
}
