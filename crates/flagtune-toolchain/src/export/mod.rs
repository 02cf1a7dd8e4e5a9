//! Hands the answer back in a form that the user's build takes.

mod apply;
mod cmake;
mod folder;
mod held;
mod launcher;
mod linking;
mod make;
mod meson;
mod passes;
mod plain;
mod profile;
pub(crate) mod python;
mod reach;
mod saved;
mod shell;
mod wrapper;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::build::exceptions::{Exceptions, Hold, shared_flags};
use crate::build::substitute::quote_all;
use crate::build::{BuildError, Context, Delta, QUIET_CLANG, Subject, overriding};
use crate::python::{builds_extension, maturin_manifest};
use crate::workspace::Generator;
use crate::{Compiler, Family, InstructionSet, Language, Profile};

pub use crate::build::{LAYOUT_FILE, LAYOUT_PROFILE};
pub(crate) use apply::{InForce, apply};
pub use folder::{Folder, RECIPE_FILE, is_script};
pub use launcher::{LAUNCHER_FILE, launcher};
pub(crate) use meson::commands as meson_commands;
pub use plain::Plain;
pub use profile::{profile_files, profile_in};
pub(crate) use reach::Calls;
pub use saved::saved_in;
pub(crate) use saved::{switch_off, switch_off_launchers};
pub(crate) use wrapper::FILE_NAME as WRAPPER_NAME;

/// The first words of every exported file.
const OPENING: &str = "Compiler options found by flagtune";

/// A form in which an answer can be given to a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// One line of flags, to append to the baseline's.
    Flags,
    /// A makefile to include.
    Make,
    /// A CMake file to include.
    Cmake,
    /// A Meson machine file.
    Meson,
    /// Cargo's configuration.
    Cargo,
    /// A shell script that stands in for the compiler.
    Wrapper,
}

impl Format {
    const NAMES: [(Self, &str); 6] = [
        (Self::Flags, "flags"),
        (Self::Make, "make"),
        (Self::Cmake, "cmake"),
        (Self::Meson, "meson"),
        (Self::Cargo, "cargo"),
        (Self::Wrapper, "wrapper"),
    ];

