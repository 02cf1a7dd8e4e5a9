use super::*;

fn held_out_fit(data: &Data) -> f64 {
    let (training, validation) = data.split(0.2, 1);
    Forest::fit(&training, 30, 1).unwrap().r_squared(&validation).unwrap()
}

#[test]
fn it_learns_switches_choices_and_numbers_among_many_idle_columns() {
    let mut columns = vec![SWITCH; 200];
    columns[1] = Column::Categorical { count: 5, default: 2 };
    columns[2] = UNIT;
    let target =
        |x: &[f64]| x[0] + [0.0, 2.0, 1.0, 0.0, 2.0][x[1] as usize] + 8.0 * (x[2] - 0.4).powi(2);
    for density in [0.15, 1.0] {
        let fit = held_out_fit(&sample(&columns, 1000, density, 0.02, target));
        assert!(fit > 0.95, "{fit} at density {density}");
    }
}

#[test]
fn noise_alone_explains_nothing() {
    assert!(held_out_fit(&sample(&[SWITCH; 30], 500, 1.0, 1.0, |_| 0.0)) < 0.05);
}

#[test]
fn the_scale_of_the_targets_does_not_matter() {
    for (offset, scale) in [(0.0, 1e200), (0.0, 1e-200), (1e12, 1.0)] {
        let data = sample(&[SWITCH; 8], 200, 1.0, 0.0, |x| offset + scale * (x[0] + 2.0 * x[1]));
        assert_close(held_out_fit(&data), 1.0, 1e-6);
    }
}

#[test]
fn every_split_is_the_best_one_for_its_rows() {
    let columns = [SWITCH, Column::Categorical { count: 4, default: 1 }, UNIT, UNIT];
    let data = sample(&columns, 40, 0.7, 0.0, |x| x.iter().fold(1.0, |y, x| (7.0 * y + x).sin()));
    let rows: Vec<_> = data.rows().iter().map(|row| dense(&columns, row)).collect();
    for tree in Forest::fit(&data, 10, 3).unwrap().trees() {
        // A full-depth leaf's value and cover tell which row it holds, and how often.
        let leaves: Vec<_> = tree.iter().filter(|node| node.split.is_none()).collect();
        let held = |leaf: &&flagtune_learn::Node| {
            let row = data.targets().iter().position(|&target| target == leaf.value).unwrap();
            (&rows[row][..], leaf.cover, leaf.value)
        };
        let mut open = vec![(0, leaves.iter().map(held).collect::<Vec<_>>())];
        while let Some((node, here)) = open.pop() {
            let Some(split) = tree[node].split else { continue };
            let gain = |inside: &dyn Fn(&[f64]) -> bool| {
                let side = |wanted| {
                    let rows = here.iter().filter(|it| inside(it.0) == wanted);
                    let (weight, sum) =
                        rows.fold((0.0, 0.0), |(w, s), it| (w + it.1, s + it.1 * it.2));
                    sum * sum / f64::max(weight, 1.0)
                };
                side(true) + side(false)
            };
            let is_inside = |x: &[f64]| split.child(x[split.column]) != split.outside;
            for (row, column) in here.iter().flat_map(|it| (0..4).map(|column| (it.0, column))) {
                let rival =
                    gain(&|x| x[column] == row[column] || column > 1 && x[column] < row[column]);
                assert!(gain(&is_inside) >= rival - 1e-6);
            }
            let (inside, outside) = here.into_iter().partition(|it| is_inside(it.0));
            open.extend([(split.outside, outside), (split.outside + 1, inside)]);
        }
    }
}

#[test]
fn identical_columns_share_the_credit() {
    let mut data = Data::new(vec![SWITCH; 2]);
    for _ in 0..20 {
        data.push(&[], 0.0);
        data.push(&[(0, 1.0), (1, 1.0)], 1.0);
    }
    let importance = Forest::fit(&data, 200, 1).unwrap().importance(data.rows());
    assert_close(importance[0], importance[1], 0.1);
}

#[test]
fn a_seed_fixes_the_forest_and_batches_agree_with_single_rows() {
    let data = sample(&[UNIT; 5], 61, 0.5, 1.0, |_| 0.0);
    let predict = |seed| {
        Forest::fit(&data, 5, seed).unwrap().predict_all(data.rows().iter().map(Vec::as_slice))
    };
    let forest = Forest::fit(&data, 5, 1).unwrap();
    assert_eq!(predict(1), data.rows().iter().map(|row| forest.predict(row)).collect::<Vec<_>>());
    assert_ne!(predict(1), predict(2));
}

#[test]
fn too_little_data_gives_no_forest_or_a_constant_one() {
    let mut data = Data::new(vec![SWITCH]);
    assert!(Forest::fit(&data, 30, 1).is_none());
    data.push(&[(0, 1.0)], 0.1);
    let forest = Forest::fit(&data.split(0.9, 1).0, 30, 1).unwrap();
    assert_eq!((forest.predict(&[]).mean, forest.predict(&[]).deviation), (0.1, 0.0));
    assert_eq!(forest.r_squared(&data), None);
    assert_eq!(forest.importance(data.rows()), [0.0]);
    assert!(forest.interaction_importance(data.rows()).is_empty());
}
