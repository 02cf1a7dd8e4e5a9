use std::collections::BTreeMap;

use flagtune_learn::Node;
use proptest::prelude::*;

use super::*;

/// A tree's expected prediction when only the columns in the bit set `known` are known.
fn worth(tree: &[Node], node: usize, row: &[f64], known: usize) -> f64 {
    let Some(split) = tree[node].split else { return tree[node].value };
    if known >> split.column & 1 == 1 {
        return worth(tree, split.child(row[split.column]), row, known);
    }
    let part = |child: usize| tree[child].cover * worth(tree, child, row, known);
    (part(split.outside) + part(split.outside + 1)) / tree[node].cover
}

/// The definition: the joint effect of the bit set `players`, averaged over all coalitions of others.
fn brute_force(worths: &[f64], players: usize) -> f64 {
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let others = worths.len().ilog2() - players.count_ones();
    let term = |coalition: usize| {
        let size = (coalition & !players).count_ones();
        let sign = (-1f64).powi((players & !coalition).count_ones() as i32);
        sign * worths[coalition] * factorial(size) * factorial(others - size)
            / factorial(others + 1)
    };
    (0..worths.len()).map(term).sum()
}

fn any_column() -> impl Strategy<Value = Column> {
    prop::sample::select(vec![SWITCH, UNIT, Column::Categorical { count: 4, default: 2 }])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..flagtune_testkit::seeded() })]

    #[test]
    fn values_and_interactions_equal_their_definition(
        columns in prop::collection::vec(any_column(), 1..=10),
        rows in 1..80usize,
        density in 0.1..1.0,
        seed: u64,
    ) {
        let forest = Forest::fit(&sample(&columns, rows, density, 1.0, |x| x[0]), 2, seed).unwrap();
        let explained = [random_row(&columns, 0.6, &mut super::rng(seed))];
        let row = dense(&columns, &explained[0]);
        let mean_worth = |known| forest.trees().iter().map(|it| worth(it, 0, &row, known) / 2.0).sum();
        let worths: Vec<f64> = (0..1 << columns.len()).map(mean_worth).collect();

        let values = &forest.shap_values(&explained)[0];
        let pairs: BTreeMap<_, _> = forest.interaction_values(&explained).flatten().collect();
        assert_close(forest.expected_value(), worths[0], 1e-12);
        for (j, &value) in values.iter().enumerate() {
            assert_close(value, brute_force(&worths, 1 << j), 1e-11);
            for i in 0..j {
                let found = pairs.get(&(i, j)).copied().unwrap_or(0.0);
                assert_close(found, brute_force(&worths, 1 << i | 1 << j) / 2.0, 1e-11);
            }
        }
    }
}

/// Adds the Shapley values of the leaves below a node by summing over coalition sizes, which is
/// slow but adds only positive terms. `path` holds each column's `(cover share, row passes)`.
fn by_coalition_size(
    tree: &[Node],
    node: usize,
    row: &[f64],
    path: &BTreeMap<usize, (f64, f64)>,
    values: &mut [f64],
) {
    if let Some(split) = tree[node].split {
        for child in [split.outside, split.outside + 1] {
            let mut path = path.clone();
            let (share, passes) = path.entry(split.column).or_insert((1.0, 1.0));
            *share *= tree[child].cover / tree[node].cover;
            *passes *= f64::from(split.child(row[split.column]) == child);
            by_coalition_size(tree, child, row, &path, values);
        }
        return;
    }
    for (&column, &(share, passes)) in path {
        // The mean worth of the coalitions of each size, among the others taken so far.
        let mut means = vec![1.0];
        for (_, &(share, passes)) in path.iter().filter(|(other, _)| **other != column) {
            let others = means.len();
            means.push(0.0);
            for size in (0..=others).rev() {
                let with = if size > 0 { passes * means[size - 1] * size as f64 } else { 0.0 };
                means[size] = (with + share * means[size] * (others - size) as f64) / others as f64;
            }
        }
        values[column] +=
            tree[node].value * (passes - share) * means.iter().sum::<f64>() / path.len() as f64;
    }
}

#[test]
fn values_stay_exact_on_paths_of_over_a_hundred_columns() {
    let data = sample(&[SWITCH; 400], 300, 0.006, 1.0, |_| 0.0);
    let forest = Forest::fit(&data, 1, 1).unwrap();
    let values = forest.shap_values(data.rows());
    for (row, values) in data.rows().iter().zip(&values) {
        let total = forest.expected_value() + values.iter().sum::<f64>();
        assert_close(total, forest.predict(row).mean, 1e-10);
    }

    let tree = &forest.trees()[0];
    let next = |&node: &usize| tree[node].split.map(|split| split.child(0.0));
    assert!(std::iter::successors(Some(0), next).count() > 100);
    let mut expected = vec![0.0; 400];
    by_coalition_size(
        tree,
        0,
        &dense(data.columns(), &data.rows()[0]),
        &BTreeMap::new(),
        &mut expected,
    );
    values[0]
        .iter()
        .zip(expected)
        .for_each(|(&found, expected)| assert_close(found, expected, 1e-11));
}

#[test]
fn swtuners_example_has_the_importances_that_its_formula_implies() {
    let perf = |o: &[f64]| 20.0 - 5.0 * o[0] - 4.0 * o[1] + 3.0 * o[2] - o[0] * o[3] + 0.5 * o[4];
    let data = sample(&[SWITCH; 5], 2000, 1.0, 0.0, perf);
    let forest = Forest::fit(&data, 30, 1).unwrap();
    for (found, expected) in
        forest.importance(data.rows()).into_iter().zip([2.75, 2.0, 1.5, 0.25, 0.25])
    {
        assert_close(found, expected, 0.05);
    }
    for (pair, found) in forest.interaction_importance(data.rows()) {
        assert_close(found, if pair == (0, 3) { 0.125 } else { 0.0 }, 0.06);
    }
}
