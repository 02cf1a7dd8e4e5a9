//! What the build's flags and the user's word let a proof rely on.

use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::syntax::Index;

/// What a proof may take for granted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumptions {
    /// The unit is compiled without `-fno-strict-aliasing`.
    pub strict_aliasing: bool,
    /// The user's word that the code between two staged loops visits no item twice.
    pub visited_once: bool,
    /// Results must keep every bit, yet the compiler makes fused multiply-adds across statements.
    /// Which products it rounds then depends on the code around them.
    pub products_must_stay: bool,
    /// Results must keep every bit, yet the compiler may reorder floating-point arithmetic. How it
    /// does that depends on the loop.
    pub arithmetic_must_stay: bool,
    /// The maths library sets `errno`, and the program may read it.
    pub errno_must_stay: bool,
    /// Independent iterations may run on OpenMP's threads.
    pub may_use_threads: bool,
}

impl Assumptions {
    pub(crate) fn has_strict_aliasing(self, index: &Index) -> bool {
        self.strict_aliasing
            && !["may_alias", "no-strict-aliasing"].iter().any(|it| index.mentions(it))
    }

    /// Refuses a region in which moving code could change a result without any access showing it.
    pub(crate) fn keep_results(self, region: &Region, reorders_calls: bool) -> Proved<()> {
        let (trace, quote) = (&region.trace, |node| region.site.index.quote(node));
        if let Some(product) = trace.product.filter(|_| self.products_must_stay) {
            refuse!(
                "{} may round differently, as this build makes fused multiply-adds across \
                 statements; build with -ffp-contract=off, or see --allow rounding",
                quote(product)
            );
        }
        if let Some(sum) = trace.arithmetic.filter(|_| self.arithmetic_must_stay) {
            refuse!(
                "{} may round differently, as this build lets the compiler choose how to round; \
                 see --allow rounding",
                quote(sum)
            );
        }
        // The last call that fails sets `errno`.
        if self.errno_must_stay
            && reorders_calls
            && let Some(first) = trace.failures.first()
            && let Some(other) = trace.failures.iter().rfind(|it| it.code != first.code)
        {
            refuse!(
                "{} may set errno to {}, and {} to {}, so their order must stay; build with \
                 -fno-math-errno, or see --allow fast-math",
                quote(first.call),
                first.code,
                quote(other.call),
                other.code
            );
        }
        Ok(())
    }
}
