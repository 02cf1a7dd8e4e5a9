//! Faults that show in a linked image even when every workload's output is right.

use flagtune_measure::Image;

use super::{Cause, Rejection};
use crate::config::Config;

/// Compilers bring in these two changes of rounding even when told not to contract.
pub(super) fn inspect(image: &Image, baseline: &Image, config: &Config) -> Result<(), Rejection> {
    let rounding = |what| Rejection::new(Cause::Rounding, format!("{what}; see --allow rounding"));
    if config.allows_rounding() {
        Ok(())
    } else if baseline.fused_multiply_adds == 0 && image.fused_multiply_adds > 0 {
        Err(rounding("it has fused multiply-add instructions"))
    } else if image.vector_math != baseline.vector_math {
        Err(rounding("it calls other vector maths functions"))
    } else {
        Ok(())
    }
}
