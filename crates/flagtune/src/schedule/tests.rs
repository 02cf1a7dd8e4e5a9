use std::path::Path;
use std::time::Duration;

use flagtune_toolchain::Class;
use proptest::prelude::*;
use tempfile::TempDir;

use super::Schedule;
use super::simulated::{Program, Simulation, key};
use crate::config::Options;
use crate::evaluate::Leader;
use crate::history::History;
use crate::menu::Extra;
use crate::objective::Score;
use crate::plan::TUNED_BUILD;
use crate::recipe::{Environment, Kind, Recipe, Step};
use crate::record::{Conclusion, Measurement, Purpose, Standing, Track, Trial};
use crate::stages::Brief;
use crate::store::{Allowance, Campaign, Lock, Store};

/// It gains from Clang with a profile, and a little from a level and from LTO.
const INTERPRETER: Program = Program {
    build: 2.0,
    gains: &[
        ("-O3", 0.03),
        ("-flto", 0.04),
        ("profile", 0.1),
        ("clang profile", 0.15),
        ("clang", -0.02),
    ],
};

/// Its gain is in flags, of which one is a lever, and in a standard instruction set.
const KERNEL: Program = Program {
    build: 0.2,
    gains: &[
        ("-march=native", 0.5),
        ("-march=x86-64-v3", 0.5),
        ("-f1", 0.3),
        ("-f20", 0.1),
        ("-flto", -0.05),
    ],
};

struct Study {
    brief: Brief,
    budget: f64,
    store: Store,
    _folder: TempDir,
}

impl Study {
    fn new(program: Program, options: Options, budget: f64) -> Self {
        let brief = program.brief(options, Some(budget).filter(|it| it.is_finite()));
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(&Lock::take(folder.path(), Path::new("/")).unwrap()).unwrap();
        let mut campaign = Campaign {
            id: 0,
            provenance: Default::default(),
            options: brief.options.clone(),
            setup: brief.setup.clone(),
            allowance: Allowance::default(),
            spent: Duration::ZERO,
            effort: None,
            conclusion: None,
        };
        store.save(&mut campaign).unwrap();
        let baseline =
            Measurement::new(Some(key(&Recipe::default())), Standing::Measured(Score::default()));
        store.add(campaign.id, &Trial::of_baseline(String::new(), baseline)).unwrap();
        Self { brief, budget, store, _folder: folder }
    }

    /// Gives the plain leader and the whole one, even if the simulation is killed.
    fn run(&self, simulation: &mut Simulation, earlier: Vec<Recipe>) -> [Recipe; 2] {
        let history = History::read(&self.store, 1, &self.brief.options).unwrap();
        let mut schedule = Schedule::new(&self.brief, history, earlier, self.budget, &()).unwrap();
        assert_eq!(schedule.run(simulation).is_err(), simulation.now > simulation.lifetime);
        Track::BOTH.map(|track| schedule.history.leader(track).recipe.clone())
    }

    fn trials(&self) -> Vec<Trial> {
        let mut trials = Vec::new();
        let keep = |trial| {
            trials.push(trial);
            Ok(())
        };
        self.store.each_trial(1, keep).unwrap();
        trials.split_off(1)
    }
}

/// The leaders' texts, and every trial.
fn tune(program: Program, options: Options, budget: f64) -> ([String; 2], Vec<Trial>) {
    let study = Study::new(program, options, budget);
    let leaders = study.run(&mut Simulation::new(program, 1), Vec::new());
    (leaders.map(|recipe| recipe.to_string()), study.trials())
}

#[test]
fn each_compilers_stack_comes_first_and_what_does_not_pay_is_taken_out() {
    let (leaders, trials) = tune(INTERPRETER, Options::default(), 60.0);
    let first: Vec<_> = trials[..2].iter().map(|trial| trial.recipe.to_string()).collect();
    assert_eq!(first, ["-march=native -O3 -flto profile", "clang -march=native -O3 -flto profile"]);
    assert_eq!(leaders, ["-O3 -flto", "clang -O3 -flto profile"]);
    assert!(trials[1].ended <= 8.0 * INTERPRETER.build, "{}", trials[1].ended);
}

#[test]
fn a_profile_that_is_deferred_is_still_tried_after_the_stack() {
    let mut study = Study::new(INTERPRETER, Options::default(), 60.0);
    study.brief.menu.compilers.iter_mut().for_each(|it| it.defers_profile = true);
    let [_, whole] = study.run(&mut Simulation::new(INTERPRETER, 1), Vec::new());
    assert!(!study.trials()[0].recipe.has(Kind::Pgo) && whole.has(Kind::Pgo), "{whole}");
}

