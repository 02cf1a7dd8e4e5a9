//! Does to a private copy what an export's opening comment tells the user to do.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flagtune_measure::{Process, Supervisor};
use regex::Regex;

use super::{Answer, Folder, Format, cmake, is_script, make, meson, render, wrapper};
use crate::Workspace;
use crate::build::plain_path::PlainPath;
use crate::build::substitute::quote;
use crate::build::{BuildError, Doing, Subject, tool};
use crate::workspace::Generator;

/// Adds the machine file to a `meson setup`, wherever in the build that is run.
const MESON_SHIM: &str = r#"#!/bin/sh
PATH=${PATH#*:}
case $1 in
    compile | configure | test | install | introspect | subprojects | -v | --version | --internal)
        exec meson "$@" ;;
esac
case $* in *--cross-file*) kind=cross ;; *) kind=native ;; esac
exec meson "$@" "--$kind-file" "$FLAGTUNE_MACHINE_FILE"
"#;

/// What commands in a copy need so that they build with the export that was saved there.
#[derive(Default)]
pub(crate) struct InForce {
    /// Variables to set, or to remove.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// The wrapper that commands are run through, as a word of shell.
    wrapper: Option<String>,
    /// For sources, what sets the `$FLAGTUNE` and `"$@"` of the build's script.
    preamble: Option<String>,
    /// Those that the variables name.
    paths: Vec<PlainPath>,
}

impl InForce {
    /// Puts a script of this name first on `PATH`.
    pub fn shim(name: &str, script: &str, copy: &Workspace) -> Result<Self, BuildError> {
        let shims = copy.folder("shims")?;
        replace(&shims.join(name), script.as_bytes())?;
        let mut in_force = Self::default();
        let shims = in_force.plain_path(&shims)?;
        let path = [shims.into(), ":".into(), std::env::var_os("PATH").unwrap_or_default()];
        Ok(in_force.with("PATH", OsString::from_iter(path)))
    }

    /// A path to a folder that any variable can hold.
    pub fn plain_path(&mut self, folder: &Path) -> Result<PathBuf, BuildError> {
        let plain = PlainPath::to(folder)?;
        let path = plain.path.clone();
        self.paths.push(plain);
        Ok(path)
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Runs the subject's own build.
    pub fn build(&self, copy: &Workspace, command: &str) -> Process {
        match &self.preamble {
            Some(preamble) => self.plain(copy, &format!("{preamble}{command}")),
            None => self.shell(copy, command),
        }
    }

    /// Runs any command of the user's.
    pub fn shell(&self, copy: &Workspace, command: &str) -> Process {
        match &self.wrapper {
            Some(wrapper) => self.plain(copy, &format!("{wrapper} /bin/sh -c {}", quote(command))),
            None => self.plain(copy, command),
        }
    }

    fn plain(&self, copy: &Workspace, command: &str) -> Process {
        let mut process = copy.shell(command);
        process.env.extend(self.env.iter().cloned());
        process
    }
}

/// Saves an export in the copy.
pub(crate) fn apply(
    format: Format,
    answer: &Answer,
    workspace: &Workspace,
    supervisor: &Supervisor,
) -> Result<InForce, BuildError> {
    let save = |name: &str, format| {
        replace(&workspace.copy().join(name), render(format, answer)?.as_bytes())
    };
    match (&answer.folder, format.file_name()) {
        (Some(folder), _) => put_in_place(folder, workspace)?,
        (None, Some(name)) => save(name, format)?,
        // Bare flags go on the build's command, and the wrapper serves any other.
        (None, None) => save(wrapper::FILE_NAME, Format::Wrapper)?,
    }
    let seen = |name| workspace.seen_root().join(answer.path_of(name));
    let wrapper = quote(&format!("./{}", answer.path_of(wrapper::FILE_NAME)));
    let wrapped =
        |preamble| Ok(InForce { wrapper: Some(wrapper.clone()), preamble, ..InForce::default() });
    let is_sources = matches!(answer.subject, Subject::Sources { .. });
    match format {
        Format::Flags => wrapped(Some(format!("set -- {}", render(format, answer)?))),
        Format::Wrapper => {
            wrapped(is_sources.then(|| format!("wrap() {{ {wrapper} \"$@\"; }}; FLAGTUNE=wrap\n")))
        }
        Format::Make => with_makefile(&answer.path_of(make::FILE_NAME), workspace),
        Format::Cmake => with_cmake(&seen(cmake::FILE_NAME), workspace),
        Format::Meson => with_meson(&seen(meson::FILE_NAME), workspace, supervisor),
        Format::Cargo => Err(BuildError::Refused("this is no Cargo package".into())),
    }
}

/// Gives the copy a folder's files, which it lacks or has switched off.
fn put_in_place(folder: &Folder, copy: &Workspace) -> Result<(), BuildError> {
    for (name, contents) in &folder.files {
        let path = folder.path.join(name);
        if copy.read(&path).ok().as_ref() != Some(contents) {
            let file = copy.write(&path, contents)?;
            let mode = if is_script(contents) { 0o755 } else { 0o644 };
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).doing("write", &file)?;
        }
    }
    Ok(())
}