    /// Every format.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.into_iter().map(|(format, _)| format)
    }

    /// Refuses a format that needs a build of the user's own, where there is none.
    pub fn can_rebuild(self, subject: &Subject) -> Result<(), BuildError> {
        match (subject, self) {
            (Subject::Sources { .. }, Self::Make | Self::Cmake | Self::Meson | Self::Cargo) => {
                Err(BuildError::Refused(format!(
                    "sources have no build for --format {self} to join: use flags or wrapper"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The name under which it is saved, unless it is no file.
    fn file_name(self) -> Option<&'static str> {
        match self {
            Self::Flags => None,
            Self::Make => Some(make::FILE_NAME),
            Self::Cmake => Some(cmake::FILE_NAME),
            Self::Meson => Some(meson::FILE_NAME),
            Self::Cargo => Some(crate::cargo::FILE_NAME),
            Self::Wrapper => Some(wrapper::FILE_NAME),
        }
    }

    /// What `--format` calls it.
    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(format, _)| *format == self).map_or("", |(_, name)| name)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::NAMES.iter().find(|(_, name)| *name == text);
        named.map(|(format, _)| *format).ok_or_else(|| {
            format!("`{text}` is not one of {}", Self::NAMES.map(|(_, name)| name).join(", "))
        })
    }
}

/// Everything that an export is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// What was tuned.
    pub subject: Subject,
    /// The compiler of the user's own build, if flagtune knows it.
    pub baseline_compiler: Option<Compiler>,
    /// [`Context::baseline_flags`](crate::Context::baseline_flags).
    pub baseline_flags: Vec<String>,
    /// What won.
    #[serde(rename = "recipe")]
    pub delta: Delta,
    /// The commands that train a profile.
    pub training: Vec<String>,
    /// The profile to build with, if the delta needs one. Without it a build trains its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// The plain export that is [known to build it](crate::Built::plain), if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain: Option<Plain>,
    /// The export folder that it is in. A build then takes that folder's files as they are.
    #[serde(skip)]
    pub folder: Option<Folder>,
}

impl Answer {
    /// The [natural format](natural_format), or the wrapper where that cannot say it.
    pub fn format(&self, root: &Path) -> Format {
        match natural_format(&self.subject, root) {
            Format::Flags if self.beyond_flags().is_some() => Format::Wrapper,
            Format::Meson if !self.delta.passes.is_empty() => Format::Wrapper,
            format => format,
        }
    }

    /// Bare flags if they can say it, or else the [format](Self::format) that its build takes.
    pub fn simplest_format(&self, root: &Path) -> Format {
        let fitted = self.fitted();
        // Cargo takes bare flags in `RUSTFLAGS`, which would hide those of its configuration.
        let own = self.baseline_compiler.as_ref().and_then(|compiler| compiler.rustflags.as_ref());
        let hides_flags = own.is_some_and(|own| !own.words.is_empty());
        if fitted.beyond_flags().is_some() || hides_flags {
            return fitted.format(root);
        }
        Format::Flags
    }

    /// What a processor must have for the flags that the answer adds to the user's own.
    pub fn instruction_set(&self) -> Option<InstructionSet> {
        let own = self.delta.files.values().flatten();
        InstructionSet::needed_by(&Vec::from_iter(self.delta.flags.iter().chain(own).cloned()))
    }

    /// The answer that changes nothing.
    pub(crate) fn new(subject: Subject, context: &Context, compiler: Option<Compiler>) -> Self {
        Self {
            subject,
            baseline_compiler: compiler,
            baseline_flags: context.baseline_flags.clone(),
            delta: Delta::default(),
            training: Vec::new(),
            profile: None,
            plain: None,
            folder: None,
        }
    }

    pub(crate) fn plain_in(&self, format: Format) -> Option<&Plain> {
        self.plain.as_ref().filter(|plain| plain.format == format)
    }

    /// The path below the project's top folder of the export with this name.
    pub(crate) fn path_of(&self, name: &str) -> String {
        let folder = self.folder.as_ref().map_or(Path::new(""), |folder| &folder.path);
        folder.join(name).to_string_lossy().into()
    }

    /// The way from the export's folder up to the project's top one, such as `/..`.
    fn way_up(&self) -> String {
        "/..".repeat(self.folder.as_ref().map_or(0, |folder| folder.path.iter().count()))
    }

    /// How the instructions begin in the export with this name.
    fn first_step(&self, name: &str) -> String {
        match self.folder {
            Some(_) => "In the project's top folder,".into(),
            None => format!("Save this as {name} in the project's top folder. Then,"),
        }
    }

    pub(crate) fn compiler(&self) -> Option<&Compiler> {
        self.delta.compiler.as_ref().or(self.baseline_compiler.as_ref())
    }

    fn driver(&self, language: Language) -> Option<String> {
        self.compiler()?.driver(language).ok()
    }

    /// The same with the baseline's compiler.
    fn with_own_compiler(&self) -> Self {
        Self { delta: Delta { compiler: None, ..self.delta.clone() }, ..self.clone() }
    }

    /// For sources, the build that takes the export is not the baseline's, and may have another
    /// level. The switches after the level come too, as Clang's `-O` would undo them.
    fn with_its_level(&self) -> Self {
        let mut answer = self.clone();
        if let Subject::Sources { flags, .. } = &self.subject
            && let Some(level) = flags.iter().rposition(|flag| flag.starts_with("-O"))
            && self.changes_the_compilers()
        {
            let is_undone = |flag: &&String| flag.starts_with("-f") && flag.ends_with("vectorize");
            let switches = flags[level + 1..].iter().filter(is_undone);
            answer.delta.flags.splice(..0, [&flags[level]].into_iter().chain(switches).cloned());
        }
        answer
    }

    /// The answer as it is built: with what keeps the rest of the project from harm.
    pub fn fitted(&self) -> Self {
        let fit = |compiler: &Compiler| compiler.exceptions.fit(&self.delta, compiler);
        let delta = self.baseline_compiler.as_ref().map_or_else(|| self.delta.clone(), fit);
        Self { delta, ..self.clone() }
    }

    fn exceptions(&self) -> Option<&Exceptions> {
        self.baseline_compiler.as_ref().map(|compiler| &compiler.exceptions)
    }

    fn hold(&self) -> Option<&Hold> {
        self.exceptions()?.hold.as_ref()
    }

    fn holds_anything(&self) -> bool {
        self.hold().is_some() || !self.delta.held.is_empty()
    }

    /// As [`flags_for_any_step`](Self::flags_for_any_step), for a source that is left alone.
    fn shared_flags(&self, hold: Option<&Hold>) -> Vec<String> {
        let delta = Delta { flags: shared_flags(&self.delta.flags, hold), ..self.delta.clone() };
        Self { delta, ..self.clone() }.flags_for_any_step()
    }

    /// The files that the delta leaves alone, with all the flags that each gets.
    fn held_files(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let [usual, unreplaced] = [self, &self.with_own_compiler()].map(|it| it.shared_flags(None));
        self.delta.held.iter().map(move |source| {
            let shared = if self.delta.unreplaced.contains(source) { &unreplaced } else { &usual };
            let own = overriding(self.delta.files.get(source).into_iter().flatten());
            (source.as_str(), [shared.clone(), own].concat())
        })
    }

    /// Whether there is anything for an export to say.
    pub(crate) fn changes_the_compilers(&self) -> bool {
        !self.flags().is_empty() || self.delta.compiler.is_some() || self.beyond_flags().is_some()
    }

    /// The flags for every compile and link, without the defaults that the delta sets again.
    pub(crate) fn flags(&self) -> Vec<String> {
        let tuned = overriding(&self.delta.flags);
        let defaults = self
            .baseline_flags
            .iter()
            .filter(|flag| !flag.starts_with("-D") || !tuned.contains(&overriding([*flag])[0]));
        [overriding(defaults), tuned].concat()
    }

    /// As [`flags`](Self::flags), for builds in which compiles and links are separate commands.
    fn flags_for_any_step(&self) -> Vec<String> {
        let mut flags = self.flags();
        if self.compiler().is_some_and(|compiler| compiler.family == Family::Clang) {
            flags.push(QUIET_CLANG.into());
        }
        flags
    }

    /// The files that have flags of their own, after those for all.
    fn files(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let files = self.delta.files.iter().filter(|(_, flags)| !flags.is_empty());
        let files = files.filter(|(source, _)| !self.delta.held.contains(*source));
        files.map(|(source, flags)| (source.as_str(), overriding(flags)))
    }

    /// What one list of flags cannot say, if anything.
    fn beyond_flags(&self) -> Option<&'static str> {
        let holds = !self.delta.held.is_empty() || self.hold().is_some_and(|it| it.is_in_use);
        let has_own_flags = self.delta.files.values().any(|flags| !flags.is_empty());
        if !self.delta.passes.is_empty() {
            Some("changes the order of LLVM's passes")
        } else if !self.delta.unreplaced.is_empty() {
            Some("leaves some files to your own compiler")
        } else if self.delta.layout.is_some() {
            Some("reorders the linked code")
        } else if has_own_flags {
            Some("gives some files flags of their own")
        } else if holds && shared_flags(&self.delta.flags, None) != self.delta.flags {
            Some("leaves some files alone")
        } else if crate::cargo::goes_beyond_rustc(self) {
            Some("leaves a package alone, or gives flags to a build script")
        } else {
            self.delta.pgo.then_some("needs a profile")
        }
    }
}

