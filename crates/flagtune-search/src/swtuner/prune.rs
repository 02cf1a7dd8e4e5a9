//! SWTuner's rule for which options stay in the search.

use std::collections::{BTreeMap, BTreeSet};

use flagtune_learn::stats::quantile;

use crate::SwtunerSettings;

/// The share of an option's own importance that an interaction needs to count. Where most
/// interactions are exactly 0, any other would be an outlier.
const LEAST_INTERACTION: f64 = 0.01;

/// The most important of `options`, and those that interact unusually strongly with one of them.
///
/// `importance` is indexed by option, and `interactions` by pairs in ascending order.
pub(super) fn survivors(
    options: &[usize],
    importance: &[f64],
    interactions: &BTreeMap<(usize, usize), f64>,
    settings: &SwtunerSettings,
) -> BTreeSet<usize> {
    let mut ranked = options.to_vec();
    ranked.sort_by(|&a, &b| importance[b].total_cmp(&importance[a]));
    let count = (options.len() as f64 * settings.keep).ceil() as usize;
    ranked.truncate(count.max(settings.fewest_options));

    let mut kept: BTreeSet<usize> = ranked.iter().copied().collect();
    for option in ranked {
        // The row includes the option itself, as 0.
        let with = |&other: &usize| interactions.get(&(option.min(other), option.max(other)));
        let row: Vec<f64> = options.iter().map(|other| *with(other).unwrap_or(&0.0)).collect();
        let [lower, upper] = [0.25, 0.75].map(|share| quantile(&row, share).unwrap_or_default());
        let fence = upper + settings.outlier_factor * (upper - lower);
        let fence = fence.max(LEAST_INTERACTION * importance[option]);
        let partners = options.iter().zip(row).filter(|&(_, interaction)| interaction > fence);
        kept.extend(partners.map(|(&partner, _)| partner));
    }
    kept
}

#[cfg(test)]
mod tests {
    use flagtune_learn::{Column, Data, Forest};

    use super::*;

    const OPTIONS: [usize; 5] = [0, 1, 2, 3, 4];

    fn kept(importance: &[f64], interactions: &BTreeMap<(usize, usize), f64>) -> Vec<usize> {
        let settings = SwtunerSettings { fewest_options: 1, ..SwtunerSettings::default() };
        survivors(&OPTIONS, importance, interactions, &settings).into_iter().collect()
    }

    #[test]
    fn the_papers_table_keeps_three_options_and_adds_the_fourth_through_the_first() {
        let importance = [2.7527, 1.9923, 1.4906, 0.2571, 0.2492];
        let pairs = (0..5).flat_map(|a| (a + 1..5).map(move |b| (a, b)));
        let values =
            [0.0065, 0.0097, 0.1239, 0.0070, 0.0090, 0.0058, 0.0026, 0.0063, 0.0031, 0.0025];
        assert_eq!(kept(&importance, &pairs.zip(values).collect()), [0, 1, 2, 3]);
        assert_eq!(kept(&importance, &BTreeMap::new()), [0, 1, 2]);
    }

    #[test]
    fn a_forest_fitted_to_the_papers_function_is_pruned_the_same_way() {
        let mut data = Data::new(vec![Column::Categorical { count: 2, default: 0 }; 5]);
        for bits in 0..640 {
            let o = OPTIONS.map(|option| f64::from((bits >> option) & 1));
            let perf = 20.0 - 5.0 * o[0] - 4.0 * o[1] + 3.0 * o[2] - o[0] * o[3] + 0.5 * o[4];
            data.push(&OPTIONS.map(|option| (option, o[option])), perf);
        }
        let (forest, rows) = (Forest::fit(&data, 30, 0).unwrap(), &data.rows()[..32]);
        assert_eq!(
            kept(&forest.importance(rows), &forest.interaction_importance(rows)),
            [0, 1, 2, 3]
        );
    }

    #[test]
    fn a_trifling_interaction_among_zeros_adds_no_partner() {
        let importance = [3.0, 2.0, 1.0, 0.1, 0.1];
        assert_eq!(kept(&importance, &[((0, 3), 0.02), ((1, 4), 0.03)].into()), [0, 1, 2, 4]);
    }
}