#[test]
fn flat_code_loses_its_instruction_set_first_and_its_plain_answer_needs_no_build_of_its_own() {
    let program = Program {
        build: 2.0,
        gains: &[("-O3", 0.05), ("-flto", 0.1), ("profile", 0.1), ("clang", -0.1)],
    };
    let mut study = Study::new(program, Options::default(), 60.0);
    study.brief.menu.concentration = Some(0.2);
    study.run(&mut Simulation::new(program, 1), Vec::new());
    let trials = study.trials();
    let moves = trials[2..6].iter().map(|it| format!("{}: {}", it.technique, it.recipe));
    let expected = [
        "without isa: -O3 -flto profile",
        "without lto: -O3 profile",
        "without pgo: -O3 -flto",
        "overlooked: -O3 -flto",
    ];
    assert_eq!(Vec::from_iter(moves), expected);
}

#[test]
fn the_plain_answer_goes_without_lto_if_there_is_no_time_to_build_two_such_exports() {
    let plain_leader = |fat_objects| {
        let mut study = Study::new(INTERPRETER, Options::default(), 60.0);
        study.brief.plan.costs.fat_objects = fat_objects;
        let mut simulation = Simulation::new(INTERPRETER, 1);
        let leaders = study.run(&mut simulation, Vec::new());
        let with_lto = leaders.iter().filter(|it| it.has(Kind::Lto)).count();
        assert!(simulation.now + with_lto as f64 * fat_objects < 60.0);
        leaders[0].to_string()
    };
    assert_eq!([0.0, 18.0].map(plain_leader), ["-O3 -flto", "-O3"]);
}

#[test]
fn a_link_that_proves_slow_is_allowed_for_in_all_that_follows() {
    let gains =
        &[("-march=native", 0.1), ("-march=x86-64-v3", 0.1), ("-flto", 0.1), ("profile", 0.1)];
    let program = Program { build: 2.0, gains };
    let study = Study::new(program, Options::default(), 75.0);
    let mut simulation = Simulation::new(program, 1);
    simulation.lto_slowdown = 3.0;
    let [_, whole] = study.run(&mut simulation, Vec::new());
    assert!(whole.to_string().starts_with("-march=x86-64-v3") && whole.has(Kind::Lto), "{whole}");
    assert!(simulation.now + 3.0 * TUNED_BUILD * program.build < 75.0, "{}", simulation.now);
}

#[test]
fn a_named_compiler_and_an_allowed_profile_make_one_answer() {
    let options =
        Options { compiler: vec!["clang".into()], allow: vec![Class::Pgo], ..Options::default() };
    assert_eq!(tune(INTERPRETER, options, 60.0).0, ["clang -O3 -flto profile"; 2]);
}

#[test]
fn where_the_stack_loses_its_good_parts_are_still_found() {
    let program =
        Program { build: 2.0, gains: &[("-flto", -0.4), ("profile", 0.1), ("clang", -0.1)] };
    assert_eq!(tune(program, Options::default(), 60.0).0, ["", "profile"]);
}

#[test]
fn a_compiler_that_cannot_build_is_given_up_at_once_and_one_move_that_fails_is_left_out() {
    let gains = &[("clang", f64::NAN), ("-flto", f64::NAN), ("-O3", 0.1), ("profile", 0.1)];
    let (leaders, trials) = tune(Program { build: 2.0, gains }, Options::default(), 90.0);
    assert_eq!(leaders, ["-O3", "-O3 profile"]);
    assert_eq!(trials.iter().filter(|trial| trial.recipe.has(Kind::Compiler)).count(), 2);
}

#[test]
fn the_search_goes_on_from_the_best_recipe_and_ends_short_and_on_the_lowest_instruction_set() {
    let (leaders, trials) = tune(KERNEL, Options::default(), 60.0);
    assert_eq!(leaders, ["-march=x86-64-v3 -f1 -f20"; 2]);
    let first = trials.iter().find(|trial| trial.purpose == Purpose::Search).unwrap();
    assert!(first.recipe.has(Kind::Isa) && !first.recipe.has(Kind::Lto), "{}", first.recipe);
    // The ladder's first rung.
    assert!(trials.iter().any(|trial| trial.recipe.to_string() == "-march=x86-64-v3"));
}

