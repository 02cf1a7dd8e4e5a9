//! Reads the list of included files that `-MD` writes, in make's syntax.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The prerequisites of the one rule in `text`, whose target has no colon in it.
pub(crate) fn prerequisites(text: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    let mut rest = text.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
    loop {
        let (byte, after) = match rest {
            [] => break,
            [b'\\', b'\n', after @ ..] | [b' ' | b'\n', after @ ..] => (None, after),
            [b'\\', byte @ (b' ' | b'#' | b':'), after @ ..]
            | [b'$', byte @ b'$', after @ ..]
            | [byte, after @ ..] => (Some(*byte), after),
        };
        match (byte, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
        rest = after;
    }
    words.retain(|word| !word.is_empty());
    words.into_iter().map(|word| OsString::from_vec(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn escaped_names_are_read_back(names in prop::collection::vec("[a-cé $#:']{1,8}", 0..5)) {
            let escape = |name: &String| {
                name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
            };
            let list: Vec<_> = names.iter().map(escape).collect();
            let read = prerequisites(format!("x: {}\n", list.join(" \\\n ")).as_bytes());
            prop_assert_eq!(read, names.iter().map(PathBuf::from).collect::<Vec<_>>());
        }
    }
}
