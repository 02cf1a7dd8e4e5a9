//! The whole recipe beside the plain answer, and what a later run keeps of an earlier one.

use flagtune_testkit::{clang, installed};
use serde_json::{Value, json};

use crate::support::Project;

/// Its cost halves with Clang, and falls by a fifth with `-DQUICK`.
fn project() -> Option<Project> {
    clang().filter(|_| installed(&["gcc", "make"]))?;
    let source = r#"#include <stdio.h>
        int main(void) {
            int cost = 100;
        #ifdef __clang__
            cost /= 2;
        #endif
        #ifdef QUICK
            cost -= cost / 5;
        #endif
            return printf("done\ncost %d\n", cost) < 0;
        }"#;
    let config = "build = 'make'\nrun = './app'\nmetric = 'cost (\\d+)'\ntrials = 2\nmodel = 'none'\n\
                  exclude = '*'\ninclude = '-DQUICK'\nwithout = 'passes'\n";
    let makefile = "app: a.c\n\tgcc -O2 a.c -o app\n";
    Some(Project::new(&[("a.c", source), ("Makefile", makefile), ("flagtune.toml", config)]))
}

fn ladder(summary: &Value) -> Vec<(&str, String)> {
    let steps = summary["recipe"]["steps"].as_array().unwrap().iter();
    let so_far = |step: &Value| format!("{:.2}", step["speedup"].as_f64().unwrap());
    steps.map(|step| (step["kind"].as_str().unwrap(), so_far(step))).collect()
}

/// The stage, the technique and the steps of each trial but the baseline's.
fn trials(project: &Project) -> Vec<[String; 3]> {
    let csv = project.shell("flagtune export --format csv").succeeds().stdout;
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
    rows.skip(1).map(|row| [2, 3, 9].map(|column| row[column].to_string())).collect()
}

#[test]
fn an_installed_compiler_is_in_the_whole_recipe_and_not_in_the_plain_answer() {
    let Some(project) = project() else { return };
    let summary = project.tune("");
    assert_eq!(ladder(&summary), [("compiler", "2.00".into()), ("flags", "2.50".into())]);
    assert_eq!((&summary["speedup"], &summary["compiler"]), (&json!(1.25), &json!("gcc")));
    assert!(trials(&project)[0][2].contains("profile"), "the stack comes first");
    assert!(summary["search"]["phases"].to_string().contains("trying the big moves"));
    project.shell("flagtune status").says("2.500x better").says("With options alone: 1.250x");
    project.shell("flagtune report --output -").succeeds().says("<td>2.00x</td>");

    let plain = project.shell("flagtune export --format flags").succeeds().says("gives 2.50x");
    assert!(plain.stdout.contains("-DQUICK"));
    let cost_with = |kinds: &str| {
        let export = format!("flagtune export --output flagtune {kinds}");
        project.shell(&format!("{export} && flagtune/flagtune-cc make -sB && ./app")).succeeds()
    };
    cost_with("--without compiler").says("cost 80");
    cost_with("--only compiler").says("cost 50").says("was not confirmed");
    cost_with("--only lto").says("cost 100").says("this is the baseline");
    cost_with("").says("cost 40");
    project.shell("flagtune verify").succeeds().says("with options alone").says("1.250x");
    project.shell("flagtune verify flagtune/recipe.toml").exits(2).says("is a file");
    project.shell("flagtune export --output Makefile").exits(2).says("is a file");
    project.shell("rm -r .flagtune app && flagtune verify").succeeds().says("2.500x");
}

#[test]
fn a_wider_choice_keeps_the_trials_and_a_changed_source_starts_from_the_last_answer() {
    let Some(project) = project() else { return };
    let narrow = project.tune("--only flags");
    assert_eq!(ladder(&narrow), [("flags", "1.25".into())]);
    let before = trials(&project);
    assert!(
        before.iter().all(|[.., steps]| !steps.contains("clang") && !steps.contains("profile"))
    );

    project.shell("flagtune tune --allow abi").succeeds().says("that still hold").says("2.500x");
    let after = trials(&project);
    assert_eq!(after[..before.len()], before);
    assert_eq!(after.iter().filter(|trial| **trial == before[0]).count(), 1, "{after:?}");

    project
        .shell("echo 'int more;' >> a.c && flagtune tune --allow abi --jobs 1")
        .succeeds()
        .says("afresh");
    let [_, technique, steps] = &trials(&project)[0];
    assert!(technique == "earlier answer" && steps.contains("clang") && steps.contains("-DQUICK"));
}

#[test]
fn a_fusion_has_a_trial_and_one_that_wins_is_exported_as_a_patch() {
    if clang().is_none() || !installed(&["patch"]) {
        return;
    }
    // The cost is the size of the function that has the loops, which is less when they are one.
    let source = r#"#include <stdio.h>
extern char __start_hot[], __stop_hot[];
double a[4096], b[4096], c[4096];
__attribute__((section("hot"), noinline)) void step(int n) {
    for (int i = 0; i < n; i++) b[i] = a[i] + 1;
    for (int i = 0; i < n; i++) c[i] = b[i] + a[i];
}
int main(int count, char **words) {
    step(4095 + count);
    return printf("sum %g\ncost %d\n", c[7], (int)(__stop_hot - __start_hot)) < 0;
}
"#;
    let project = Project::new(&[("a.c", source)]);
    let summary = project.tune("a.c --metric 'cost (\\d+)' --only loops --trials 1 -- -O1");
    assert_eq!(ladder(&summary)[0].0, "loops", "{summary}");
    assert_eq!(summary["outcome"], "no_improvement");
    project
        .shell("flagtune export --output flagtune && cat flagtune/*.patch | patch -p1")
        .succeeds();
    project.shell("flagtune verify flagtune").succeeds();
}

#[test]
fn an_unknown_kind_is_refused_and_so_is_a_choice_that_leaves_nothing() {
    let project = Project::new(&[("a.c", "int puts(const char *); int main() { puts(\"a\"); }")]);
    project.shell("flagtune tune a.c --only profile").exits(2).says("choose from compiler, isa");
    project.shell("flagtune tune a.c --only lto --without lto").exits(2).says("nothing to tune");
}
