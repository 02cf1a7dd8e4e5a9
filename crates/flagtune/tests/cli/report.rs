//! The HTML report, as a browser shows it.

use std::fs;

use flagtune_report as page;
use flagtune_testkit::installed;
use rustix::process::Signal;
use serde_json::json;

use crate::browser::Browser;
use crate::support::{Project, eventually, stop};

const SECTIONS: &str = "[...document.querySelectorAll('section')].map(it => it.id).join(' ')";

/// The sections that have a plot in which data takes up room.
const PLOTTED: &str = "[...document.querySelectorAll('section')].filter(section =>
    [...section.querySelectorAll('figure :is(path, rect, circle)')].some(mark =>
        mark.getBoundingClientRect().width > 4)).map(it => it.id).join(' ')";

const MARKUP: &str = "</pre></title><script>alert(1)</script><img src=x onerror=alert(2)>\"'";

fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap()
}

#[test]
fn a_browser_shows_a_studys_file_names_values_and_output_as_text() {
    if !installed(&["chromium"]) {
        return;
    }
    let source = r#"
        #include <stdio.h>
        int main(int argc, char **argv) {
            printf("cost %d\n%s\n", argv[1][0] == '<' ? 1 : 4, argv[1][0] == 'w' ? "<script>alert(3)</script>" : "right");
        }"#;
    let config = r#"
        sources = ["<script>alert(1).c"]
        run = "{exe} {mode}"
        metric = 'cost (\d+)'
        exclude = "*"
        trials = 6
        [[parameter]]
        name = "mode"
        values = ["plain", "<script>alert(2)</script>", "wrong"]"#;
    let project = Project::new(&[("<script>alert(1).c", source), ("flagtune.toml", config)]);
    project.shell("flagtune tune").succeeds().says("report       .flagtune/report.html");

    let mut browser = Browser::start();
    let troubles = browser.open(&project.path(".flagtune/report.html"));
    assert!(troubles.is_empty(), "{troubles:#?}");
    let text = browser.evaluate("document.body.innerText");
    let shown = ["<script>alert(1).c", "<script>alert(2)</script>", "<script>alert(3)</script>"];
    for expected in shown.into_iter().chain(["4.000x better than the baseline"]) {
        assert!(text.as_str().unwrap().contains(expected), "no {expected} in {text}");
    }
    assert_eq!(browser.evaluate("document.scripts.length"), 1);
    let leaders = "document.querySelector('#convergence .dots.good').getAttribute('d')";
    assert!(browser.evaluate(leaders).as_str().unwrap().starts_with('M'));
    let plotted = browser.evaluate(PLOTTED).to_string();
    assert!(plotted.contains("convergence") && plotted.contains("techniques"), "{plotted}");

    // The test can tell: the same text as markup is caught.
    project.write("bad.html", "<img src=missing.png>");
    assert!(!browser.open(&project.path("bad.html")).is_empty());
}

#[test]
fn every_section_is_drawn_within_a_phone_and_a_desktop_in_both_themes() {
    if !installed(&["chromium"]) {
        return;
    }
    let project = Project::new(&[("full.html", &with_everything(MARKUP).to_html())]);
    let mut browser = Browser::start();
    let troubles = browser.open(&project.path("full.html"));
    assert!(troubles.is_empty(), "{troubles:#?}");
    assert_eq!(
        browser.evaluate("[document.scripts.length, document.images.length]"),
        json!([1, 0])
    );
    assert_eq!(browser.evaluate("document.querySelector('h1').textContent"), MARKUP);
    assert_eq!(browser.evaluate("document.querySelectorAll('.snippet button').length"), 3);
    browser.evaluate("document.querySelector('.snippet button').click()");
    eventually("the button to answer", || {
        browser.evaluate("document.querySelector('.snippet button').textContent") != "Copy"
    });

    let plots = "effects levels workloads probes convergence importance interactions techniques \
                 pruning front hot loops";
    let sections = plots.replace("effects", "effects savings patch") + " failures setting";
    assert_eq!(browser.evaluate(SECTIONS), sections);
    let backgrounds = [(360, "light"), (1280, "dark")].map(|(width, theme)| {
        browser.emulate(width, theme);
        assert_eq!(browser.evaluate(PLOTTED), plots, "at {width}");
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow), 0, "at {width}");
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
}

#[test]
fn a_section_with_no_data_is_left_out() {
    assert!(!page::Report::default().to_html().contains("<section"));
}

#[test]
fn a_running_study_is_reported_as_it_stands() {
    let cases =
        "slow) echo cost 4;;\nquick) echo cost 2;;\nstuck) echo >$OUTSIDE/stuck; sleep 100;;";
    let project = Project::with_modes(&["slow", "quick", "stuck"], cases, "timeout = 100");
    let tuning = project.spawn("exec flagtune tune");
    eventually("a trial to hang", || !project.outside("stuck").is_empty());
    project.shell("flagtune report --output now.html").succeeds().says("now.html");
    assert!(read(&project, "now.html").contains("<h1>Tuning: "));

    stop(tuning, Signal::INT).exits(130);
    assert!(read(&project, ".flagtune/report.html").contains("<h1>Unfinished"));
}

