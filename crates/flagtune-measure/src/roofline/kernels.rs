//! The loops that reach a core's peaks.
//!
//! They are assembly so that the figures do not depend on how flagtune was compiled.

/// The unit of memory that a kernel passes over.
#[derive(Clone, Copy)]
#[repr(C, align(512))]
pub(super) struct Block([f64; 64]);

impl Block {
    /// Not zeros, which take less power to move and multiply.
    pub const FILLED: Self = Self([1.000_000_001; 64]);
}

/// The kernels for one instruction set that this CPU has.
#[derive(Clone, Copy)]
pub(super) struct Kernels {
    pub name: &'static str,
    /// In one round of `arithmetic`.
    pub flops: u64,
    /// Each runs at least one round, or passes over at least one block.
    arithmetic: unsafe fn(*const Block, u64),
    load: unsafe fn(*mut Block, *mut Block, u64),
    update: unsafe fn(*mut Block, *mut Block, u64),
}

impl Kernels {
    /// Does arithmetic in registers.
    pub fn compute(&self, rounds: u64) {
        // SAFETY: `widest` found the instructions, and the kernel reads one block.
        unsafe { (self.arithmetic)(&Block::FILLED, rounds.max(1)) }
    }

    /// Reads all the blocks, `passes` times, and with `writes` stores each back.
    pub fn stream(&self, blocks: &mut [Block], writes: bool, passes: u64) {
        assert!(!blocks.is_empty());
        let (kernel, range) =
            (if writes { self.update } else { self.load }, blocks.as_mut_ptr_range());
        // SAFETY: `widest` found the instructions, and the kernel stays in the range.
        unsafe { kernel(range.start, range.end, passes.max(1)) }
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) fn widest() -> Option<Kernels> {
    use std::arch::{asm, is_x86_feature_detected as has};

    /// `$work` is two operations a lane, with register `\i` as the sum and 14 as the operand.
    macro_rules! kernels {
        ($name:literal, $r:literal, $bytes:literal, $mov:literal, $exit:literal, $chains:literal
         in $list:literal, $work:literal) => {
            Kernels {
                name: $name,
                flops: 2 * $chains * $bytes / 8,
                // SAFETY: the caller's.
                arithmetic: |block, rounds| unsafe {
                    asm!(
                        ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14",
                        concat!($mov, " ", $r, r"\i, [rdi]"),
                        ".endr",
                        ".p2align 6",
                        "2:",
                        concat!(".irp i, ", $list), $work, ".endr",
                        "dec rsi",
                        "jnz 2b",
                        $exit,
                        in("rdi") block, inout("rsi") rounds => _, clobber_abi("C"),
                    )
                },
                load: stream!($bytes, $exit, concat!($mov, " ", $r, r"\i, [rax+\i*", $bytes, "]")),
                update: stream!($bytes, $exit, concat!(
                    $mov, " ", $r, r"\i, [rax+\i*", $bytes, "]\n",
                    $mov, r" [rax+\i*", $bytes, "], ", $r, r"\i"
                )),
            }
        };
    }
    macro_rules! stream {
        ($bytes:literal, $exit:literal, $access:expr) => {
            // SAFETY: the caller's.
            |start, end, passes| unsafe {
                asm!(
                    "2:",
                    "mov rax, rdi",
                    ".p2align 6",
                    "3:",
                    ".irp i, 0,1,2,3,4,5,6,7", $access, ".endr",
                    concat!("add rax, 8*", $bytes),
                    "cmp rax, rsi",
                    "jb 3b",
                    "dec rdx",
                    "jnz 2b",
                    $exit,
                    in("rdi") start, in("rsi") end, inout("rdx") passes => _, out("rax") _,
                    clobber_abi("C"),
                )
            }
        };
    }

    Some(if has!("avx512f") {
        kernels!("AVX-512", "zmm", 64, "vmovapd", "vzeroupper", 12 in "0,1,2,3,4,5,6,7,8,9,10,11",
            r"vfmadd231pd zmm\i, zmm14, zmm14")
    } else if has!("fma") {
        kernels!("AVX with FMA", "ymm", 32, "vmovapd", "vzeroupper",
            12 in "0,1,2,3,4,5,6,7,8,9,10,11", r"vfmadd231pd ymm\i, ymm14, ymm14")
    } else if has!("avx") {
        kernels!("AVX", "ymm", 32, "vmovapd", "vzeroupper", 7 in "0,1,2,3,4,5,6",
            "vaddpd ymm\\i, ymm\\i, ymm14\nvmulpd ymm13, ymm14, ymm14")
    } else {
        kernels!("SSE2", "xmm", 16, "movapd", "", 7 in "0,1,2,3,4,5,6",
            "addpd xmm\\i, xmm14\nmovapd xmm13, xmm14\nmulpd xmm13, xmm14")
    })
}

#[cfg(target_arch = "aarch64")]
pub(super) fn widest() -> Option<Kernels> {
    use std::arch::asm;

    macro_rules! stream {
        ($access:literal) => {
            // SAFETY: the caller's.
            |start, end, passes| unsafe {
                asm!(
                    "2:",
                    "mov x3, x0",
                    "3:",
                    ".irp i, 0,32,64,96,128,160,192,224", $access, ".endr",
                    "add x3, x3, 256",
                    "cmp x3, x1",
                    "b.lo 3b",
                    "subs x2, x2, 1",
                    "b.ne 2b",
                    in("x0") start, in("x1") end, inout("x2") passes => _, out("x3") _,
                    clobber_abi("C"),
                )
            }
        };
    }
    Some(Kernels {
        name: "NEON",
        flops: 2 * 24 * 2,
        // SAFETY: the caller's.
        arithmetic: |block, rounds| unsafe {
            asm!(
                ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24",
                r"ldr q\i, [x0]",
                ".endr",
                "2:",
                ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23",
                r"fmla v\i\().2d, v24.2d, v24.2d",
                ".endr",
                "subs x1, x1, 1",
                "b.ne 2b",
                in("x0") block, inout("x1") rounds => _, clobber_abi("C"),
            )
        },
        load: stream!(r"ldp q0, q1, [x3, \i]"),
        update: stream!("ldp q0, q1, [x3, \\i]\nstp q0, q1, [x3, \\i]"),
    })
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn widest() -> Option<Kernels> {
    None
}
