//! Recasts rows as the splits that they could fall inside.
//!
//! Each value that is not a default gets a bin, and a row is the short list of its bins. A split is
//! named by its side away from the default, so defaults are never visited: what is not inside a
//! split is the rest of the node.

use crate::{Column, Data};

/// A column with more distinct values on one side of its default is cut at their quantiles.
const MOST_LEVELS: usize = 256;

/// A column's values in ascending order, as ranges. One of them is the default alone.
#[derive(Default)]
pub struct Levels {
    pub ranges: Vec<(f64, f64)>,
    /// Each row's level. Empty if every row has the default.
    pub of_row: Vec<u16>,
}

/// Which levels of its column a bin's split takes.
#[derive(Clone, Copy)]
pub enum Side {
    AtMost,
    AtLeast,
    Equal,
    /// Holds every row that is not at the default, which makes the same split as the default alone.
    NotDefault,
}

pub struct Bin {
    pub column: usize,
    pub level: u16,
    pub side: Side,
    /// A numeric split takes its own bin and those before it in the same run, which goes from an
    /// end of the column towards the default.
    pub run: u32,
}

pub struct Bins {
    pub levels: Vec<Levels>,
    pub bins: Vec<Bin>,
    pub of_row: Vec<Vec<u32>>,
}

impl Bins {
    pub fn new(data: &Data) -> Self {
        let mut by_column = vec![Vec::new(); data.columns().len()];
        for (index, row) in data.rows().iter().enumerate() {
            row.iter().for_each(|&(column, value)| by_column[column].push((value, index)));
        }
        let of_row = data.rows().iter().map(|row| Vec::with_capacity(row.len())).collect();
        let mut bins = Bins { levels: Vec::new(), bins: Vec::new(), of_row };
        for (&column, values) in data.columns().iter().zip(by_column) {
            bins.add_column(column, values);
        }
        bins
    }

    fn add_column(&mut self, column: Column, mut values: Vec<(f64, usize)>) {
        if values.is_empty() {
            return self.levels.push(Levels::default());
        }
        let default = column.default_value();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (below, above) = values.split_at(values.partition_point(|it| it.0 < default));
        let mut groups = group(below);
        let default_level = groups.len();
        groups.push(&[]);
        groups.extend(group(above));

        let range = |group: &&[(f64, usize)]| match (group.first(), group.last()) {
            (Some(first), Some(last)) => (first.0, last.0),
            _ => (default, default),
        };
        let mut of_row = vec![default_level as u16; self.of_row.len()];
        for (level, group) in groups.iter().enumerate() {
            group.iter().for_each(|&(_, row)| of_row[row] = level as u16);
        }
        self.levels.push(Levels { ranges: groups.iter().map(range).collect(), of_row });

        let (below, above) = (0..default_level, default_level + 1..groups.len());
        if let Column::Numeric { .. } = column {
            self.add_run(Side::AtMost, below.map(|level| (level, groups[level])));
            self.add_run(Side::AtLeast, above.rev().map(|level| (level, groups[level])));
        } else {
            below
                .chain(above)
                .for_each(|level| self.add_run(Side::Equal, [(level, groups[level])]));
            if groups.len() > 2 {
                self.add_run(Side::NotDefault, [(default_level, &values[..])]);
            }
        }
    }

    fn add_run<'a>(
        &mut self,
        side: Side,
        groups: impl IntoIterator<Item = (usize, &'a [(f64, usize)])>,
    ) {
        let (column, run) = (self.levels.len() - 1, self.bins.len() as u32);
        for (level, group) in groups {
            group.iter().for_each(|&(_, row)| self.of_row[row].push(self.bins.len() as u32));
            self.bins.push(Bin { column, level: level as u16, side, run });
        }
    }
}

/// Cuts sorted values into levels, never between equal ones.
fn group(values: &[(f64, usize)]) -> Vec<&[(f64, usize)]> {
    let distinct = values.chunk_by(|a, b| a.0 == b.0).count();
    let least = if distinct <= MOST_LEVELS { 1 } else { values.len().div_ceil(MOST_LEVELS) };
    let mut groups = Vec::new();
    let mut rest = values;
    while let Some(&(last, _)) = rest[..least.min(rest.len())].last() {
        let group;
        (group, rest) = rest.split_at(rest.partition_point(|it| it.0 <= last));
        groups.push(group);
    }
    groups
}