/// The text of an export.
pub fn render(format: Format, answer: &Answer) -> Result<String, BuildError> {
    let refuse = |message: String| Err(BuildError::Refused(message));
    let answer = answer.fitted();
    let answer = &if format == Format::Flags { answer } else { answer.with_its_level() };
    let own = answer
        .files()
        .chain(answer.held_files())
        .flat_map(|(source, flags)| flags.into_iter().chain([source.into()]));
    let mut texts = own.chain(answer.flags()).chain(answer.delta.passes.keys().cloned());
    if let Some(text) = texts.find(|text| text.contains(char::is_control)) {
        return refuse(format!("{text:?} has a control character, which no build file can hold"));
    }
    let is_cargo = matches!(answer.subject, Subject::Cargo { .. })
        || answer.compiler().is_some_and(|it| it.family == Family::Rustc);
    match (format, answer.beyond_flags()) {
        (Format::Flags, None) => Ok(quote_all(&answer.flags()) + "\n"),
        (Format::Cargo, _) => crate::cargo::render(answer),
        (Format::Wrapper, _) if is_cargo && answer.folder.is_some() => {
            crate::cargo::render_wrapper(answer)
        }
        _ if is_cargo => refuse(format!(
            "--format {format} cannot say this for a Cargo project: use --format cargo"
        )),
        (Format::Flags | Format::Meson, Some(reason)) if !answer.delta.passes.is_empty() => {
            refuse(format!(
                "the answer {reason}, which --format {format} cannot say: use --format wrapper, make \
                 or cmake, or tune with --exclude passes"
            ))
        }
        (Format::Flags, Some(reason)) => refuse(format!(
            "the answer {reason}, which one list of flags cannot say: use --format wrapper, make, \
             cmake or meson"
        )),
        (Format::Make, _) => Ok(make::render(answer)),
        (Format::Cmake, _) => cmake::render(answer),
        (Format::Meson, _) => meson::render(answer),
        (Format::Wrapper, _) => Ok(wrapper::render(answer)),
    }
}

