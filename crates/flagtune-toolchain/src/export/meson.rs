//! A Meson machine file that puts one line of shell in front of each compiler.
//!
//! Setting `c_args` there replaces a cross file's, comes before a target's own, and cannot tell one
//! file from another. So that is left to the [plain](super::plain) export.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::shell::{is_file, words};
use super::{Answer, Format, header, held, linking, profile};
use crate::build::BuildError;
use crate::build::commands::is_compiler;
use crate::workspace::Generator;
use crate::{Language, Workspace};

pub(super) const FILE_NAME: &str = "flagtune.ini";

/// Where a configured folder keeps the options that it was set up with.
pub(super) const SAVED_OPTIONS: &str = "meson-private/cmd_line.txt";

/// Starts a comment with the entry that the one above it replaces.
const IN_PLACE_OF: &str = "# In place of: ";

/// Meson's questions and trials of the compiler go through as they are.
const PASS_TRIALS: &str =
    r#"case $PWD/$* in *meson-private/*) exec "$@";; *" -o "*) ;; *) exec "$@";; esac"#;

/// Sets `source` to the last word, where Meson puts it, and `root` to the project's top folder.
const FIND_ROOT: &str = r#"for source; do :; done; case $source in /*) ;; *) source=$PWD/$source;; esac; root=$source; while root=${root%/*}; [ "$root" ] && ! [ -f "$root"/@PATH@ ]; do :; done"#;

const LEAVE_IF_HELD: &str = r#"case " $* " in *" -"[cS]" "*) if_held exec "$source" "$@";; esac"#;

