//! `--include` and `--exclude`.

use super::*;

#[test]
fn an_included_flag_becomes_a_knob_and_a_lever() {
    for command in c_compilers() {
        let include = vec!["-DNAME='a b'", "-DNAME=c", "-fshort-enums", "-falign-loops=128"];
        let catalogue = Ask { include, ..Ask::default() }.of(&command);
        for (text, word) in [
            ("-DNAME='a b'", "-DNAME=a b"),
            ("-DNAME=c", "-DNAME=c"),
            ("-fshort-enums", "-fshort-enums"),
        ] {
            assert_eq!(catalogue.flags(&lever(&catalogue, text).settings).program, [word]);
        }
        assert!(catalogue.left_out.iter().all(|left_out| left_out.name != "-fshort-enums"));
        let reachable = reachable(&catalogue);
        assert!(reachable.contains("-falign-loops=128") && reachable.contains("-falign-loops=32"));
        let names: BTreeSet<_> = catalogue.knobs.iter().map(|knob| &knob.name).collect();
        assert_eq!(names.len(), catalogue.knobs.len());
    }
}

#[test]
fn a_left_out_param_comes_back_with_a_range_around_its_default() {
    let Some(gcc) = gcc() else { return };
    let catalogue = Ask { include: vec!["--param=max-cse-insns"], ..Ask::default() }.of(&gcc);
    let knob = &catalogue.knobs[index(&catalogue, "--param=max-cse-insns").unwrap()];
    assert!(matches!(knob.values, Values::Integer { low: 100, default: 1000, high: 10_000, .. }));
}

#[test]
fn a_flag_that_cannot_be_included_is_an_error_in_the_compilers_words() {
    for command in c_compilers() {
        let error = |flag| {
            Ask { include: vec![flag], ..Ask::default() }.attempt(&command).unwrap_err().to_string()
        };
        let message = error("-fno-such-thing");
        assert!(
            message.contains("--include -fno-such-thing") && message.contains("error: un"),
            "{message}"
        );
        assert!(error("funroll-loops").contains("with its dash"));
    }
}

#[test]
fn an_exclusion_matches_either_polarity_and_single_values() {
    let Some(gcc) = gcc() else { return };
    let exclude =
        vec!["-fno-gcse", "-fno-tracer", "-falign-loops=64", "max-inline-*", "-funroll-loops"];
    let catalogue = Ask { exclude, ..Ask::default() }.of(&gcc);
    for name in ["-fgcse", "-ftracer", "--param=max-inline-insns-auto", "--param=max-unroll-times"]
    {
        assert_eq!(reason(&catalogue, name), "matches --exclude");
    }
    let reachable = reachable(&catalogue);
    assert!(reachable.contains("-falign-loops=32") && !reachable.contains("-falign-loops=64"));
    assert!(
        catalogue.levers.iter().all(|lever| !["traces", "native + unroll"].contains(&&*lever.name))
    );
}

#[test]
fn excluding_polly_takes_its_options_along() {
    let Some(clang) = clang() else { return };
    let catalogue =
        Ask { exclude: vec!["-polly"], ..Ask::allowing(&[Class::Experimental]) }.of(&clang);
    assert!(reachable(&catalogue).iter().all(|word| !word.contains("polly")));
    assert!(catalogue.levers.iter().all(|lever| !lever.name.contains("polly")));
}

#[test]
fn an_inclusion_outranks_an_exclusion() {
    let Some(gcc) = gcc() else { return };
    let catalogue =
        Ask { include: vec!["-funroll-loops", "-O1"], exclude: vec!["*"], ..Ask::default() }
            .of(&gcc);
    assert_eq!(words(&catalogue, &[(0, 1), (1, 1)]), ["-O1", "-funroll-loops"]);
    assert_eq!(catalogue.knobs.len(), 2);
}

#[test]
fn an_exclusion_that_matches_nothing_is_named() {
    let Some(gcc) = gcc() else { return };
    let exclude = vec!["-funrol-loops", "-fno-unroll-*", "-falign-loops=32", "-ffast-math", "-O2"];
    assert_eq!(Ask { exclude, ..Ask::default() }.of(&gcc).idle_exclusions, ["-funrol-loops"]);
}