#[test]
fn a_flag_that_one_track_finds_reaches_the_other_and_a_patch_goes_on_top() {
    let program = Program { build: 0.2, gains: &[("profile", 0.2), ("-f2", 0.1), ("fused", 0.1)] };
    let (leaders, _) =
        tune(program, Options { trials: Some(6), ..Options::default() }, f64::INFINITY);
    assert_eq!(leaders, ["-f2", "-f2 profile fused"]);
}

#[test]
fn an_environment_goes_on_the_whole_recipe_without_its_needless_steps_and_a_link_option_on_both() {
    let gains = &[("profile", 0.2), ("huge", 0.3), ("-fno-plt", 0.05)];
    let program = Program { build: 2.0, gains };
    let mut study = Study::new(program, Options::default(), 90.0);
    let memory = |name| Step::Environment(Environment::new(Kind::Memory, name, name, &[]));
    let groups = [vec![memory("huge"), memory("cache")], vec![Step::option("-fplt", "-fno-plt")]];
    let extras = groups.map(|steps| Extra { steps: steps.into(), likely_gain: 0.1 });
    study.brief.menu.compilers.iter_mut().for_each(|it| it.extras = extras.to_vec());
    let leaders = study.run(&mut Simulation::new(program, 1), Vec::new());
    assert_eq!(leaders.map(|it| it.to_string()), ["-fno-plt", "profile -fno-plt huge"]);
    assert_eq!(
        study.trials()[2].technique,
        "memory",
        "it needs no build, so it follows the stacks"
    );
}

#[test]
fn a_compiler_that_wins_only_with_a_flag_is_found() {
    let program = Program { build: 0.2, gains: &[("clang", -0.03), ("clang -f1", 0.4)] };
    assert_eq!(tune(program, Options::default(), 30.0).0, ["", "clang -f1"]);
}

#[test]
fn only_the_searchs_trials_count_towards_the_limit() {
    let (_, trials) =
        tune(KERNEL, Options { trials: Some(7), ..Options::default() }, f64::INFINITY);
    assert_eq!(trials.iter().filter(|trial| trial.purpose == Purpose::Search).count(), 7);
    assert!(trials.len() > 12);
}

#[test]
fn an_earlier_answer_is_the_first_trial() {
    let study = Study::new(KERNEL, Options::default(), 20.0);
    let earlier = Recipe::from_iter([Step::option("-f20", "-f20")]);
    study.run(&mut Simulation::new(KERNEL, 1), vec![earlier.clone()]);
    assert_eq!(study.trials()[0].recipe, earlier);
}

#[test]
fn a_recipe_that_lost_to_a_leader_that_is_gone_takes_the_lead() {
    let study =
        Study::new(KERNEL, Options { trials: Some(1), ..Options::default() }, f64::INFINITY);
    let recipe =
        Recipe::from_iter([Step::option("-march", "-march=native"), Step::option("-f20", "-f20")]);
    let score = Score { total: KERNEL.score(&recipe), ..Score::default() };
    let lost = Trial::of_baseline(
        String::new(),
        Measurement::new(Some(key(&recipe)), Standing::Measured(score)),
    );
    study.store.add(1, &Trial { purpose: Purpose::Search, recipe, ..lost }).unwrap();
    let [plain, _] = study.run(&mut Simulation::new(KERNEL, 1), Vec::new());
    assert_eq!(plain.to_string(), "-march=x86-64-v3 -f20");
}

#[test]
fn a_recipe_that_the_finish_falls_back_on_loses_its_needless_steps() {
    let program = Program { build: 0.2, gains: &[("profile", 0.2)] };
    let study = Study::new(program, Options::default(), 60.0);
    let history = History::read(&study.store, 1, &study.brief.options).unwrap();
    let mut schedule = Schedule::new(&study.brief, history, Vec::new(), 60.0, &()).unwrap();
    let recipe = study.brief.menu.compilers[0].stack();
    let score = Score { total: program.score(&recipe), ..Score::default() };
    schedule.history.appoint(Track::Whole, Leader { recipe, score });
    schedule.tidy(&mut Simulation::new(program, 1)).unwrap();
    assert_eq!(schedule.history.leader(Track::Whole).recipe.to_string(), "profile");
}

