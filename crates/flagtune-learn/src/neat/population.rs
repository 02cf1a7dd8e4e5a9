//! Species, selection and breeding.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::genome::{Genome, Innovations};
use super::{Network, Settings};

/// The distance that divides species moves by this factor a generation, towards a number of
/// species that gives each about [`SPECIES_SIZE`] members.
const THRESHOLD_FACTOR: f64 = 1.1;
const FIRST_THRESHOLD: f64 = 3.0;
const SPECIES_SIZE: usize = 20;
/// A species that has not improved for this many generations dies out, unless it is the best.
const STAGNANT_AFTER: usize = 15;

#[derive(Clone)]
pub(super) struct Member {
    pub genome: Genome,
    pub fitness: f64,
}

struct Species {
    /// Its best member in the last generation.
    representative: Genome,
    best_fitness: f64,
    idle: usize,
    /// Places in the population, so best first.
    members: Vec<usize>,
}

pub(super) struct Population<'a> {
    settings: &'a Settings,
    /// Best first; of equals, oldest first.
    members: Vec<Member>,
    species: Vec<Species>,
    threshold: f64,
    innovations: Innovations,
    rng: StdRng,
}

impl<'a> Population<'a> {
    pub fn new(
        inputs: usize,
        outputs: usize,
        settings: &'a Settings,
        seed: u64,
        judge: &mut impl FnMut(&Network) -> f64,
    ) -> Self {
        let (mut innovations, mut rng) = (Innovations::default(), StdRng::seed_from_u64(seed));
        let founder = |_| Genome::minimal(inputs, outputs, &mut innovations, &mut rng);
        let founders = (0..settings.population).map(founder).collect();
        let (members, species, threshold) = (Vec::new(), Vec::new(), FIRST_THRESHOLD);
        let mut population = Population { settings, members, species, threshold, innovations, rng };
        population.admit(founders, judge);
        population
    }

    pub fn best(&self) -> &Member {
        &self.members[0]
    }

    /// Replaces this generation by its parents and their offspring.
    pub fn advance(&mut self, judge: &mut impl FnMut(&Network) -> f64) {
        self.members.truncate(self.settings.survivors);
        self.speciate();
        let (mut kept, mut offspring) = (Vec::new(), Vec::new());
        for (species, places) in self.places().into_iter().enumerate() {
            let members = &self.species[species].members;
            let count = (members.len() as f64 * self.settings.parent_share).ceil() as usize;
            let parents = members[..count.clamp(1, members.len())].to_vec();
            let staying = parents.len().min(places.div_ceil(2));
            kept.extend_from_slice(&parents[..staying]);
            offspring.extend((staying..places).map(|_| self.breed(&parents)));
        }
        kept.sort_unstable();
        self.members = kept.into_iter().map(|place| self.members[place].clone()).collect();
        self.admit(offspring, judge);
    }

    fn admit(&mut self, genomes: Vec<Genome>, judge: &mut impl FnMut(&Network) -> f64) {
        let judged = |genome: Genome| Member { fitness: judge(&genome.network()), genome };
        self.members.extend(genomes.into_iter().map(judged));
        self.members.sort_by(|a, b| b.fitness.total_cmp(&a.fitness));
    }

    /// Puts each member in the first species that it is near, and leaves the best species first.
    fn speciate(&mut self) {
        self.species.iter_mut().for_each(|species| species.members.clear());
        for (place, Member { genome, .. }) in self.members.iter().enumerate() {
            let is_near = |it: &&mut Species| it.representative.distance(genome) < self.threshold;
            match self.species.iter_mut().find(is_near) {
                Some(species) => species.members.push(place),
                None => self.species.push(Species {
                    representative: genome.clone(),
                    best_fitness: f64::NEG_INFINITY,
                    idle: 0,
                    members: vec![place],
                }),
            }
        }
        self.species.retain_mut(|species| {
            let Some(&place) = species.members.first() else { return false };
            let Member { genome, fitness } = &self.members[place];
            species.idle = if *fitness > species.best_fitness { 0 } else { species.idle + 1 };
            species.best_fitness = species.best_fitness.max(*fitness);
            species.representative.clone_from(genome);
            place == 0 || species.idle < STAGNANT_AFTER
        });
        self.species.sort_by_key(|species| species.members[0]);

        let wanted = self.settings.population.div_ceil(SPECIES_SIZE);
        if self.species.len() > wanted {
            self.threshold *= THRESHOLD_FACTOR;
        } else if self.species.len() < wanted {
            self.threshold /= THRESHOLD_FACTOR;
        }
    }

    /// Shares out the next generation by each species' mean rank, so that size alone earns nothing.
    /// The best species always gets a place.
    fn places(&self) -> Vec<usize> {
        let worth = |species: &Species| {
            let ranks = species.members.iter().map(|place| self.members.len() - place);
            ranks.sum::<usize>() as f64 / species.members.len() as f64
        };
        let total: f64 = self.species.iter().map(worth).sum();
        let shared = (self.settings.population - 1) as f64;
        let mut places: Vec<_> =
            self.species.iter().map(|species| (shared * worth(species) / total) as usize).collect();
        places[0] += self.settings.population - places.iter().sum::<usize>();
        places
    }

    fn breed(&mut self, parents: &[usize]) -> Genome {
        let [a, b] = [(); 2].map(|()| parents[self.rng.random_range(0..parents.len())]);
        let (fitter, weaker) = (&self.members[a.min(b)].genome, &self.members[a.max(b)].genome);
        let mut child = if self.rng.random_bool(self.settings.crossover) {
            fitter.cross(weaker, &mut self.rng)
        } else {
            fitter.clone()
        };
        child.mutate(self.settings, &mut self.innovations, &mut self.rng);
        child
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worse_shape_lives_on_as_a_species_and_the_population_keeps_its_size() {
        let settings = Settings { add_node: 0.2, ..Settings::default() };
        let judge = &mut |network: &Network| -(network.hidden() as f64);
        let mut population = Population::new(3, 2, &settings, 1, judge);
        for _ in 0..8 {
            population.advance(judge);
            assert_eq!(population.members.len(), settings.population);
        }
        assert_eq!(population.best().fitness, 0.0);
        let is_old_and_worse = |it: &Species| it.best_fitness < 0.0 && it.idle >= 3;
        assert!(population.species.iter().any(is_old_and_worse));
    }
}
