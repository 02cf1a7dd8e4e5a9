//! A Meson machine file that puts one line of shell in front of each compiler.
//!
//! Setting `c_args` there would replace a cross file's, come before a target's own, and could not
//! tell one file from another.

use std::path::Path;

use super::{Answer, header, shell_profile};
use crate::Language;
use crate::build::BuildError;
use crate::build::substitute::{double_quote, quote};

pub(super) const FILE_NAME: &str = "flagtune.ini";

const USAGE: &str = "\
Save this as flagtune.ini in the project's top folder. Then set up a new build folder with
    --native-file flagtune.ini          or, in a cross build: --cross-file flagtune.ini
after your other machine files, whose options are kept.";

/// Meson's questions and trials of the compiler go through as they are.
const PASS_TRIALS: &str =
    r#"case $PWD/$* in *meson-private/*) exec "$@";; *" -o "*) ;; *) exec "$@";; esac"#;

/// Sets `source` to the last word, where Meson puts it, and `root` to the folder with this file.
const FIND_ROOT: &str = r#"for source; do :; done; case $source in /*) ;; *) source=$PWD/$source;; esac; root=$source; while root=${root%/*}; [ "$root" ] && ! [ -f "$root/flagtune.ini" ]; do :; done"#;

pub(super) fn render(answer: &Answer) -> Result<String, BuildError> {
    let mut lines = vec![PASS_TRIALS.to_owned()];
    if answer.recipe.pgo || answer.files().next().is_some() {
        lines.push(FIND_ROOT.into());
    }
    lines.push(format!(r#"set -- "$@" {}"#, words(&answer.flags_for_any_step())));
    if let Some(profile) = shell_profile(answer) {
        lines.push(format!(r#"flags=; {profile}; eval "set -- \"\$@\" $flags""#));
    }
    for (source, flags) in answer.files() {
        let root = if Path::new(source).is_absolute() { "" } else { r#""$root"/"# };
        let (source, flags) = (word(source), words(&flags));
        lines.push(format!(r#"[ "$source" -ef {root}{source} ] && exec "$@" {flags}"#));
    }
    lines.push(r#"exec "$@""#.into());

    let mut text = header(USAGE, "FLAGTUNE_TRAIN=1", answer);
    text += &format!("\n[constants]\nflagtune = '{}'\n\n[binaries]\n", lines.join("; "));
    let languages = [(Language::C, "c"), (Language::Cxx, "cpp"), (Language::Fortran, "fortran")];
    let drivers = languages.map(|(language, name)| Some((name, answer.driver(language)?)));
    if drivers.iter().flatten().all(|(_, driver)| driver.contains('\'')) {
        return Err(BuildError::Refused(
            "a machine file cannot name this compiler: use --format wrapper".into(),
        ));
    }
    for (name, driver) in drivers.into_iter().flatten() {
        text += &format!("{name} = ['sh', '-c', flagtune, 'flagtune', '{driver}']\n");
    }
    Ok(text)
}

/// A word for the shell with no `'` in it, which a string in a machine file cannot hold.
fn word(text: &str) -> String {
    if quote(text) == text {
        text.into()
    } else {
        double_quote(text).replace('\'', r#"$(printf "\47")"#)
    }
}

fn words(flags: &[String]) -> String {
    flags.iter().map(|flag| word(flag)).collect::<Vec<_>>().join(" ")
}
