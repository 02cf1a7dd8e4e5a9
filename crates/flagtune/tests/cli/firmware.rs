//! Images for a microcontroller, which shrink the most by losing what only the hardware reads.

use flagtune_testkit::installed;

use crate::support::{Project, rejected};

const PROGRAM: &str = r#"
volatile int port[64];
int unused(int n) { return port[n] * port[n + 1] + port[n + 2]; }
void tick(void) { port[0]++; }
void reset(void) { for (;;) for (int i = 0; i < 12; i++) port[i] = i; }
__attribute__((section(".vectors") KEPT))
void (*const vectors[64])(void) = {(void *)0x20001000, reset, tick};
"#;

const OWN_SECTION: &str = ".vectors : { *(.vectors) } .text : { *(.text*) }";
const INSIDE_TEXT: &str = ".text : { KEEP(*(.vectors)) *(.text*) }";

/// Tunes a firmware, and returns the summary and the answer's flags, whose image must be whole.
fn tune(sections: &str, flags: &str) -> (serde_json::Value, String) {
    let script = format!(
        "ENTRY(reset) SECTIONS {{ . = 0x8000000; {sections} . = 0x20000000; .bss : {{ *(.bss*) }} }}"
    );
    let project = Project::new(&[("main.c", PROGRAM), ("link.ld", &script)]);
    let build = format!(
        "arm-none-eabi-gcc -mcpu=cortex-m3 -O3 -nostdlib -Tlink.ld {flags} main.c -o app.elf"
    );
    let summary = project.tune(&format!("--build '{build}' --objective size --trials 3 --jobs 1"));
    assert_eq!(summary["outcome"], "improved", "{summary}");
    let answer = project.shell("flagtune export --format flags").succeeds().stdout;
    let size = project.shell(&format!(
        "{build} {} && arm-none-eabi-objcopy -O binary app.elf app.bin && wc -c < app.bin",
        answer.trim()
    ));
    assert!(size.succeeds().stdout.trim().parse::<usize>().unwrap() > 256, "{answer}");
    (summary, answer)
}

#[test]
fn a_vector_table_in_its_own_section_is_never_collected() {
    if installed(&["arm-none-eabi-gcc"]) {
        let (summary, _) = tune(OWN_SECTION, "-DKEPT=");
        assert!(rejected(&summary, "dropped") > 0, "{summary}");
    }
}

#[test]
fn a_vector_table_inside_the_code_is_never_optimised_away_even_if_stripped() {
    if installed(&["arm-none-eabi-gcc"]) {
        for flags in ["-DKEPT=", "-DKEPT= -s"] {
            let (_, answer) = tune(INSIDE_TEXT, flags);
            assert!(answer.contains("--gc-sections") && !answer.contains("-flto"), "{answer}");
        }
    }
}

#[test]
fn a_vector_table_that_is_marked_as_used_leaves_every_option_open() {
    if installed(&["arm-none-eabi-gcc"]) {
        let (summary, answer) = tune(INSIDE_TEXT, "-DKEPT=,used");
        assert_eq!(rejected(&summary, "dropped"), 0, "{summary}");
        assert!(answer.contains("--gc-sections") || answer.contains("-flto"), "{answer}");
    }
}
