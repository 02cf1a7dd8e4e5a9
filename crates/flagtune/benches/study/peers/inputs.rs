//! The programs' inputs, made up from a seed.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Deserialize;

use crate::folder::Folder;
use crate::programs::random_formula;

/// A kind of input, and how many of its items there are.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Sections of Markdown.
    Prose(usize),
    /// Lines of a key, a word, a number and a sentence, with tabs between.
    Table(usize),
    /// Lines for `gdbmtool`.
    Commands(usize),
    Json(usize),
    Xml(usize),
    /// Raw 16-bit samples.
    Sound(usize),
    /// Rows of a PBM image.
    Bitmap(usize),
    /// Numbered points in the unit cube.
    Points(usize),
    /// Variables of a 3-SAT problem.
    Formula(i32),
    /// A command that prints it, in the folder of the program's sources.
    Shell(String),
}

impl Input {
    pub fn generate(&self, seed: u64, sources: &Folder) -> Vec<u8> {
        let random = &mut SmallRng::seed_from_u64(seed);
        let mut items = |count, item: fn(usize, &mut SmallRng) -> String| -> String {
            (0..count).map(|index| item(index, random)).collect()
        };
        let text = match *self {
            Self::Prose(count) => items(count, section),
            Self::Table(count) => items(count, row),
            Self::Commands(count) => items(count, command) + "list\n",
            Self::Json(count) => items(count, object),
            Self::Xml(count) => format!("<items>\n{}</items>\n", items(count, element)),
            Self::Points(count) => items(count, point),
            Self::Formula(variables) => random_formula(variables, seed),
            Self::Shell(ref line) => sources.shell(line),
            Self::Sound(samples) => return sound(samples, random),
            Self::Bitmap(rows) => return bitmap(rows, random),
        };
        text.into_bytes()
    }
}

/// As in a language, a few short words are common and many long ones are rare.
fn word(random: &mut SmallRng) -> String {
    const SYLLABLES: [&str; 12] =
        ["a", "the", "in", "or", "st", "le", "com", "un", "ri", "pa", "ing", "ed"];
    let rank = 20_000_f64.powf(random.random()) as usize;
    let digits = std::iter::successors(Some(rank), |rest| Some(rest / SYLLABLES.len()));
    digits.take_while(|&rest| rest > 0).map(|rest| SYLLABLES[rest % SYLLABLES.len()]).collect()
}

fn sentence(random: &mut SmallRng) -> String {
    Vec::from_iter((0..random.random_range(2..12)).map(|_| word(random))).join(" ")
}

fn section(index: usize, random: &mut SmallRng) -> String {
    let blocks = (0..random.random_range(2..8)).map(|_| {
        let [a, b, c] = [(); 3].map(|()| sentence(random));
        match random.random_range(0..8) {
            0 => format!("- {a}\n- {b}\n- {c}\n\n"),
            1 => format!("```\n{a}\n  {b} < {c}\n```\n\n"),
            2 => format!("> {a} [{b}](/{index}.html)\n> {c}.\n\n"),
            3 | 4 => format!("{a} *{b}* and `{c}`.\n\n"),
            _ => format!("{a}, {b}.\n{c}.\n\n"),
        }
    });
    let blocks = String::from_iter(blocks);
    format!("## {}\n\n{blocks}", sentence(random))
}

fn fields(random: &mut SmallRng) -> (String, u32, String) {
    (word(random), random.random_range(0..10_000), sentence(random))
}

fn row(index: usize, random: &mut SmallRng) -> String {
    let (name, price, note) = fields(random);
    format!("{}{index}\t{name}\t{price}\t{note}\n", word(random))
}

fn command(_: usize, random: &mut SmallRng) -> String {
    let (name, price, note) = fields(random);
    format!("store key{name}{} \"{note}\"\n", price % 10)
}

fn object(index: usize, random: &mut SmallRng) -> String {
    let (name, price, note) = fields(random);
    let tags = Vec::from_iter(note.split(' '));
    format!("{}\n", serde_json::json!({ "id": index, "name": name, "price": price, "tags": tags }))
}

fn element(index: usize, random: &mut SmallRng) -> String {
    let (name, price, note) = fields(random);
    format!("<item id='{index}' price='{price}'>\n  <{name}>{note} &amp; more</{name}>\n</item>\n")
}

fn point(index: usize, random: &mut SmallRng) -> String {
    let [x, y, z]: [f32; 3] = random.random();
    format!("{index} {x} {y} {z}\n")
}

/// Chords that fade, over a little noise.
fn sound(samples: usize, random: &mut SmallRng) -> Vec<u8> {
    const CHORD: usize = 8000;
    let mut pitches = [0.0; 4];
    let sample = |index: usize| {
        let time = (index % CHORD) as f64;
        if time == 0.0 {
            pitches.fill_with(|| random.random_range(0.02..0.6));
        }
        let chord: f64 = pitches.iter().map(|pitch| (pitch * time).sin()).sum();
        let level = 6000.0 * chord * (-2.0 * time / CHORD as f64).exp();
        ((level + random.random_range(-200.0..200.0)) as i16).to_le_bytes()
    };
    (0..samples).flat_map(sample).collect()
}

/// As on a scanned page, most is blank and each row is much like the one above.
fn bitmap(rows: usize, random: &mut SmallRng) -> Vec<u8> {
    let mut row = [0_u8; 300];
    let mut image = format!("P4\n{} {rows}\n", 8 * row.len()).into_bytes();
    for _ in 0..rows {
        for _ in 0..30 {
            let stroke = if random.random_bool(0.3) { 15 << random.random_range(0..5) } else { 0 };
            row[random.random_range(0..row.len())] = stroke;
        }
        image.extend(row);
    }
    image
}
