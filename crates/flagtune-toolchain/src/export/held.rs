//! The shell function that tells which compiles an answer leaves alone.

use super::Answer;
use super::shell::{is_file, words};

/// The statements of `if_held ACTION SOURCE COMMAND...`, none of which has a `'`. If the command's
/// compile of that source is held, it runs `ACTION COMMAND... FLAGS`, and otherwise it fails.
fn statements(answer: &Answer) -> Vec<String> {
    let run = |flags: &[String]| format!(r#"{{ $action "$@" {}; return; }}"#, words(flags));
    let mut statements = vec!["action=$1 file=$2; shift 2".to_owned()];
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
