//! `train`, from programs to a model that `predict` uses.

use std::fs;

use flagtune_predict::Record;
use flagtune_testkit::installed;

use crate::predict::{SCALE, STEPS};
use crate::support::Project;

#[test]
fn programs_are_measured_once_on_any_worker_and_give_a_model() {
    if !installed(&["gcc"]) {
        return;
    }
    let main = |body: &str| format!("int printf(const char *, ...);\nint main(void) {{ {body} }}");
    let scale =
        SCALE.to_owned() + &main(r#"static float v[40000]; printf("%f\n", scale(v, 40000));"#);
    let steps = STEPS.to_owned() + &main(r#"printf("%ld\n", steps(40000));"#);
    let project = Project::new(&[
        ("corpus/scale.c", &scale),
        ("corpus/broken.c", "this is not C"),
        ("corpus/brief.c", &main(r#"printf("done");"#)),
        ("corpus/README.md", ""),
        ("corpus/steps/a.c", &format!("#include \"../../outside.h\"\n{steps}")),
        ("outside.h", ""),
        ("corpus/steps/flagtune.toml", "sources = 'a.c'"),
        ("flagtune.toml", "[cluster]\nlauncher = '{command}'\nhosts = ['one', 'two']"),
    ]);
    let train = || project.shell("flagtune train corpus --compiler gcc --jobs 1 --json").succeeds();
    let trained = train().says("Leaving out broken.c").says("brief.c teaches nothing").json();
    assert_eq!((&trained["programs"], &trained["functions"]), (&2.into(), &2.into()));

    let rows = fs::read_to_string(project.path(".flagtune/rows/gcc/scale.c.rows.json")).unwrap();
    let Record { tree, examples, .. } = Record::from_json(&rows).unwrap();
    let scalar = tree.states().find(|&it| tree.action(it).name == "no loop vectors").unwrap();
    assert_eq!((&*examples[0].function, examples[0].speedups[0]), ("scale", Some(1.0)));
    assert!(examples[0].speedups[scalar].is_some_and(|it| it != 1.0), "{examples:?}");

    let model = || fs::read_to_string(project.path("flagtune-model.json")).unwrap();
    let first = model();
    train().says("Measuring 1 program").says("3 had rows");
    assert_eq!(model(), first);

    project.write("flagtune-model.json", "mine");
    assert_eq!(train().json()["model"], "flagtune-model-2.json");
    assert_eq!(model(), "mine");
    project.shell("mv flagtune-model-2.json flagtune-model.json").succeeds();

    // As rows from before that action was changed would be.
    let path = ".flagtune/rows/gcc/scale.c.rows.json";
    project.write(path, &rows.replace("-fno-tree-loop-vectorize", "-fno-tree-vectorize"));
    train().says("2 had rows");
    let completed = Record::from_json(&fs::read_to_string(project.path(path)).unwrap()).unwrap();
    let (before, after) = (&examples[0].speedups, &completed.examples[0].speedups);
    assert!(after[scalar].is_some() && completed.tree == tree);
    assert!(tree.states().all(|state| state == scalar || after[state] == before[state]));

    let line = "flagtune predict corpus/scale.c --compiler gcc --model flagtune-model.json";
    project.shell(line).succeeds().says("trained on 2 functions");

    project.write("outside.h", "changed");
    let again = project.shell("flagtune train corpus --compiler gcc");
    again.exits(2).says("Leaving out steps").says("at least 2 programs");
}

#[test]
fn a_corpus_that_cannot_be_used_is_refused_at_once() {
    let project = Project::new(&[
        ("empty/README.md", ""),
        ("one/a.c", ""),
        ("two/a.c", ""),
        ("cut.rows.json", r#"{"format": 1, "#),
        ("typo/flagtune.toml", "soures = 'a.c'"),
    ]);
    for (arguments, reason) in [
        ("missing", "cannot read the corpus"),
        ("empty", "holds no program"),
        ("one two", "two programs are called a.c"),
        ("cut.rows.json", "damaged"),
        ("typo", "soures"),
        ("one --output nowhere/m.json", "a folder that exists"),
        ("one --output cut.rows.json", "not a model"),
        ("one --compiler no-such-cc", "--compiler no-such-cc"),
    ] {
        project.shell(&format!("flagtune train {arguments}")).exits(2).says(reason);
    }
}
