//! The parts of an export that keep some flags from libraries, and have the linked code reordered.

use super::{Answer, wrapper};
use crate::build::link_flags::is_for_programs;
use crate::build::profile::TRAIN_VARIABLE;
use crate::build::substitute::{quote, quote_all};
use crate::build::{LAYOUT_FILE, Subject};

/// Opens a `case` whose first branch is taken if the command links anything but a program.
pub(super) const IF_LIBRARY: &str = r#"case " $* " in *" -shared "* | *" -r "*)"#;

/// The flags that only a program's link may have, and those for every step.
pub(super) fn split_flags(answer: &Answer) -> (Vec<String>, Vec<String>) {
    answer.flags_for_any_step().into_iter().partition(|flag| is_for_programs(flag))
}

/// Defines `before_build COMMAND...` and `before_link COMMAND...`. Either may run the command itself,
/// and then ends the script.
pub(super) fn functions(answer: &Answer) -> String {
    let (for_programs, flags) = split_flags(answer);
    let (mut text, mut build, mut link) = (String::new(), String::new(), String::new());
    if !for_programs.is_empty() || answer.delta.layout.is_some() {
        let flags = quote(&quote_all(&flags));
        link = format!("{IF_LIBRARY} flags={flags} && return ;; esac\n    ");
    }
    // Only an export folder has the script.
    if let Some(image) = answer.delta.layout.as_ref().filter(|_| answer.folder.is_some()) {
        text = lay_out();
        // A project's program is reordered once it is finished, as it was when it was measured.
        match answer.subject {
            Subject::Project { .. } => {
                build = format!("lay_out \"$root\"/{} \"$@\"; ", quote(image))
            }
            _ => {
                link += &format!(
                    "[ \"${{FLAGTUNE_LINKING-}}\" ] ||\n        \
                 lay_out \"${{output:-a.out}}\" env FLAGTUNE_LINKING=1 \"$here/{}\" \"$@\"\n    ",
                    wrapper::FILE_NAME
                )
            }
        }
    }
    format!("{text}before_build() {{ {build}:; }}\n\nbefore_link() {{\n    {link}:\n}}\n")
}

fn lay_out() -> String {
    format!(
        r#"# Runs a command, and reorders the program $1 if the command has written it.
lay_out() {{
    program=$1 && shift
    before=$(stat -L -c '%i %y' -- "$program" 2>/dev/null)
    "$@" || exit
    after=$(stat -L -c '%i %y' -- "$program" 2>/dev/null) || exit 0
    [ "$after" = "$before" ] || [ "${{{TRAIN_VARIABLE}-}}" ] || exec "$here/{LAYOUT_FILE}" "$program"
    exit 0
}}

"#
    )
}
