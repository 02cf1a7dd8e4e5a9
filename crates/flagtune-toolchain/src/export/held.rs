//! The shell function that tells which compiles an answer leaves alone.

use super::Answer;
use super::shell::{is_file, words};

/// Sets `$levels` to a command's `-O` flags. Preprocessing with none is not a choice of level.
const FIND_LEVELS: &str = r#"levels= before=; for given; do case $before:$given in -X*:* | -mllvm:*) ;; *:-O*) levels=$levels$given ;; *:-E) levels=${levels:--E} ;; *:@*) levels=$levels$(tr -s " \t\"\47" "\n" < "${given#@}" | grep "^-O" | tr -d "\n") ;; esac; before=$given; done"#;

/// The statements of `if_held ACTION SOURCE COMMAND...`, none of which has a `'`. If the command's
/// compile of that source is held, it runs `ACTION COMMAND... FLAGS`, and otherwise it fails.
fn statements(answer: &Answer) -> Vec<String> {
    let run = |flags: &[String]| format!(r#"{{ $action "$@" {}; return; }}"#, words(flags));
    let mut statements = vec!["action=$1 file=$2; shift 2".to_owned()];
    for (source, flags) in answer.held_files() {
        statements.push(format!("{} && {}", is_file("$file", source), run(&flags)));
    }
    if let Some(hold) = answer.hold() {
        let patterns = hold.patterns.iter().map(|it| if it.is_empty() { r#""""# } else { it });
        statements.extend([
            // A link has no source, and assembly has no level.
            r#"case $file in "" | *.[sS] | *.sx) return 1 ;; esac"#.into(),
            FIND_LEVELS.into(),
            format!(
                "case $levels in {}) {} ;; esac",
                patterns.collect::<Vec<_>>().join(" | "),
                run(&answer.shared_flags(Some(hold)))
            ),
        ]);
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
