//! A study of each released format still opens whole. The files in `tests/studies` never change.

use rusqlite::Connection;
use rusqlite::types::Value;
use serde_json::json;

use crate::support::Project;

fn restored(dump: &str) -> Project {
    let project = Project::new(&[(".flagtune/.gitignore", "*")]);
    database(&project).execute_batch(dump).unwrap();
    project
}

fn database(project: &Project) -> Connection {
    Connection::open(project.path(".flagtune/study.db")).unwrap()
}

fn rows(project: &Project, table: &str) -> Vec<Vec<Value>> {
    let database = database(project);
    let mut query = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let columns = query.column_count();
    let rows = query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_study_of_format_1_gives_its_answer_trials_and_explanation() {
    let project = restored(include_str!("../studies/format-1.sql"));
    let summary = project.shell("flagtune status --json").succeeds().json();
    assert_eq!((&summary["outcome"], &summary["speedup"]), (&json!("improved"), &json!(4.0)));
    assert_eq!(summary["parameters"], json!({ "tile": 16 }));
    assert_eq!(summary["rejections"][0]["cause"], "output");
    assert_eq!(project.searched().len(), summary["trials"].as_u64().unwrap() as usize);
    project.shell("flagtune export").succeeds().says("-DTILE=16").says("-DQUICK");
    project.shell("flagtune export --format wrapper").succeeds().says("-DQUICK");
    project.shell("flagtune explain").succeeds().says("2.000x").says("tile=16");
    project.shell("flagtune report --output -").succeeds().says("<h1>4.000x").says("tile=16");
}

#[test]
fn a_study_of_format_1_keeps_every_trial_as_it_becomes_format_3() {
    let project = restored(include_str!("../studies/format-1.sql"));
    let measured = "technique, worker, ended, code, standing, samples, features, win NOT NULL";
    let contents =
        || rows(&project, &format!("(SELECT campaign, {measured} FROM trial ORDER BY id)"));
    let before = contents();
    let summary = project.shell("flagtune status --json").succeeds().json();
    assert_eq!((&summary["passes"], &summary["pass_trials"]), (&json!({}), &json!(0)));
    assert_eq!(summary["recipe"]["steps"][0]["speedup"], 4.0);
    assert_eq!(rows(&project, "pragma_user_version"), [[Value::Integer(3)]]);
    assert_eq!(contents(), before);
    assert!(project.searched().iter().any(|settings| settings.contains("tile=16")));
}

#[test]
fn a_study_of_format_2_gives_its_order_of_passes_finished_or_not() {
    let project = restored(include_str!("../studies/format-2.sql"));
    for outcome in ["improved", "unfinished"] {
        let summary = project.shell("flagtune status --json").succeeds().json();
        assert_eq!(summary["outcome"], outcome);
        assert_eq!(summary["pass_edits"], json!({ "mix.c": ["drop instcombine"] }));
        assert_eq!(summary["pass_trials"], 8);
        let pipeline = summary["passes"]["mix.c"].as_str().unwrap();
        project.shell("flagtune export --format wrapper").succeeds().says(pipeline);
        // The answer then comes from the state of the search.
        database(&project).execute("UPDATE campaign SET conclusion = NULL", []).unwrap();
    }
}

#[test]
fn a_study_of_format_2_with_two_compilers_gives_each_trial_its_own() {
    let project = restored(include_str!("../studies/format-2-compilers.sql"));
    let summary = project.shell("flagtune status --json").succeeds().json();
    assert_eq!((&summary["compiler"], &summary["speedup"]), (&json!("clang-19"), &json!(2.0)));
    let mut searched = project.searched();
    searched.sort();
    assert_eq!(searched, ["'-DQUICK", "clang-19", "clang-19 -DQUICK"]);
    // The answer then comes from the trials.
    database(&project).execute("UPDATE campaign SET conclusion = NULL", []).unwrap();
    project.shell("flagtune export").succeeds().says("-DQUICK").says("for clang-19");
}

#[test]
fn a_study_of_format_3_gives_both_of_its_answers_and_its_profile() {
    let project = restored(include_str!("../studies/format-3.sql"));
    let summary = project.shell("flagtune status --json").succeeds().json();
    assert_eq!((&summary["speedup"], &summary["flags"]), (&json!(1.25), &json!(["-DQUICK"])));
    assert_eq!(summary["recipe"]["steps"][1]["kind"], "pgo");
    project.shell("flagtune status").says("2.500x better").says("profile (122 B)");
    assert_eq!(project.searched(), ["'-DQUICK", "'-DQUICK profile"]);
    project.shell("flagtune export --output flagtune && find flagtune").succeeds().says(".gcda");
    let narrowed = project.shell("flagtune export --output narrow --only pgo").succeeds();
    narrowed.says("`profile` measured about 2.00x, but its profile was not kept");
}
