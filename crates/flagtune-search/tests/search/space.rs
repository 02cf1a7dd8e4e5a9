//! Spaces, points and settings.

use flagtune_search::{Dimension, Domain, Lever, Point, Settings, Space};
use proptest::prelude::*;

use crate::study::{real, space, switch};

fn nested() -> Space {
    space([
        Dimension { requires: Some((1, 1.0)), ..real("leaf", -1.0, 1.0, 0.5) },
        Dimension { requires: Some((2, 0.0)), ..switch("middle") },
        switch("root"),
        Dimension::new("integer", Domain::Integer { low: -3, high: 3, log: false }, 1.0),
    ])
}

#[test]
fn values_are_clamped_and_rounded_and_defaults_dropped() {
    let point = nested().with(&Point::default(), [(3, 2.0), (1, 7.0), (3, -0.2), (0, 0.5)]);
    assert_eq!(point.settings(), [(1, 1.0), (3, 0.0)]);
    assert_eq!(point, nested().with(&Point::default(), [(1, 1.0), (3, 0.0), (2, f64::NAN)]));
}

#[test]
fn changing_a_parent_drops_all_that_depends_on_it() {
    let space = nested();
    let point = space.with(&Point::default(), [(0, -1.0), (1, 1.0)]);
    assert_eq!(space.value(&point, 0), -1.0);
    assert_eq!(space.with(&point, [(2, 1.0)]).settings(), [(2, 1.0)]);
}

#[test]
fn a_faulty_space_is_refused_with_the_name_and_the_cause() {
    let requiring = |name, parent| Dimension { requires: Some((parent, 1.0)), ..switch(name) };
    let log_from_zero = Domain::Real { low: 0.0, high: 1.0, log: true };
    let cases = [
        (vec![switch("a"), switch("a")], "`a` is defined twice"),
        (vec![real("a", 1.0, 0.0, 0.5)], "`a` has no values"),
        (vec![Dimension::new("a", Domain::Choice { count: 0 }, 0.0)], "`a` has no values"),
        (vec![real("a", 0.0, f64::INFINITY, 0.0)], "`a` needs a finite range"),
        (vec![real("a", 0.0, 1.0, 2.0)], "`a` has a default"),
        (vec![Dimension::new("a", log_from_zero, 1.0)], "must start above 0"),
        (vec![Dimension { weight: -1.0, ..switch("a") }], "`a` needs a finite weight"),
        (vec![requiring("a", 5)], "`a` requires a value"),
        (vec![requiring("a", 1), requiring("b", 0)], "`a` has circular"),
        (vec![], "`lever` sets a dimension"),
    ];
    for (dimensions, expected) in cases {
        let lever = Lever { name: "lever".into(), settings: vec![(0, 1.0)] };
        let message = Space::new(dimensions, vec![lever]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn settings_refuse_unknown_keys_and_values_out_of_range() {
    assert_eq!(Settings::default().validate(), Ok(()));
    let unknown = toml::from_str::<Settings>("[bandit]\nwidow = 3").unwrap_err().to_string();
    assert!(unknown.contains("uniform-rate"), "{unknown}");
    let settings: Settings = toml::from_str("[bandit]\nnormal-rate = nan").unwrap();
    let message = settings.validate().unwrap_err().to_string();
    assert_eq!(message, "search.bandit.normal-rate must be from 0 to 1, not NaN");
}

#[test]
fn the_manual_lists_every_setting_with_its_default() {
    let manual = include_str!("../../../../docs/strategies.md");
    for (table, keys) in toml::Table::try_from(Settings::default()).unwrap() {
        let (_, section) = manual.split_once(&format!("`[search.{table}]`")).unwrap();
        let section = section.split("\n#").next().unwrap();
        for (key, default) in keys.as_table().unwrap() {
            assert!(
                section.contains(&format!("| `{key}` | {default} |")),
                "{table}.{key} = {default}"
            );
        }
    }
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn a_point_is_rebuilt_from_its_values_in_any_order(
        settings in prop::collection::vec((0..4usize, -4.0..4.0), 0..10),
    ) {
        let space = nested();
        let point = space.with(&Point::default(), settings);
        let values = (0..4).rev().map(|index| (index, space.value(&point, index)));
        prop_assert_eq!(&space.with(&Point::default(), values), &point);
    }
}
