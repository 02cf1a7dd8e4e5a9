//! Response files: an argument `@file` stands for the words in that file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{Mode, OFlags, open};

/// GCC gives up after this many files for one command.
const MOST_FILES: usize = 2000;

/// Opening a named pipe would otherwise wait for a writer.
pub(crate) const READ_WITHOUT_WAITING: OFlags =
    OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// Replaces each `@file` argument by the words in that file, as GCC does.
///
/// Words are separated by white space, which single quotes, double quotes or a backslash protect;
/// a backslash protects any character, in quotes too. The words may name more files, always
/// relative to `cwd`. An argument stays as it is if it names no readable regular file, or a file
/// that is being expanded already.
pub fn expand_response_files(args: &[OsString], cwd: &Path) -> Vec<OsString> {
    let open = |path: &Path| regular(open(cwd.join(path), READ_WITHOUT_WAITING, Mode::empty())?);
    expand_with(args.to_vec(), open)
}

pub(crate) fn expand_with(
    args: Vec<OsString>,
    open: impl Fn(&Path) -> io::Result<File>,
) -> Vec<OsString> {
    let read = |arg: &OsStr| {
        let path = OsStr::from_bytes(arg.as_bytes().strip_prefix(b"@")?);
        let mut text = Vec::new();
        open(path.as_ref()).and_then(|mut file| file.read_to_end(&mut text)).ok()?;
        Some(text)
    };
    let mut expanded = Vec::new();
    let mut files_read = 0;
    // The words left at each level of nesting, with the argument that they replace.
    let mut levels = vec![(OsString::new(), args.into_iter())];
    while let Some((_, words)) = levels.last_mut() {
        let Some(word) = words.next() else {
            levels.pop();
            continue;
        };
        if files_read < MOST_FILES
            && levels.iter().all(|(enclosing, _)| *enclosing != word)
            && let Some(text) = read(&word)
        {
            files_read += 1;
            levels.push((word, split(&text).into_iter()));
        } else {
            expanded.push(word);
        }
    }
    expanded
}

/// Refuses pipes and devices: reading those would take the words away from the compiler.
pub(crate) fn regular(file: OwnedFd) -> io::Result<File> {
    let file = File::from(file);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().take_while(|&byte| byte != 0);
    while let Some(byte) = bytes.next() {
        if quote.is_none() && matches!(byte, b' ' | b'\t'..=b'\r') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'\'' | b'"' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn expand(files: &[(&str, &str)], args: &[&str]) -> Vec<OsString> {
        let args: Vec<_> = args.iter().map(OsString::from).collect();
        expand_response_files(&args, flagtune_testkit::folder(files).path())
    }

    #[test]
    fn quotes_join_and_may_be_empty_or_unclosed() {
        assert_eq!(split(b" a'b c'\"'\"\r\n'' d\\ e \"f g"), ["ab c'", "", "d e", "f g"]);
        assert!(split(b" \n").is_empty());
    }

    #[test]
    fn nested_files_are_relative_to_the_working_folder() {
        let files = [("sub/outer", "b @inner d"), ("inner", "c"), ("sub/inner", "wrong")];
        assert_eq!(expand(&files, &["a", "@sub/outer", "@inner"]), ["a", "b", "c", "d", "c"]);
    }

    #[test]
    fn missing_files_folders_devices_and_cycles_stay_as_they_are() {
        let args = ["@missing", "@", "@/dev/zero", "@loop"];
        assert_eq!(
            expand(&[("loop", "a @loop")], &args),
            ["@missing", "@", "@/dev/zero", "a", "@loop"]
        );
    }

    fn quoted(word: &[u8], quote: &str) -> Vec<u8> {
        let is_special = |byte: u8| match quote.as_bytes() {
            [quote] => byte == b'\\' || byte == *quote,
            _ => !byte.is_ascii_alphanumeric(),
        };
        let escaped = word
            .iter()
            .flat_map(|&byte| is_special(byte).then_some(b'\\').into_iter().chain([byte]));
        let quote = if word.is_empty() { "'" } else { quote };
        quote.bytes().chain(escaped).chain(quote.bytes()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_words_survive_each_way_of_quoting(
            words in vec(
                (vec(prop_oneof![1..=255u8, prop::sample::select(&b" \n'\"\\"[..])], 0..8), "['\"]?", "[ \t\r\n]{1,3}"),
                0..8,
            ),
        ) {
            let text: Vec<u8> = words.iter().flat_map(|(word, quote, gap)| [quoted(word, quote), gap.clone().into()].concat()).collect();
            let expected: Vec<_> = words.into_iter().map(|(word, ..)| OsString::from_vec(word)).collect();
            prop_assert_eq!(split(&text), expected);
        }
    }
}