pub(super) fn render(answer: &Answer) -> Result<String, BuildError> {
    let (first_step, path) = (answer.first_step(FILE_NAME), answer.path_of(FILE_NAME));
    let path = words(&[path]);
    let usage = format!(
        "{first_step} set up a new build folder with
    --native-file {path}          or, in a cross build: --cross-file {path}
after your other machine files"
    );
    if let Some(plain) = answer.plain_in(Format::Meson) {
        let usage = usage + ". It takes the place of any CFLAGS and LDFLAGS.";
        return Ok(format!("{}\n{}", header(&usage, "", answer), plain.body(answer)));
    }
    let mut lines = vec![PASS_TRIALS.to_owned()];
    if answer.delta.pgo || answer.files().next().is_some() || answer.holds_anything() {
        lines.push(FIND_ROOT.replace("@PATH@", &path));
        lines.push(format!(r#"here=$root/{}"#, words(&[answer.path_of(".")])));
    }
    if answer.holds_anything() {
        lines.extend([held::one_line(answer), LEAVE_IF_HELD.into()]);
    }
    let (for_programs, flags) = linking::split_flags(answer);
    lines.push(format!(r#"set -- "$@" {}"#, words(&flags)));
    if !for_programs.is_empty() {
        let (if_library, flags) = (linking::IF_LIBRARY, words(&for_programs));
        lines.push(format!(r#"{if_library} ;; *" -"[cSE]" "*) ;; *) set -- "$@" {flags};; esac"#));
    }
    if let Some(profile) = profile::shell(answer) {
        let here = words(&[answer.path_of(".")]);
        lines.push(format!(r#"flags= here=$root/{here}; {profile}; eval "set -- \"\$@\" $flags""#));
    }
    lines.extend(profile::find_counts(answer).map(profile::on_one_line));
    for (source, flags) in answer.files() {
        lines.push(format!(r#"{} && exec "$@" {}"#, is_file("$source", source), words(&flags)));
    }
    lines.push(r#"exec "$@""#.into());

    let mut text = header(&(usage + ", whose options are kept."), "FLAGTUNE_TRAIN=1", answer);
    text += &format!("\n[constants]\nflagtune = '{}'\n\n[binaries]\n", lines.join("; "));
    let baseline = answer.with_own_compiler();
    for language in [Language::C, Language::Cxx, Language::Fortran] {
        let name = name_of(language);
        let Some(tuned) = command(answer, language)? else { continue };
        text += &format!("{name} = ['sh', '-c', flagtune, 'flagtune', '{}']\n", tuned.join("', '"));
        if let Some(own) = command(&baseline, language)?.filter(|own| *own != tuned) {
            text += &format!("{IN_PLACE_OF}{name} = ['{}']\n", own.join("', '"));
        }
    }
    Ok(text)
}

/// What Meson calls a language.
pub(super) fn name_of(language: Language) -> &'static str {
    match language {
        Language::C => "c",
        Language::Cxx => "cpp",
        Language::Fortran => "fortran",
        Language::Rust => "rust",
    }
}

/// The export replaces the project's own entry, which may be `mpicc` or hold flags.
fn command(answer: &Answer, language: Language) -> Result<Option<Vec<String>>, BuildError> {
    let own = answer.baseline_compiler.as_ref();
    let own = own.and_then(|it| it.meson_commands.get(name_of(language)));
    let Some(driver) = answer.driver(language) else { return Ok(None) };
    let mut command = own.cloned().unwrap_or_else(|| vec![driver.clone()]);
    let refuse = |why: &str| {
        Err(BuildError::Refused(format!("a machine file cannot {why}: use --format wrapper")))
    };
    if answer.delta.compiler.is_some() {
        match command.iter_mut().find(|word| is_compiler(word.as_ref())) {
            Some(word) => *word = driver,
            None if own.is_none() => {}
            None => return refuse(&format!("change the compiler behind {}", command[0])),
        }
    }
    if command.iter().any(|word| word.contains(['\'', '\n'])) {
        return refuse("name this compiler");
    }
    Ok(Some(command))
}

/// The compiler commands of the Meson folders that a build has set up, by language.
pub(crate) fn commands(copy: &Workspace) -> BTreeMap<String, Vec<String>> {
    #[derive(Deserialize)]
    struct Target {
        target_sources: Vec<Sources>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Sources {
        language: String,
        compiler: Vec<String>,
        sources: Vec<String>,
    }
    let read = |folder: PathBuf| {
        let targets = fs::read(folder.join("meson-info/intro-targets.json")).ok()?;
        let built = fs::metadata(folder.join(".ninja_log")).ok()?.modified().ok()?;
        Some((built, serde_json::from_slice::<Vec<Target>>(&targets).ok()?))
    };
    let latest = copy.folders_of(Generator::Meson).filter_map(read).max_by_key(|(built, _)| *built);
    let targets = latest.into_iter().flat_map(|(_, targets)| targets);
    let mut uses = BTreeMap::<_, usize>::new();
    for Sources { language, compiler, sources } in targets.flat_map(|it| it.target_sources) {
        *uses.entry((language, without_additions(&compiler))).or_default() += sources.len();
    }
    // A cross build also has a compiler for its generators. The last, and most used, is kept.
    let mut uses: Vec<_> = uses.into_iter().filter(|((_, words), _)| !words.is_empty()).collect();
    uses.sort_by_key(|(_, sources)| *sources);
    uses.into_iter().map(|(command, _)| command).collect()
}

/// Meson puts a cache in front of a command by itself, and a saved export puts its shell there.
fn without_additions(command: &[String]) -> Vec<String> {
    let added = command.iter().rposition(|word| {
        ["ccache", "sccache", "flagtune"].iter().any(|name| Path::new(word).ends_with(name))
    });
    command[added.map_or(0, |last| last + 1)..].to_vec()
}

/// A saved export that adds nothing.
pub(super) fn switched_off(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines().filter(|line| !line.ends_with("_args = flagtune_flags")) {
        if let Some(own) = line.strip_prefix(IN_PLACE_OF) {
            lines.pop();
            lines.push(own);
        } else {
            let is_script = line.starts_with("flagtune = ");
            lines.push(if is_script { r#"flagtune = 'exec "$@"'"# } else { line });
        }
    }
    lines.join("\n") + "\n"
}
