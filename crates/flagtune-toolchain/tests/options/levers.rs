//! The big moves, and the instruction set among them.

use super::*;

#[test]
fn levers_start_with_native_and_end_with_lto() {
    for command in c_compilers() {
        let catalogue = Ask::default().of(&command);
        let (first, last) = (&catalogue.levers[0], catalogue.levers.last().unwrap());
        assert_eq!((&*first.name, &*last.name, last.late), ("native + unroll", "lto", true));
        assert!(catalogue.levers.len() >= 10);
        let flags = catalogue.flags(&first.settings);
        assert!(!flags.program.is_empty() && !flags.program.concat().contains("native"));
        assert!(catalogue.knobs.iter().all(|knob| !knob.whole_program || knob.weight == 0.0));
    }
}

#[test]
fn each_allowed_class_has_a_lever_ahead_of_the_others() {
    for command in c_compilers() {
        for class in Class::OPTIONAL.into_iter().filter(|class| {
            ![Class::Pgo, Class::Allocator, Class::Static, Class::Layout, Class::Threads]
                .contains(class)
        }) {
            assert_eq!(Ask::allowing(&[class]).of(&command).levers[0].name, class.to_string());
        }
    }
}

#[test]
fn an_option_of_llvm_that_the_baseline_turns_off_stays_off() {
    let Some(clang) = clang() else { return };
    let jam = |baseline| {
        let ask = Ask { baselines: vec![baseline], ..Ask::allowing(&[Class::Experimental]) };
        ask.of(&clang).settings("-mllvm -enable-unroll-and-jam")
    };
    assert_eq!((jam("-O3").len(), jam("-O3 -mllvm -allow-unroll-and-jam=false").len()), (1, 0));
}

#[test]
fn size_has_levers_of_its_own() {
    for command in c_compilers() {
        let catalogue = Ask { goal: Goal::Size, ..Ask::default() }.of(&command);
        assert!(["-Os", "-Oz"].contains(&&*words(&catalogue, &catalogue.levers[0].settings)[0]));
        let sections = catalogue.flags(&lever(&catalogue, "unused sections").settings);
        assert_eq!(
            sections.program,
            split("-ffunction-sections -fdata-sections -Wl,--gc-sections")
        );
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_instruction_set_stays_when_it_is_portable_or_named() {
    for command in c_compilers() {
        let portable = Ask { portable: true, ..Ask::default() }.of(&command);
        assert!(reason(&portable, "-march").contains("--portable"));
        assert!(portable.levers.iter().all(|lever| !lever.name.contains("native")));
        assert!(index(&portable, "-mtune").is_some());
        let named = Ask::under("-O3 -march=x86-64-v2").of(&command);
        assert_eq!(reason(&named, "-march"), "the baseline's -march=x86-64-v2 stands");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn native_contracts_only_with_permission() {
    if !is_x86_feature_detected!("fma") {
        return flagtune_testkit::skip("this processor has no fused multiply-add");
    }
    let has = |words: &[String], word: &str| words.iter().any(|own| own == word);
    for command in c_compilers() {
        let kinds = |ask: Ask| {
            let catalogue = ask.of(&command);
            let march = &catalogue.knobs[index(&catalogue, "-march").unwrap()];
            let choices = values(march).into_iter().map(|value| march.values.words(value));
            choices
                .map(|w| (has(&w, "-mno-fma"), has(&w, "-ffp-contract=off")))
                .collect::<BTreeSet<_>>()
        };
        let (unfused, pinned, free) = ((true, false), (false, true), (false, false));
        assert_eq!(kinds(Ask::default()), [unfused, pinned].into());
        assert_eq!(kinds(Ask::allowing(&[Class::Rounding])), [unfused, free].into());
        assert_eq!(kinds(Ask::under("-O3 -ffp-contract=fast")), [unfused].into());
    }
}

#[test]
fn flags_are_read_as_settings_only_where_they_may_be_tried() {
    let Some(gcc) = gcc() else { return };
    let catalogue = Ask { portable: true, ..Ask::under("-O2 -fno-tracer") }.of(&gcc);
    let read = |text| words(&catalogue, &Vec::from_iter(catalogue.settings(text)));
    assert_eq!(
        read("-O3 -march=native -ftracer -ffast-math -fno-gcse -fmade-up"),
        ["-O3", "-fno-gcse"]
    );
    assert_eq!(read("-O3 --param max-unswitch-insns=99 -O2"), ["--param=max-unswitch-insns=99"]);
    assert_eq!(catalogue.beyond_baseline("-O3 -ftracer -fgcse"), "-O3 -fgcse");
}
