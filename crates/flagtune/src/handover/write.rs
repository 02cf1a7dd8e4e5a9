//! Writing an export folder, in place of an earlier one and of nothing else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use flagtune_toolchain::export::{
    Folder, LAUNCHER_FILE, LAYOUT_FILE, RECIPE_FILE, is_script, launcher,
};
use serde::Serialize;

use super::Handover;
use super::folder::{canonical, place_in_project, refuse_a_file};
use super::recipe_file::{RecipeFile, digest};
use super::stale::{ORIGINS_FILE, origins};
use crate::config::{KEPT_STDIN, Options};
use crate::error::{Error, Result, refuse};
use crate::own_file::{self, Readers};

/// Where `verify` looks, in the folder, for what the workloads were given through a pipe.
const SAVED_STDIN: &str = "stdin";

const ATTRIBUTES_FILE: &str = ".gitattributes";

/// An export folder that has just been written.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Written {
    /// The folder, as it was named.
    pub folder: PathBuf,
    /// Its files, by their paths below it.
    pub files: Vec<PathBuf>,
    /// What the user has yet to do, a sentence each.
    pub notes: Vec<String>,
}

impl Handover<'_> {
    /// Writes the folder `output` for the project in `project`.
    pub fn write(&self, project: &Path, output: &Path) -> Result<Written> {
        refuse_a_file(output)?;
        let root = canonical(project)?;
        let is_new = !output.exists();
        fs::create_dir_all(output)
            .map_err(|error| Error::Usage(format!("--output {}: {error}", output.display())))?;
        let place = place_in_project(&root, output)?;
        let mut notes = Vec::new();
        if !canonical(output)?.starts_with(&root) {
            notes.push(format!("Its files expect to be in the project, as {}.", place.display()));
        }
        let options = &self.options_for(&root, &place, &mut notes);
        let mut recipe_file =
            RecipeFile::new(&Handover { options, steps: self.steps.clone(), ..*self });

        let mut files = BTreeMap::new();
        if let Some(answer) = self.answer() {
            // Even an empty folder can upset a build that looks for its packages.
            let rendered = Folder::render(&answer, &root, &place);
            files = rendered.inspect_err(|_| _ = is_new.then(|| fs::remove_dir(output)))?.files;
            notes.push(
                "Build from clean, since objects that are up to date are kept as they are.".into(),
            );
            for (source, diff) in answer.delta.patches {
                let name = patch_name(&source, &files);
                files.insert(name.clone(), diff.into());
                notes.push(format!("Apply {} with `patch -p1`.", output.join(&name).display()));
                recipe_file.patches.insert(source, name);
            }
        }
        if let Some(layout) = self.proof.and_then(|proof| proof.layout.as_ref()) {
            files.extend(layout.files().map(|(name, it)| (name.into(), it.into())));
            let path = output.join(LAYOUT_FILE);
            notes.push(format!(
                "Run `{} PROGRAM` after each build, unless flagtune-cc runs a build with GCC or Clang. GNU strip breaks the result.",
                path.display()
            ));
        }
        let origins = self.proof.and_then(|it| origins(&it.variant.delta, &self.setup.sources));
        files.extend(origins.map(|text| (ORIGINS_FILE.into(), text.into())));
        let earlier = earlier_files(output, &root)?;
        // A script whose lines Git has ended with CRLF cannot run.
        let is_ours = earlier.contains_key(Path::new(ATTRIBUTES_FILE));
        // In a folder with files of the user's, it would apply to those too.
        if is_ours || holds_only(output, &earlier) {
            files.insert(ATTRIBUTES_FILE.into(), "* -text\n".into());
        }
        let script = self.proof.and_then(|proof| proof.variant.launcher.clone());
        if script.is_some() {
            let path = output.join(LAUNCHER_FILE);
            notes.push(format!("Start the program with `{} PROGRAM...`.", path.display()));
        }
        // The user's own scripts may call the launcher of an earlier export.
        let idle = || earlier.contains_key(Path::new(LAUNCHER_FILE)).then(|| launcher(&[]));
        files.extend(script.or_else(idle).map(|script| (LAUNCHER_FILE.into(), script.into())));
        recipe_file.files = files.iter().map(|(name, it)| (name.clone(), digest(it))).collect();
        let text = recipe_file.text(&root)?;

        refuse_users_files(output, &earlier, &recipe_file.files)?;
        for (name, contents) in &files {
            save(&output.join(name), contents)?;
        }
        for name in earlier.keys().filter(|name| !files.contains_key(*name)) {
            remove_stale(output, name)?;
        }
        // This comes last, so that an export that is cut short can be repeated.
        save(&output.join(RECIPE_FILE), text.as_bytes())?;
        let files = [RECIPE_FILE.into()].into_iter().chain(files.into_keys()).collect();
        Ok(Written { folder: output.into(), files, notes })
    }

    /// What came through a pipe is the user's data, so it stays in the study and is not committed.
    fn options_for(&self, root: &Path, place: &Path, notes: &mut Vec<String>) -> Options {
        let mut options = self.options.clone();
        let piped = options.stdin.take_if(|file| file.ends_with(KEPT_STDIN));
        if piped.is_some_and(|file| root.join(file).exists()) {
            let saved = options.stdin.insert(place.join(SAVED_STDIN)).display();
            notes.push(format!("The workloads read a pipe. To verify, save its text as {saved}."));
        }
        options
    }
}

