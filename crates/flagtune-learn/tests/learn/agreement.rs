use flagtune_learn::Pca;
use flagtune_learn::stats::{self, Alternative};
use serde_json::json;

use super::*;
use crate::pca::correlated;
use crate::peers::number;

fn has_peers() -> bool {
    let installed = peers::are_installed();
    if !installed {
        flagtune_testkit::skip(peers::MISSING);
    }
    installed
}

#[test]
fn shapley_values_agree_with_the_shap_package_on_the_same_trees() {
    if !has_peers() {
        return;
    }
    let columns = [[SWITCH; 12], [UNIT; 12]].concat();
    let data = sample(&columns, 200, 0.6, 0.1, |x| x[0] * x[1] + 3.0 * (x[12] - 0.3).abs());
    let (training, validation) = data.split(0.2, 1);
    let forest = Forest::fit(&training, 5, 1).unwrap();
    let rows: Vec<_> = validation.rows().iter().map(|row| dense(&columns, row)).collect();
    let answer = peers::explain(&forest, &rows, rows.len(), 1);
    let (in_values, in_pairs) = peers::disagreement(&forest, validation.rows(), &answer);
    assert!(in_values < 1e-10 && in_pairs < 1e-10, "{in_values:e} {in_pairs:e}");
}

#[test]
fn statistics_agree_with_scipy() {
    if !has_peers() {
        return;
    }
    let mut rng = rng(1);
    let mut samples = Vec::new();
    for (size, other_size) in [(3, 4), (5, 5), (30, 7), (140, 140), (500, 5), (3000, 50)] {
        for skew in [0.01, 0.1, 0.4, 1.5] {
            let mut draw =
                |size| (0..size).map(|_| (skew * normal(&mut rng)).exp()).collect::<Vec<_>>();
            samples.push((draw(size), draw(other_size)));
        }
    }
    let shares = [0.0, 0.25, 0.5, 0.9, 1.0];
    let answers = peers::ask("statistics", &json!({ "samples": samples, "shares": shares }));

    for (index, (a, b)) in samples.iter().enumerate() {
        let t_tests =
            [Alternative::Less, Alternative::Greater, Alternative::TwoSided].map(|side| {
                [
                    stats::one_sample_t(a, b[0], side),
                    stats::student_t(a, b, side),
                    stats::welch_t(a, b, side),
                ]
            });
        let tests = [stats::levene(a, b), stats::normality(a)].into_iter().chain(t_tests.concat());
        for (test, ours) in tests.map(Option::unwrap).enumerate() {
            let [statistic, p] = [0, 1].map(|part| number(&answers[index]["tests"][test][part]));
            assert_close(ours.statistic, statistic, 1e-9 * statistic.abs().max(1.0));
            // Past 140 values SciPy approximates the Kolmogorov distribution.
            assert_close(ours.p, p, if test == 1 && a.len() > 140 { 1e-4 } else { 1e-9 });
        }
        for (at, share) in shares.into_iter().enumerate() {
            let theirs = number(&answers[index]["quantiles"][at]);
            assert_close(stats::quantile(a, share).unwrap(), theirs, 1e-12);
        }
    }
}

#[test]
fn principal_components_agree_with_numpy() {
    if !has_peers() {
        return;
    }
    let tables = [(200, 28), (12, 45), (1000, 3)].map(|(rows, width)| correlated(rows, width, 1));
    let answers = peers::ask("components", &json!({ "tables": tables, "share": 0.9 }));
    for (index, rows) in tables.iter().enumerate() {
        let (pca, answer) = (Pca::fit(rows, 0.9).unwrap(), &answers[index]);
        assert_eq!(pca.components(), answer["variances"].as_array().unwrap().len());
        for (component, &variance) in pca.variances().iter().enumerate() {
            assert_close(variance, number(&answer["variances"][component]), 1e-10);
            for (at, row) in rows.iter().enumerate() {
                let theirs = number(&answer["scores"][at][component]);
                assert_close(pca.project(row)[component], theirs, 1e-10);
            }
        }
    }
}
