//! Every run starts from the same files, and all that it writes is compared.

use crate::support::{Project, SHRINKABLE, three_levels};

#[track_caller]
fn finds_out_the_wrong_level(project: &Project) {
    project.shell("cd app; flagtune tune").succeeds().says("level = 1").says("changed the output");
}

#[test]
fn a_result_is_compared_wherever_it_is_and_whatever_it_is_called() {
    for run in [
        "{exe} > .hidden",
        "mkdir -p target/out; {exe} > target/out/r",
        "{exe} > result_$$.txt",
        "mkdir job$$; {exe} > job$$/r",
        "{exe} > result_$(date +%F_%H-%M).txt",
        "{exe} > $(mktemp out.XXXXXX)",
        "{exe} > $OUTSIDE/r",
        "{exe} > $OUTSIDE/r$$",
        "{exe} >> $OUTSIDE/r",
        "d=$(mktemp -d); {exe} > $d/r; mv $d $OUTSIDE/run-$$",
        "seq 1200 | xargs touch; {exe} > 999",
        "ln -s \"$({exe})\" link",
        "touch \"$({exe})\"",
        "{exe} > r; [ {level} = 2 ] && touch stray; echo 42 > r",
    ] {
        println!("{run}");
        finds_out_the_wrong_level(&three_levels(run));
    }
}

#[test]
fn no_candidate_passes_on_a_cache_of_the_baselines() {
    for cache in [".cache/r", "target/r", "../r", "$OUTSIDE/cache/r"] {
        let run = format!(
            "mkdir -p $(dirname {cache}); {{exe}} > /dev/null; [ -e {cache} ] || {{exe}} > {cache} 2> /dev/null; cat {cache}"
        );
        let project = three_levels(&run);
        finds_out_the_wrong_level(&project);
        assert_eq!(project.outside("cache/r"), "");
    }
}

#[test]
fn a_run_that_ends_before_it_has_tidied_up_leaves_nothing_for_the_next() {
    let cases =
        "*) mkdir out || exit; [ $1 = crash ] && kill $$; [ $1 = fail ] && exit 1; rm -r out
        [ $1 = good ] && echo cost 1 || echo cost 2; echo done ;;";
    let project = Project::with_modes(&["usual", "crash", "fail", "good"], cases, "");
    assert_eq!(project.tune("")["parameters"]["mode"], "good");
}

#[test]
fn a_cache_that_is_appended_to_or_that_a_check_leaves_is_removed_too() {
    let memo = "cat $OUTSIDE/memo 2> /dev/null || {exe} 2> /dev/null | tee -a $OUTSIDE/memo";
    finds_out_the_wrong_level(&three_levels(&format!("{{exe}} > /dev/null; {memo}")));

    let check = "[ -e $OUTSIDE/memo ] || {exe} > $OUTSIDE/memo; grep 42 $OUTSIDE/memo";
    let tune = format!("cd app; flagtune tune --check '{check}'");
    three_levels("{exe} > /dev/null").shell(&tune).succeeds().says("level = 1");
}

#[test]
fn what_a_run_moves_or_removes_in_a_temporary_folder_is_put_back() {
    let project = three_levels("mv $OUTSIDE/in $OUTSIDE/done && mv $OUTSIDE/d $OUTSIDE/e && {exe}");
    project.shell("cd $OUTSIDE; mkdir d; echo mine | tee in > d/in").succeeds();
    finds_out_the_wrong_level(&project);
    assert_eq!(
        ["in", "d/in", "done", "e/in"].map(|it| project.outside(it)),
        ["mine\n", "mine\n", "", ""]
    );
}

#[test]
fn a_result_in_a_writable_place_is_compared() {
    let project = three_levels("{exe} > ../results/r");
    let tune = "mkdir results; cd app; flagtune tune --writable ../results";
    project.shell(tune).succeeds().says("level = 1");
}

#[test]
fn what_a_run_changes_or_removes_is_there_again_for_the_next() {
    let makefile = "app: a.c\n\tcc -O2 a.c -o app\n\techo made > table\n";
    let run = "./app; cat table data/in; echo more >> table; rm -r data";
    let project = Project::new(&[("a.c", SHRINKABLE), ("Makefile", makefile), ("data/in", "in")]);
    let summary = project.tune(&format!("--build make --run '{run}' --objective size --trials 2"));
    assert_eq!(summary["outcome"], "improved");
}

#[test]
fn a_copy_of_the_program_is_no_result_and_an_output_file_may_be_a_glob() {
    let project = three_levels("cp {exe} copy; ./copy > out$$");
    let tuned = project.shell("cd app; flagtune tune --output-file 'out*'").succeeds();
    tuned.says("level = 1").says("written but not compared: copy");
}

#[test]
fn a_changed_input_is_noticed_wherever_it_is() {
    for (input, change) in [
        ("big/7", "echo 1 > big/7"),
        ("../data/in", "echo 1 > ../data/in"),
        ("big/deep/*", "touch big/deep/new"),
    ] {
        let project = three_levels("{exe}; sh read.sh");
        project.write("app/read.sh", &format!("cat {input} > /dev/null"));
        let set_up =
            "mkdir -p data app/big/deep; touch data/in; cd app/big; seq 2100 | xargs touch deep/a";
        project.shell(set_up).succeeds();
        project.shell("cd app; flagtune tune && flagtune tune").succeeds().says("is finished");
        project.shell(&format!("cd app; {change}; flagtune tune")).succeeds().says("starts afresh");
    }
}

#[test]
fn an_input_that_is_edited_during_a_study_ends_it() {
    let project = three_levels("{exe}; cat $OUTSIDE/in; [ {level} = 0 ] || echo 2 >> $OUTSIDE/in");
    project.shell("echo 1 > $OUTSIDE/in; cd app; flagtune tune").exits(1).says("/in has changed");
}

#[test]
fn a_workload_may_exit_with_its_own_usual_status() {
    let solver = three_levels("{exe} 2>&1 > /dev/null; [ {level} = 2 ] && exit 10; exit 20");
    solver.shell("cd app; flagtune tune").succeeds().says("level = 1").says("status 10, not 20");

    let differ = three_levels("{exe}; exit 1");
    differ.shell("cd app; flagtune tune").exits(1).says("--exit-status 1");
    differ
        .shell("cd app; flagtune tune --exit-status 1 && flagtune verify")
        .succeeds()
        .says("level = 1");
}
