//! The options for AArch64, on cross compilers, with the programs run under QEMU.

use flagtune_testkit::folder;

use super::accepted::{NUMERIC, rounds};
use super::*;

const GCC: &str = "aarch64-linux-gnu-gcc";

/// With SVE, so that its options act. Without fused products, which the compiler chooses freely.
const BASELINE: &str = "-O3 -mcpu=neoverse-v1 -ffp-contract=off -Werror";

/// Checks that these words are searched, and that no value changes what a program prints.
fn check(command: &str, expected: &str) -> Catalogue {
    let catalogue = Ask::under(BASELINE).of(command);
    let reachable = reachable(&catalogue);
    for word in split(expected) {
        assert!(reachable.contains(&word), "{command} is not given {word}");
    }
    assert!(!reachable.iter().any(|word| word.contains("x86") || word.contains("skylake")));
    assert!(!lever(&catalogue, "no scalable vectors").settings.is_empty());

    let folder = folder(&[("a.c", NUMERIC)]);
    let answer = |words: Vec<String>| {
        run(folder.path(), command, &[split(BASELINE), words.clone(), split("-c a.c")].concat());
        run(folder.path(), command, &[split(BASELINE), words, split("-w -static a.o")].concat());
        run(folder.path(), "qemu-aarch64", &split("./a.out")).stdout
    };
    let expected = answer(Vec::new());
    for settings in rounds(&catalogue) {
        let words = words(&catalogue, &settings);
        assert_eq!(answer(words.clone()), expected, "{words:?}");
    }
    catalogue
}

#[test]
fn gcc_is_given_the_architectures_own_options_and_none_that_changes_a_result() {
    if installed(&[GCC, "qemu-aarch64"]) {
        let expected =
            "-mtune=neoverse-n1 -mno-outline-atomics --param=aarch64-vect-unroll-limit=8";
        let catalogue = check(GCC, expected);
        assert_no_unknown_option(GCC, &catalogue);
        assert!(reason(&catalogue, "-mlow-precision-div").contains("digits"));
        assert!(reason(&catalogue, "-msve-vector-bits").contains("wrong results"));
    }
}

#[test]
fn clang_is_given_the_architectures_own_options_and_none_that_changes_a_result() {
    let Some(clang) = clang().filter(|_| installed(&[GCC, "qemu-aarch64"])) else { return };
    let (_folder, command) =
        caching::wrapper(&format!("exec {clang} --target=aarch64-linux-gnu \"$@\""));
    check(
        &command,
        "-mtune=neoverse-n1 -mno-outline-atomics -scalable-vectorization=off \
         -aarch64-enable-ccmp=false -aarch64-enable-ldst-opt=false",
    );
}
