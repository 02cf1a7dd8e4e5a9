//! The one type of an answer, from a stage's proposal to the store and the ladder.

mod environment;
mod kind;
mod ladder;
mod linkage;
mod step;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::environment::Environment;
pub use self::kind::{Kind, UnknownKind};
pub use self::ladder::Rung;
pub(crate) use self::linkage::{ALLOCATOR, Linkage};
pub(crate) use self::step::{Pick, Step};

/// How a program differs from the baseline, as a list of steps. The default is the baseline itself.
///
/// Steps are kept in one order, so recipes with the same steps are equal. Clones share their steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Step>")]
pub(crate) struct Recipe(Vec<Arc<Step>>);

impl Recipe {
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> + Clone {
        self.0.iter().map(|step| &**step)
    }

    pub fn is_baseline(&self) -> bool {
        self.0.is_empty()
    }

    /// The step of this kind, or the first of several.
    pub fn step(&self, kind: Kind) -> Option<&Step> {
        self.steps().find(|step| step.kind() == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.step(kind).is_some()
    }

    pub fn contains(&self, step: &Step) -> bool {
        self.steps().any(|own| own == step)
    }

    /// Whether it has this step. Instruction sets get lowered, so any one stands for any other.
    pub fn has_like(&self, step: &Step) -> bool {
        self.contains(step) || step.kind() == Kind::Isa && self.has(Kind::Isa)
    }

    /// Whether it does all that `other` does, and so is likely to share any fault of that.
    pub fn includes(&self, other: &Self) -> bool {
        other.steps().all(|step| self.has_like(step))
    }

    /// The command of its compiler; `None` for the baseline's.
    pub fn compiler(&self) -> Option<&str> {
        match self.step(Kind::Compiler)? {
            Step::Compiler(command) => Some(command),
            _ => None,
        }
    }

    /// The kinds of its steps, in order.
    pub fn kinds(&self) -> Vec<Kind> {
        let mut kinds: Vec<_> = self.steps().map(Step::kind).collect();
        kinds.dedup();
        kinds
    }

    /// This recipe with more steps. Each replaces any earlier one that sets the same thing.
    pub fn with<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Self {
        self.0.iter().cloned().chain(steps.into_iter().cloned().map(Arc::new)).collect()
    }

    /// The steps that are wanted.
    pub fn only(&self, mut is_wanted: impl FnMut(&Step) -> bool) -> Self {
        Self(self.0.iter().filter(|step| is_wanted(step)).cloned().collect())
    }

    pub fn without(&self, kind: Kind) -> Self {
        self.only(|step| step.kind() != kind)
    }

    /// The big moves that its options are tuned on top of.
    pub fn context(&self) -> Self {
        self.only(|step| !step.is_flag() && !matches!(step.kind(), Kind::Isa | Kind::Passes))
    }

    /// Its compiler, its link-time optimisation and its profile.
    pub fn big_moves(&self) -> Self {
        self.only(|step| matches!(step.kind(), Kind::Compiler | Kind::Lto | Kind::Pgo))
    }

    /// For each of its kinds, the steps of that kind and of all that come before it.
    pub fn rungs(&self) -> impl Iterator<Item = (Kind, Self)> {
        self.kinds().into_iter().map(|last| (last, self.only(|step| step.kind() <= last)))
    }

    /// Stands for the recipe where keeping thousands of whole ones would take too much memory.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

impl<S: Into<Arc<Step>>> FromIterator<S> for Recipe {
    /// Of two steps that set the same thing, the later one is kept.
    fn from_iter<I: IntoIterator<Item = S>>(steps: I) -> Self {
        let mut steps: Vec<Arc<Step>> = steps.into_iter().map(Into::into).collect();
        if !steps.is_sorted_by(|a, b| a.slot() < b.slot()) {
            steps.reverse();
            steps.sort_by(|a, b| a.slot().cmp(&b.slot()));
            steps.dedup_by(|a, b| a.slot() == b.slot());
        }
        Self(steps)
    }
}

impl From<Vec<Step>> for Recipe {
    /// An earlier release may have stored the steps in another order.
    fn from(steps: Vec<Step>) -> Self {
        Self::from_iter(steps)
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.steps().map(Step::to_string).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack() -> Recipe {
        let options = [("-flto", "-flto"), ("-O", "-O3"), ("-march", "-march=x86-64-v3")];
        let options = options.map(|(name, flags)| Step::option(name, flags));
        [Step::Profile, Step::Compiler("clang".into())].into_iter().chain(options).collect()
    }

    #[test]
    fn the_order_in_which_steps_come_makes_no_difference_and_a_later_value_wins() {
        let reversed: Vec<_> = stack().steps().cloned().collect();
        assert_eq!(Recipe::from_iter(reversed.into_iter().rev()), stack());
        let lower = stack().with([&Step::option("-O", "-O2")]);
        assert_eq!(lower.to_string(), "clang -march=x86-64-v3 -O2 -flto profile");
        assert_eq!(stack().with([&Step::option("-O", "-O2").on_file("a.c")]).steps().len(), 6);
    }

    #[test]
    fn each_rung_adds_one_kind_to_the_one_before() {
        let stack = stack();
        let rungs: Vec<_> = stack.rungs().map(|(kind, it)| (kind, it.steps().len())).collect();
        let kinds = [Kind::Compiler, Kind::Isa, Kind::Flags, Kind::Lto, Kind::Pgo];
        assert_eq!(rungs, kinds.into_iter().zip(1..).collect::<Vec<_>>());
        assert_eq!(stack.context().to_string(), "clang -flto profile");
    }
}
