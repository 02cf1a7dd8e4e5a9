//! A network as it is inherited: a list of numbered edges.

use std::collections::HashMap;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

use super::Settings;
use super::network::{Layout, Network, Neuron};

/// How much the mean difference of matching weights counts, against 1 for an unmatched edge.
const WEIGHT_DISTANCE: f64 = 0.4;
/// The largest and smallest deviation of a change to weights.
const STEPS: (f32, f32) = (3.0, 0.1);
const EDGE_ATTEMPTS: usize = 20;

/// Inputs are numbered first, then the bias, the outputs, and hidden nodes as they arise.
type Node = usize;

/// Numbers new structure, so that the same mutation is the same gene in whichever genome it occurs.
#[derive(Default)]
pub(super) struct Innovations {
    edges: HashMap<(Node, Node), usize>,
    /// For the innovation of an edge, the hidden node that splits it, counted from 0.
    splits: HashMap<usize, usize>,
}

impl Innovations {
    fn gene(&mut self, from: Node, to: Node, weight: f32) -> Gene {
        let next = self.edges.len();
        let innovation = *self.edges.entry((from, to)).or_insert(next);
        Gene { innovation, from, to, weight, enabled: true }
    }

    fn split(&mut self, innovation: usize) -> usize {
        let next = self.splits.len();
        *self.splits.entry(innovation).or_insert(next)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Gene {
    innovation: usize,
    from: Node,
    to: Node,
    weight: f32,
    enabled: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Genome {
    inputs: usize,
    outputs: usize,
    /// In an order that every edge follows, enabled or not, so there can be no cycle.
    hidden: Vec<Node>,
    /// By innovation.
    genes: Vec<Gene>,
}

impl Genome {
    /// Joins the inputs and the bias to every output, with random weights.
    pub fn minimal(
        inputs: usize,
        outputs: usize,
        innovations: &mut Innovations,
        rng: &mut StdRng,
    ) -> Self {
        let mut genome = Genome { inputs, outputs, hidden: Vec::new(), genes: Vec::new() };
        let deviation = ((inputs + 1) as f32).sqrt().recip();
        for to in genome.first_output()..genome.first_hidden() {
            for from in 0..genome.first_output() {
                genome.insert(innovations.gene(from, to, deviation * normal(rng)));
            }
        }
        genome
    }

    /// How unlike two genomes are, in shape and in weights.
    pub fn distance(&self, other: &Genome) -> f64 {
        let (mut matched, mut difference) = (0, 0.0);
        for (ours, theirs) in self.aligned(other) {
            if let Some(theirs) = theirs {
                matched += 1;
                difference += f64::from((ours.weight - theirs.weight).abs());
            }
        }
        let unmatched = self.genes.len() + other.genes.len() - 2 * matched;
        // The first edges are never removed, only disabled, so some always match.
        unmatched as f64 + WEIGHT_DISTANCE * difference / matched as f64
    }

    /// A child with this, the fitter parent's, shape, and each shared gene from either parent.
    pub fn cross(&self, weaker: &Genome, rng: &mut StdRng) -> Genome {
        let inherit = |(ours, theirs): (&Gene, Option<&Gene>)| {
            let weight = theirs.filter(|_| rng.random()).unwrap_or(ours).weight;
            Gene { weight, ..*ours }
        };
        let genes = self.aligned(weaker).map(inherit).collect();
        Genome { genes, hidden: self.hidden.clone(), ..*self }
    }

    pub fn mutate(&mut self, settings: &Settings, innovations: &mut Innovations, rng: &mut StdRng) {
        if rng.random_bool(settings.add_node) {
            self.add_node(innovations, rng);
        }
        if rng.random_bool(settings.add_edge) {
            self.add_edge(innovations, rng);
        }
        if rng.random_bool(settings.delete_edge) {
            self.disable_an_edge(rng);
        }
        self.change_weights(rng);
    }

    /// The network of the enabled edges, without nodes that lead to no output.
    pub fn network(&self) -> Network {
        let (first_output, first_hidden) = (self.first_output(), self.first_hidden());
        let nodes = self.hidden.iter().max().map_or(first_hidden, |last| last + 1);
        let mut incoming = vec![Vec::new(); nodes];
        for gene in self.genes.iter().filter(|gene| gene.enabled) {
            incoming[gene.to].push(gene);
        }
        let mut is_read = vec![false; nodes];
        for node in (first_output..first_hidden).chain(self.hidden.iter().rev().copied()) {
            if node < first_hidden || is_read[node] {
                incoming[node].iter().for_each(|gene| is_read[gene.from] = true);
            }
        }
        let hidden: Vec<_> = self.hidden.iter().copied().filter(|&node| is_read[node]).collect();

        let neuron = |node: Node| {
            let mut neuron = Neuron::default();
            for gene in &incoming[node] {
                match hidden.iter().position(|&hidden| hidden == gene.from) {
                    Some(position) => neuron.edges.push((self.inputs + position, gene.weight)),
                    None if gene.from == self.bias() => neuron.bias = gene.weight,
                    None => neuron.edges.push((gene.from, gene.weight)),
                }
            }
            neuron
        };
        Network(Layout {
            inputs: self.inputs,
            hidden: hidden.iter().copied().map(neuron).collect(),
            outputs: (first_output..first_hidden).map(neuron).collect(),
        })
    }

    /// How many weights change, and how far, are log-uniform: no one setting suits both three
    /// weights and a thousand, or both the start of a search and its end.
    fn change_weights(&mut self, rng: &mut StdRng) {
        let count = (self.genes.len() as f64).powf(rng.random()).round() as usize;
        let step = STEPS.0 * (STEPS.1 / STEPS.0).powf(rng.random());
        for index in rand::seq::index::sample(rng, self.genes.len(), count) {
            self.genes[index].weight += step * normal(rng);
        }
    }

    /// Puts a node in the middle of an edge, with weights that at first change little.
    fn add_node(&mut self, innovations: &mut Innovations, rng: &mut StdRng) {
        let Some(index) = self.enabled_gene(rng).filter(|&at| self.genes[at].from != self.bias())
        else {
            return;
        };
        let Gene { innovation, from, to, weight, .. } = self.genes[index];
        let node = self.first_hidden() + innovations.split(innovation);
        if self.hidden.contains(&node) {
            return;
        }
        self.genes[index].enabled = false;
        self.hidden.insert(self.position(to).unwrap_or(self.hidden.len()), node);
        for (from, to, weight) in [(from, node, 1.0), (self.bias(), node, 0.0), (node, to, weight)]
        {
            self.insert(innovations.gene(from, to, weight));
        }
    }

    /// Joins two nodes that no enabled edge joins, if a few attempts find them.
    fn add_edge(&mut self, innovations: &mut Innovations, rng: &mut StdRng) {
        for _ in 0..EDGE_ATTEMPTS {
            let target = rng.random_range(0..self.hidden.len() + self.outputs);
            let (to, earlier) = match target.checked_sub(self.hidden.len()) {
                Some(output) => (self.first_output() + output, self.hidden.len()),
                None => (self.hidden[target], target),
            };
            let source = rng.random_range(0..self.first_output() + earlier);
            let from = source.checked_sub(self.first_output()).map_or(source, |at| self.hidden[at]);
            if !self.genes.iter().any(|gene| gene.enabled && (gene.from, gene.to) == (from, to)) {
                return self.insert(innovations.gene(from, to, normal(rng)));
            }
        }
    }

    fn disable_an_edge(&mut self, rng: &mut StdRng) {
        if let Some(index) = self.enabled_gene(rng) {
            self.genes[index].enabled = false;
        }
    }

    fn enabled_gene(&self, rng: &mut StdRng) -> Option<usize> {
        let enabled: Vec<_> = (0..self.genes.len()).filter(|&at| self.genes[at].enabled).collect();
        enabled.choose(rng).copied()
    }

    fn insert(&mut self, gene: Gene) {
        match self.genes.binary_search_by_key(&gene.innovation, |gene| gene.innovation) {
            Ok(index) => self.genes[index] = gene,
            Err(index) => self.genes.insert(index, gene),
        }
    }

    /// Each of our genes, with the other's of the same innovation.
    fn aligned<'a>(
        &'a self,
        other: &'a Genome,
    ) -> impl Iterator<Item = (&'a Gene, Option<&'a Gene>)> {
        let mut theirs = other.genes.iter().peekable();
        self.genes.iter().map(move |ours| {
            while theirs.next_if(|gene| gene.innovation < ours.innovation).is_some() {}
            (ours, theirs.next_if(|gene| gene.innovation == ours.innovation))
        })
    }

    fn position(&self, node: Node) -> Option<usize> {
        self.hidden.iter().position(|&hidden| hidden == node)
    }

    fn bias(&self) -> Node {
        self.inputs
    }

    fn first_output(&self) -> Node {
        self.inputs + 1
    }

    fn first_hidden(&self) -> Node {
        self.first_output() + self.outputs
    }
}

fn normal(rng: &mut StdRng) -> f32 {
    rng.sample(StandardNormal)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn numbers(genome: &Genome) -> Vec<usize> {
        genome.genes.iter().map(|gene| gene.innovation).collect()
    }

    /// Has one input and one output, so only one edge can be split.
    fn with_a_node(innovations: &mut Innovations, rng: &mut StdRng) -> Genome {
        let mut genome = Genome::minimal(1, 1, innovations, rng);
        while genome.hidden.is_empty() {
            genome.add_node(innovations, rng);
        }
        genome
    }

    #[test]
    fn the_same_mutation_in_two_genomes_gets_the_same_numbers() {
        let (innovations, rng) = (&mut Innovations::default(), &mut StdRng::seed_from_u64(1));
        let (a, b) = (with_a_node(innovations, rng), with_a_node(innovations, rng));
        assert_eq!(numbers(&a), [0, 1, 2, 3, 4]);
        assert_eq!(numbers(&a), numbers(&b));
    }

    #[test]
    fn distance_counts_unmatched_edges_and_weighs_the_rest() {
        let (innovations, rng) = (&mut Innovations::default(), &mut StdRng::seed_from_u64(1));
        let grown = with_a_node(innovations, rng);
        let mut plain = Genome::minimal(1, 1, innovations, rng);
        plain.genes[0].weight = grown.genes[0].weight + 5.0;
        plain.genes[1].weight = grown.genes[1].weight;
        for distance in [plain.distance(&grown), grown.distance(&plain)] {
            assert!((distance - (3.0 + 0.4 * 2.5)).abs() < 1e-6, "{distance}");
        }
    }

    #[test]
    fn a_child_has_the_fitter_shape_and_weights_from_both_parents() {
        let (innovations, rng) = (&mut Innovations::default(), &mut StdRng::seed_from_u64(1));
        let [mut fitter, mut weaker] = [(); 2].map(|()| Genome::minimal(9, 4, innovations, rng));
        for _ in 0..5 {
            fitter.add_node(innovations, rng);
            weaker.add_node(innovations, rng);
        }
        let child = fitter.cross(&weaker, rng);
        assert_ne!(numbers(&fitter), numbers(&weaker));
        assert_eq!(numbers(&child), numbers(&fitter));
        let from = |parent: &Genome| {
            (0..40).filter(|&at| child.genes[at].weight == parent.genes[at].weight).count()
        };
        assert_eq!(from(&fitter) + from(&weaker), 40);
        assert!((10..30).contains(&from(&weaker)));
    }
}
