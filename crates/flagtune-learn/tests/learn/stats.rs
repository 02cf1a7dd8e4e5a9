use flagtune_learn::stats::Alternative::{Greater, Less, TwoSided};
use flagtune_learn::stats::{levene, normality, one_sample_t, quantile, student_t, welch_t};

use super::*;

#[test]
fn samples_that_do_not_vary_give_a_certain_answer() {
    let (low, high) = ([0.1; 5], [0.3; 5]);
    assert_eq!(
        [Less, Greater, TwoSided].map(|it| welch_t(&low, &high, it).unwrap().p),
        [0.0, 1.0, 0.0]
    );
    assert_eq!(student_t(&low, &low, Less).unwrap().p, 1.0);
    assert_eq!(one_sample_t(&low, 0.1, Less).unwrap().p, 1.0);
    assert_eq!(levene(&low, &high).unwrap().p, 1.0);
    assert_eq!(normality(&low), None);
}

#[test]
fn too_few_values_or_a_nan_give_no_answer() {
    for sample in [&[][..], &[1.0], &[1.0, f64::NAN], &[1.0, f64::INFINITY]] {
        assert_eq!(one_sample_t(sample, 0.0, Less), None);
        assert_eq!(levene(sample, &[1.0, 2.0]), None);
        assert_eq!(normality(sample), None);
    }
    assert_eq!(quantile(&[], 0.5), None);
}

#[test]
fn t_tests_raise_one_false_alarm_in_twenty() {
    let mut rng = rng(1);
    let mut alarms = [0.0; 3];
    for _ in 0..4000 {
        let [a, b] = [(); 2].map(|()| [(); 5].map(|()| normal(&mut rng)));
        let tests = [
            one_sample_t(&a, 0.0, Less),
            student_t(&a, &b, TwoSided),
            welch_t(&a, &b.map(|x| 4.0 * x), TwoSided),
        ];
        alarms =
            std::array::from_fn(|test| alarms[test] + f64::from(tests[test].unwrap().p < 0.05));
    }
    alarms.into_iter().for_each(|count| assert_close(count / 4000.0, 0.05, 0.015));
}

#[test]
fn skew_and_unequal_spread_are_noticed() {
    let mut rng = rng(1);
    let sample: Vec<_> = (0..500).map(|_| normal(&mut rng)).collect();
    let mapped = |map: fn(f64) -> f64| sample.iter().copied().map(map).collect::<Vec<_>>();
    assert!(normality(&sample).unwrap().p > 0.05);
    assert!(normality(&mapped(f64::exp)).unwrap().p < 1e-6);
    assert!(levene(&sample, &mapped(|x| x + 5.0)).unwrap().p > 0.05);
    assert!(levene(&sample, &mapped(|x| x * 2.0)).unwrap().p < 1e-6);
}

#[test]
fn quantiles_interpolate_between_sorted_values() {
    let quantiles =
        [0.0, 0.25, 0.5, 1.0].map(|share| quantile(&[8.0, 0.0, 4.0, 2.0], share).unwrap());
    assert_eq!(quantiles, [0.0, 1.5, 3.0, 8.0]);
}
