//! Puts parameters' values into commands and flags.

use std::collections::BTreeMap;

/// The quoting in force at a place in a shell command.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// Unquoted, at the top or inside parentheses, as in `"$(...)"`.
    Bare,
    Single,
    Double,
}

/// Replaces each `{name}` in a shell command so that the shell reads exactly its value.
///
/// It may stand bare or inside either kind of quotes. `${name}` and unknown names are left alone.
pub fn substitute(command: &str, values: &BTreeMap<String, String>) -> String {
    let mut result = String::new();
    let mut nesting = Vec::new();
    let mut rest = command;
    while let Some(next) = rest.chars().next() {
        let quoting = nesting.last().copied().unwrap_or(Quoting::Bare);
        if let Some((value, after)) = placeholder(rest, values).filter(|_| !result.ends_with('$')) {
            result.push_str(&quoted(value, quoting));
            rest = after;
            continue;
        }
        let mut length = next.len_utf8();
        match (quoting, next) {
            (Quoting::Single, '\'') | (Quoting::Double, '"') | (Quoting::Bare, ')') => {
                nesting.pop();
            }
            (Quoting::Single, _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (Quoting::Bare, '\'') => nesting.push(Quoting::Single),
            (Quoting::Bare, '"') => nesting.push(Quoting::Double),
            (_, '(') if quoting == Quoting::Bare || result.ends_with('$') => {
                nesting.push(Quoting::Bare);
            }
            _ => {}
        }
        result.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    result
}

/// Replaces each `{name}` in one argument, which no shell will read.
pub(crate) fn substitute_word(word: &str, values: &BTreeMap<String, String>) -> String {
    let mut result = String::new();
    let mut rest = word;
    while let Some(brace) = rest.find('{') {
        let (value, after) =
            placeholder(&rest[brace..], values).unwrap_or(("{", &rest[brace + 1..]));
        result.extend([&rest[..brace], value]);
        rest = after;
    }
    result + rest
}

/// The value of the `{name}` that starts `text`, and the text after it.
fn placeholder<'a>(
    text: &'a str,
    values: &'a BTreeMap<String, String>,
) -> Option<(&'a str, &'a str)> {
    let (name, after) = text.strip_prefix('{')?.split_once('}')?;
    Some((values.get(name)?, after))
}

fn quoted(value: &str, quoting: Quoting) -> String {
    match quoting {
        Quoting::Bare => quote(value),
        Quoting::Single => value.replace('\'', r"'\''"),
        Quoting::Double => {
            let escape = |c| r#"\"$`"#.contains(c).then_some('\\');
            value.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
        }
    }
}

/// One word for a POSIX shell. Unlike `shlex`, this leaves `-march=native` legible.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,.:/@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", quoted(word, Quoting::Single))
    }
}

/// One word for a POSIX shell, in double quotes.
pub(crate) fn double_quote(word: &str) -> String {
    format!("\"{}\"", quoted(word, Quoting::Double))
}

/// Words for a POSIX shell, on one line.
pub(crate) fn quote_all(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values(value: &str) -> BTreeMap<String, String> {
        BTreeMap::from([("x".into(), value.into())])
    }

    #[test]
    fn shell_variables_and_unknown_names_stay() {
        let command = r"echo ${x} {y} {x} | awk '{print $1}' \{x}";
        assert_eq!(substitute(command, &values("8")), r"echo ${x} {y} 8 | awk '{print $1}' \{x}");
    }

    #[test]
    fn a_flag_takes_the_value_unquoted() {
        assert_eq!(substitute_word("-DA={{x},{y}}", &values("a b")), "-DA={a b,{y}}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn the_shell_reads_the_value_however_it_is_quoted(value in r#"[a é'"$`\\(){}*;#~x]{0,8}"#) {
            let command = r#"printf '<%s>' {x} "it's {x}" '"{x}' "$(printf %s {x})""#;
            let command = substitute(command, &values(&value));
            let output = Command::new("sh").args(["-c", &command]).output().unwrap();
            let expected = format!("<{value}><it's {value}><\"{value}><{value}>");
            prop_assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
        }
    }
}
