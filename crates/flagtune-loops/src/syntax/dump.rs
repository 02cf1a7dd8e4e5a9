//! Reading `clang -Xclang -ast-dump=json` as it streams by.
//!
//! Four standard C++ headers make 280 MB of JSON. Clang prints one key a line and indents by depth,
//! so the stream is cut into top-level declarations line by line, and only the user's are parsed.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Write};

use serde::Deserialize;

use super::preprocessed::Dispute;
use super::{Id, Node, Source};

/// The indentation of a top-level declaration's braces.
const TOP: usize = 4;

/// What is nested deeper is cut off, so that no recursion over the tree can overflow the stack.
const DEEPEST: usize = TOP + 4 * 120;

/// The most JSON that is parsed, without its indentation. Headers may take half.
const MOST_BYTES: usize = 128 << 20;

/// A translation unit: the user's declarations, and the text of the user's files.
pub struct Unit {
    /// The main file is the first. Those that are not the user's have no text.
    pub(super) files: Vec<Option<Source>>,
    pub(super) declarations: Vec<Node>,
    /// The skipped declarations that have C linkage or are in `std`.
    pub(super) standard: HashSet<Id>,
    /// Whether a declaration in the main file was too large to keep.
    pub(crate) is_cut_short: bool,
    pub(super) dispute: Option<Dispute>,
}

impl Unit {
    /// Reads the `dump` of the file that Clang was given as `main`, whose bytes are `text`.
    ///
    /// `header` is asked once for each other file, by Clang's name for it. Where it answers `None`,
    /// as it should for system headers, the file's declarations are skipped.
    pub fn read(
        mut dump: impl BufRead,
        main: &str,
        text: Vec<u8>,
        header: impl FnMut(&str) -> Option<Vec<u8>>,
    ) -> io::Result<Self> {
        let mut reader = Reader {
            unit: Self {
                files: vec![Some(Source::new(main, text))],
                declarations: Vec::new(),
                standard: HashSet::new(),
                is_cut_short: false,
                dispute: None,
            },
            header,
            indices: HashMap::from([(main.into(), 0)]),
            file: None,
            id: Vec::new(),
            is_in_includer: false,
            declaration: None,
            kept: 0,
        };
        let (mut line, mut is_complete) = (Vec::new(), false);
        while dump.read_until(b'\n', &mut line)? > 0 {
            let content = line.trim_ascii_start();
            reader.take(line.len() - content.len(), content.trim_ascii_end())?;
            is_complete = line.starts_with(b"}");
            line.clear();
        }
        if !is_complete {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the syntax tree ends early"));
        }
        Ok(reader.unit)
    }

    /// The number and Clang's name of each of the user's files.
    pub(crate) fn user_files(&self) -> impl Iterator<Item = (usize, &str)> {
        let files = self.files.iter().enumerate();
        files.filter_map(|(number, source)| Some((number, &*source.as_ref()?.name)))
    }

    /// Keeps proofs away from code that the build sees differently. The texts are what its
    /// compiler, and the Clang that made the dump, print for [`PREPROCESS_ARGUMENTS`].
    ///
    /// [`PREPROCESS_ARGUMENTS`]: crate::PREPROCESS_ARGUMENTS
    pub fn compared(self, build: &str, clang: &str) -> Self {
        Self { dispute: Some(Dispute::between(build, clang)), ..self }
    }
}

struct Reader<Header> {
    unit: Unit,
    header: Header,
    indices: HashMap<String, usize>,
    /// Clang names a location's file only if the last location was in another.
    file: Option<usize>,
    /// The value of the last `id` key.
    id: Vec<u8>,
    is_in_includer: bool,
    /// The top-level declaration that is being kept.
    declaration: Option<Declaration>,
    kept: usize,
}

#[derive(Default)]
struct Declaration {
    json: Vec<u8>,
    is_in_main: bool,
}

impl<Header: FnMut(&str) -> Option<Vec<u8>>> Reader<Header> {
    fn take(&mut self, depth: usize, line: &[u8]) -> io::Result<()> {
        self.note(line)?;
        if depth == TOP && line == b"{" {
            self.declaration = Some(Declaration::default());
        }
        let Some(Declaration { json, is_in_main }) = &mut self.declaration else { return Ok(()) };
        if depth == TOP && line.starts_with(b"}") {
            json.push(b'}');
            self.kept += json.len();
            let mut parser = serde_json::Deserializer::from_slice(json);
            parser.disable_recursion_limit();
            self.unit.declarations.push(Node::deserialize(&mut parser)?);
            self.declaration = None;
            return Ok(());
        }
        if depth > DEEPEST {
            if json.ends_with(b"{") {
                json.extend(br#""kind":"TooDeep""#);
            }
            return Ok(());
        }
        if let Some(file) = self.file.filter(|_| line.starts_with(b"\"tokLen\"")) {
            write!(json, "\"fileIndex\":{file},")?;
        }
        json.extend_from_slice(line);

        // The key before this one gave the declaration's own location.
        if depth == TOP + 2 && line.starts_with(b"\"range\"") {
            *is_in_main = self.file == Some(0);
            if self.file.is_none_or(|file| self.unit.files[file].is_none()) {
                self.declaration = None;
            }
        } else if self.kept + json.len() > if *is_in_main { MOST_BYTES } else { MOST_BYTES / 2 }
            && depth > TOP + 6
        {
            self.unit.is_cut_short |= *is_in_main;
            self.declaration = None;
        }
        Ok(())
    }

    /// Follows what must be known even of skipped declarations.
    fn note(&mut self, line: &[u8]) -> io::Result<()> {
        match line {
            [b'"', b'i', b'd', b'"', b':', b' ', b'"', id @ .., b'"', b','] => {
                self.id.clear();
                self.id.extend_from_slice(id);
            }
            [b'"', b'i', b'n', b'c', ..] => self.is_in_includer = line == b"\"includedFrom\": {",
            [b'"', b'f', b'i', b'l', b'e', b'"', b':', name @ ..] => {
                let is_includer = std::mem::take(&mut self.is_in_includer);
                if !is_includer {
                    self.enter(serde_json::from_slice(name.strip_suffix(b",").unwrap_or(name))?);
                }
            }
            [b'"', b'm', ..] if self.declaration.is_none() => {
                let is_standard = |name: &[u8]| {
                    !name.starts_with(b"_Z")
                        || [&b"_ZSt"[..], b"_ZNSt", b"_ZNKSt"].iter().any(|it| name.starts_with(it))
                };
                if line.strip_prefix(b"\"mangledName\": \"").is_some_and(is_standard) {
                    self.unit.standard.extend(Id::parse(&String::from_utf8_lossy(&self.id)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, name: String) {
        let files = &mut self.unit.files;
        self.file = Some(*self.indices.entry(name).or_insert_with_key(|name| {
            files.push((self.header)(name).map(|text| Source::new(name, text)));
            files.len() - 1
        }));
    }
}
