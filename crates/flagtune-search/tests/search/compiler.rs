//! A simulated compiler and program, shaped like real ones: 400 options of which about 80 change
//! the code, 3 to 8 gain, a few ruin the program, and many cost a little.

use std::hash::{DefaultHasher, Hash, Hasher};

use flagtune_search::{Dimension, Domain, Lever, Point, Space};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::study::{Problem, Truth};

const OPTIONS: usize = 400;
const GROUPS: usize = 20;
/// The first options are set by a lever each.
const LEVERS: usize = 8;

/// What an option does while its value is in a range.
struct Effect {
    option: usize,
    values: (f64, f64),
    /// Added to the logarithm of the cost. Infinite if the build fails.
    size: f64,
    /// The effect without which this one does not even change the code.
    needs: Option<usize>,
}

pub struct Compiler {
    space: Space,
    effects: Vec<Effect>,
    noise: f64,
}

impl Compiler {
    pub fn new(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let dimensions: Vec<Dimension> = (0..OPTIONS).map(|index| option(index, rng)).collect();

        // Whole groups are dead for a given program, and weights are a fair but weak hint.
        let liveliness: Vec<f64> =
            (0..GROUPS).map(|_| *[0.02, 0.3, 1.0].choose(rng).unwrap()).collect();
        let chance = |&index: &usize| liveliness[index % GROUPS] * dimensions[index].weight.sqrt();
        let others: Vec<usize> = (LEVERS..OPTIONS).collect();
        let mut live: Vec<usize> =
            others.choose_multiple_weighted(rng, 72, chance).unwrap().copied().collect();
        live.shuffle(rng);

        let mut sizes: Vec<f64> = (0..LEVERS).map(|_| rng.random_range(-0.1..0.12)).collect();
        let gains = rng.random_range(3..=8);
        sizes.extend(
            (0..gains).map(|rank| -rng.random_range(0.08..0.24) / (1.0 + 0.6 * f64::from(rank))),
        );
        sizes.extend((0..5).map(|_| rng.random_range(0.2..1.2)));
        sizes.extend([f64::INFINITY; 2]);
        sizes.extend((0..20).map(|_| rng.random_range(0.005..0.06)));
        sizes.resize(LEVERS + live.len(), 0.0);

        let options = (0..LEVERS).chain(live);
        let mut effects: Vec<Effect> = (options.zip(sizes))
            .map(|(option, size)| Effect {
                option,
                values: trigger(&dimensions[option], rng),
                size,
                needs: None,
            })
            .collect();
        // One gain comes only on top of a lever, and one only on top of the largest gain.
        effects[LEVERS + 1].needs = (0..LEVERS).find(|&lever| effects[lever].size < 0.0);
        effects[LEVERS + 2].needs = Some(LEVERS);

        let lever = |index| Lever { name: format!("lever {index}"), settings: vec![(index, 1.0)] };
        let space = Space::new(dimensions, (0..LEVERS).map(lever).collect()).unwrap();
        Self { space, effects, noise: rng.random_range(0.03..0.1) }
    }

    /// The lowest cost that the planted effects allow.
    pub fn ideal(&self) -> f64 {
        self.effects.iter().map(|effect| effect.size.min(0.0)).sum::<f64>().exp()
    }

    fn acts(&self, effect: &Effect, point: &Point) -> bool {
        (effect.values.0..=effect.values.1).contains(&self.space.value(point, effect.option))
            && effect.needs.is_none_or(|other| self.acts(&self.effects[other], point))
    }
}

impl Problem for Compiler {
    fn space(&self) -> &Space {
        &self.space
    }

    fn noise(&self) -> f64 {
        self.noise
    }

    fn truth(&self, point: &Point) -> Truth {
        let (mut hasher, mut sum) = (DefaultHasher::new(), 0.0);
        for effect in self.effects.iter().filter(|effect| self.acts(effect, point)) {
            effect.option.hash(&mut hasher);
            sum += effect.size;
        }
        let fingerprint = hasher.finish();
        // Any change moves the code in memory, which is worth up to 1% either way.
        let layout = (fingerprint % 2001) as f64 / 100_000.0 - 0.01;
        let cost = if point.settings().is_empty() { 1.0 } else { (sum + layout).exp() };
        Truth { cost: cost.is_finite().then_some(cost), fingerprint: Some(fingerprint) }
    }
}

fn option(index: usize, rng: &mut StdRng) -> Dimension {
    let (domain, default) = match rng.random_range(0..20) {
        kind if index < LEVERS || kind < 10 => (Domain::Choice { count: 2 }, 0.0),
        10 | 11 => (Domain::Choice { count: 4 }, 0.0),
        _ => (Domain::Integer { low: 1, high: 1000, log: true }, 100.0),
    };
    Dimension {
        group: format!("group {}", index % GROUPS),
        weight: if index < LEVERS { 4.0 } else { *[0.5, 1.0, 1.0, 2.0].choose(rng).unwrap() },
        in_code: true,
        ..Dimension::new(format!("option {index}"), domain, default)
    }
}

/// The values at which an option acts: one alternative, or all numbers past some limit.
fn trigger(dimension: &Dimension, rng: &mut StdRng) -> (f64, f64) {
    match dimension.domain {
        Domain::Choice { count } => {
            let value = rng.random_range(1..count) as f64;
            (value, value)
        }
        _ if rng.random() => (1.0, rng.random_range(5.0..70.0)),
        _ => (rng.random_range(120.0..500.0), 1000.0),
    }
}
