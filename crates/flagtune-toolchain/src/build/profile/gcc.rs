//! Names for GCC's files of counts that are the same in a replay, in the project's own build and in
//! a clone of it.
//!
//! GCC would name each after the absolute path of its object. Here a source has a folder, with a
//! file for each object that it was compiled to: `src#a.c.counts/for-build#a.o.gcda`. A compile to
//! any other object takes the folder's first file. `export/counts.sh` follows the same rules.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::{Exec, Process, Supervisor};

use super::Profile;
use crate::Workspace;
use crate::build::{BuildError, Doing, tool};
use crate::workspace::files_below;

/// The file that holds what `cksum` printed for the user's sources at the time of training.
const CHECKSUMS: &str = "checksums";

/// The same for their headers that hold code.
const HEADERS: &str = "headers";

const HEADER_SUFFIXES: [&str; 10] =
    ["h", "hh", "hpp", "hxx", "H", "inc", "inl", "ipp", "tcc", "tpp"];

/// Keeps a build's wildcards from taking the folder for a source.
const FOLDER_SUFFIX: &str = ".counts";

const FOLDER_OPTION: &str = "-fprofile-dir=";

/// Where the counts of one compile are kept.
pub(crate) struct Counts {
    pub folder: String,
    pub object: String,
}

impl Counts {
    /// Takes absolute paths, as processes see them.
    pub fn of(source: &Path, object: &Path, workspace: &Workspace) -> Self {
        let name = |path| {
            let path = workspace.resolve(path);
            let path = match path.strip_prefix("/") {
                Ok(below) if workspace.is_mounted() => workspace.mirror().join(below),
                _ => path,
            };
            workspace.way_to(&path).to_string_lossy().replace('/', "#")
        };
        Self { folder: name(source) + FOLDER_SUFFIX, object: name(object) }
    }

    /// The flags that lead a compile in `cwd` to them.
    pub fn flags(&self, profile: &Path, cwd: &Path) -> Vec<String> {
        let folder = format!("{FOLDER_OPTION}{}", profile.join(&self.folder).display());
        let prefix = format!("-fprofile-prefix-path={}", cwd.display());
        [&folder, &prefix, "-dumpdir", "for-", "-dumpbase", &self.object].map(String::from).into()
    }
}

/// Readies a new profile to be committed, with the checksums by which an export tells its age. The
/// build has `read` these files of the user's.
pub(super) fn finish(
    profile: &Path,
    read: &BTreeSet<PathBuf>,
    copy: &Workspace,
    supervisor: &Supervisor,
) -> Result<(), BuildError> {
    let source = |file: &Path| source_of(file.parent()?.file_name()?.to_str()?);
    let mut sources: BTreeSet<_> = files_below(profile).filter_map(|file| source(&file)).collect();
    // A generated source may well differ in every build.
    sources.retain(|source| copy.original(&copy.resolve(&copy.seen_root().join(source))).is_some());
    // So may a header from `configure`, which has only macros.
    let has_code = |file: &&PathBuf| {
        HEADER_SUFFIXES.iter().any(|it| file.extension() == Some(it.as_ref()))
            && fs::read(file).is_ok_and(|text| text.contains(&b'{'))
    };
    let headers =
        read.iter().filter_map(|file| Some((file, file.strip_prefix(&copy.layout().root).ok()?)));
    let headers =
        headers.filter(|(file, _)| has_code(file)).map(|(_, it)| it.to_string_lossy().into());
    for (list, files) in [(CHECKSUMS, sources), (HEADERS, headers.collect())] {
        if !files.is_empty() {
            let process = copy.enter(Process::new("cksum").arg("--").args(files));
            let checksums = tool::run(supervisor, &process, "`cksum`")?.stdout;
            fs::write(profile.join(list), checksums).doing("write in", profile)?;
        }
    }
    // Many projects have Git ignore such files.
    fs::write(profile.join(".gitignore"), "!*.gcda\n").doing("write in", profile)
}

/// Whether a build looked for the counts of every source.
pub(crate) fn was_found(profile: &Profile, execs: &[Exec]) -> bool {
    let args = execs.iter().flat_map(|exec| &exec.args);
    let folders = args.filter_map(|arg| arg.to_str()?.strip_prefix(FOLDER_OPTION));
    let asked: BTreeSet<_> = folders.filter_map(|it| source_of(it.rsplit('/').next()?)).collect();
    let mut trained = profile.files().filter_map(|(name, _)| source_of(name.parent()?.to_str()?));
    trained.all(|source| asked.contains(&source))
}

fn source_of(folder: &str) -> Option<String> {
    Some(folder.strip_suffix(FOLDER_SUFFIX)?.replace('#', "/"))
}
