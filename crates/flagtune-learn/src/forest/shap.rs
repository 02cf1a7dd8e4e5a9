//! Exact Shapley values and interaction values of one tree, for a block of rows.
//!
//! For a column on a leaf's path, let `z` be the share of the cover that its splits let through,
//! and `o` be 1 if the row passes them all, else 0. With `f(t) = z (1 - t) + o t`, the slope
//! `s(t) = (o - z) / f(t)` and `P(t)` the product of `f` over the path's columns, a leaf of value
//! `v` adds `v ∫ P s_i dt` to column `i` and `v ∫ P s_i s_j dt / 2` to the pair, over `0 < t < 1`.
//!
//! The integrands are polynomials, so a few quadrature points are exact. `P` is built on the way
//! down and `v P` summed on the way up, so a node costs one pass over the points, plus one for each
//! ancestor if pairs are wanted. An edge that repeats a column applies only its change to `f` and
//! `s`.

use std::array::from_fn;

use super::quadrature::gauss_legendre;
use super::{Node, Split};

/// Rows that share one walk of a tree.
pub const BLOCK: usize = 32;
pub type PerRow<T> = [T; BLOCK];

const LANES: usize = 4;
/// A function's values at some of the quadrature points.
type Lanes = [f64; LANES];

/// What a walk adds up.
pub trait Credit {
    /// Takes in a node once its subtree is done.
    fn add(&mut self, node: &Frame, ancestors: &[Frame]);
}

/// The `(points, weights)` that are exact for a tree. The weights sum to `share`.
pub fn quadrature(tree: &[Node], share: f64) -> Vec<(Lanes, Lanes)> {
    let (mut path, mut most_columns) = (Vec::new(), 0);
    let mut open = vec![(0, 0)];
    while let Some((node, columns)) = open.pop() {
        path.truncate(columns);
        most_columns = most_columns.max(columns);
        if let Some(split) = tree[node].split {
            if !path.contains(&split.column) {
                path.push(split.column);
            }
            open.extend([(split.outside, path.len()), (split.outside + 1, path.len())]);
        }
    }
    let points = gauss_legendre(most_columns.div_ceil(2).next_multiple_of(LANES));
    let lanes =
        |it: &[(f64, f64)]| (from_fn(|lane| it[lane].0), from_fn(|lane| it[lane].1 * share));
    points.chunks(LANES).map(lanes).collect()
}

/// How a row stands at an edge: it failed the column earlier, fails it here, or still passes.
const STANDINGS: usize = 3;
const PASSES: u8 = 2;

#[derive(Default)]
struct Edge {
    column: usize,
    /// `z`, over this edge and those above it with the same column.
    share: f64,
    standings: PerRow<u8>,
    /// What the edge multiplies `P` by, for each group of points and each standing.
    factors: Vec<[Lanes; STANDINGS]>,
    /// What it adds to `s`.
    slopes: Vec<[Lanes; STANDINGS]>,
}

/// A node on the current path. Each vector has an item for each group of points.
#[derive(Default)]
pub struct Frame {
    node: usize,
    children_done: usize,
    /// The edge to the child being visited.
    edge: Edge,
    /// `P`, times the quadrature's weights.
    product: Vec<PerRow<Lanes>>,
    /// `v P`, summed over the leaves below.
    sum: Vec<PerRow<Lanes>>,
    /// `v P s`, likewise, for this node's column.
    credit: Vec<PerRow<Lanes>>,
}

/// Keeps its buffers from one tree to the next.
#[derive(Default)]
pub struct Walker {
    frames: Vec<Frame>,
}

impl Walker {
    /// Adds a tree's part. `values` holds each column's value in each row.
    pub fn walk(
        &mut self,
        tree: &[Node],
        quadrature: &[(Lanes, Lanes)],
        values: &[PerRow<f64>],
        credit: &mut impl Credit,
    ) {
        let mut depth = 0;
        self.open(0, 0, quadrature.len());
        self.frames[0].product.extend(quadrature.iter().map(|&(_, weights)| [weights; BLOCK]));
        while let Some(split) = &tree[self.frames[depth].node].split {
            let (above, rest) = self.frames.split_at_mut(depth);
            let frame = &mut rest[0];
            if frame.children_done == 2 {
                credit.add(frame, above);
                let Some(parent) = above.last_mut() else { return };
                parent.absorb(&frame.sum);
                depth -= 1;
                continue;
            }
            let is_inside = frame.children_done == 1;
            let child = split.outside + frame.children_done;
            frame.children_done += 1;
            let earlier =
                above.iter().rev().map(|it| &it.edge).find(|it| it.column == split.column);
            frame.edge.place_rows(split, is_inside, earlier, &values[split.column]);
            frame.edge.weigh(tree[child].cover / tree[frame.node].cover, earlier, quadrature);

            if tree[child].split.is_none() {
                frame.absorb_leaf(tree[child].value);
            } else {
                depth += 1;
                self.open(depth, child, quadrature.len());
                let (above, rest) = self.frames.split_at_mut(depth);
                above[depth - 1].descend(&mut rest[0].product);
            }
        }
    }

