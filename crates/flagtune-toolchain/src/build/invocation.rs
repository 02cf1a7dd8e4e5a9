//! Reads the command line of GCC or Clang.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Language;

/// Options whose value is the next word.
pub(crate) const TAKES_VALUE: [&str; 44] = [
    "-A",
    "-B",
    "-D",
    "-I",
    "-J",
    "-L",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-T",
    "-U",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-aux-info",
    "-dumpbase",
    "-dumpbase-ext",
    "-dumpdir",
    "-e",
    "-idirafter",
    "-imacros",
    "-imultilib",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-iwithprefix",
    "-l",
    "-mllvm",
    "-o",
    "-rpath",
    "-specs",
    "-target",
    "-u",
    "-x",
    "-z",
    "--config",
    "--param",
    "--sysroot",
    "--serialize-diagnostics",
];

/// Options that only a link heeds: whole words, then prefixes.
const LINK_WORDS: [&str; 15] = [
    "-Xlinker",
    "-e",
    "-no-pie",
    "-nodefaultlibs",
    "-nostartfiles",
    "-nostdlib",
    "-pie",
    "-r",
    "-rdynamic",
    "-rpath",
    "-s",
    "-shared",
    "-static",
    "-u",
    "-z",
];
const LINK_PREFIXES: [&str; 6] = ["-L", "-T", "-Wl,", "-fuse-ld=", "-shared-lib", "-static-"];

/// Prefixes of options that write files beside the result.
const SIDE_OUTPUTS: [&str; 6] =
    ["-M", "-Wp,-M", "-aux-info", "-save-temps", "--save-temps", "--serialize-diagnostics"];

const STOPS_AT_TEXT: [&str; 6] = ["-E", "-M", "-MM", "-###", "-fsyntax-only", "--precompile"];

/// Where the driver stops.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Mode {
    /// Before any code: at preprocessed source, dependencies, a module or an answer to a question.
    Text,
    Assembly,
    Compile,
    Link,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    /// An option, with its value if that is a word of its own.
    Option(Vec<OsString>),
    Source(Source),
    /// An object or a library, by path.
    Input(PathBuf),
    /// The value of a `-l`.
    Library(OsString),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Source {
    pub path: PathBuf,
    /// The `-x` in force.
    pub forced: Option<OsString>,
    /// `None` for assembly.
    pub language: Option<Language>,
}

impl Source {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }
}

/// A command line, without `-c`, `-o`, `-x` and the options that write other files.
#[derive(Debug)]
pub(crate) struct Invocation {
    pub mode: Mode,
    pub output: Option<PathBuf>,
    pub items: Vec<Item>,
}

impl Invocation {
    pub fn parse(args: &[OsString]) -> Self {
        let mut parsed = Self { mode: Mode::Link, output: None, items: Vec::new() };
        let mut forced = None;
        let mut args = args.iter();
        while let Some(word) = args.next() {
            let text = word.to_string_lossy();
            let separate = TAKES_VALUE.contains(&&*text).then(|| args.next()).flatten();
            let words: Vec<_> = [word].into_iter().chain(separate).cloned().collect();
            if text == "-c" {
                parsed.stop_at(Mode::Compile);
            } else if text == "-S" {
                parsed.stop_at(Mode::Assembly);
            } else if STOPS_AT_TEXT.contains(&&*text) {
                parsed.stop_at(Mode::Text);
            } else if let Some(output) = value(&words, "-o") {
                parsed.output = Some(output.into());
            } else if let Some(language) = value(&words, "-x") {
                forced = (language != "none").then(|| language.to_owned());
            } else if let Some(library) = value(&words, "-l") {
                parsed.items.push(Item::Library(library.into()));
            } else if let Some(list) = value(&words, "-Wl,") {
                let parts = list.as_bytes().split(|byte| *byte == b',');
                parsed.linker_words(&words, &parts.map(OsStr::from_bytes).collect::<Vec<_>>());
            } else if let Some(part) = value(&words, "-Xlinker") {
                parsed.linker_words(&words, &[part]);
            } else if text == "-" || !text.starts_with(['-', '@']) {
                parsed.items.push(file(word.into(), forced.clone()));
            } else if !SIDE_OUTPUTS.iter().any(|prefix| text.starts_with(prefix)) {
                parsed.items.push(Item::Option(words));
            }
        }
        parsed
    }

    fn stop_at(&mut self, mode: Mode) {
        if mode < self.mode {
            self.mode = mode;
        }
    }