#[test]
fn a_budget_that_leaves_a_stack_untried_is_told_what_would_do() {
    let needed = |budget| {
        let study = Study::new(INTERPRETER, Options::default(), budget);
        study.run(&mut Simulation::new(INTERPRETER, 1), Vec::new());
        let history = History::read(&study.store, 1, &study.brief.options).unwrap();
        let mut conclusion = Conclusion::default();
        Schedule::new(&study.brief, history, Vec::new(), budget, &())
            .unwrap()
            .conclude(&mut conclusion);
        conclusion.needed_budget
    };
    assert_eq!(needed(needed(16.0).unwrap()), None);
}

#[test]
fn a_study_that_is_killed_repeats_no_move_and_ends_the_same() {
    for lifetime in [8.0, 14.0, 20.0, 30.0] {
        let study = Study::new(INTERPRETER, Options::default(), 70.0);
        let mut simulation = Simulation::new(INTERPRETER, 1);
        simulation.lifetime = lifetime;
        study.run(&mut simulation, Vec::new());
        let mut resumed = Simulation::new(INTERPRETER, 1);
        resumed.now += lifetime;
        assert_eq!(study.run(&mut resumed, Vec::new())[1].to_string(), "clang -O3 -flto profile");
        let moves = study.trials().into_iter().filter(|trial| trial.purpose == Purpose::Move);
        let mut moves: Vec<_> = moves.map(|it| (it.track.name(), it.recipe.to_string())).collect();
        moves.sort();
        assert!(moves.windows(2).all(|pair| pair[0] != pair[1]), "{moves:?}");
    }
}

#[test]
fn several_workers_try_the_big_moves_at_once() {
    let study = Study::new(INTERPRETER, Options::default(), 30.0);
    let [_, whole] = study.run(&mut Simulation::new(INTERPRETER, 8), Vec::new());
    assert_eq!(whole.to_string(), "clang -O3 -flto profile");
    let trials = study.trials();
    let stacks = trials.iter().filter(|trial| trial.technique == "opening");
    assert!(
        stacks.clone().count() == 3 && stacks.clone().all(|it| it.ended < 4.0 * INTERPRETER.build)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..flagtune_testkit::seeded() })]

    #[test]
    fn the_budget_leaves_time_to_confirm_and_no_answer_needs_this_processor(
        build in 0.3..6.0f64, builds in 15.0..40.0f64, is_kernel: bool, workers in 1..4usize,
    ) {
        let program = Program { build, ..if is_kernel { KERNEL } else { INTERPRETER } };
        let budget = (builds * build).max(20.0);
        let (study, mut simulation) = (Study::new(program, Options::default(), budget), Simulation::new(program, workers));
        let [plain, whole] = study.run(&mut simulation, Vec::new());
        let answers = if plain == whole || plain.is_baseline() { 1 } else { 2 };
        let proof = study.brief.plan.costs.proof(answers, 3);
        prop_assert!(simulation.now + proof <= budget, "{} + {proof} of {budget}", simulation.now);
        prop_assert!(program.score(&whole) < -0.1, "{whole}");
        prop_assert!([plain, whole].iter().all(|it| !it.to_string().contains("native")));
    }
}

#[test]
fn a_noisy_machine_leaves_more_of_the_budget_for_the_proof() {
    let ended = |noise| {
        let study = Study::new(INTERPRETER, Options::default(), 120.0);
        let mut simulation = Simulation::new(INTERPRETER, 1);
        simulation.noise = noise;
        assert!(study.run(&mut simulation, Vec::new())[1].has(Kind::Pgo));
        simulation.now
    };
    let (quiet, noisy) = (ended(0.01), ended(0.6));
    assert!(noisy < quiet - 10.0, "{noisy} against {quiet}");
}

#[test]
fn scalar_code_gets_an_instruction_set_after_the_stacks_where_builds_are_dear() {
    let tune = |program, budget: f64| {
        let mut study = Study::new(program, Options::default(), budget);
        study.brief.menu.is_scalar = true;
        let [_, whole] = study.run(&mut Simulation::new(program, 1), Vec::new());
        (whole.to_string(), study.trials()[0].recipe.has(Kind::Isa))
    };
    assert_eq!(tune(INTERPRETER, 60.0), ("clang -O3 -flto profile".into(), false));
    assert!(tune(INTERPRETER, 600.0).1);
    let (whole, is_first) = tune(Program { build: 2.0, ..KERNEL }, 90.0);
    assert!(whole.contains("-march=x86-64-v3") && !is_first, "{whole}");
}
