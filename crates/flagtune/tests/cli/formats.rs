//! A study of each released format still opens whole. The files in `tests/studies` never change.

use serde_json::json;

use crate::support::Project;

fn restored(dump: &str) -> Project {
    let project = Project::new(&[(".flagtune/.gitignore", "*")]);
    rusqlite::Connection::open(project.path(".flagtune/study.db"))
        .unwrap()
        .execute_batch(dump)
        .unwrap();
    project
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
}
