//! Whatever the search spells, the compiler takes, and the program still gives the same answer.

use flagtune_testkit::folder;

use super::*;

/// Its sum changes if it is reordered, and its product if it is fused.
pub const NUMERIC: &str = r#"
#include <stdio.h>
static float x[1000], y[1000];
int main(int count, char **words) {
    float sum = 0;
    int i;
    (void)words;
    for (i = 0; i < 1000; i++) x[i] = 1.0f / (float)(i + count), y[i] = (float)i * 0.37f;
    for (i = 0; i < 999 + count; i++) y[i] = x[i] * y[i] - 0.37f;
    for (i = 0; i < 999 + count; i++) sum += y[i];
    printf("%a %a\n", sum, y[777]);
    return 0;
}
"#;

/// Settings that between them give every knob every value: the first of each, then the second...
pub fn rounds(catalogue: &Catalogue) -> Vec<Vec<(usize, i64)>> {
    let round = |round: usize| -> Vec<_> {
        let knobs = catalogue.knobs.iter().enumerate();
        knobs.filter_map(|(index, knob)| Some((index, *values(knob).get(round)?))).collect()
    };
    (0..).map(round).take_while(|settings| !settings.is_empty()).collect()
}

/// Compiles and links in separate steps, as build systems do, and returns what the program prints.
fn answer(command: &str, baseline: &str, words: &[String]) -> Vec<u8> {
    let folder = folder(&[("a.c", NUMERIC)]);
    for step in ["-c a.c", "a.o -o a"] {
        run(folder.path(), command, &[&split(baseline), words, &split(step)].concat());
    }
    run(folder.path(), folder.path().join("a").to_str().unwrap(), &[]).stdout
}

#[test]
fn every_safe_value_builds_under_werror_and_keeps_the_result_exact() {
    for command in c_compilers() {
        for goal in [Goal::Speed, Goal::Size] {
            let catalogue = Ask { goal, ..Ask::under("-O2 -Werror") }.of(&command);
            assert!(catalogue.knobs.len() > 60, "{command}");
            let expected = answer(&command, "-O2", &[]);
            for settings in rounds(&catalogue) {
                let words = words(&catalogue, &settings);
                assert_eq!(answer(&command, "-O2 -Werror", &words), expected, "{words:?}");
            }
        }
    }
}

#[test]
fn no_vectoriser_option_reorders_a_sum() {
    for command in c_compilers() {
        let catalogue = Ask::default().of(&command);
        let expected = answer(&command, "-O3", &[]);
        let is_positive =
            |setting: &(usize, i64)| !words(&catalogue, &[*setting]).concat().contains("no-");
        for mut settings in rounds(&catalogue) {
            let is_vector = |knob: &Knob| ["vectorise", "target", "polly"].contains(&&*knob.group);
            settings
                .retain(|setting| is_vector(&catalogue.knobs[setting.0]) && is_positive(setting));
            let words = words(&catalogue, &settings);
            assert_eq!(answer(&command, "-O3", &words), expected, "{words:?}");
        }
    }
}

#[test]
fn every_value_of_every_class_compiles_in_each_language() {
    if !installed(&["g++", "gfortran"]) {
        return;
    }
    let folder = folder(&[("a.cpp", "int f(int x) { return x; }\n"), ("a.f90", "end\n")]);
    let mut cases = vec![
        ("g++".to_owned(), Language::Cxx, "a.cpp"),
        ("gfortran".into(), Language::Fortran, "a.f90"),
    ];
    cases.extend(clang().map(|clang| (clang, Language::Cxx, "a.cpp")));
    for (command, language, source) in cases {
        let ask = Ask {
            languages: vec![language],
            allow: Class::OPTIONAL.into(),
            ..Ask::under("-O3 -Werror")
        };
        let catalogue = ask.of(&command);
        for settings in rounds(&catalogue) {
            let fixed = split(&format!("-O3 -Werror -c {source}"));
            run(folder.path(), &command, &[fixed, words(&catalogue, &settings)].concat());
        }
    }
}

#[test]
fn the_native_instruction_set_compiles_under_fast_math_and_werror() {
    let (folder, baseline) = (folder(&[("a.c", NUMERIC)]), "-O3 -ffast-math -Werror");
    for command in c_compilers() {
        let catalogue = Ask::under(baseline).of(&command);
        for mut settings in rounds(&catalogue).into_iter().take(2) {
            settings.retain(|(knob, _)| catalogue.knobs[*knob].group == "target");
            let args = [split(baseline), split("-c a.c"), words(&catalogue, &settings)].concat();
            run(folder.path(), &command, &args);
        }
    }
}