/// The format that suits the way in which a subject is built.
pub fn natural_format(subject: &Subject, root: &Path) -> Format {
    let build = match subject {
        Subject::Sources { .. } => return Format::Flags,
        Subject::Cargo { .. } => return Format::Cargo,
        Subject::Project { build } if maturin_manifest(build, root).is_some() => {
            return Format::Cargo;
        }
        Subject::Project { build } if builds_extension(build) => return Format::Wrapper,
        Subject::Project { build } => build,
    };
    let words: Vec<_> =
        build.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)).collect();
    let runs = |program: &str| words.iter().any(|word| Path::new(word).ends_with(program));
    // A folder that the command names, as in `ninja -C build`, may have been configured.
    let uses = |generator: Generator| {
        let folders = words.iter().map(|word| word.trim_start_matches("-C")).chain(["."]);
        folders.into_iter().any(|folder| generator.has_configured(&root.join(folder)))
    };
    if runs("meson") || uses(Generator::Meson) {
        Format::Meson
    } else if runs("cmake") || uses(Generator::Cmake) {
        Format::Cmake
    } else if runs("make") || runs("gmake") {
        Format::Make
    } else {
        Format::Wrapper
    }
}

/// The comment that opens an export. `training` is how the build is told to instrument.
fn header(usage: &str, training: &str, answer: &Answer) -> String {
    let compiler = answer.compiler().map(|it| format!(" for {it}")).unwrap_or_default();
    let needs = answer.instruction_set().map(|it| it.warning() + "\n").unwrap_or_default();
    let mut text = format!("{OPENING}{compiler}.\n{needs}\n{usage}\n");
    if !answer.delta.parameters.is_empty() {
        text += "\nGive the build these parameters too:\n";
        text.extend(
            answer.delta.parameters.iter().map(|(name, it)| format!("    {name} = {it}\n")),
        );
    }
    if !answer.delta.passes.is_empty() {
        text += "\nThe build needs the `opt` that goes with this Clang.\n";
    }
    if let Some(image) = &answer.delta.layout {
        let is_project = matches!(answer.subject, Subject::Project { .. });
        text += &format!(
            "\nAfter the build, run {} on {}. A build with GCC or Clang\nthrough {WRAPPER_NAME} does that itself.\n",
            answer.path_of(LAYOUT_FILE),
            if is_project { image } else { "the program" },
        );
    }
    text += &profile::instructions(training, answer).unwrap_or_default();
    text.split_terminator(['\n', '\r'])
        .map(|line| format!("# {line}").trim_end().to_owned() + "\n")
        .collect()
}
