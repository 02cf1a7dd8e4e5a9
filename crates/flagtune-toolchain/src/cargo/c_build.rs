//! What a delta comes to for the C and C++ of build scripts.
//!
//! That code follows the settings that mean the same to every compiler: the level, the instruction
//! set, line tables and the profile. A delta may also name another compiler for it.

use std::collections::{BTreeMap, BTreeSet};

use flagtune_measure::Supervisor;

use super::c_code::{ANY_PROCESSOR, OWN_CHOICES};
use super::c_profile;
use crate::build::exceptions::Hold;
use crate::build::profile::{C_FOLDER, FOLDER_VARIABLE, MERGED, Phase, TRAIN_VARIABLE};
use crate::build::substitute::{double_quote, quote, quote_all};
use crate::compiler::{CRoute, CTuning, Counting};
use crate::options::spelling;
use crate::{Compiler, Delta, Family, Language};

/// x86-64-v3 and v2 as every GCC and Clang spells them, less fused multiply-add.
const AVX2: [&str; 4] = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"];
const SSE4: [&str; 2] = ["-msse4.2", "-mpopcnt"];

/// How those of a delta's flags begin that rustc never sees. They name another compiler's drivers,
/// what makes its profile, and its further flags.
const CC: &str = "--c-compiler=";
const CXX: &str = "--c++-compiler=";
const GCC_PROFILE: &str = "--c-profile-by-gcc=";
const CLANG_PROFILE: &str = "--c-profile-by-llvm=";
const C_FLAG: &str = "--c-flag=";

/// The guard gives this to a program in which Clang could fold a product.
const NO_CONTRACTION: &str = "-ffp-contract=off";

/// The flags of a Cargo project's delta that have `other` compile its C and C++, with `more` flags.
pub fn c_compiler_flags(
    other: &Compiler,
    more: &[String],
    rustc: &Compiler,
    supervisor: &Supervisor,
) -> Vec<String> {
    let driver = |(prefix, language)| Some(format!("{prefix}{}", other.driver(language).ok()?));
    let drivers = [(CC, Language::C), (CXX, Language::Cxx)].into_iter().filter_map(driver);
    let profile = c_profile::counting(other, rustc, supervisor).map(|counting| match counting {
        Counting::Gcc(gcc) => format!("{GCC_PROFILE}{gcc}"),
        Counting::Clang(merger) => format!("{CLANG_PROFILE}{merger}"),
    });
    // Each compiler has warnings of its own, and its own ideas of which products to fuse.
    let more = more.iter().map(String::as_str).chain(["-Wno-error", NO_CONTRACTION]);
    drivers.chain(profile).chain(more.map(|flag| format!("{C_FLAG}{flag}"))).collect()
}

/// Whether a flag of a delta is for build scripts alone.
pub(super) fn is_for_c(flag: &str) -> bool {
    flag == NO_CONTRACTION
        || [CC, CXX, GCC_PROFILE, CLANG_PROFILE, C_FLAG].iter().any(|it| flag.starts_with(it))
}

pub(super) struct CBuild {
    pub flags: Vec<String>,
    /// Present if it is built with a profile.
    pub counting: Option<Counting>,
    /// Whether the counters of that profile must be atomic.
    has_threads: bool,
    /// The C and C++ drivers that replace the build's own.
    drivers: Option<[String; 2]>,
    /// The units that the delta leaves alone.
    held: BTreeSet<String>,
    /// The baseline's level for those, and for the units with choices of their own.
    levels: BTreeMap<String, String>,
    /// The names and the hold of the scripts on `PATH`; `None` where `CFLAGS` can say it all.
    stand_ins: Option<(BTreeSet<String>, Hold)>,
}

