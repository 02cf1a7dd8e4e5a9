//! The flags that the user asks to `--try`, as settings from which a search can go on.

use flagtune_toolchain::{Catalogue, Compiler, Values, words_by_flag};

use crate::config::OwnRecipe;
use crate::error::Result;
use crate::lab::Lab;

/// The words of one flag.
pub(super) type Flag = Vec<String>;

/// The flags of each of the user's recipes that is for this compiler.
pub(super) fn own_flags(compiler: &Compiler, lab: &Lab) -> Result<Vec<Vec<Flag>>> {
    let usual = lab.facts().and_then(|facts| facts.compiler.clone());
    let mut recipes = Vec::new();
    for recipe in lab.config.own_recipes.iter().filter_map(OwnRecipe::typed) {
        let named = recipe.find_compiler(&lab.supervisor)?.or(usual.clone());
        if named.is_some_and(|named| named.identity == compiler.identity) {
            recipes.push(words_by_flag(&recipe.flags));
        }
    }
    Ok(recipes)
}

/// The knob and the value that spell `flag`. There are none for a flag that changes nothing.
pub(super) fn setting_of(flag: &Flag, catalogue: &Catalogue) -> Option<(usize, i64)> {
    let find = |spells: &dyn Fn(&Flag) -> bool| {
        catalogue.knobs.iter().enumerate().find_map(|(index, knob)| {
            let value = match &knob.values {
                Values::Choice(choices) => choices.iter().position(spells)? as i64,
                Values::Integer { prefix, .. } => {
                    flag.join(" ").strip_prefix(&prefix.join(" "))?.parse().ok()?
                }
            };
            Some((index, value))
        })
    };
    // Some choices bring along the flags that they need, as thin LTO does its linker.
    find(&|choice| choice == flag).or_else(|| find(&|choice| choice.starts_with(flag)))
}
