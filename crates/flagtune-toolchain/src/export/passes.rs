//! Shell functions that compile a source with its own order of LLVM's passes.

use super::shell::is_file;
use super::{Answer, profile};
use crate::build::substitute::{quote, quote_all};
use crate::passes::{NO_PASSES, OWN_PASSES, TO_BITCODE};

const WITHOUT_PASSES: &str = "own_passes() { passes=; }\n\ncompile() { shift && exec \"$@\"; }\n";

/// Defines `own_passes SOURCE`, which sets `$passes`, and `compile SOURCE COMMAND...`, which ends
/// the script.
pub(super) fn functions(answer: &Answer) -> String {
    if let Some(find_counts) = profile::find_counts(answer) {
        return format!(
            "own_passes() {{ passes=; }}\n\n\
             compile() {{\nsource=$1 && shift\n{find_counts}exec \"$@\"\n}}\n"
        );
    }
    if answer.delta.passes.is_empty() {
        return WITHOUT_PASSES.into();
    }
    let mut text = String::from("own_passes() {\n    passes=\n");
    for (source, passes) in &answer.delta.passes {
        // Quoted twice, since the script keeps lists as text for `eval`.
        let arguments = quote(&quote_all(&passes.arguments()));
        text += &format!("    # {passes}\n    {} && passes={arguments}\n", is_file("$1", source));
    }
    let compile = include_str!("passes.sh")
        .replace("@OWN_PASSES@", &OWN_PASSES.map(|prefix| format!("{prefix}*")).join(" | "))
        .replace("@NO_PASSES@", &NO_PASSES.join(" "))
        .replace("@TO_BITCODE@", &TO_BITCODE.join(" "));
    format!("{text}}}\n\n{compile}")
}
