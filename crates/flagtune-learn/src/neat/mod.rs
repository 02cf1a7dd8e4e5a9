//! NEAT: evolves the weights and the shape of a feed-forward network together.
//!
//! Networks start with no hidden nodes and grow by mutation. Each edge carries the number of the
//! innovation that made it, so networks of different shapes can be lined up, to be crossed and to
//! be sorted into species. A species competes mostly with itself, which gives a new shape time to
//! find its weights.
//!
//! ```
//! use flagtune_learn::neat::{Batch, Network, Settings, evolve};
//!
//! let rows = Batch::new(&[vec![-1.0], vec![-0.2], vec![0.3], vec![2.0]]);
//! let right = |network: &Network| {
//!     network.choices(&rows).into_iter().zip([0, 0, 1, 1]).filter(|(a, b)| a == b).count() as f64
//! };
//! assert_eq!(evolve(1, 2, &Settings::default(), 1, right).fitness, 4.0);
//! ```

mod genome;
mod network;
mod population;

pub use network::{Batch, Network};
use population::Population;

/// How to evolve. Chances are for each offspring, from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Networks in a generation.
    pub population: usize,
    /// The most generations, counting the first, random one.
    pub generations: usize,
    /// Stop after this many generations with no fitter network.
    pub patience: usize,
    /// Only this many of a generation's best are sorted into species.
    pub survivors: usize,
    /// The share of each species that goes on unchanged, and breeds.
    pub parent_share: f64,
    /// The chance of having two parents.
    pub crossover: f64,
    /// The chance that a new node splits an edge.
    pub add_node: f64,
    /// The chance of a new edge.
    pub add_edge: f64,
    /// The chance of losing an edge.
    pub delete_edge: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            population: 150,
            generations: 300,
            patience: 100,
            survivors: usize::MAX,
            parent_share: 0.2,
            crossover: 0.75,
            add_node: 0.03,
            add_edge: 0.1,
            delete_edge: 0.02,
        }
    }
}

impl Settings {
    /// The constants of Features ANN, and the defaults for those that it does not give.
    pub fn paper() -> Self {
        Settings {
            survivors: 10,
            parent_share: 1.0,
            add_node: 0.001,
            add_edge: 0.005,
            delete_edge: 0.009,
            ..Settings::default()
        }
    }
}

/// The outcome of [`evolve`].
#[derive(Clone, Debug, PartialEq)]
pub struct Evolved {
    /// The fittest network seen; of equally fit ones, the first.
    pub network: Network,
    /// Its fitness.
    pub fitness: f64,
    /// How many generations there were.
    pub generations: usize,
}

/// Searches for the network with the highest fitness.
///
/// Only the order of fitnesses matters, and NaN is the worst. A network is judged once, so its
/// fitness should not be noisy.
///
/// # Panics
///
/// If there are no outputs, the population or its survivors are 0, or a chance is out of range.
pub fn evolve(
    inputs: usize,
    outputs: usize,
    settings: &Settings,
    seed: u64,
    mut fitness: impl FnMut(&Network) -> f64,
) -> Evolved {
    assert!(outputs > 0, "a network needs an output");
    assert!(settings.population.min(settings.survivors) > 0, "a generation needs a network");
    let mut judge = |network: &Network| fitness(network).max(f64::NEG_INFINITY);
    let mut population = Population::new(inputs, outputs, settings, seed, &mut judge);
    let (mut generations, mut idle) = (1, 0);
    while generations < settings.generations && idle < settings.patience {
        let before = population.best().fitness;
        population.advance(&mut judge);
        idle = if population.best().fitness > before { 0 } else { idle + 1 };
        generations += 1;
    }
    let best = population.best();
    Evolved { network: best.genome.network(), fitness: best.fitness, generations }
}
