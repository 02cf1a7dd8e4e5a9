//! A network as it is stored and evaluated.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

/// Rows that are evaluated together. Their running sums fit in the vector registers.
const LANES: usize = 32;

/// One node's value in each of those rows.
type Lanes = [f32; LANES];

/// A feed-forward network. Hidden nodes apply `x / (1 + |x|)`, and outputs are linear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Layout")]
pub struct Network(pub(super) Layout);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub inputs: usize,
    /// Each reads only inputs and earlier ones.
    pub hidden: Vec<Neuron>,
    pub outputs: Vec<Neuron>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Neuron {
    pub bias: f32,
    /// Sources and weights. Inputs are numbered first, then hidden nodes.
    pub edges: Vec<(usize, f32)>,
}

/// Rows of inputs, laid out to be evaluated by many networks.
#[derive(Clone, Debug)]
pub struct Batch {
    rows: usize,
    blocks: Vec<Vec<Lanes>>,
}

impl Batch {
    /// Copies the rows, in single precision.
    ///
    /// # Panics
    ///
    /// If they differ in length.
    pub fn new(rows: &[Vec<f64>]) -> Self {
        let width = rows.first().map_or(0, Vec::len);
        assert!(rows.iter().all(|row| row.len() == width), "the rows differ in length");
        let transpose = |block: &[Vec<f64>]| {
            let lanes =
                |input| from_fn(|lane| block.get(lane).map_or(0.0, |row| row[input]) as f32);
            (0..width).map(|input: usize| lanes(input)).collect()
        };
        Batch { rows: rows.len(), blocks: rows.chunks(LANES).map(transpose).collect() }
    }
}

impl Network {
    /// How many values a row has. Evaluating a row of another length panics.
    pub fn inputs(&self) -> usize {
        self.0.inputs
    }

    /// How many scores a row gets.
    pub fn outputs(&self) -> usize {
        self.0.outputs.len()
    }

    /// How many hidden nodes lead to an output.
    pub fn hidden(&self) -> usize {
        self.0.hidden.len()
    }

    /// How many edges there are, not counting biases.
    pub fn edges(&self) -> usize {
        self.0.hidden.iter().chain(&self.0.outputs).map(|neuron| neuron.edges.len()).sum()
    }

    /// Each output for one row.
    pub fn scores(&self, row: &[f64]) -> Vec<f64> {
        self.evaluate(&Batch::new(&[row.into()])).iter().map(|output| output[0].into()).collect()
    }

    /// For each output, its value in every row.
    pub fn evaluate(&self, batch: &Batch) -> Vec<Vec<f32>> {
        let mut columns = vec![Vec::new(); self.outputs()];
        self.for_each_block(batch, |nodes| {
            for (column, output) in columns.iter_mut().zip(&self.0.outputs) {
                column.extend(output.sum(nodes));
            }
        });
        columns.iter_mut().for_each(|column| column.truncate(batch.rows));
        columns
    }

    /// For each row, its highest output; of equal ones, the first.
    pub fn choices(&self, batch: &Batch) -> Vec<usize> {
        let mut choices = Vec::with_capacity(batch.blocks.len() * LANES);
        self.for_each_block(batch, |nodes| {
            let (mut highest, mut chosen) = ([f32::NEG_INFINITY; LANES], [0; LANES]);
            for (index, output) in (0u32..).zip(&self.0.outputs) {
                let scores = output.sum(nodes);
                for lane in 0..LANES {
                    let is_higher = scores[lane] > highest[lane];
                    highest[lane] = if is_higher { scores[lane] } else { highest[lane] };
                    chosen[lane] = if is_higher { index } else { chosen[lane] };
                }
            }
            choices.extend(chosen.map(|index| index as usize));
        });
        choices.truncate(batch.rows);
        choices
    }

    /// Hands over the values of the inputs and hidden nodes.
    fn for_each_block(&self, batch: &Batch, mut visit: impl FnMut(&[Lanes])) {
        let mut nodes = Vec::new();
        for block in &batch.blocks {
            assert_eq!(block.len(), self.inputs(), "the rows' length");
            nodes.clone_from(block);
            for neuron in &self.0.hidden {
                nodes.push(neuron.sum(&nodes).map(squash));
            }
            visit(&nodes);
        }
    }
}

impl Neuron {
    fn sum(&self, nodes: &[Lanes]) -> Lanes {
        let mut sums = [self.bias; LANES];
        for &(source, weight) in &self.edges {
            for (sum, value) in sums.iter_mut().zip(&nodes[source]) {
                *sum += weight * value;
            }
        }
        sums
    }
}

/// A sigmoid that vectorises, and is the same on every machine.
fn squash(sum: f32) -> f32 {
    sum / (1.0 + sum.abs())
}

impl TryFrom<Layout> for Network {
    type Error = &'static str;

    fn try_from(layout: Layout) -> Result<Self, Self::Error> {
        let reads_earlier_nodes = |(position, neuron): (usize, &Neuron)| {
            let known = layout.inputs.saturating_add(position.min(layout.hidden.len()));
            neuron.edges.iter().all(|&(source, _)| source < known)
        };
        if !layout.hidden.iter().chain(&layout.outputs).enumerate().all(reads_earlier_nodes) {
            return Err("an edge of the network does not come from an earlier node");
        }
        if layout.outputs.is_empty() {
            return Err("the network has no outputs");
        }
        Ok(Network(layout))
    }
}
