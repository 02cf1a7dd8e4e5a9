//! The user's own recipes: `compare`, and `tune --try`.

use flagtune_testkit::clang;
use serde_json::{Value, json};

use crate::support::Project;

/// Prints a cost that macros and Clang lower, and a result that `WRONG` changes.
const PRICED: &str = r#"#include <stdio.h>
int main(int count, char **words) {
    int cost = 16, result = 42;
#ifdef HALF
    cost /= 2;
#endif
#ifdef QUARTER
    cost /= 4;
#endif
#ifdef __clang__
    cost /= 2;
#endif
#ifdef WRONG
    cost = 1, result = 41;
#endif
    return printf("result %d\ncost %d\n", result, count > 1 ? 16 : cost) < 0;
}"#;

const CONFIG: &str = "sources = 'a.c'\nmetric = 'cost (\\d+)'\nexclude = '*'\nmodel = 'none'\n\
                      only = 'flags,compiler'\ncompiler = 'cc'\ntrials = 4";

fn priced() -> Project {
    Project::new(&[("a.c", PRICED), ("flagtune.toml", CONFIG)])
}

fn speedups(ranking: &Value) -> Vec<(&str, f64)> {
    let measured = ranking["measured"].as_array().unwrap().iter();
    measured.map(|it| (it["recipe"].as_str().unwrap(), speedup(it))).collect()
}

fn speedup(gain: &Value) -> f64 {
    (gain["speedup"].as_f64().unwrap() * 1e6).round() / 1e6
}

#[test]
fn recipes_are_ranked_and_one_that_changes_the_output_has_no_place() {
    let project = priced();
    let before = project.contents();
    let compare =
        "flagtune compare --try -DHALF --try -DWRONG --try '-D QUARTER' --try -fbad --try -g";
    let ranking = project.shell(&format!("{compare} --json")).exits(1).json();
    assert_eq!(speedups(&ranking), [("-D QUARTER", 4.0), ("-DHALF", 2.0), ("-g", 1.0)]);
    assert_eq!(speedup(&ranking["lead"]), 2.0);
    assert_eq!(ranking["measured"][2]["same_code"], true);
    let rejected = ranking["rejected"].as_array().unwrap().iter();
    let rejected = Vec::from_iter(rejected.map(|it| json!([it["recipe"], it["cause"]])));
    assert_eq!(rejected, [json!(["-fbad", "build"]), json!(["-DWRONG", "output"])]);
    assert!(project.contents() == before && !project.path(".flagtune").exists());

    let text = project.shell("flagtune compare --try -DHALF --try -DQUARTER").succeeds();
    text.says("`-DQUARTER` is ahead of `-DHALF`: 2.000x");
    project.shell("flagtune compare").exits(2).says("give each recipe with --try");
    project.shell("flagtune compare --try O2").exits(2).says("a flag starts with a dash");
    project.shell("flagtune compare --try gone/").exits(2).says("there is no");
}

#[test]
fn a_recipe_is_built_as_given_and_says_what_it_gives_up() {
    let source = r#"#include <stdio.h>
        int main(int count, char **words) { return printf("%g\n", count * 1.5 + 0.25 * count) < 0; }"#;
    let project = Project::new(&[("a.c", source)]);
    let remarks = |recipe: &str| {
        let compare = format!("flagtune compare a.c --objective size --json --try '{recipe}'");
        let ranking =
            project.shell(&format!("{compare} -- -fstack-protector-all")).succeeds().json();
        let own = &ranking["measured"][0];
        json!([own["same_code"], own["gives_up"], own["fails_inspection"]])
    };
    assert_eq!(remarks("-fno-stack-protector"), json!([false, ["unharden"], false]));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        assert_eq!(remarks("-mfma"), json!([false, [], true]));
    }
}