    fn open(&mut self, depth: usize, node: usize, groups: usize) {
        if self.frames.len() == depth {
            self.frames.push(Frame::default());
        }
        let frame = &mut self.frames[depth];
        (frame.node, frame.children_done) = (node, 0);
        frame.product.clear();
        for totals in [&mut frame.sum, &mut frame.credit] {
            totals.clear();
            totals.resize(groups, [[0.0; LANES]; BLOCK]);
        }
    }
}

impl Edge {
    fn place_rows(
        &mut self,
        split: &Split,
        is_inside: bool,
        earlier: Option<&Edge>,
        values: &PerRow<f64>,
    ) {
        let before = earlier.map_or([PASSES; BLOCK], |edge| edge.standings);
        self.column = split.column;
        self.standings = from_fn(|row| {
            u8::from(before[row] == PASSES) << u8::from(split.contains(values[row]) == is_inside)
        });
    }

    fn weigh(&mut self, own_share: f64, earlier: Option<&Edge>, quadrature: &[(Lanes, Lanes)]) {
        let before = earlier.map_or(1.0, |edge| edge.share);
        let z = before * own_share;
        self.share = z;
        self.factors.clear();
        self.slopes.clear();
        for (t, _) in quadrature {
            let fails: Lanes = from_fn(|lane| z * (1.0 - t[lane]));
            let passes: Lanes = from_fn(|lane| fails[lane] + t[lane]);
            let undo: Lanes = from_fn(|lane| 1.0 / (before * (1.0 - t[lane]) + t[lane]));
            let slope =
                |rise: f64, f: Lanes| from_fn(|lane| rise / f[lane] - (1.0 - before) * undo[lane]);
            self.factors.push([[own_share; LANES], times(fails, undo), times(passes, undo)]);
            self.slopes.push([[0.0; LANES], slope(-z, fails), slope(1.0 - z, passes)]);
        }
    }

    fn pick(&self, choices: &[Lanes; STANDINGS], row: usize) -> Lanes {
        choices[usize::from(self.standings[row].min(PASSES))]
    }
}

impl Frame {
    fn descend(&self, below: &mut Vec<PerRow<Lanes>>) {
        below.extend(self.product.iter().zip(&self.edge.factors).map(|(product, factors)| {
            from_fn(|row| times(product[row], self.edge.pick(factors, row)))
        }));
    }

    fn absorb(&mut self, child_sum: &[PerRow<Lanes>]) {
        for (group, child_sum) in child_sum.iter().enumerate() {
            let (sum, credit) = (&mut self.sum[group], &mut self.credit[group]);
            accumulate(&self.edge, group, sum, credit, |row| child_sum[row]);
        }
    }

    fn absorb_leaf(&mut self, value: f64) {
        for (group, product) in self.product.iter().enumerate() {
            let (sum, credit) = (&mut self.sum[group], &mut self.credit[group]);
            let factors = self.edge.factors[group].map(|factor| times(factor, [value; LANES]));
            let leaf = |row| times(product[row], self.edge.pick(&factors, row));
            accumulate(&self.edge, group, sum, credit, leaf);
        }
    }

    pub fn column(&self) -> usize {
        self.edge.column
    }

    /// Adds this node's part of its column's Shapley value.
    pub fn add_value(&self, totals: &mut PerRow<f64>) {
        integrate(totals, self.credit.len(), |group, row| self.credit[group][row]);
    }

    /// Adds its part of the joint effect with an ancestor's column, which must be another.
    pub fn add_interaction(&self, Frame { edge, .. }: &Frame, totals: &mut PerRow<f64>) {
        integrate(totals, self.credit.len(), |group, row| {
            times(self.credit[group][row], edge.pick(&edge.slopes[group], row))
        });
    }
}

fn accumulate(
    edge: &Edge,
    group: usize,
    sum: &mut PerRow<Lanes>,
    credit: &mut PerRow<Lanes>,
    child_sum: impl Fn(usize) -> Lanes,
) {
    let slopes = &edge.slopes[group];
    for row in 0..BLOCK {
        let child_sum = child_sum(row);
        sum[row] = plus(sum[row], child_sum);
        credit[row] = plus(credit[row], times(child_sum, edge.pick(slopes, row)));
    }
}

fn integrate(totals: &mut PerRow<f64>, groups: usize, integrand: impl Fn(usize, usize) -> Lanes) {
    for (row, total) in totals.iter_mut().enumerate() {
        let [a, b, c, d] = (0..groups).map(|group| integrand(group, row)).fold([0.0; LANES], plus);
        *total += (a + c) + (b + d);
    }
}

fn times(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] * b[lane])
}

fn plus(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] + b[lane])
}