/// Whether a folder has nothing but the files of an `earlier` export.
fn holds_only(folder: &Path, earlier: &BTreeMap<PathBuf, String>) -> bool {
    let is_earlier = |entry: fs::DirEntry| {
        entry.file_name() == RECIPE_FILE
            || earlier.keys().any(|name| name.starts_with(entry.file_name()))
    };
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().all(is_earlier))
}

/// A name such as `src-main.c.patch` that none of the `files` has.
fn patch_name(source: &str, files: &BTreeMap<PathBuf, Vec<u8>>) -> PathBuf {
    let stem = source.replace('/', "-");
    let others = (2..).map(|number| format!("{stem}-{number}.patch"));
    let mut names = [format!("{stem}.patch")].into_iter().chain(others).map(PathBuf::from);
    names.find(|name| !files.contains_key(name)).expect("the names never end")
}

/// The files that an earlier export wrote, with their digests.
fn earlier_files(folder: &Path, root: &Path) -> Result<BTreeMap<PathBuf, String>> {
    let path = folder.join(RECIPE_FILE);
    let why = match path.symlink_metadata() {
        Err(_) => return Ok(BTreeMap::new()),
        Ok(kind) if !kind.is_file() => "it is not a plain file".into(),
        Ok(_) => match RecipeFile::read(&path, root) {
            Ok(file) => return Ok(file.files),
            Err(error) => error.to_string(),
        },
    };
    refuse!(
        "--output would replace {}, which is not a recipe that this flagtune wrote; move it away, \
         or give another folder\n{why}",
        path.display()
    )
}

/// Refuses to go on if a file that would be replaced or removed is neither the old one nor the new.
pub(super) fn refuse_users_files(
    folder: &Path,
    old: &BTreeMap<PathBuf, String>,
    new: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    for name in old.keys().chain(new.keys()) {
        let path = folder.join(name);
        let Ok(kind) = path.symlink_metadata() else { continue };
        let found = kind.is_file().then(|| fs::read(&path).ok()).flatten().map(|it| digest(&it));
        if found.is_none() || ![old.get(name), new.get(name)].contains(&found.as_ref()) {
            let whose = match old.contains_key(name) {
                true => "has changed since flagtune wrote it",
                false => "flagtune did not write",
            };
            refuse!(
                "the export would replace {}, which {whose}; move it away, or give another folder",
                path.display()
            );
        }
    }
    Ok(())
}

fn save(path: &Path, contents: &[u8]) -> Result<()> {
    let readers = if is_script(contents) { Readers::Executable } else { Readers::Usual };
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| own_file::replace(path, contents, readers))
        .map_err(Error::io(format!("cannot write {}", path.display())))
}

/// Removes a file, and the subfolders that it leaves empty.
fn remove_stale(folder: &Path, name: &Path) -> Result<()> {
    let path = folder.join(name);
    if let Err(error) = fs::remove_file(&path)
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(Error::io(format!("cannot remove {}", path.display()))(error));
    }
    for subfolder in name.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty()) {
        // This fails, as it should, while the subfolder has other files.
        let _ = fs::remove_dir(folder.join(subfolder));
    }
    Ok(())
}

impl fmt::Display for Written {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.files.iter().try_for_each(|name| writeln!(out, "{}", self.folder.join(name).display()))
    }
}
