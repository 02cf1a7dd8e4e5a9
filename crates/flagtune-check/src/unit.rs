//! Units of time and of speed.

/// What a field that may be masked reads as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    Time,
    Rate,
    Memory,
    Date,
    Id,
    /// Nothing that would explain why it varies.
    Unexplained,
}

impl Mask {
    pub fn placeholder(self) -> &'static str {
        match self {
            Mask::Time => "<time>",
            Mask::Rate => "<rate>",
            Mask::Memory => "<memory>",
            Mask::Date => "<date>",
            Mask::Id => "<id>",
            Mask::Unexplained => "<varies>",
        }
    }
}

/// Whether `word` is among `words`, in any case.
pub fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

pub const SECOND: &[&str] = &["s", "sec", "secs", "second", "seconds"];
const OTHER_TIMES: &[&str] = &[
    "ps",
    "ns",
    "us",
    "µs",
    "μs",
    "ms",
    "nsec",
    "usec",
    "msec",
    "nsecs",
    "usecs",
    "msecs",
    "nanos",
    "micros",
    "millis",
    "nanoseconds",
    "microseconds",
    "milliseconds",
    "mins",
    "minute",
    "minutes",
    "hours",
    "cycles",
    "ticks",
];
const SPEEDS: &[&str] = &[
    "flops", "kflops", "mflops", "gflops", "tflops", "mops", "gops", "mips", "gups", "mlups",
    "fps", "qps", "rps", "tps", "nps", "iops", "bps", "kbps", "mbps", "gbps", "mhz", "ghz",
];
/// Per second, these are a simulation's results rather than its speed.
pub const PHYSICAL: &[&str] = &["m", "km", "cm", "mm", "ft", "rad", "deg", "kg", "g", "mol", "l"];

/// What a word such as `ms` or `GFLOPS` measures.
pub fn of_word(word: &[u8]) -> Option<Mask> {
    if is_one_of(word, SECOND) || is_one_of(word, OTHER_TIMES) {
        Some(Mask::Time)
    } else {
        is_one_of(word, SPEEDS).then_some(Mask::Rate)
    }
}

/// How many seconds a unit such as `ms` or `ns/op` is, if it is a fixed time.
pub fn seconds_in(unit: &[u8]) -> Option<f64> {
    let word = letters(unit.trim_ascii_start()).filter(|word| of_word(word) == Some(Mask::Time))?;
    let word = String::from_utf8_lossy(word).to_lowercase();
    let beginnings = [
        (&["s"][..], 1.0),
        (&["ms", "milli"], 1e-3),
        (&["u", "µ", "μ", "micro"], 1e-6),
        (&["n"], 1e-9),
        (&["p"], 1e-12),
        (&["min"], 60.0),
        (&["h"], 3600.0),
    ];
    let known = beginnings.iter().find(|(ways, _)| ways.iter().any(|way| word.starts_with(way)));
    known.map(|&(_, seconds)| seconds)
}

/// The unit at the start of the text that follows a number, and its length with any space before.
pub fn after_number(text: &[u8]) -> Option<(Mask, usize)> {
    let multiplier = matches!(text, [b'k' | b'K' | b'M' | b'G' | b'T', b' ', ..]);
    let start = usize::from(multiplier);
    let start = start + text[start..].iter().take(2).take_while(|&&byte| byte == b' ').count();
    let word = letters(&text[start..])?;
    let mut end = start + word.len();
    let mut mask = of_word(word);

    let divider = [&b"/"[..], b" per "].into_iter().find(|per| text[end..].starts_with(per));
    if let Some(divider) = divider {
        let divisor = letters(&text[end + divider.len()..])?;
        end += divider.len() + divisor.len();
        if is_one_of(divisor, SECOND) && !is_one_of(word, PHYSICAL) {
            mask = Some(Mask::Rate);
        }
    }
    let labels_what_follows = matches!(text[end..], [b'=' | b':' | b'_', ..] | [b' ', b'=', ..]);
    let goes_on = text.get(end).is_some_and(u8::is_ascii_digit);
    mask.filter(|_| !labels_what_follows && !goes_on).map(|mask| (mask, end))
}

fn letters(text: &[u8]) -> Option<&[u8]> {
    let length = text.iter().take_while(|b| b.is_ascii_alphabetic() || !b.is_ascii()).count();
    (length > 0).then(|| &text[..length])
}