#[test]
fn a_cross_compiler_gets_only_options_of_its_own_target() {
    if !installed(&["arm-none-eabi-gcc"]) {
        return;
    }
    let baseline = "-Os -mcpu=cortex-m4 -mthumb -Werror";
    let catalogue = Ask { goal: Goal::Size, ..Ask::under(baseline) }.of("arm-none-eabi-gcc");
    assert!(index(&catalogue, "-march").is_none() && index(&catalogue, "-flto").is_some());
    let folder = folder(&[("a.c", "int f(int x) { return x; }\n")]);
    for settings in rounds(&catalogue) {
        let args = [split(baseline), split("-c a.c"), words(&catalogue, &settings)].concat();
        run(folder.path(), "arm-none-eabi-gcc", &args);
    }
}

#[test]
fn rustc_takes_every_value() {
    let ask = Ask {
        languages: vec![Language::Rust],
        allow: Class::OPTIONAL.into(),
        ..Ask::under("-Copt-level=3")
    };
    let catalogue = ask.of("rustc");
    assert!(index(&catalogue, "-Cllvm-args=-inline-threshold").is_some());
    let folder = folder(&[("a.rs", "pub fn f(x: u8) -> u8 { x + 1 }\n")]);
    for settings in rounds(&catalogue) {
        run(
            folder.path(),
            "rustc",
            &[split("--crate-type=lib a.rs"), words(&catalogue, &settings)].concat(),
        );
    }
}

#[test]
fn a_baseline_written_for_another_compiler_still_gives_a_space() {
    if let Some(clang) = clang() {
        assert!(index(&Ask::under("-O2 -mbranch-cost=2").of(&clang), "-fvectorize").is_some());
    }
}

#[test]
fn a_switch_has_a_third_value_only_where_the_levels_disagree() {
    let Some(gcc) = gcc() else { return };
    let catalogue = Ask::default().of(&gcc);
    let choices = |name| {
        let knob = &catalogue.knobs[index(&catalogue, name).unwrap()];
        values(knob).into_iter().flat_map(|value| knob.values.words(value)).collect::<Vec<_>>()
    };
    assert_eq!(choices("-fgcse"), ["-fno-gcse"]);
    assert_eq!(choices("-ftracer"), ["-ftracer"]);
    assert_eq!(choices("-funswitch-loops"), ["-funswitch-loops", "-fno-unswitch-loops"]);
    assert_eq!(choices("-O"), ["-O2"]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn gathers_and_scatters_can_be_turned_off_wherever_the_compiler_has_the_options() {
    let source =
        "void f(float *restrict a, float *restrict b, float *restrict c, int *restrict at) {
                      for (int i = 0; i < 999; i++) c[i] = b[at[i]];
                      for (int i = 0; i < 999; i++) a[at[i]] = b[i];
                  }";
    let (folder, baseline) = (folder(&[("a.c", source)]), "-O3 -march=sapphirerapids");
    for command in c_compilers() {
        let reachable = reachable(&Ask::under(baseline).of(&command));
        for kind in ["gather", "scatter"] {
            let compile = |flag: &str| {
                let mut compiler = Command::new(&command);
                compiler.args(split(&format!("{baseline} {flag} -S -o - a.c")));
                let output = compiler.current_dir(folder.path()).output().unwrap();
                let uses_it = String::from_utf8_lossy(&output.stdout).contains(&format!("v{kind}"));
                output.status.success().then_some(uses_it)
            };
            let off = format!("-mno-{kind}");
            assert_eq!(compile(""), Some(true), "{command}");
            assert_eq!(compile(&off), reachable.contains(&off).then_some(false), "{command} {off}");
        }
    }
}

#[test]
fn companions_come_once_and_conflicts_are_resolved() {
    let Some(gcc) = gcc() else { return };
    for (baseline, expected) in [
        ("-O3", "-O2 -funroll-loops --param=max-unroll-times=2"),
        ("-O3 -funroll-loops", "-O2 -fno-unroll-loops"),
    ] {
        let catalogue = Ask::under(baseline).of(&gcc);
        let names = ["--param=max-unroll-times", "-funroll-loops", "-O"];
        let settings = names.map(|name| (index(&catalogue, name).unwrap(), 1));
        assert_eq!(words(&catalogue, &settings), split(expected));
    }
}
