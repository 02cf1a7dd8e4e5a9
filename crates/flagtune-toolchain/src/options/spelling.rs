//! How options are written.
//!
//! A *word* is one argument. A *flag* is one whole option as a single string in one canonical
//! spelling, even if it takes two words (`-mllvm -polly`). Its *key* is what remains without value
//! and polarity, so that flags which override each other share a key.

use wildmatch::WildMatch;

/// Words that only make sense with the next one, and stay apart from it.
const TAKES_A_WORD: [&str; 7] =
    ["-mllvm", "-Xclang", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-target", "-include"];

/// Words that take the next one, and the prefix that says the same in one word.
const JOINS_A_WORD: [(&str, &str); 5] =
    [("--param", "--param="), ("-C", "-C"), ("--target", "--target="), ("-D", "-D"), ("-U", "-U")];

/// Prefixes whose `=` comes before the option's name, not its value.
const NAMESPACES: [&str; 2] = ["--param=", "-Cllvm-args="];

/// The flag that sets the optimisation level in force: the last one.
pub fn level(flags: &[String]) -> Option<&str> {
    let is_operand = |index: usize| index > 0 && TAKES_A_WORD.contains(&flags[index - 1].as_str());
    let is_level = |word: &str| word.starts_with("-O") || word.starts_with("-Copt-level=");
    let last =
        flags.iter().enumerate().rfind(|(index, word)| is_level(word) && !is_operand(*index));
    last.map(|(_, word)| word.as_str())
}

/// Groups words into flags.
pub(crate) fn flags<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Vec<String> {
    let mut words = words.into_iter().peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let word = word.as_ref();
        let prefix = match JOINS_A_WORD.iter().find(|(name, _)| *name == word) {
            Some((_, joined)) => Some((*joined).to_owned()),
            None => TAKES_A_WORD.contains(&word).then(|| format!("{word} ")),
        };
        // To a C compiler, `-C` is a whole option.
        let has_operand = |next: &S| word != "-C" || !next.as_ref().starts_with('-');
        let pair = prefix.and_then(|prefix| Some(prefix + words.next_if(has_operand)?.as_ref()));
        flags.push(pair.unwrap_or_else(|| word.into()));
    }
    flags
}

/// The words of each flag, since some flags take two.
pub fn words_by_flag(all: &[String]) -> Vec<Vec<String>> {
    flags(all).into_iter().map(|flag| words([flag])).collect()
}

/// The flags in a string from the data files.
pub(super) fn parse(text: &str) -> Vec<String> {
    flags(text.split_whitespace())
}

/// The arguments that say these flags.
pub(crate) fn words<S: AsRef<str>>(flags: impl IntoIterator<Item = S>) -> Vec<String> {
    let mut words = Vec::new();
    for flag in flags {
        match flag.as_ref().split_once(' ').filter(|(first, _)| TAKES_A_WORD.contains(first)) {
            Some((first, second)) => words.extend([first.into(), second.into()]),
            None => words.push(flag.as_ref().into()),
        }
    }
    words
}

/// A flag's name and its value, if it has one.
pub(crate) fn split(flag: &str) -> (&str, Option<&str>) {
    if let Some(level) = flag.strip_prefix("-O").filter(|level| !level.is_empty()) {
        return ("-O", Some(level));
    }
    let start = NAMESPACES.iter().find(|prefix| flag.starts_with(**prefix)).map_or(0, |p| p.len());
    match flag[start..].find('=') {
        Some(equals) => (&flag[..start + equals], Some(&flag[start + equals + 1..])),
        None => (flag, None),
    }
}

/// What a flag has in common with those that override it.
pub(super) fn key(flag: &str) -> String {
    let name = split(flag).0;
    opposite(name).filter(|_| is_negative(name)).unwrap_or_else(|| name.into())
}

/// Whether a flag turns something off.
pub(super) fn is_negative(flag: &str) -> bool {
    flag.starts_with("-fno-") || flag.starts_with("-mno-") || flag.ends_with("=false")
}

/// `-fno-x` for `-fx`, and the reverse.
pub(super) fn opposite(flag: &str) -> Option<String> {
    let prefix = ["-f", "-m"].into_iter().find(|prefix| flag.starts_with(prefix))?;
    if flag.contains(['=', ' ']) {
        return None;
    }
    let name = &flag[prefix.len()..];
    Some(match name.strip_prefix("no-") {
        Some(positive) => format!("{prefix}{positive}"),
        None => format!("{prefix}no-{name}"),
    })
}

/// Shell-style patterns, with `*` and `?`.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(from = "Vec<String>")]
pub(super) struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(text))
    }
}

impl From<Vec<String>> for Globs {
    fn from(patterns: Vec<String>) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn flags_that_override_each_other_share_a_key() {
        for (one, other) in [
            ("-fgcse", "-fno-gcse"),
            ("-O2", "-Os"),
            ("-falign-loops=32", "-fno-align-loops"),
            ("--param x=1", "--param=x=2"),
            ("-mllvm -enable-pre=false", "-mllvm -enable-pre"),
            ("-C llvm-args=-unroll-count=2", "-Cllvm-args=-unroll-count=4"),
        ] {
            assert_eq!(key(&parse(one)[0]), key(&parse(other)[0]));
        }
        assert_ne!(key("--param=x=1"), key("--param=y=1"));
    }

    #[test]
    fn the_level_is_the_last_one_meant_for_the_compiler() {
        let level_of = |text: &str| level(&words(parse(text))).map(str::to_owned);
        assert_eq!(level_of("-O3 -g -O2 -Xlinker -O1 -Wl,-O1").as_deref(), Some("-O2"));
        assert_eq!(level_of("-C -O1").as_deref(), Some("-O1"));
        assert_eq!(level_of("-g"), None);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn grouping_survives_a_round_trip(
            given in prop::collection::vec("-mllvm|--param|-[fmO][a-zé=-]{0,6}|[a-z ]{1,3}", 0..8)
        ) {
            let grouped = flags(&given);
            prop_assert_eq!(&flags(words(&grouped)), &grouped);
            for flag in &grouped {
                prop_assert!(flag.starts_with(split(flag).0));
            }
        }
    }
}
