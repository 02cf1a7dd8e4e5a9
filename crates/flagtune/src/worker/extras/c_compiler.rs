//! Another compiler for the C and C++ that a Cargo project's build scripts compile.

use super::Offer;
use crate::lab::Lab;
use crate::lab::compilers::other_c_compiler;
use crate::menu::Extra;
use crate::recipe::{Kind, Linkage, Recipe, Step};

/// The other compiler was this much faster, or slower, on real libraries.
const LIKELY_GAIN: f64 = 0.05;

/// `None` if there is no such code.
pub(super) fn offer(lab: &Lab) -> Option<Offer> {
    Some(other_c_compiler(lab)?.map(|(compiler, flags)| {
        let step = Step::Linkage(Linkage {
            kind: Kind::Compiler,
            name: "C compiler".into(),
            what: format!("{} for the C", compiler.command),
            flags,
            needs: Some(compiler.command),
        });
        vec![Extra { steps: Recipe::from_iter([step]), likely_gain: LIKELY_GAIN }]
    }))
}