/// `export` is its path below the root.
fn with_makefile(export: &str, copy: &Workspace) -> Result<InForce, BuildError> {
    for name in make::MAKEFILES {
        let makefile = copy.copy().join(name);
        if let Ok(text) = fs::read(&makefile) {
            replace(&makefile, &[&text, format!("\n-include {export}\n").as_bytes()].concat())?;
        }
    }
    // This reaches makefiles in other folders, and those that the command has yet to generate.
    let mut in_force = InForce::default();
    let root = in_force.plain_path(copy.seen_root())?;
    Ok(in_force.with("MAKEFILES", root.join(export)))
}

fn with_cmake(export: &Path, copy: &Workspace) -> Result<InForce, BuildError> {
    // Whichever of them the command takes as the top is read first, and the export has a guard.
    let include = format!("include({})\n", cmake::quoted(&export.to_string_lossy()));
    for list in copy.files().filter(|file| file.ends_with("CMakeLists.txt")) {
        let text = fs::read(&list).doing("read", &list)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        replace(&list, &[include.as_bytes(), text].concat())?;
    }
    Ok(InForce::default())
}

fn with_meson(
    export: &Path,
    copy: &Workspace,
    supervisor: &Supervisor,
) -> Result<InForce, BuildError> {
    for folder in copy.folders_of(Generator::Meson) {
        add_machine_file(&folder, export)?;
        set_up_again(&folder, copy, supervisor)?;
    }
    Ok(InForce::shim("meson", MESON_SHIM, copy)?.with("FLAGTUNE_MACHINE_FILE", export))
}

/// Adds an export to the saved options of a configured folder.
fn add_machine_file(folder: &Path, export: &Path) -> Result<(), BuildError> {
    let saved = folder.join(meson::SAVED_OPTIONS);
    let options = fs::read_to_string(&saved).doing("read", &saved)?;
    let kind = if options.contains("\ncross_file = [") { "cross" } else { "native" };
    let file = serde_json::Value::from(export.to_string_lossy());
    let list = Regex::new(&format!(r"(?m)^{kind}_file = \[.*\]$")).expect("a valid pattern");
    let options = match list.find(&options) {
        Some(list) => {
            format!("{}, {file}{}", &options[..list.end() - 1], &options[list.end() - 1..])
        }
        None => options.replace("[properties]", &format!("[properties]\n{kind}_file = [{file}]")),
    };
    replace(&saved, options.as_bytes())
}

/// A configured folder heeds a new or changed machine file only by starting over from its options.
pub(super) fn set_up_again(
    folder: &Path,
    copy: &Workspace,
    supervisor: &Supervisor,
) -> Result<(), BuildError> {
    let info = folder.join("meson-info/meson-info.json");
    let info = fs::read_to_string(&info).doing("read", &info)?;
    let info: serde_json::Value = serde_json::from_str(&info).unwrap_or_default();
    let folders = ["build", "source"].map(|name| info["directories"][name].as_str().unwrap_or("."));
    let setup = copy.enter(Process::new("meson").args(["setup", "--wipe"]).args(folders));
    tool::run(supervisor, &tool::reproducible(setup), "`meson setup --wipe`").map(drop)
}

/// Puts a new, executable file in place of whatever is there, even a link to the user's files.
pub(super) fn replace(path: &Path, text: &[u8]) -> Result<(), BuildError> {
    let write = || {
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        fs::write(path, text)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    };
    write().doing("write", path)
}