impl CBuild {
    /// `flags` has the baseline's too. `None` if nothing changes for that code.
    pub fn new(tuning: &CTuning, delta: &Delta, flags: &[String]) -> Option<Self> {
        let values = |prefix: &'static str| {
            flags.iter().filter_map(move |it| it.strip_prefix(prefix)).map(String::from)
        };
        let drivers = values(CC).next().map(|c| [c.clone(), values(CXX).next().unwrap_or(c)]);
        let counting = match drivers {
            Some(_) => values(GCC_PROFILE)
                .map(Counting::Gcc)
                .chain(values(CLANG_PROFILE).map(Counting::Clang))
                .next(),
            None => tuning.compiler.as_ref().and_then(|own| own.counting.clone()),
        };
        let counting = counting.filter(|_| delta.pgo);
        let needs_scripts = counting.is_some() || drivers.is_some() || !delta.held.is_empty();
        let stand_ins = match (&tuning.route, &tuning.compiler) {
            (CRoute::Path { names, hold }, _) => Some((names.clone(), hold.clone())),
            (CRoute::Variables, _) if !needs_scripts => None,
            // Without scripts, the only way to leave one file alone is to leave them all.
            (CRoute::Variables, own) => {
                own.as_ref().map(|it| Some((it.names.clone(), it.hold.clone())))?
            }
        };
        let has_threads = flags.iter().any(|flag| flag.contains("atomic-counter-update"));
        let mut levels = tuning.levels.clone();
        levels.retain(|unit, _| delta.held.contains(unit) || tuning.own_choices.contains(unit));
        let mut for_rustc = flags.iter().chain(delta.files.values().flatten());
        let restores_levels = !levels.is_empty() && for_rustc.any(|it| it.contains("opt-level"));
        let flags = translated(tuning, flags).into_iter().chain(values(C_FLAG));
        let flags = Vec::from_iter(flags.filter(|_| !tuning.is_all_left_alone));
        let held = delta.held.clone();
        (!flags.is_empty() || counting.is_some() || restores_levels).then_some(Self {
            flags,
            counting,
            has_threads,
            drivers,
            held,
            levels,
            stand_ins,
        })
    }

    pub fn is_on_path(&self) -> bool {
        self.stand_ins.is_some()
    }

    /// A rustflag that tells it from any other. Cargo runs a build script again when rustflags
    /// change, whatever the script says it reads.
    pub fn marker(&self) -> String {
        let drivers = self.drivers.iter().map(|[c, _]| c);
        let words = drivers.chain(&self.flags).chain(&self.held).map(String::as_str);
        format!("--cfg=flagtune_c={:?}", String::from_iter(words))
    }

    /// The assignments to put before a Cargo command, which may use `$compilers` and `$profile`.
    pub fn variables(&self, phase: Option<Phase>) -> String {
        let profile = self.counting.as_ref().map(|_| match phase {
            Some(Phase::Generate) => format!("{TRAIN_VARIABLE}=1 {FOLDER_VARIABLE}=\"$profile\" "),
            Some(Phase::Use) => format!("{TRAIN_VARIABLE}= {FOLDER_VARIABLE}=\"$profile\" "),
            None => format!("{TRAIN_VARIABLE}= {FOLDER_VARIABLE}= "),
        });
        let path = if self.is_on_path() { "PATH=\"$compilers:$PATH\" " } else { "" };
        profile.unwrap_or_default() + path
    }

    /// Shell that fills the folder `$compilers` with scripts that stand in for the compiler.
    pub fn preparation(&self) -> Option<String> {
        let (names, hold) = self.stand_ins.as_ref()?;
        Some(format!(
            r#"compilers=${{CARGO_TARGET_DIR:-$PWD/target}}/flagtune-bin && mkdir -p "$compilers"
for name in {}; do
real=$(command -v "$name") && [ "$real" != "$compilers/$name" ] || continue
ln -sf "$real" "$compilers/$name.real" && cat > "$compilers/$name" <<'END_OF_STAND_IN'
{}END_OF_STAND_IN
chmod +x "$compilers/$name"
done"#,
            quote_all(&Vec::from_iter(names.iter().cloned())),
            self.stand_in(hold),
        ))
    }

    fn stand_in(&self, hold: &Hold) -> String {
        const LEAVE: &str = r#"exec "$own" "$@""#;
        let compiler = match &self.drivers {
            Some([c, cxx]) => {
                format!("{}; case ${{0##*/}} in *++*) compiler={} ;; esac;", quote(c), quote(cxx))
            }
            None => "$own".into(),
        };
        let held = self
            .held
            .iter()
            .map(|unit| format!("[ \"$unit\" = {} ] && is_held=yes\n", double_quote(unit)));
        let levels = self.levels.iter().map(|(unit, level)| {
            format!("    [ \"$unit\" = {} ] && {LEAVE} {}\n", double_quote(unit), quote(level))
        });
        let link = match self.counting {
            Some(_) => format!(r#""$compiler" "$@" -fprofile-generate="${FOLDER_VARIABLE}""#),
            None => r#""$own" "$@""#.into(),
        };
        include_str!("stand_in.sh")
            .replace("@ANY_PROCESSOR@", ANY_PROCESSOR)
            .replace("@OWN_CHOICES@", &OWN_CHOICES.map(|it| format!("{it}*")).join(" | "))
            .replace("@LINK@", &link)
            .replace("@PROFILE@\n", &self.profile_flags().unwrap_or_default())
            .replace("@COMPILER@", &compiler)
            .replace("@FLAGS@", &quote_all(&self.flags))
            .replace("@HOLD@", &hold.in_shell(LEAVE))
            .replace("@HELD@\n", &String::from_iter(held))
            .replace("@LEVELS@\n", &String::from_iter(levels))
    }

    /// Shell that adds the flags for training on `$source`, or for using its profile.
    fn profile_flags(&self) -> Option<String> {
        let family = self.counting.as_ref()?.family();
        let [generate, mut using] = [Phase::Generate, Phase::Use]
            .map(|it| it.companions(family, &Delta::default()).join(" "));
        let counters = if self.has_threads { "atomic" } else { "single" };
        let (naming, written_to, counts) = match family {
            Family::Gcc => {
                using += " -Wno-missing-profile";
                (GCC_NAMING, "$counts".into(), "$counts/for-$name.gcda".to_owned())
            }
            // It shares the file that the Rust writes.
            _ => ("", format!("${FOLDER_VARIABLE}"), format!("$counts/{MERGED}")),
        };
        Some(format!(
            r#"counts=${FOLDER_VARIABLE}/{C_FOLDER}
{naming}if [ "${TRAIN_VARIABLE}" ]; then
    set -- "$@" -fprofile-generate="{written_to}" -fprofile-update={counters} {generate}
elif [ "${FOLDER_VARIABLE}" ] && [ -e "{counts}" ]; then
    set -- "$@" -fprofile-use="$counts" {using}
fi
"#
        ))
    }
}

