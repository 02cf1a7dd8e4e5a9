//! The user's own parameters.

use serde_json::json;

use crate::support::Project;

#[test]
fn every_kind_of_parameter_is_tuned_with_no_compiler() {
    let config = r#"
        run = """awk 'BEGIN { print "cost", ("{fast}" == "true" ? 0 : 50) + ("{way}" == "b c" ? 0 : 20) \
            + ({n} - 7) ^ 2 + (log({block} / 256)) ^ 2 + 10 * ({x} - 0.3) ^ 2 + 1 }'"""
        metric = 'cost (\S+)'
        trials = 250
        parameter = [
            { name = "fast" },
            { name = "way", values = ["a", "b c", "d"] },
            { name = "n", range = [0, 20], default = 15 },
            { name = "block", range = [1, 4096], log = true },
            { name = "x", range = [-1.0, 1.0] },
        ]"#;
    let summary = Project::new(&[("flagtune.toml", config)]).tune("");
    let best = &summary["parameters"];
    assert_eq!((&best["fast"], &best["way"], &best["n"]), (&json!(true), &json!("b c"), &json!(7)));
    assert!((100..700).contains(&best["block"].as_i64().unwrap()), "{best}");
    assert!((best["x"].as_f64().unwrap() - 0.3).abs() < 0.2, "{best}");
    assert_eq!(summary["compiler"], json!(null));
}

#[test]
fn a_parameter_with_a_flag_reaches_the_compiler_and_the_export() {
    let source = "#include <stdio.h>\nint main(void) {\n#ifdef CAREFUL\nint extra = 9;\n#else\nint extra = 0;\n#endif\n\
                  printf(\"result 1\\ncost %d\\n\", 1 + extra + (TILE - 16) * (TILE - 16)); }";
    let config = "sources = 'a.c'\nflags = '-Werror'\nmetric = 'cost (\\d+)'\ntrials = 12\nexclude = '*'\n\
                  [[parameter]]\nname = 'tile'\nvalues = [8, 16, 32]\nflag = '-DTILE={}'\n\
                  [[parameter]]\nname = 'careful'\nvalues = [true, false]\nflag = '-DCAREFUL'\n";
    let project = Project::new(&[("a.c", source), ("flagtune.toml", config)]);
    let summary = project.tune("");
    assert_eq!(summary["parameters"], json!({ "tile": 16, "careful": false }));
    assert_eq!(summary["trials"], 5, "the space has five points besides the baseline");
    project.shell("cc -Werror a.c $(flagtune export) && ./a.out").succeeds().says("cost 1\n");
}

#[test]
fn a_value_is_never_run_as_a_command() {
    let modes = ["a", "$(touch $OUTSIDE/ran)", "'; echo > $OUTSIDE/ran; '", "=1+1"];
    let project = Project::with_modes(&modes, "'$(touch'*) echo cost 1;; *) echo cost 2;;", "");
    assert_eq!(project.tune("")["parameters"]["mode"], modes[1]);
    project.shell("test ! -e $OUTSIDE/ran").succeeds();
}

#[test]
fn every_strategy_finds_the_best_of_a_few_values() {
    for strategy in flagtune::search::Kind::ALL {
        let project = Project::with_modes(&["9", "5", "2", "7"], "*) echo cost $1;;", "");
        let summary = project.tune(&format!("--strategy {strategy}"));
        assert_eq!(summary["parameters"]["mode"], "2", "{strategy}");
    }
}
