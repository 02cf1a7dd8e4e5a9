//! Images and their functions.

use std::io::ErrorKind;
use std::{env, fs};

use flagtune_measure::{Census, Fault, Image, Landmarks, Traced, functions};
use flagtune_testkit::{clang, folder, installed, skip};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::{shell_in, succeed};

const PROGRAM: &str = r#"
    #ifndef WORD
    #define WORD "word"
    #endif
    int data[100] = {1}, zeroes[1000];
    const char *word = WORD;
    __attribute__((noinline)) static int helper(int n) { return data[n] + zeroes[n]; }
    int main(int n, char **args) { return helper(n); }
"#;

/// The image that `command` builds from `source`, which is in the file `name`.
fn image(name: &str, source: &str, command: &str) -> Image {
    let folder = folder(&[(name, source)]);
    succeed(&shell_in(&folder, command));
    Image::read(&folder.path().join("a.out")).unwrap()
}

/// Each fused instruction must count, and none of the others.
fn assert_counts(link: &str, preamble: &str, fused: &str, others: &str) {
    let count = |body| {
        let source = format!("{preamble}\n.globl _start\n_start:\n{body}\n");
        image("a.s", &source, &format!("{link} -nostdlib -static a.s")).fused_multiply_adds
    };
    assert_eq!((count(fused), count(others)), (fused.split(';').count(), 0), "{link}");
}

#[test]
fn the_hash_follows_code_and_data_and_nothing_else() {
    let hash = |command| image("a.c", PROGRAM, command).code;
    let plain = hash("cc -O1 a.c -Wl,--build-id=0x01234567");
    assert_eq!(plain, hash("cc -O1 a.c -Wl,--build-id=0x76543210"));
    assert_eq!(plain, hash("cc -O1 -g a.c -Wl,--build-id=0x01234567 && strip a.out"));
    assert_ne!(plain, hash("cc -O0 a.c -Wl,--build-id=0x01234567"));
    assert_ne!(plain, hash("cc -O1 a.c -Wl,--build-id=0x01234567 -DWORD='\"ward\"'"));
}

#[test]
fn static_programs_and_shared_libraries_keep_their_hash_when_stripped() {
    for command in ["cc -static a.c", "cc -shared -fPIC a.c"] {
        let stripped = image("a.c", PROGRAM, &format!("{command} && strip a.out"));
        assert_eq!(image("a.c", PROGRAM, command).code, stripped.code, "{command}");
    }
}

#[test]
fn sizes_agree_with_binutils() {
    let folder = folder(&[("a.c", PROGRAM)]);
    let table =
        String::from_utf8(succeed(&shell_in(&folder, "cc a.c && size a.out")).stdout).unwrap();
    let sizes: Vec<u64> = table.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let image = Image::read(&folder.path().join("a.out")).unwrap();
    assert_eq!((image.flash, image.ram), (sizes[0] + sizes[1], sizes[1] + sizes[2]));
    assert!(image.sections[".bss"] >= 4000 && !image.sections.contains_key(".symtab"));
    assert!(image.runs_here);
}

#[test]
fn fused_instructions_are_counted_on_x86() {
    if env::consts::ARCH != "x86_64" {
        return skip("the assembler is not for x86-64");
    }
    let fused = "vfmadd231sd %xmm0,%xmm1,%xmm2; vfnmsub132ps (%rax),%ymm1,%ymm2; \
        vfmaddsub213pd %ymm0,%ymm1,%ymm2; vfmsubadd132pd %zmm0,%zmm1,%zmm2; \
        vfnmaddsd %xmm0,%xmm1,%xmm2,%xmm3";
    // The constant holds the bytes of the first fused instruction.
    let others = "vmulsd %xmm0,%xmm1,%xmm2; vpmaddwd %ymm0,%ymm1,%ymm2; movabs $0xd0b9f1e2c4,%rax";
    assert_counts("cc", "", fused, others);
}

