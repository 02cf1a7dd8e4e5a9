//! The part of the wrapper that has a program's code reordered as soon as it is linked.

use super::{Answer, wrapper};
use crate::build::substitute::quote;
use crate::build::{LAYOUT_FILE, NO_LAYOUT_VARIABLE, Subject};

/// Defines `lay_out COMMAND...`. If that command links the program, this runs it and ends the script.
pub(super) fn function(answer: &Answer) -> String {
    let Some(image) = &answer.delta.layout else { return "lay_out() { :; }\n".into() };
    // The user names the program that is made from sources.
    let name = match answer.subject {
        Subject::Sources { .. } => "*".into(),
        _ => quote(image),
    };
    format!(
        "lay_out() {{
    [ \"$links\" ] && [ -z \"${{{NO_LAYOUT_VARIABLE}-}}\" ] || return 0
    case /${{output:-a.out}} in */{name}) ;; *) return 0 ;; esac
    {NO_LAYOUT_VARIABLE}=1 \"$here/{}\" \"$@\" || exit
    exec \"$here/{LAYOUT_FILE}\" \"${{output:-a.out}}\"
}}\n",
        wrapper::FILE_NAME
    )
}
