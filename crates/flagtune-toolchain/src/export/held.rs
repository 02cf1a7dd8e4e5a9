//! The shell function that tells which compiles an answer leaves alone.

use super::Answer;
use super::shell::{is_file, words};
use crate::Language;

/// The statements of `if_held ACTION SOURCE COMMAND...`, none of which has a `'`. If the command's
/// compile of that source is held, it runs `ACTION COMMAND... FLAGS`, and otherwise it fails.
fn statements(answer: &Answer) -> Vec<String> {
    let run = |flags: &[String]| format!(r#"{{ $action "$@" {}; return; }}"#, words(flags));
    let mut statements = vec!["action=$1 file=$2; shift 2".to_owned()];
    statements.extend(restore_compiler(answer));
    for (source, flags) in answer.held_files() {
        statements.push(format!("{} && {}", is_file("$file", source), run(&flags)));
    }
    if let Some(hold) = answer.hold() {
        // A link has no source, and assembly has no level.
        statements.push(r#"case $file in "" | *.[sS] | *.sx) return 1 ;; esac"#.into());
        statements.push(hold.in_shell(&run(&answer.shared_flags(Some(hold)))));
    }
    statements.push("return 1".into());
    statements
}

/// A statement that puts the baseline's compiler back in the command, for a file that keeps it.
fn restore_compiler(answer: &Answer) -> Option<String> {
    let tests = Vec::from_iter(answer.delta.unreplaced.iter().map(|it| is_file("$file", it)));
    let case = |language| {
        let (other, own) = (answer.driver(language)?, answer.with_own_compiler().driver(language)?);
        let name = other.rsplit('/').next()?.to_owned();
        Some(format!(":{}) given={} is_back=yes ;; ", words(&[name]), words(&[own])))
    };
    let cases = String::from_iter([Language::C, Language::Cxx].into_iter().filter_map(case));
    // Meson and CMake give this to a Clang that they have found, and GCC does not know it.
    let cases = cases + "*:-fcolor-diagnostics) continue ;; ";
    (!tests.is_empty()).then(|| {
        format!(
            r#"if {}; then is_back=; for given; do shift; case $is_back:${{given##*/}} in {cases}esac; set -- "$@" "$given"; done; fi"#,
            tests.join(" || ")
        )
    })
}

/// Its definition for a script.
pub(super) fn function(answer: &Answer) -> String {
    if !answer.holds_anything() {
        return "if_held() { return 1; }\n".into();
    }
    format!(
        "# Files that the build holds at a lower level, or that flags could harm, are left alone.\n\
         if_held() {{\n    {}\n}}\n",
        statements(answer).join("\n    ")
    )
}

/// Its definition on one line.
pub(super) fn one_line(answer: &Answer) -> String {
    format!("if_held() {{ {}; }}", statements(answer).join("; "))
}