#[test]
fn fused_instructions_are_counted_on_aarch64() {
    let Some(clang) = clang() else { return };
    let fused = "fmadd d0,d1,d2,d3; fnmsub s0,s1,s2,s3; fmla v0.2d,v1.2d,v2.2d; \
        fmls v0.4s,v1.4s,v2.4s; fmla v0.8h,v1.8h,v2.8h; fmls v0.4s,v1.4s,v2.s[3]; \
        fmla d0,d1,v2.d[1]; fcmla v0.2d,v1.2d,v2.2d,#90; fcmla v0.4s,v1.4s,v2.s[1],#270; \
        fmla z0.d,p0/m,z1.d,z2.d; fnmsb z0.s,p0/m,z1.s,z2.s; fmls z0.s,z1.s,z2.s[1]; \
        fcmla z0.d,p0/m,z1.d,z2.d,#90; fcmla z0.s,z1.s,z2.s[1],#90";
    let others = "fmul d0,d1,d2; madd x0,x1,x2,x3; fadd v0.2d,v1.2d,v2.2d; mla v0.4s,v1.4s,v2.4s; \
        fmul v0.4s,v1.4s,v2.s[3]; fmov v0.2d,#1.0; fmov v0.4s,#1.0; fcadd v0.2d,v1.2d,v2.2d,#90; \
        movi v0.4s,#0; sshr v0.4s,v1.4s,#1; ssra v0.4s,v1.4s,#1; shl v0.4s,v1.4s,#3; shl d0,d1,#3; \
        usra v0.4s,v1.4s,#1; sli v0.4s,v1.4s,#1; bic v0.4s,#1; orr v0.4s,#1; \
        fmul z0.d,z1.d,z2.d; fadd z0.d,p0/m,z0.d,z1.d; fmul z0.s,z1.s,z2.s[1]";
    let link = format!("{clang} --target=aarch64-linux-gnu -march=armv8.3-a+sve+fp16 -fuse-ld=lld");
    assert_counts(&link, "", fused, others);
}

#[test]
fn fused_instructions_are_counted_on_arm_but_constants_among_them_are_not() {
    if !installed(&["arm-none-eabi-gcc"]) {
        return;
    }
    let fused = "vfma.f32 s0,s1,s2; vfms.f64 d0,d1,d2; vfnma.f32 s0,s1,s2; vfnms.f64 d0,d1,d2; \
        vfma.f32 q0,q1,q2; vfms.f32 d0,d1,d2";
    let others = "vmla.f32 s0,s1,s2; nop; vmul.f64 d0,d1,d2; vdiv.f32 s0,s1,s2; vmla.f32 q0,q1,q2; \
        vmov.f32 s0,s1; vdup.32 q0,r0; .align 2; .word 0xeea00a81, 0x0a81eea0";
    for set in [".arm", ".thumb"] {
        let link = "arm-none-eabi-gcc -march=armv7-a -mfpu=neon-vfpv4 -mfloat-abi=hard";
        assert_counts(link, &format!(".syntax unified\n{set}"), fused, others);
    }
    let firmware = image("a.c", PROGRAM, "arm-none-eabi-gcc -nostdlib -e main a.c");
    assert_eq!(firmware.runs_here, env::consts::ARCH == "arm");
}

#[test]
fn vector_functions_are_listed_but_guard_variables_are_not() {
    let source = "extern int _ZGVZ4mainE1x, _ZGVN1A1xE; void _ZGVdN4v_sin(void);
        int f(void) { _ZGVdN4v_sin(); return _ZGVZ4mainE1x + _ZGVN1A1xE; }";
    for command in ["cc -shared -fPIC a.c", "cc -shared -fPIC -s a.c"] {
        assert_eq!(image("a.c", source, command).vector_math, ["_ZGVdN4v_sin".to_owned()].into());
    }
}

#[test]
fn functions_point_at_their_code_in_objects_and_images() {
    let marked =
        r#"__attribute__((used)) static void marked(void) { __asm__(".ascii \"MARK\""); }"#;
    let folder = folder(&[("a.c", PROGRAM), ("b.c", marked)]);
    succeed(&shell_in(&folder, "cc -c -ffunction-sections b.c && cc -no-pie a.c b.o"));
    for file in ["b.o", "a.out"].map(|name| folder.path().join(name)) {
        let listed = functions(&file).unwrap();
        assert!(listed.is_sorted_by_key(|function| function.file_offset));
        let marked = listed.iter().find(|function| function.name == "marked").unwrap();
        assert_eq!((marked.local, marked.source.as_deref()), (true, Some("b.c")));
        let code = &fs::read(file).unwrap()[marked.file_offset as usize..][..marked.size as usize];
        assert!(code.windows(4).any(|bytes| bytes == b"MARK"));
    }
    let listed = functions(&folder.path().join("a.out")).unwrap();
    let main = listed.iter().find(|function| function.name == "main").unwrap();
    assert_eq!((main.local, &main.source), (false, &None));
}

