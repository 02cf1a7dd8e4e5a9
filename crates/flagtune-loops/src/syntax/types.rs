//! Types, which Clang's dump gives only as text.

use serde::Deserialize;

const QUALIFIERS: [&str; 4] = ["const", "volatile", "__restrict", "restrict"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Type {
    #[serde(rename = "qualType")]
    pub written: Box<str>,
    #[serde(rename = "desugaredQualType")]
    resolved: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Integer {
    pub bytes: u64,
    pub is_signed: bool,
}

impl Type {
    /// With its outermost typedefs replaced.
    pub fn full(&self) -> &str {
        self.resolved.as_deref().unwrap_or(&self.written)
    }

    /// Also without its outermost qualifiers.
    pub fn plain(&self) -> &str {
        plain(self.full())
    }

    /// The outermost qualifiers, among other words.
    fn has_qualifier(&self, qualifier: &str) -> bool {
        let full = self.full();
        let own = full.rsplit_once('*').map_or(full, |(_, after)| after);
        own.split([' ', ')']).any(|word| word.trim_start_matches('_') == qualifier)
    }

    pub fn is_const(&self) -> bool {
        self.has_qualifier("const") && !self.full().contains('<') && !self.is_reference()
    }

    pub fn is_restricted(&self) -> bool {
        self.has_qualifier("restrict")
    }

    /// Whether another thread, a signal handler or a device may be watching.
    pub fn is_watched(&self) -> bool {
        self.full().contains("volatile") || self.full().contains("_Atomic")
    }

    pub fn is_reference(&self) -> bool {
        self.plain().ends_with('&') || self.full().contains("(&")
    }

    pub fn is_pointer(&self) -> bool {
        let full = self.full();
        let is_array_pointer = full.ends_with(']')
            && full.split_once(")[").is_some_and(|(before, _)| plain(before).ends_with('*'));
        self.plain().ends_with('*') || is_array_pointer
    }

    /// Whether a length in the type is known only at run time.
    pub fn has_variable_length(&self) -> bool {
        let is_fixed = |rest: &str| rest.trim_start_matches(char::is_numeric).starts_with(']');
        !self.full().split('[').skip(1).all(is_fixed)
    }

    pub fn integer(&self) -> Option<Integer> {
        integer(self.plain())
    }

    pub fn is_unsigned(&self) -> bool {
        self.integer().is_some_and(|integer| !integer.is_signed)
    }

    /// As it is written, without its outermost qualifiers.
    pub fn unqualified(&self) -> &str {
        match self.written.contains('*') {
            true => without_last_qualifiers(&self.written),
            false => plain(&self.written),
        }
    }

    pub fn is_arithmetic(&self) -> bool {
        arithmetic_bytes(self.plain()).is_some()
    }

    /// Objects in different families cannot be the same under strict aliasing. `None` for
    /// characters, which alias everything, and for whatever is not a known scalar.
    pub fn family(&self) -> Option<&str> {
        match self.integer().map(|integer| integer.bytes) {
            Some(1) => None,
            Some(2) => Some("short"),
            Some(4) => Some("int"),
            Some(_) => Some("long"),
            None if self.is_pointer() => Some("pointer"),
            None => self.is_arithmetic().then(|| self.plain()),
        }
    }

    /// Whether this is one of the two standard containers whose elements are understood.
    pub fn is_container(&self) -> bool {
        let name = self.plain().trim_end_matches([' ', '*', '&']);
        let name = name.strip_prefix("std::").unwrap_or(name);
        name.starts_with("array<")
            || name.starts_with("vector<") && !name.starts_with("vector<bool")
    }
}

pub(super) fn plain(mut name: &str) -> &str {
    for word in ["const ", "volatile ", "struct ", "class "] {
        name = name.strip_prefix(word).unwrap_or(name);
    }
    without_last_qualifiers(name)
}

fn without_last_qualifiers(mut name: &str) -> &str {
    while let Some(rest) = (QUALIFIERS.iter())
        .filter_map(|word| name.strip_suffix(word))
        .find(|rest| rest.ends_with(['*', '&', ' ']))
    {
        name = rest.trim_end();
    }
    name
}

/// `long` counts as wide as a pointer, which is all that a proof needs of it.
pub(crate) fn integer(name: &str) -> Option<Integer> {
    let (size, is_signed) = name.strip_prefix("unsigned ").map_or((name, true), |it| (it, false));
    let bytes = match size {
        "char" | "signed char" => 1,
        "short" => 2,
        "int" => 4,
        "long" | "long long" => 8,
        _ => return None,
    };
    Some(Integer { bytes, is_signed })
}

pub(super) fn arithmetic_bytes(name: &str) -> Option<u64> {
    match name {
        "bool" | "_Bool" => Some(1),
        "float" => Some(4),
        "double" => Some(8),
        "long double" => Some(16),
        _ => integer(name).map(|integer| integer.bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Type {
        Type { written: name.into(), resolved: None }
    }

    #[test]
    fn qualifiers_of_a_pointer_are_told_from_those_of_its_target() {
        assert!(!named("const double *").is_const());
        assert!(named("double *const __restrict").is_const());
        assert!(named("double *const __restrict").is_restricted());
        assert!(!named("double *restrict *").is_restricted());
        assert_eq!(named("struct my_const").plain(), "my_const");
    }

    #[test]
    fn a_pointer_to_an_array_is_told_from_an_array_of_pointers() {
        assert!(named("double (*restrict)[3]").is_pointer());
        assert!(!named("double *[3]").is_pointer());
        assert!(!named("double (*[2])[3]").is_pointer());
    }
}