/// Has GCC name a source's counts by its package and its path in that, which a clone has too.
const GCC_NAMING: &str = r##"top=$CARGO_MANIFEST_DIR counts=$counts/$CARGO_PKG_NAME
case $(realpath -m -- "$source") in "$(realpath -m -- "$OUT_DIR")"/*) top=$OUT_DIR ;; esac
name=$(realpath -m --relative-to="$top" -- "$source" | tr / "#")
set -- "$@" -fprofile-prefix-path="$PWD" -dumpdir for- -dumpbase "$name"
"##;

/// What flags for rustc come to for a C compiler.
fn translated(tuning: &CTuning, rustc_flags: &[String]) -> Vec<String> {
    let flags = spelling::flags(rustc_flags);
    let settings: BTreeMap<_, _> = flags.iter().map(|flag| spelling::split(flag)).collect();
    let value = |name| settings.get(name).copied().flatten();
    // GCC has had `-Oz` only since version 12.
    let level = value("-Copt-level").map(|level| format!("-O{}", level.replace('z', "s")));
    let extensions: &[&str] = match value("-Ctarget-cpu") {
        None | Some("x86-64") => &[],
        Some("x86-64-v2") => &SSE4,
        Some(_) if tuning.native_has_avx2 => &AVX2,
        Some(_) => &[],
    };
    let lines = value("-Cdebuginfo").map(|_| "-g1");
    let unfused = value("-ffp-contract").map(|_| NO_CONTRACTION);
    let others = extensions.iter().copied().chain(lines).chain(unfused);
    level.into_iter().chain(others.map(String::from)).collect()
}
