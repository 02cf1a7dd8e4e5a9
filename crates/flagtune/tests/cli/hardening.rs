//! The answer stops every overflow that the baseline stops.

use flagtune_testkit::{clang, installed};

use crate::support::{Project, SHRINKABLE, rejected};

/// `put` knows its buffer only where it is inlined, and `direct` always does.
fn fortified(call: &str) -> String {
    format!(
        r#"#define _FORTIFY_SOURCE 2
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        char one[16], other[16], third[16];
        static int put(char *to, const char *text, size_t n) {{
            int sum = !{call};
            for (size_t i = 0; i < n; i++) sum = sum * 31 + text[i] % 7;
            return sum + printf("%zu", n) + printf("%d\n", sum);
        }}
        int direct(const char *text, size_t n) {{ char *to = third; return !{call}; }}
        int both(const char *text) {{ return put(one, text, strlen(text)) + put(other, text, strlen(text)); }}"#
    )
}

const CALLER: &str = "int both(const char *), direct(const char *, unsigned long);
    int (*volatile kept)(const char *, unsigned long) = direct;
    __attribute__((constructor)) static void start(int n, char **v) { if (n > 1) both(v[1]); }";

/// Tunes with one option, and builds the baseline and the answer with `flags`.
fn tune_and_build(project: &Project, compiler: &str, option: &str, flags: &str) {
    let summary = project.tune(&format!(
        "*.c --compiler {compiler} --objective size --exclude '*' --include='{option}' --trials 1 \
         -- {flags}"
    ));
    assert_eq!(summary["outcome"], "improved", "{compiler} {option}: {summary}");
    project.shell("flagtune export --format wrapper > cc && chmod +x cc").succeeds();
    let build = format!("{compiler} {flags} *.c -o");
    project.shell(&format!("{build} baseline && ./cc {build} answer")).succeeds();
}

#[test]
fn a_file_that_would_lose_one_check_among_others_is_left_alone_and_the_rest_is_tuned() {
    let Some(clang) = clang().filter(|_| installed(&["gcc"])) else { return };
    let gcc = ("gcc", "-O3 -U_FORTIFY_SOURCE --param=max-inline-insns-auto=200");
    let clang = (clang.as_str(), "-O3 -U_FORTIFY_SOURCE");
    for ((compiler, flags), option, call) in [
        (gcc, "-Os -fno-inline", "memcpy(to, text, n)"),
        (gcc, "-Os -fno-inline", "sprintf(to, \"<%s>\", text)"),
        (gcc, "-Os -fno-inline -flto", "read(0, to, n)"),
        (clang, "-Oz -fno-inline", "strcpy(to, text)"),
        (clang, "-Oz -fno-inline", "snprintf(to, n, \"<%s>\", text)"),
    ] {
        let main = format!("{SHRINKABLE}{CALLER}");
        let project = Project::new(&[("main.c", &main), ("put.c", &fortified(call))]);
        tune_and_build(&project, compiler, option, flags);
        for program in ["baseline", "answer"] {
            project.shell(&format!("./{program} {}", "x".repeat(20))).says("buffer overflow");
        }
    }
}

#[test]
fn checks_in_code_that_the_linker_drops_are_no_loss() {
    let project =
        Project::new(&[("main.c", SHRINKABLE), ("put.c", &fortified("strcpy(to, text)"))]);
    let option = "-ffunction-sections -Wl,--gc-sections";
    tune_and_build(&project, "cc", option, "-O2 -U_FORTIFY_SOURCE");
    assert!(!project.shell("nm answer").stdout.contains("direct"));
    project.shell("flagtune export --format flags").succeeds();
}

#[test]
fn a_check_that_one_file_would_lose_rejects_the_candidate_unless_that_is_allowed() {
    let source = format!("{}{CALLER}{SHRINKABLE}", fortified("strcpy(to, text)"));
    let project = Project::new(&[("a.c", &source)]);
    for (allow, rejections) in [("", 1), ("--allow unharden", 0)] {
        let summary = project.tune(&format!(
            "a.c --objective size --exclude '*' --include=-fno-inline --trials 1 {allow} -- -O3 \
             -U_FORTIFY_SOURCE --param=max-inline-insns-auto=200"
        ));
        assert_eq!(rejected(&summary, "dropped"), rejections, "{summary}");
    }
}

#[test]
fn link_time_optimisation_leaves_a_file_its_stack_protector() {
    if !installed(&["gcc", "make"]) {
        return;
    }
    let fill = "#include <stdio.h>
        int fill(int n) { char line[16]; for (int i = 0; i < n; i++) line[i] = 0; return puts(line); }";
    let main = "int fill(int); int main(int n, char **v) { return fill(n) < 0 || !v; }";
    let makefile = "CFLAGS = -O2 -fno-stack-protector\napp: main.o spare.o fill.o\n\t$(CC) -o $@ $^\n\
                    fill.o: CFLAGS += -fstack-protector-strong\n";
    let spare = SHRINKABLE.replace("main", "spare");
    let project = Project::new(&[
        ("fill.c", fill),
        ("main.c", &main.replace("return", "__builtin_puts(\"on\"); return")),
        ("spare.c", &spare),
        ("Makefile", makefile),
    ]);
    let line =
        "--build make --run ./app --objective size --exclude '*' --include=-flto=1 --trials 1";
    assert_eq!(project.tune(line)["outcome"], "improved");
    project.shell("flagtune export --format wrapper > cc && chmod +x cc && ./cc make").succeeds();
    project.shell("nm app").says("__stack_chk_fail");
}

#[test]
fn another_compiler_gets_the_defences_that_the_baselines_has_built_in() {
    let Some(clang) = clang().filter(|_| installed(&["gcc"])) else { return };
    // Its large alignment makes the other compiler win.
    let script = "#!/bin/sh\nexec gcc -fstack-protector-strong -D_FORTIFY_SOURCE=2 \
                  \"$@\" -O3 -falign-functions=4096";
    let project = Project::new(&[("a.c", SHRINKABLE), ("hardened", script)]);
    project.shell("chmod +x hardened").succeeds();
    project.tune(&format!(
        "a.c --compiler $PWD/hardened --compiler {clang} --objective size --exclude passes --trials 2"
    ));
    let export = project.shell("flagtune export --format wrapper").succeeds();
    export.says("-fstack-protector-strong").says("-D_FORTIFY_SOURCE=2");
}
