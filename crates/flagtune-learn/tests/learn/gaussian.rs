use flagtune_learn::{GaussianProcess, Prediction};

use super::*;

fn process(data: &Data) -> GaussianProcess {
    let mut process = GaussianProcess::new(data.columns().into());
    data.rows().iter().zip(data.targets()).for_each(|(row, &target)| process.observe(row, target));
    process
}

/// The root mean square error on fresh rows, and the share of them within two deviations.
fn accuracy(data: &Data, density: f64, target: impl Fn(&[f64]) -> f64) -> (f64, f64) {
    let mut process = process(data);
    let fresh = sample(data.columns(), 301, density, 0.0, target);
    let (mut squares, mut covered) = (0.0, 0.0);
    for (row, target) in fresh.rows().iter().zip(fresh.targets()) {
        let Prediction { mean, deviation } = process.posterior().predict(row);
        squares += (mean - target).powi(2) / 301.0;
        covered += f64::from((mean - target).abs() < 2.0 * deviation) / 301.0;
    }
    (squares.sqrt(), covered)
}

#[test]
fn it_sees_through_noise_and_measures_it() {
    let target = |x: &[f64]| (6.0 * x[0]).sin() + [0.0, 1.0, 0.0][x[1] as usize];
    let data = sample(&[UNIT, Column::Categorical { count: 3, default: 0 }], 150, 1.0, 0.2, target);
    let (error, covered) = accuracy(&data, 1.0, target);
    assert!(error < 0.1 && covered > 0.85, "{error} {covered}");
    assert_close(process(&data).posterior().noise(), 0.2, 0.04);
}

#[test]
fn it_finds_the_few_columns_that_matter_among_hundreds() {
    let mut columns = vec![SWITCH; 300];
    columns[..50].fill(UNIT);
    let target = |x: &[f64]| 2.0 * x[0] + x[100] - x[200] * x[250];
    for density in [0.6, 1.0] {
        let (error, covered) =
            accuracy(&sample(&columns, 150, density, 0.05, target), density, target);
        assert!(error < 0.15 && covered > 0.8, "{error} {covered} at density {density}");
    }
}

#[test]
fn a_log_column_is_smooth_in_ratios() {
    let mut process = GaussianProcess::new(vec![Column::Numeric {
        low: 1.0,
        high: 1e6,
        log: true,
        default: 1.0,
    }]);
    (0..=6).for_each(|power| process.observe(&[(0, 10f64.powi(power))], f64::from(power)));
    assert_close(process.posterior().predict(&[(0, 31.6)]).mean, 1.5, 0.1);
}

#[test]
fn expected_improvement_leads_to_a_better_point_than_random_search() {
    let mut columns = vec![SWITCH; 40];
    columns[..2].fill(UNIT);
    let target = |x: &[f64]| {
        4.0 * (x[0] - 0.2).powi(2) + (x[1] - 0.7).abs() - x[2..10].iter().sum::<f64>() / 4.0
    };
    let search = |seed, candidates| {
        let (mut process, mut rng) = (GaussianProcess::new(columns.clone()), rng(seed));
        let trial = |_| {
            let rows = (0..candidates).map(|_| random_row(&columns, 1.0, &mut rng));
            let scored = rows.map(|row| (process.posterior().expected_improvement(&row), row));
            let row = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
            let truth = target(&dense(&columns, &row));
            process.observe(&row, truth + 0.05 * normal(&mut rng));
            truth
        };
        (0..50).map(trial).fold(f64::INFINITY, f64::min)
    };
    let wins = (0..10).filter(|&seed| search(seed, 200) < search(seed, 1)).count();
    assert!(wins >= 9, "{wins}");
}

#[test]
fn expected_improvement_matches_its_integral() {
    let improvement = |mean, deviation| Prediction { mean, deviation }.expected_improvement(0.0);
    let mut rng = rng(1);
    let sampled = (0..100_000).map(|_| (-0.5 - 2.0 * normal(&mut rng)).max(0.0) / 1e5).sum();
    assert_close(improvement(0.5, 2.0), sampled, 0.01);
    assert_eq!(
        [improvement(-1.0, 0.0), improvement(0.0, 0.0), improvement(1.0, 0.0)],
        [1.0, 0.0, 0.0]
    );
}

#[test]
fn a_trial_in_flight_keeps_its_mean_and_loses_its_doubt() {
    let mut process = process(&sample(&[UNIT; 3], 12, 1.0, 0.0, |x| (5.0 * x[0]).sin() + x[1]));
    let (mut posterior, row) = (process.posterior().clone(), [(0, 1.0), (1, 0.0), (2, 0.0)]);
    let before = posterior.predict(&row);
    posterior.assume(&row);
    assert_close(posterior.predict(&row).mean, before.mean, 1e-9);
    assert!(posterior.predict(&row).deviation < before.deviation / 2.0);
}

#[test]
fn no_rows_repeated_rows_and_constant_targets_still_invite_exploration() {
    let mut process = GaussianProcess::new(vec![SWITCH]);
    for _ in 0..30 {
        let improvement = process.posterior().expected_improvement(&[(0, 1.0)]);
        assert!(improvement > 0.0 && improvement.is_finite());
        process.observe(&[], 1.0);
    }
}

#[test]
fn a_long_history_keeps_its_best_rows() {
    let mut process = GaussianProcess::new(vec![SWITCH, UNIT]);
    (0..5).for_each(|_| process.observe(&[(0, 1.0)], -3.0));
    (0..10_000).for_each(|row| {
        process.observe(&[(1, f64::from(row % 11) / 10.0)], f64::from(row % 11) / 10.0)
    });
    assert_close(process.posterior().predict(&[(0, 1.0)]).mean, -3.0, 0.1);
}