    /// Adds an option that passes `parts` to the linker, bringing out any inputs among them.
    ///
    /// Stripping is dropped: it changes no code, and the symbols are needed to attribute samples.
    fn linker_words(&mut self, option: &[OsString], parts: &[&OsStr]) {
        let strips = |part: &OsStr| part == "-s" || part == "--strip-all";
        let input = |part: &OsStr| match part.as_bytes() {
            [b'-', b'l', name @ ..] if !name.is_empty() => {
                Some(Item::Library(OsStr::from_bytes(name).into()))
            }
            [b'-', ..] => None,
            [.., b'.', b'a' | b'o'] => Some(Item::Input(part.into())),
            _ => None,
        };
        if parts.iter().all(|part| !strips(part) && input(part).is_none()) {
            return self.items.push(Item::Option(option.into()));
        }
        let alone = |part: &OsStr| Item::Option(vec!["-Xlinker".into(), part.into()]);
        let kept = parts.iter().filter(|part| !strips(part));
        self.items.extend(kept.map(|part| input(part).unwrap_or_else(|| alone(part))));
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(source) => Some(source),
            _ => None,
        })
    }

    pub fn options(&self) -> impl Iterator<Item = &[OsString]> {
        self.items.iter().filter_map(|item| match item {
            Item::Option(words) => Some(words.as_slice()),
            _ => None,
        })
    }

    /// The options that a compile heeds.
    pub fn compile_options(&self) -> impl Iterator<Item = &[OsString]> {
        self.options().filter(|words| {
            let word = words[0].to_string_lossy();
            !LINK_WORDS.contains(&&*word) && !LINK_PREFIXES.iter().any(|it| word.starts_with(it))
        })
    }

    /// The files that `-l` with this name may mean in the `-L` folders, in the linker's order.
    pub fn library_paths(&self, name: &OsStr, dynamic: bool) -> impl Iterator<Item = PathBuf> {
        let named = |suffix: &str| ["lib".as_ref(), name, suffix.as_ref()].into_iter().collect();
        let names: Vec<OsString> = match name.as_bytes().strip_prefix(b":") {
            Some(exact) => vec![OsStr::from_bytes(exact).into()],
            None if dynamic => vec![named(".so"), named(".a")],
            None => vec![named(".a")],
        };
        self.values("-L").flat_map(move |folder| {
            names.iter().map(|name| Path::new(folder).join(name)).collect::<Vec<_>>()
        })
    }

    /// The value of each use of an option such as `-L`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a OsStr> {
        self.options().filter_map(move |words| value(words, name))
    }
}

/// The value of an option, whether attached or separate, if it is the option `name`.
pub(super) fn value<'a>(words: &'a [OsString], name: &str) -> Option<&'a OsStr> {
    match words {
        [option, value] => (option == name).then_some(value),
        [option] => option.as_bytes().strip_prefix(name.as_bytes()).map(OsStr::from_bytes),
        _ => None,
    }
}

/// Whether a compiler driver would compile the file rather than hand it to the linker.
pub(super) fn is_source(path: &Path) -> bool {
    matches!(file(path.into(), None), Item::Source(_))
}

fn file(path: PathBuf, forced: Option<OsString>) -> Item {
    let language = match forced.as_ref().map(|name| name.to_string_lossy()).as_deref() {
        Some("c" | "cpp-output") => Some(Language::C),
        Some("c++" | "c++-cpp-output" | "c++-module") => Some(Language::Cxx),
        Some("f77" | "f77-cpp-input" | "f95" | "f95-cpp-input") => Some(Language::Fortran),
        Some(_) => None,
        // Clang compiles a module's object from its precompiled interface.
        None if path.extension().is_some_and(|it| it == "pcm") => Some(Language::Cxx),
        None => Language::of_source(&path).filter(|language| *language != Language::Rust),
    };
    let is_assembly = path.extension().is_some_and(|it| it == "s" || it == "S" || it == "sx");
    if language.is_some() || forced.is_some() || is_assembly {
        Item::Source(Source { path, forced, language })
    } else {
        Item::Input(path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_value_of_an_option_is_not_an_input() {
        let parsed = parse("-include pre.c -MD -MT a.o -MF a.d -Iinc -c a.c -oout.o -lm -L lib");
        assert_eq!((parsed.mode, &parsed.output), (Mode::Compile, &Some("out.o".into())));
        assert_eq!(parsed.sources().map(|it| &it.path).collect::<Vec<_>>(), [Path::new("a.c")]);
        let options: Vec<_> = parsed.compile_options().flatten().collect();
        assert_eq!(options, ["-include", "pre.c", "-Iinc"]);
    }

    #[test]
    fn a_forced_language_holds_until_it_is_lifted() {
        let parsed = parse("-x c++ a.c b.inc -x none c.c d.S e.o");
        let languages: Vec<_> = parsed.sources().map(|source| source.language).collect();
        assert_eq!(languages, [Some(Language::Cxx), Some(Language::Cxx), Some(Language::C), None]);
    }

    #[test]
    fn inputs_are_found_among_the_linkers_own_options() {
        let parsed = parse("-Wl,--whole-archive,libx.a,-ly,-s");
        let whole = Item::Option(vec!["-Xlinker".into(), "--whole-archive".into()]);
        assert_eq!(parsed.items, [whole, Item::Input("libx.a".into()), Item::Library("y".into())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ordinary_options_keep_their_words_and_order(
            options in prop::collection::vec("-(f[a-z]{1,4}|[DI] ?[a-z]\\.[co]|-param a=1)", 1..8)
        ) {
            let line = options.join(" ");
            let parsed = parse(&format!("x.c {line} -c"));
            let words: Vec<_> = parsed.compile_options().flatten().collect();
            prop_assert_eq!(words, line.split(' ').collect::<Vec<_>>());
            prop_assert_eq!(parsed.sources().count(), 1);
        }
    }
}
