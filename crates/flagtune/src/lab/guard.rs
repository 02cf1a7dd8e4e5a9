//! Faults that show in a linked image even when every workload's output is right.

use flagtune_measure::Image;
use flagtune_toolchain::Class;

use super::{Attempt, Cause, Contestant, Rig};

impl Rig {
    /// Lets a contestant through unless its image breaks a promise.
    pub(super) fn guard(&self, contestant: Contestant) -> Attempt<Contestant> {
        let Some((built, baseline)) = contestant.built.as_ref().zip(self.baseline.built.as_ref())
        else {
            return Ok(contestant);
        };
        if let Some(part) = built.lacks(baseline)? {
            return Err(contestant.reject(Cause::Dropped, format!("{part} is not in the image")));
        }
        if let Some(function) = built.image().unchecked_since(baseline.image())
            && !self.config.allow.contains(&Class::Unharden)
        {
            let lost = format!("`{function}` no longer checks its buffer; see --allow unharden");
            return Err(contestant.reject(Cause::Dropped, lost));
        }
        match new_rounding(built.image(), baseline.image(), &contestant.variant.recipe.flags) {
            Some(what) if !self.config.allows_rounding() => {
                Err(contestant.reject(Cause::Rounding, format!("{what}; see --allow rounding")))
            }
            _ => Ok(contestant),
        }
    }
}

/// Compilers bring in these two changes of rounding even when told not to contract.
fn new_rounding(image: &Image, baseline: &Image, flags: &[String]) -> Option<&'static str> {
    // A baseline that fuses has more or fewer of them with every flag. But the few in one that does
    // not, from a static maths library say, are no licence for those of a new instruction set.
    let is_new_set = |flag: &String| {
        cfg!(target_arch = "x86_64")
            && (flag.starts_with("-march=") || flag.contains("target-cpu="))
    };
    let may_not_grow = baseline.fused_multiply_adds == 0 || flags.iter().any(is_new_set);
    if may_not_grow && image.fused_multiply_adds > baseline.fused_multiply_adds {
        Some("it has fused multiply-add instructions")
    } else if image.vector_math != baseline.vector_math {
        Some("it calls other vector maths functions")
    } else {
        None
    }
}
