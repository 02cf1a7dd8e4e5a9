//! The `[file:line:column]` marks that GCC puts before a statement and many of its parts.

use std::collections::HashSet;
use std::sync::Arc;

use crate::graph::Location;

/// The names of source files, each stored once.
#[derive(Default)]
pub struct Files(HashSet<Arc<str>>);

impl Files {
    /// A line's first location, and the line without locations or the contents of strings.
    pub fn take_locations(&mut self, line: &str) -> (Option<Location>, String) {
        let mut first = None;
        let mut plain = String::with_capacity(line.len());
        let mut open = Vec::new();
        let mut characters = line.chars();
        while let Some(character) = characters.next() {
            match character {
                '"' => {
                    while let Some(inside) = characters.next().filter(|&inside| inside != '"') {
                        if inside == '\\' {
                            characters.next();
                        }
                    }
                    plain.push('"');
                }
                '[' => open.push(plain.len()),
                ']' => {
                    if let Some(start) = open.pop()
                        && let Some((file, line, column)) = mark(&plain[start + 1..])
                    {
                        if first.is_none() && line > 0 {
                            first = Some(Location { file: self.intern(file), line, column });
                        }
                        plain.truncate(start);
                        characters.next();
                        continue;
                    }
                }
                _ => {}
            }
            plain.push(character);
        }
        (first, plain)
    }

    fn intern(&mut self, file: &str) -> Arc<str> {
        self.0.get(file).cloned().unwrap_or_else(|| {
            let file = Arc::from(file);
            self.0.insert(Arc::clone(&file));
            file
        })
    }
}

fn mark(text: &str) -> Option<(&str, u32, u32)> {
    /// Splits a number off the end, with the separator before it.
    fn number<'a>(text: &'a str, separator: &str) -> Option<(&'a str, u32)> {
        let rest = text.trim_end_matches(|digit: char| digit.is_ascii_digit());
        Some((rest.strip_suffix(separator)?, text[rest.len()..].parse().ok()?))
    }
    if text == "0:0" {
        return Some(("", 0, 0));
    }
    let text = number(text, " discrim ").map_or(text, |(rest, _)| rest);
    let (rest, column) = number(text, ":")?;
    let (file, line) = number(rest, ":")?;
    Some((file, line, column))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_told_from_subscripts_and_strings() {
        let line = r#"[my [1]/é.c:7:3 discrim 2] [x.h:1:2] a[i_1] = f ("[b.c:1:1] \" = ");"#;
        let (location, plain) = Files::default().take_locations(line);
        assert_eq!(location, Some(Location { file: "my [1]/é.c".into(), line: 7, column: 3 }));
        assert_eq!(plain, r#"a[i_1] = f ("");"#);
    }
}
