//! The functions whose calls are counted, and what each call stands for.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::binary::calls::Arguments;

/// What a call or an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    /// It writes to a buffer, and stops the program if that would go past its size.
    Checked { size: Option<u64> },
    /// It writes to a buffer with no such check.
    Unchecked,
    /// It calls this function, whose result a compiler would round in its own way.
    Maths(String),
    /// It calls `fma`, which is rounded once however it is compiled.
    ExplicitFma,
    /// It is a fused multiply-add instruction.
    Fused,
}

/// The functions that `_FORTIFY_SOURCE` checks, by the position of the size among the arguments of
/// the checked form.
const WRITERS: [(usize, &str); 4] = [
    (1, "fgets fgets_unlocked fgetws fread fread_unlocked gets getwd"),
    (
        2,
        "explicit_bzero getcwd getdomainname getgroups gethostname getlogin_r realpath sprintf \
         stpcpy strcat strcpy vsprintf wcpcpy wcscat wcscpy wctomb",
    ),
    (
        3,
        "confstr mbstowcs memcpy memmove mempcpy memset poll ptsname_r read readlink recv recvfrom \
         snprintf stpncpy strlcat strlcpy strncat strncpy swprintf ttyname_r vsnprintf vswprintf \
         wcpncpy wcrtomb wcsncat wcsncpy wcstombs wmemcpy wmemmove wmempcpy wmemset",
    ),
    (4, "inet_ntop mbsrtowcs ppoll pread pread64 readlinkat wcsrtombs"),
];

/// The maths functions that need not be correctly rounded, each also with `f` or `l` after it.
const INEXACT: &str = "acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh \
    catan catanh cbrt ccos ccosh cexp clog cos cosh cpow csin csinh csqrt ctan ctanh erf erfc exp \
    exp10 exp2 expm1 hypot j0 j1 jn lgamma log log10 log1p log2 pow sin sincos sinh tan tanh tgamma \
    y0 y1 yn";

/// The function that gives a sine and a cosine at once.
pub(super) const PAIRED: &str = "sincos";

/// The prefix of the vector forms of maths functions.
pub(super) const VECTOR: &str = "_ZGV";

/// Prefixes of the compilers' own routines for arithmetic that they may also write out in line,
/// and of the vector forms of maths functions.
const ROUTINES: [&str; 12] = [
    VECTOR,
    "__divdc3",
    "__divsc3",
    "__divxc3",
    "__muldc3",
    "__mulsc3",
    "__mulxc3",
    "__powi",
    "_gfortran_matmul_c",
    "_gfortran_matmul_r",
    "_gfortran_pow_c",
    "_gfortran_pow_r",
];

static SIZE_POSITIONS: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
    let each =
        |(position, names): (usize, &'static str)| names.split(' ').map(move |it| (it, position));
    WRITERS.into_iter().flat_map(each).collect()
});

static MATHS: LazyLock<HashMap<String, Kind>> = LazyLock::new(|| {
    let mut kinds = HashMap::new();
    for width in ["", "f", "l"] {
        kinds.insert(format!("fma{width}"), Kind::ExplicitFma);
        for name in INEXACT.split(' ') {
            // Compilers pair sines with cosines as they please, and the results are the same.
            let family = if matches!(name, "sin" | "cos") { PAIRED } else { name };
            kinds.insert(format!("{name}{width}"), Kind::Maths(format!("{family}{width}")));
        }
    }
    kinds
});

impl Kind {
    /// What a call of this function is, if it is counted.
    pub fn of(function: &str, arguments: &Arguments) -> Option<Self> {
        let checked = unchecked_name(function);
        if let Some(&position) = SIZE_POSITIONS.get(checked.unwrap_or(function)) {
            return Some(match checked.map(|_| arguments[position]) {
                // The compiler passes the largest size where it does not know the buffer.
                None | Some(Some(u64::MAX)) => Self::Unchecked,
                Some(size) => Self::Checked { size },
            });
        }
        let is_routine = ROUTINES.iter().any(|prefix| function.starts_with(prefix));
        MATHS.get(function).cloned().or_else(|| is_routine.then(|| Self::Maths(function.into())))
    }

    /// Whether both are checks, and this one stops whatever the other does, as far as can be seen.
    pub fn is_as_strict_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Checked { size: Some(own) }, Self::Checked { size: Some(other) }) => {
                own <= other
            }
            (Self::Checked { .. }, Self::Checked { .. }) => true,
            _ => false,
        }
    }
}

/// Whether this is a maths function whose result a compiler would round in its own way.
pub fn is_inexact_maths(function: &str) -> bool {
    matches!(MATHS.get(function), Some(Kind::Maths(_)))
}

/// `strcpy`, for `__strcpy_chk`.
pub(in crate::binary) fn unchecked_name(symbol: &str) -> Option<&str> {
    symbol.strip_prefix("__")?.strip_suffix("_chk")
}
