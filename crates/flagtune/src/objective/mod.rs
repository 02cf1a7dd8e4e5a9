//! What is optimised, and how runs become one comparable number.

mod limit;
mod metric;
mod pytest;
mod quantity;
mod score;

pub use self::limit::Limit;
pub(crate) use self::metric::Metric;
pub use self::quantity::Quantity;
pub(crate) use self::score::{Reading, Sample, Score, Scorer};

/// The quantity to optimise, and those that constrain it.
#[derive(Clone, Debug)]
pub(crate) struct Objective {
    pub quantity: Quantity,
    pub maximize: bool,
    pub limits: Vec<Limit>,
    pub versus: Option<Quantity>,
    pub metric: Option<Metric>,
}

impl Objective {
    /// Everything that must be measured.
    pub fn quantities(&self) -> impl Iterator<Item = Quantity> {
        let limited = self.limits.iter().map(|limit| limit.quantity);
        [self.quantity].into_iter().chain(self.versus).chain(limited)
    }

    /// Whether everything can be read from the built program, without running it.
    pub fn is_static(&self) -> bool {
        self.quantities().all(Quantity::is_static)
    }
}
