use flagtune_learn::neat::{Batch, Network, Settings, evolve};
use serde_json::json;

use super::*;

fn random_rows(count: usize, width: usize, rng: &mut StdRng) -> Vec<Vec<f64>> {
    (0..count).map(|_| (0..width).map(|_| normal(rng)).collect()).collect()
}

fn highest(scores: &[f64]) -> usize {
    (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()
}

fn seeds_that_solve_xor(settings: &Settings) -> usize {
    let cases = [([0.0, 0.0], 0.0), ([0.0, 1.0], 1.0), ([1.0, 0.0], 1.0), ([1.0, 1.0], 0.0)];
    let rows = Batch::new(&cases.map(|(row, _)| row.to_vec()));
    let fitness = |network: &Network| {
        let answers = network.evaluate(&rows).remove(0).into_iter().map(f64::from);
        -answers.zip(cases).map(|(answer, (_, right))| (answer - right).powi(2)).sum::<f64>()
    };
    let solves = |&seed: &u64| {
        let network = evolve(2, 1, settings, seed, fitness).network;
        cases.iter().all(|(row, right)| (network.scores(row)[0] - right).abs() < 0.25)
    };
    (0..20).filter(solves).count()
}

#[test]
fn xor_is_solved_in_at_least_18_of_20_seeds() {
    let solved = seeds_that_solve_xor(&Settings { generations: 150, ..Settings::default() });
    assert!(solved >= 18, "{solved}");
}

#[test]
fn xor_is_never_solved_without_new_nodes() {
    let settings = Settings { generations: 30, add_node: 0.0, ..Settings::default() };
    assert_eq!(seeds_that_solve_xor(&settings), 0);
}

#[test]
fn a_choice_among_many_outputs_carries_over_to_new_rows() {
    let rng = &mut rng(1);
    let [training, fresh] = [(); 2].map(|()| random_rows(300, 6, rng));
    // Six of the outputs each pay one input, and the other 18 lose.
    let gain = |rows: &[Vec<f64>], choices: Vec<usize>| {
        let gains = rows.iter().zip(choices).map(|(row, at)| row.get(at).unwrap_or(&-0.5));
        gains.sum::<f64>() / rows.len() as f64
    };
    let batch = Batch::new(&training);
    let most = gain(&fresh, fresh.iter().map(|row| highest(row)).collect());
    for settings in [Settings::default(), Settings::paper()] {
        let settings = Settings { generations: 150, ..settings };
        let evolved = evolve(6, 24, &settings, 1, |it| gain(&training, it.choices(&batch)));
        let found = gain(&fresh, evolved.network.choices(&Batch::new(&fresh)));
        assert!(found > 0.8 * most, "{found} of {most} with {settings:?}");
    }
}

#[test]
fn the_same_seed_gives_the_same_network() {
    let settings = Settings { generations: 20, ..Settings::default() };
    let run = |seed| evolve(2, 1, &settings, seed, |network| network.scores(&[1.0, 2.0])[0].sin());
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn the_fittest_network_is_never_lost_and_nan_is_the_worst() {
    for population in [1, 2, 7, 60] {
        let (rng, mut best) = (&mut rng(1), f64::NEG_INFINITY);
        let settings = Settings { population, generations: 40, ..Settings::default() };
        let evolved = evolve(2, 2, &settings, 1, |_| {
            let fitness = normal(rng).sqrt();
            best = best.max(fitness);
            fitness
        });
        assert_eq!(evolved.fitness, best);
    }
}

#[test]
fn evolution_stops_when_patience_runs_out() {
    let settings = Settings { patience: 5, ..Settings::default() };
    assert_eq!(evolve(1, 1, &settings, 1, |_| 1.0).generations, 6);
}

#[test]
fn every_mutant_can_be_stored_and_scores_a_batch_as_it_does_single_rows() {
    let rows = random_rows(37, 3, &mut rng(1));
    let batch = Batch::new(&rows);
    let wild = Settings { add_node: 0.7, add_edge: 0.9, delete_edge: 0.4, ..Settings::default() };
    let settings = Settings { population: 12, generations: 30, ..wild };
    let evolved = evolve(3, 4, &settings, 1, |network| {
        let stored = serde_json::to_string(network).unwrap();
        assert_eq!(&serde_json::from_str::<Network>(&stored).unwrap(), network);
        let choices: Vec<_> = rows.iter().map(|row| highest(&network.scores(row))).collect();
        assert_eq!(network.choices(&batch), choices);
        network.edges() as f64
    });
    assert!(evolved.network.hidden() > 8, "{evolved:?}");
}

fn stored(hidden_source: usize, output_source: usize) -> serde_json::Result<Network> {
    serde_json::from_value(json!({
        "inputs": 2,
        "hidden": [{ "bias": 1.0, "edges": [[hidden_source, 2.0]] }],
        "outputs": [{ "bias": 0.5, "edges": [[0, -1.0], [output_source, 4.0]] }],
    }))
}

#[test]
fn a_stored_network_computes_what_its_edges_say() {
    assert_eq!(stored(1, 2).unwrap().scores(&[7.0, 1.0]), [0.5 - 7.0 + 4.0 * 0.75]);
}

#[test]
fn a_stored_network_with_a_cycle_or_an_unknown_node_is_refused() {
    for error in [stored(2, 2), stored(1, 3)].map(Result::unwrap_err) {
        assert!(error.to_string().contains("earlier node"), "{error}");
    }
}
