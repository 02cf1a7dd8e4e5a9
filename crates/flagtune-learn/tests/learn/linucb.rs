use flagtune_learn::LinUcb;

use super::*;

#[test]
fn a_score_is_the_ridge_estimate_plus_its_bonus() {
    let mut bandit = LinUcb::new(2, 2, 0.25);
    bandit.update(0, &[1.0, 0.0], 1.0);
    bandit.update(0, &[1.0, 1.0], 3.0);
    // A = [[3, 1], [1, 2]] and b = [4, 3], so both coefficients are 1.
    let scores = bandit.scores(&[1.0, 2.0]);
    assert_close(scores[0], 3.0 + 0.25 * 2f64.sqrt(), 1e-12);
    assert_close(scores[1], 0.25 * 5f64.sqrt(), 1e-12);
}

#[test]
fn it_learns_which_arm_suits_which_context() {
    let (mut bandit, mut rng) = (LinUcb::new(3, 2, 0.5), rng(1));
    for _ in 0..300 {
        let context = [1.0, rng.random_range(-1.0..1.0)];
        let arm = bandit.choose(&context, 1, &mut rng);
        bandit.update(arm, &context, [context[1], -context[1], 0.1][arm] + 0.1 * normal(&mut rng));
    }
    assert_eq!([0.9, -0.9].map(|x| bandit.choose(&[1.0, x], 1, &mut rng)), [0, 1]);
}

#[test]
fn a_choice_falls_among_the_best_arms_and_ties_go_at_random() {
    let (mut bandit, mut rng) = (LinUcb::new(6, 1, 0.25), rng(1));
    let mut chosen = |bandit: &LinUcb| {
        (0..200)
            .map(|_| bandit.choose(&[1.0], 2, &mut rng))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(chosen(&bandit).len(), 6);
    (0..6).for_each(|arm| bandit.update(arm, &[1.0], arm as f64));
    assert_eq!(chosen(&bandit), [4, 5].into());
}