#[test]
fn a_report_gains_the_measured_effects_and_goes_where_it_is_told() {
    let project =
        Project::with_modes(&["slow", "quick"], "slow) echo cost 4;;\n*) echo cost 2;;", "");
    project.shell("flagtune report").exits(2).says("there is no study");
    assert_eq!(project.tune("")["report"], ".flagtune/report.html");
    assert!(!read(&project, ".flagtune/report.html").contains("id=\"effects\""));

    project.shell("flagtune explain").succeeds();
    let printed = project.shell("flagtune report --output -").succeeds().says("id=\"effects\"");
    let file = project.shell("flagtune report --json").succeeds().json()["report"].clone();
    assert_eq!(read(&project, file.as_str().unwrap()), printed.stdout);
    project
        .shell("flagtune report -o no/such.html")
        .exits(1)
        .says("cannot write the report to no/");
    project.shell("flagtune report -o work.sh").exits(2).says("would replace work.sh");
    assert!(read(&project, "work.sh").starts_with("case"));
}

#[test]
fn limits_and_failures_are_shown_but_kept_out_of_the_model() {
    let cases = "slow) echo cost 4;;\nquick) echo cost 3;;\nwrong) printf '\\033[31mno'; exit 1;;\n*) echo cost 400;;";
    let project =
        Project::with_modes(&["slow", "quick", "wrong", "huge"], cases, "limit = ['metric=5']");
    project.tune("");
    let page = read(&project, ".flagtune/report.html");
    for expected in ["metric=5", "over a limit", "failed to run"] {
        assert!(page.contains(expected), "no {expected}");
    }
    assert!(!page.contains('\x1b'));
    // No option can be worth more than the dearest trial costs, which is 100 times the baseline.
    let explained = project.shell("flagtune explain --json").succeeds().json();
    assert!(explained["options"][0]["importance"].as_f64().unwrap() < 100.0, "{explained}");

    project.write(".flagtune/profile.json", "{");
    project.shell("flagtune report -o -").succeeds().says("No profile");
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_answer() {
    let project =
        Project::with_modes(&["slow", "quick"], "slow) echo cost 4;;\n*) echo cost 2;;", "");
    fs::create_dir_all(project.path(".flagtune/report.html")).unwrap();
    project.shell("flagtune tune").succeeds().says("No report").says("2.000x better");
}

/// A report with every section, and `text` wherever a user's text can be.
fn with_everything(text: &str) -> page::Report {
    let text = || text.to_string();
    let measured = |speedup: f64| page::Measured {
        name: text(),
        remark: Some(text()),
        speedup,
        interval: [0.95 * speedup, 1.05 * speedup],
        runs: (0..9).map(|run| speedup * (0.92 + 0.02 * f64::from(run))).collect(),
    };
    let results = {
        use page::TrialResult::*;
        [Measured(0.9), Led(1.4), CutShort(0.6), OverLimit(3.0), Rejected, Led(2.1)]
    };
    let trials =
        results.into_iter().zip(1..).map(|(result, at)| page::Trial { ended: at.into(), result });
    page::Report {
        program: text(),
        answer: page::Answer {
            ladder: vec![[text(), text(), text()]],
            plain: Some(text()),
            claim: text(),
            evidence: Some(text()),
            figures: vec![(text(), text())],
            settings: vec![(text(), text().repeat(9).replace(' ', ""))],
            checked: vec![format!("`{}`", text())],
            exports: vec![(text(), text())],
            notes: vec![text()],
        },
        trials: trials.collect(),
        confirmed: Some((measured(2.0), measured(1.0).runs)),
        levels: vec![measured(0.5)],
        workloads: vec![measured(3.0), measured(0.9)],
        probes: vec![measured(1.2)],
        effects: vec![measured(1.0)],
        savings: vec![page::Saving {
            place: text(),
            shares: [0.8, 0.2],
            reasons: vec![text()],
            lines: vec![(text(), text())],
        }],
        patch: text(),
        model: page::Model {
            options: vec![(text(), 0.2)],
            interactions: vec![([text(), text() + "2"], 0.1)],
            ..page::Model::default()
        },
        strategy: page::Strategy {
            name: text(),
            techniques: vec![page::Technique { name: text(), trials: 5, wins: 2 }],
            cuts: vec![page::Cut { name: text(), options: 200, kept: 100 }],
            skipped: 3,
        },
        front: Some(page::Front { versus: text(), points: vec![(measured(2.0), 1.3)] }),
        profile: page::Profile {
            notes: vec![text()],
            shares: vec![(text(), 0.8)],
            loops: vec![page::Loop {
                function: text(),
                place: text(),
                share: 0.7,
                intensity: Some(0.1),
                bound: text(),
                advice: vec![text()],
            }],
            roof: Some(page::Roof {
                machine: text(),
                flops: 4e10,
                memory: 2e10,
                caches: vec![("L1".into(), 2e11)],
            }),
        },
        failures: vec![page::Failure {
            cause: text(),
            trials: 1,
            example: text(),
            suspects: vec![text()],
        }],
        setting: vec![("CPU".into(), text())],
    }
}
