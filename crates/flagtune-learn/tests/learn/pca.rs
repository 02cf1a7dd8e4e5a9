use flagtune_learn::Pca;
use proptest::prelude::{prop_assert, proptest};

use super::*;

/// Features of very different sizes, mixed from a few causes and some noise.
pub fn correlated(rows: usize, features: usize, seed: u64) -> Vec<Vec<f64>> {
    let rng = &mut rng(seed);
    let mixes: Vec<[f64; 4]> = (0..features).map(|_| [(); 4].map(|()| normal(rng))).collect();
    let row = |_| {
        let causes = [(); 4].map(|()| normal(rng));
        let feature = |(mix, power): (&[f64; 4], i32)| {
            let mixed: f64 = mix.iter().zip(causes).map(|(share, cause)| share * cause).sum();
            (5.0 + mixed + 0.7 * normal(rng)) * 10f64.powi(power % 7 - 3)
        };
        mixes.iter().zip(0..).map(feature).collect()
    };
    (0..rows).map(row).collect()
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn scores_are_uncorrelated_and_the_fewest_that_hold_the_share(
        count in 2..30usize, features in 1..12usize, share in 0.1..1.0, seed: u64,
    ) {
        let rows = correlated(count, features, seed);
        let pca = Pca::fit(&rows, share).unwrap();
        let scores: Vec<_> = rows.iter().map(|row| pca.project(row)).collect();
        for (i, j) in (0..pca.components()).flat_map(|j| (0..=j).map(move |i| (i, j))) {
            let covariance = scores.iter().map(|it| it[i] * it[j]).sum::<f64>() / (count - 1) as f64;
            assert_close(covariance, if i == j { pca.variances()[i] } else { 0.0 }, 1e-9);
        }
        assert_close(pca.explained(), pca.variances().iter().sum::<f64>() / features as f64, 1e-9);
        let last = pca.variances().last().unwrap() / features as f64;
        prop_assert!(pca.explained() - last < share && share <= pca.explained());
    }
}

#[test]
fn copies_of_a_feature_are_one_component_and_a_constant_one_is_ignored() {
    let rows = [1.0, 2.0, 3.0].map(|x| vec![x, 0.1, 1e200 * x, f64::NAN]);
    let pca = Pca::fit(&rows, 1.0).unwrap();
    assert_eq!((pca.features(), pca.components()), (4, 1));
    assert_close(pca.project(&[3.0, 99.0, 3e200, 99.0])[0], 2f64.sqrt(), 1e-12);
}

#[test]
fn a_missing_value_counts_as_the_mean() {
    let rows = [[1.0, 2.0], [2.0, f64::NAN], [3.0, 8.0]].map(Vec::from);
    let pca = Pca::fit(&rows, 0.9).unwrap();
    assert_eq!(pca.project(&[7.0, f64::NAN]), pca.project(&[7.0, 5.0]));
}

#[test]
fn rows_that_do_not_vary_have_no_components() {
    for count in 0..3 {
        assert_eq!(Pca::fit(&vec![vec![0.1, 2.0]; count], 0.9), None);
    }
}

#[test]
fn stored_components_come_back_and_ragged_ones_are_refused() {
    let pca = Pca::fit(&correlated(20, 5, 1), 0.9).unwrap();
    let mut stored = serde_json::to_value(&pca).unwrap();
    assert_eq!(serde_json::from_value::<Pca>(stored.clone()).unwrap(), pca);
    stored["axes"][0].as_array_mut().unwrap().pop();
    assert!(serde_json::from_value::<Pca>(stored).is_err());
}
