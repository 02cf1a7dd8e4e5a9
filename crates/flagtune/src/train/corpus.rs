//! The programs of a corpus.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_predict::{Action, Record};
use flagtune_toolchain::Language;

use crate::config::Options;
use crate::error::{Error, Result, refuse};
use crate::predict::read;
use crate::study::Study;

/// How the name of a program's collected rows ends.
pub(super) const ROWS_ENDING: &str = ".rows.json";

/// Everything that training starts from.
#[derive(Default)]
pub(super) struct Corpus {
    /// Those that are still to be measured, or to be found measured.
    pub programs: Vec<Program>,
    /// Those that were given as rows.
    pub records: Vec<Record>,
}

#[derive(Clone)]
pub(super) struct Program {
    pub name: String,
    pub folder: PathBuf,
    pub options: Options,
    /// The answer of its finished study, to be tried on every program.
    pub answer: Option<Action>,
}

impl Corpus {
    /// Each path is a program, or a folder of them.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut corpus = Self::default();
        for path in paths {
            let unreadable =
                |error| Error::Usage(format!("cannot read the corpus {}: {error}", path.display()));
            let path = path.canonicalize().map_err(unreadable)?;
            if corpus.add(&path)? {
                continue;
            }
            let entries = fs::read_dir(&path).and_then(|it| it.map(|it| Ok(it?.path())).collect());
            let entries: BTreeSet<PathBuf> = entries.map_err(unreadable)?;
            let added: Vec<bool> =
                entries.iter().map(|it| corpus.add(it)).collect::<Result<_>>()?;
            if !added.contains(&true) {
                refuse!(
                    "{} holds no program: no source file, and no folder with a flagtune.toml or a \
                     finished study",
                    path.display()
                );
            }
        }
        let mut names = BTreeSet::new();
        let given = corpus.records.iter().map(|record| &record.program);
        let mut all = corpus.programs.iter().map(|program| &program.name).chain(given);
        if let Some(name) = all.find(|name| !names.insert(*name)) {
            refuse!("two programs are called {name}; rename one, or leave it out");
        }
        Ok(corpus)
    }

    /// Whether `path` is a program.
    fn add(&mut self, path: &Path) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let in_it = |fault: String| Error::Usage(format!("{}: {fault}", path.display()));
        let program = if path.is_dir() {
            in_folder(name, path).map_err(|error| in_it(error.to_string()))?
        } else if name.ends_with(ROWS_ENDING) {
            self.records.push(read(path, Record::from_json).map_err(in_it)?);
            return Ok(true);
        } else {
            let is_source = Language::of_source(path).is_some_and(|it| it != Language::Rust);
            let (sources, flags) = (vec![name.clone()], vec!["-lm".into()]);
            let options = Options { sources, flags, ..Options::default() };
            let folder = path.parent().filter(|_| is_source).map(PathBuf::from);
            folder.map(|folder| Program { name, folder, options, answer: None })
        };
        let is_program = program.is_some();
        self.programs.extend(program);
        Ok(is_program)
    }
}

/// A study's own options describe its program, which then needs no `flagtune.toml`.
fn in_folder(name: String, folder: &Path) -> Result<Option<Program>> {
    let written = Options::read(folder)?;
    let study = Study::open(&folder.join(written.study_folder())).ok();
    let (options, flags) = match study.map(|study| study.lesson()).transpose()?.flatten() {
        Some(lesson) => lesson,
        None => (written, Vec::new()),
    };
    let answer = (!flags.is_empty()).then(|| Action {
        name: format!("the answer for {name}"),
        flags: general(flags),
        found_for: Some(name.clone()),
        ..Action::default()
    });
    Ok(options.names_a_program().then(|| Program { name, folder: folder.into(), options, answer }))
}

/// An answer's flags as they would be for any processor. LTO is left out, since it hides which
/// file a function came from.
fn general(flags: Vec<String>) -> String {
    let flags = flags.into_iter().filter(|flag| !flag.starts_with("-flto"));
    let general = flags.map(|flag| match flag.split_once('=') {
        Some((option @ ("-march" | "-mcpu"), _)) => format!("{option}=native"),
        _ => flag,
    });
    general.collect::<Vec<_>>().join(" ")
}
