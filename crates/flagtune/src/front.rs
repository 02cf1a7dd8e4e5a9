//! Trade-off fronts of two costs.

/// The items that no other beats on both costs, from the lowest first cost to the lowest second.
pub(crate) fn undominated<T>(mut items: Vec<T>, costs: impl Fn(&T) -> (f64, f64)) -> Vec<T> {
    items.sort_by(|a, b| {
        let (a, b) = (costs(a), costs(b));
        a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))
    });
    let mut lowest = f64::INFINITY;
    items.retain(|item| {
        let (_, second) = costs(item);
        let is_lower = second < lowest;
        lowest = lowest.min(second);
        is_lower
    });
    items
}

/// At most `count` of `items`, evenly spaced, with both ends kept.
pub(crate) fn thinned<T: Clone>(items: &[T], count: usize) -> Vec<T> {
    if items.len() <= count {
        return items.to_vec();
    }
    (0..count).map(|step| items[step * (items.len() - 1) / (count - 1)].clone()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn the_front_is_exactly_the_points_that_nothing_beats(
            points in prop::collection::btree_set((0..20, 0..20), 0..40),
        ) {
            let beats = |a: &(i32, i32), b: &(i32, i32)| a != b && a.0 <= b.0 && a.1 <= b.1;
            let expected: Vec<_> =
                points.iter().filter(|b| !points.iter().any(|a| beats(a, b))).copied().collect();
            let front = undominated(points.into_iter().rev().collect(), |p| (p.0.into(), p.1.into()));
            prop_assert_eq!(front, expected);
        }
    }

    #[test]
    fn thinning_keeps_both_ends() {
        assert_eq!(thinned(&[1, 2, 3, 4, 5, 6, 7], 3), [1, 4, 7]);
    }
}