#[test]
fn a_recipe_must_pass_the_projects_tests() {
    let compare = "flagtune compare --try -DHALF --try -DQUARTER --json";
    let ran = priced().shell(&format!("{compare} --check '! {{exe}} | grep -x \"cost 4\"'"));
    let ranking = ran.exits(1).json();
    assert_eq!(speedups(&ranking), [("-DHALF", 2.0)]);
    assert_eq!(ranking["rejected"][0]["cause"], "check");
}

#[test]
fn a_study_starts_from_a_recipe_and_an_edited_export_is_compared_and_started_from() {
    let project = priced();
    let summary = project.tune("--try '-DHALF -DUNUSED' --try -DWRONG");
    assert_eq!((speedup(&summary), &summary["flags"]), (2.0, &json!(["-DHALF"])));
    let edit =
        "sed '/^flags/s/\"-DHALF\"/&, \"-DQUARTER\"/' flagtune/recipe.toml > flagtune/more.toml";
    project.shell(&format!("flagtune export --output flagtune && {edit}")).succeeds();

    // As in a clone, where only the export says what the program is.
    project.shell("rm -r .flagtune flagtune.toml").succeeds();
    let compare = "flagtune compare --try flagtune --try flagtune/more.toml --json";
    let ranking = project.shell(compare).succeeds().json();
    assert_eq!(speedups(&ranking), [("flagtune/more.toml", 8.0), ("flagtune", 2.0)]);
    assert_eq!(speedup(&project.tune("--try flagtune/more.toml --trials 1 --exclude '*'")), 8.0);
    project.shell("mv flagtune/more.toml flagtune/recipe.toml").succeeds();
    let verify = || project.shell("flagtune verify flagtune --json").succeeds().json();
    assert_eq!(verify()["stale"], json!([{ "kind": "recipe" }]));
    project
        .shell("flagtune refresh && cat flagtune/recipe.toml")
        .succeeds()
        .says("an edited recipe: -DHALF -DQUARTER");
    let refreshed = verify();
    assert_eq!((speedup(&refreshed), &refreshed["stale"]), (8.0, &json!([])));
    project.shell("rm -r flagtune && flagtune verify").succeeds();
}

#[test]
fn a_recipe_may_name_another_compiler_whose_flags_the_baselines_lacks() {
    let Some(clang) = clang() else { return };
    let (project, recipe) = (priced(), format!("{clang} -DHALF -mllvm -unroll-threshold=99"));
    let ranking = project.shell(&format!("flagtune compare --json --try '{recipe}'"));
    assert_eq!(speedups(&ranking.succeeds().json()), [(&*recipe, 4.0)]);
    assert_eq!(speedup(&project.tune(&format!("--try '{recipe}'"))["recipe"]), 4.0);
}

#[test]
fn later_commands_take_the_studys_workload_unless_they_are_given_another() {
    let project = priced();
    project.write("flagtune.toml", &format!("{CONFIG}\nrun = '{{exe}} dear'"));
    project.tune("--run {exe} --try -DHALF");
    let other = "--run '{exe} dear'";
    let measure = |command: &str| project.shell(&format!("flagtune {command} --json"));

    let compared = measure("compare --try -DQUARTER").says("takes the study's program");
    assert_eq!(speedup(&compared.json()["measured"][0]), 4.0);
    assert_eq!(
        speedup(&measure(&format!("compare --try -DQUARTER {other}")).json()["measured"][0]),
        1.0
    );
    measure("profile").says(
        "takes the study's program and workloads. Name others as you would for `tune`.\n  {exe}\n",
    );

    // The file's other keys still count.
    project.write("flagtune.toml", &format!("{CONFIG}\ncheck = 'false'"));
    measure("compare --try -DQUARTER").exits(1).says("fails the --check");

    assert_eq!(speedup(&measure("verify").succeeds().json()), 2.0);
    assert_eq!(speedup(&measure(&format!("verify {other}")).exits(1).json()), 1.0);
    assert_eq!(speedup(&measure(&format!("explain {other}")).json()["effects"][0]), 1.0);
    assert_eq!(speedup(&measure("explain").json()["effects"][0]), 2.0);
}