#[test]
fn what_is_not_a_linked_image_is_invalid_data() {
    let folder = folder(&[("a.c", PROGRAM), ("empty", "")]);
    succeed(&shell_in(&folder, "cc -c a.c && cc a.o && head -c 2000 a.out >cut && mkfifo pipe"));
    for name in ["a.c", "a.o", "cut", "empty", "pipe", "."] {
        let error = Image::read(&folder.path().join(name)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData, "{error}");
    }
    assert_eq!(Image::read(&folder.path().join("none")).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_damaged_image_is_read_or_refused_without_a_panic() {
    let folder = folder(&[("a.c", PROGRAM)]);
    succeed(&shell_in(&folder, "cc a.c"));
    let path = folder.path().join("a.out");
    let intact = fs::read(&path).unwrap();
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    let damage = vec((any::<Index>(), any::<u8>()), 1..200);
    let result = TestRunner::new(config).run(&damage, |damage| {
        let mut bytes = intact.clone();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        fs::write(&path, bytes).unwrap();
        for error in [Image::read(&path).err(), functions(&path).err()].into_iter().flatten() {
            prop_assert_eq!(error.kind(), ErrorKind::InvalidData);
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn firmware_whose_own_handler_gave_way_to_the_weak_default_lacks_a_landmark() {
    let start = "__attribute__((weak)) void tick(void) { for (;;); } void _start(void) { tick(); }";
    let folder = folder(&[("start.c", start), ("own.c", "void tick(void) {}")]);
    let link = "cc -nostdlib -static start.c";
    succeed(&shell_in(&folder, &format!("{link} own.c -o whole && {link} -o default")));
    let landmarks = Landmarks::of(&folder.path().join("whole"), []).unwrap();
    let missing = |name| landmarks.missing_from(&folder.path().join(name)).unwrap();
    assert_eq!(missing("whole"), None);
    assert_eq!(missing("default").unwrap(), "the program's own `tick`");
}

#[test]
fn a_weaker_check_and_a_lost_call_show_on_each_decoded_architecture() {
    let Some(clang) = clang().filter(|_| installed(&["ld.lld-19"])) else { return };
    let source = "void __memcpy_chk(void *, void *, long, long); double cbrt(double);
        double f(void *to, void *from, long n) { __memcpy_chk(to, from, n, SIZE); return ROOT; }";
    let folder = folder(&[("a.c", source)]);
    for target in ["x86_64-linux-gnu -Oz", "x86_64-linux-gnu -fno-plt", "aarch64-linux-gnu"] {
        let traced = |size: i32, root: &str| {
            let name = format!("{size}{}.so", root.len());
            let flags = "-g1 -w -fno-builtin -nostdlib -shared -fPIC --ld-path=ld.lld-19";
            let macros = format!("-DSIZE={size} '-DROOT={root}'");
            let line = format!("{clang} -O2 --target={target} {flags} {macros} a.c -o ./{name}");
            succeed(&shell_in(&folder, &line));
            Traced::of(Census::read([&*folder.path().join(name)]).unwrap()).unwrap()
        };
        let baseline = traced(16, "cbrt(n)");
        let faults = |size, root| {
            let changes = traced(size, root).changes_since(&baseline, true);
            // A lost call shows both by its line and by its name.
            let mut faults = Vec::from_iter(changes.iter().map(|it| it.fault));
            faults.dedup();
            faults
        };
        assert_eq!(faults(8, "cbrt(n)"), [], "{target}");
        assert_eq!(faults(32, "cbrt(n)"), [Fault::Check], "{target}");
        assert_eq!(faults(-1, "cbrt(n)"), [Fault::Check], "{target}");
        assert_eq!(faults(16, "1"), [Fault::Rounding], "{target}");
    }
}
