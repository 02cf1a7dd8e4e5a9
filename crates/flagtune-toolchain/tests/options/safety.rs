//! Nothing is loosened without permission, and nothing that the baseline asks for is undone.

use flagtune_testkit::folder;

use super::*;

fn assert_unreachable(catalogue: &Catalogue, forbidden: &str) {
    let reachable = reachable(catalogue);
    for word in split(forbidden) {
        assert!(!reachable.contains(&word), "{word} can be reached");
    }
}

#[test]
fn the_default_space_loosens_nothing() {
    for command in c_compilers() {
        let catalogue = Ask { languages: vec![Language::Cxx], ..Ask::default() }.of(&command);
        assert!(catalogue.knobs.iter().all(|knob| knob.class == Class::Safe));
        assert_unreachable(
            &catalogue,
            "-fpack-struct -fshort-enums -fshort-wchar -fsingle-precision-constant -fno-exceptions \
             -fno-threadsafe-statics -fallow-store-data-races -fno-stack-protector -O0 -Ofast \
             -ffast-math -ffinite-math-only -fassociative-math -fno-math-errno -ffp-contract=fast",
        );
        assert_eq!(reason(&catalogue, "-fshort-enums"), "needs --allow abi");
    }
}

#[test]
fn every_option_of_gcc_is_in_the_tables() {
    if let Some(gcc) = gcc() {
        assert_no_unknown_option(&gcc, &Ask::default().of(&gcc));
    }
}

#[test]
fn an_option_unknown_to_the_tables_is_left_out() {
    let Some(gcc) = gcc() else { return };
    let newer = format!(
        "{gcc} \"$@\" || exit\ncase \"$*\" in *--help*) echo '  -fnovel  [disabled]';; esac"
    );
    let (_folder, command) = caching::wrapper(&newer);
    assert_eq!(reason(&Ask::default().of(&command), "-fnovel"), "unknown to flagtune's tables");
}

#[test]
fn what_the_baseline_sets_on_purpose_is_never_undone() {
    let baseline = "-O2 -fno-strict-aliasing -fwrapv -fPIC -fno-omit-frame-pointer -fno-builtin \
                    -fno-tree-vectorize -fno-unroll-loops -fstack-protector-strong \
                    -ffp-contract=off";
    let allow = vec![Class::FastMath, Class::FiniteMath, Class::Semantics, Class::Abi];
    for command in c_compilers() {
        let catalogue =
            Ask { baselines: vec!["-O2", baseline], allow: allow.clone(), ..Ask::default() }
                .of(&command);
        assert_unreachable(
            &catalogue,
            "-fstrict-aliasing -fno-wrapv -fno-pie -fomit-frame-pointer -ftree-loop-vectorize \
             -fvectorize -funroll-loops -funroll-all-loops -ftree-loop-distribute-patterns \
             -fno-stack-protector -U_FORTIFY_SOURCE -ffp-contract=fast",
        );
        assert_eq!(reason(&catalogue, "-funroll-loops"), "the baseline's -fno-unroll-loops stands");
    }
}

#[test]
fn a_new_level_does_not_turn_clangs_vectoriser_back_on() {
    let Some(clang) = clang() else { return };
    let catalogue = Ask::under("-O2 -fno-vectorize").of(&clang);
    assert_eq!(
        words(&catalogue, &[(index(&catalogue, "-O").unwrap(), 1)]),
        ["-O3", "-fno-vectorize"]
    );
}

#[test]
fn a_baseline_at_ofast_keeps_its_level() {
    for command in c_compilers() {
        assert_eq!(
            reason(&Ask::under("-Ofast").of(&command), "-O"),
            "the baseline's -Ofast stands"
        );
    }
}

#[test]
fn fast_math_keeps_nan_checks_and_subnormal_numbers() {
    let source = "
        int main(void) {
            volatile double zero = 0, tiny = 1e-300;
            double nan = zero / zero;
            tiny = tiny * 1e-10;
            return !(nan != nan && tiny > 0);
        }";
    for command in c_compilers() {
        let catalogue = Ask::allowing(&[Class::FastMath]).of(&command);
        assert!(index(&catalogue, "-ffp-contract").is_some(), "fast-math includes rounding");
        assert_unreachable(
            &catalogue,
            "-ffast-math -ffinite-math-only -funsafe-math-optimizations -Ofast",
        );
        let folder = folder(&[("a.c", source)]);
        let words = words(&catalogue, &lever(&catalogue, "fast-math").settings);
        assert!(words.contains(&"-fassociative-math".into()));
        run(folder.path(), &command, &[split("-O3 -Werror a.c -o a"), words].concat());
        run(folder.path(), folder.path().join("a").to_str().unwrap(), &[]);
    }
}

#[test]
fn gfortran_keeps_its_arrays_off_the_stack_and_its_own_matmul() {
    if installed(&["gfortran"]) {
        let catalogue = Ask { languages: vec![Language::Fortran], ..Ask::default() }.of("gfortran");
        assert_eq!(reason(&catalogue, "-fstack-arrays"), "needs --allow semantics");
        assert_eq!(reason(&catalogue, "-fno-frontend-optimize"), "needs --allow rounding");
    }
}

#[test]
fn an_option_of_one_language_is_left_out_when_languages_are_mixed() {
    if installed(&["g++"]) {
        let ask = |languages| Ask { languages, ..Ask::allowing(&[Class::Semantics]) }.of("g++");
        assert!(index(&ask(vec![Language::Cxx]), "-fno-rtti").is_some());
        assert!(
            reason(&ask(vec![Language::C, Language::Cxx]), "-fno-rtti")
                .contains("every file is C++")
        );
    }
}

#[test]
fn rustc_aborts_and_wraps_only_with_permission() {
    let ask =
        Ask { languages: vec![Language::Rust], ..Ask::under("-Copt-level=3 -Coverflow-checks=on") };
    assert_unreachable(&ask.of("rustc"), "-Cpanic=abort -Coverflow-checks=off");
    let allowed =
        reachable(&Ask { allow: vec![Class::Semantics, Class::Unharden], ..ask }.of("rustc"));
    assert!(allowed.contains("-Cpanic=abort") && allowed.contains("-Coverflow-checks=off"));
}

#[test]
fn passes_with_known_wrong_code_need_permission() {
    let llvm = "-enable-dfa-jump-thread -enable-unroll-and-jam -enable-loop-flatten -polly";
    let gcc = gcc().map(|it| (it, Ask::default(), "-fsched2-use-superblocks -fipa-pta"));
    let clang = clang().map(|it| (it, Ask::default(), llvm));
    let rust = Ask { languages: vec![Language::Rust], ..Ask::under("-Copt-level=3") };
    let rustc = ("rustc".into(), rust, "-Cllvm-args=-enable-loop-flatten");
    for (command, ask, options) in gcc.into_iter().chain(clang).chain([rustc]) {
        let catalogue = ask.of(&command);
        assert_unreachable(&catalogue, options);
        let first = &split(options)[0];
        let left_out = catalogue.left_out.iter().find(|it| it.name.ends_with(first)).unwrap();
        assert!(left_out.reason.starts_with("needs --allow experimental: "), "{left_out:?}");
        let allowed = Ask { allow: vec![Class::Experimental], ..ask }.of(&command);
        assert!(reachable(&allowed).contains(first), "{first}");
    }
}
