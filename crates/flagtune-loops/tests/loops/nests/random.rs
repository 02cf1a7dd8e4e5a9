//! Random nests, and a program that runs each on arrays that are apart, overlapping, odd and empty.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const PRELUDE: &str = "#define PAD 8
#define SIDE 56
#define AT(array, r, c) array[(r) * ld + (c)]
#define LEAST(x, y) ((x) < (y) ? (x) : (y))
typedef unsigned long size;
struct view { T *data; int stride, count; };
static T G[SIDE][SIDE], total;
static int clamp(int x, int last) { if (x < 0) return 0; if (x > last) return last; return x; }
";

const PARAMETERS: &str = "const T *a, T *b, T *c, T **rows, struct view *v, I n, I m, I ld";

/// `CALLS` stands for the list of nests.
const MAIN: &str = r#"static T heap[4][SIDE * SIDE], first[5][SIDE * SIDE];

/* All NaNs count as one. */
__attribute__((no_sanitize("address", "undefined"))) static size mix(size hash, const T *values, int count) {
    for (const T *it = values; it < values + count; it++) {
        union { T value; unsigned words[2]; } bits = {0};
        bits.words[1] = 0, bits.value = *it == *it ? *it : 0;
        hash = (hash ^ hash >> 31) * 31 + bits.words[0] + ((size)bits.words[1] << 32);
    }
    return hash;
}

int main(void) {
    static const int sizes[][2] = {{13, 11}, {9, 19}, {0, 9}, {9, 0}, {1, 17}, {16, 16}};
    unsigned seed = 1;
    for (int at = 0; at < 5 * SIDE * SIDE; at++)
        first[at % 5][at / 5] = (T)((seed = seed * 1664525u + 1013904223u) >> 20) / 4099 - (T)0.2;
    for (unsigned nest = 0; nest < COUNT; nest++) {
        size hash = 0;
        for (int layout = 0; layout < 13; layout++) {
            __builtin_memcpy(heap, first, sizeof heap), __builtin_memcpy(G, first[4], sizeof G);
            const int start = PAD * SIDE + PAD, ld = layout == 6 ? 5 : layout == 7 ? 0 : SIDE - 2;
            T *c = heap[2] + start, *rows[SIDE];
            T *a = layout == 8 ? c + 1 : heap[0] + start, *b = layout == 9 ? c - ld : heap[1] + start;
            struct view view = {layout == 10 ? &G[PAD][PAD] : heap[3] + start, SIDE, 10};
            for (int row = 0; row < SIDE; row++)
                rows[row] = (layout == 12 ? heap[2] : heap[3]) + (layout == 11 ? row / 2 : row) * (SIDE - 1) + PAD;
            const int n = sizes[layout < 6 ? layout : 0][0], m = sizes[layout < 6 ? layout : 0][1];
            total = 0;
            switch (nest) {
CALLS            }
            hash = mix(mix(mix(hash, heap[1], 3 * SIDE * SIDE), G[0], SIDE * SIDE), &total, 1);
        }
        __builtin_printf("nest%u %lx\n", nest, hash);
    }
}
"#;

const COUNTERS: [&str; 4] = ["i", "j", "k", "l"];

/// `#` is the counter, `@` an outer one, and `$` a size.
const HEADERS: [&str; 17] = [
    "# = 0; # < $; #++",
    "# = 0; # < $; #++",
    "# = 0; # < $; ++#",
    "# = 0; # < $; #++",
    "# = 1; # + 1 < $; #++",
    "# = 1; $ >= #; # += 1",
    "# = 0; # < 9; #++",
    "# = 0; # < (I)v->count; #++",
    "# = $; #-- > 0;",
    "# = $; # > 0; #--",
    "# = 1; # < $; # += 2",
    "# = 0; # <= @; #++",
    "# = 0; # < @; #++",
    "# = @ + 1; # < $; #++",
    "# = @; # < @ + 3; #++",
    "# = @ > 2 ? @ - 2 : 0; # < LEAST($, @ + 4); #++",
    "# = @; # > 0; #--",
];

pub struct Nests {
    random: SmallRng,
    is_signed: bool,
    /// Whether variables are declared at the top, as in older C.
    is_old: bool,
    counters: Vec<&'static str>,
    scalars: Vec<String>,
    declared: usize,
    /// The array that most statements write, and its usual indices.
    target: (usize, [usize; 2]),
}

impl Nests {
    pub fn program(seed: u64, count: usize) -> String {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut text =
            format!("typedef {} T;\n{PRELUDE}", ["double", "float"].choose(&mut random).unwrap());
        let mut calls = String::new();
        for number in 0..count {
            let ty = *["int", "int", "long", "size", "unsigned"].choose(&mut random).unwrap();
            let mut nests = Self {
                is_signed: matches!(ty, "int" | "long"),
                is_old: random.random_bool(0.25),
                counters: Vec::new(),
                scalars: Vec::new(),
                declared: 0,
                target: (
                    random.random_range(0..6),
                    [random.random_range(0..3), random.random_range(0..3)],
                ),
                random: SmallRng::from_rng(&mut random),
            };
            let depth = *[1, 2, 2, 2, 3, 3, 3, 4].choose(&mut random).unwrap();
            let mut body = nests.nest(depth);
            if nests.is_old {
                let scalars = String::from_iter((0..nests.declared).map(|it| format!(" T s{it};")));
                body = format!("I i, j, k, l;{scalars}\n{body}");
            }
            text += &format!("static void nest{number}({PARAMETERS}) {{\n{body}\n}}\n")
                .replace("I ", &format!("{ty} "))
                .replace("(I)", &format!("({ty})"));
            calls += &format!(
                "            case {number}: nest{number}(a, b, c, rows + PAD, &view, n, m, ld); break;\n"
            );
        }
        text + &MAIN.replace("COUNT", &count.to_string()).replace("CALLS", &calls)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all.choose(&mut self.random).unwrap().clone()
    }

    fn counter(&mut self) -> &'static str {
        self.pick(&self.counters.clone())
    }

    fn nest(&mut self, depth: usize) -> String {
        let (own, size) = (COUNTERS[self.counters.len()], self.pick(&["n", "m"]));
        let headers = if self.counters.is_empty() { &HEADERS[..11] } else { &HEADERS };
        let header = self.pick(headers).replace('#', own).replace('$', size);
        let header =
            if header.contains('@') { header.replace('@', self.counter()) } else { header };
        let scalars = self.scalars.len();
        self.counters.push(own);
        let mut body = Vec::from_iter(
            self.chance(0.12).then(|| format!("if ({}) continue;", self.condition())),
        );
        if depth > 1 {
            if self.chance(0.45) {
                body.push(self.declaration());
            }
            body.extend(self.chance(0.15).then(|| self.statement()));
            body.push(self.nest(depth - 1));
            if self.chance(0.2) {
                let depth = self.random.random_range(1..depth);
                body.push(self.nest(depth));
            }
            if let Some(scalar) = self.scalars.get(scalars).cloned() {
                body.push(format!("{} = {scalar} / 8;", self.written()));
            }
        } else {
            body.extend(self.chance(0.3).then(|| self.declaration()));
            body.extend((0..self.pick(&[1, 1, 1, 2, 3])).map(|_| self.statement()));
        }
        self.counters.pop();
        if let Some(inner) =
            COUNTERS.get(self.counters.len() + 1).filter(|_| self.is_old && self.chance(0.3))
        {
            body.insert(0, format!("I {inner};"));
        }
        self.scalars.truncate(scalars);
        format!("for ({}{header}) {{\n{}\n}}", if self.is_old { "" } else { "I " }, body.join("\n"))
            .replace("\n}\n", "\n }\n")
    }

    fn declaration(&mut self) -> String {
        let (name, value) = (
            format!("s{}", self.declared),
            if self.chance(0.5) { "0".into() } else { self.read() },
        );
        self.declared += 1;
        self.scalars.push(name.clone());
        format!("{}{name} = {value};", if self.is_old { "" } else { "T " })
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.counter(), self.counter());
        match self.random.random_range(0..7) {
            0 => format!("{a} + {b} >= m"),
            1 => format!("{a} == {b} + 1"),
            2 => format!("{a} < 2 || {b} + 2 > n"),
            3 => format!("{a} - 1 < m"),
            4 => format!("{a} > 0 && 2 * {b} < n + 3"),
            5 => format!("{a} != 0"),
            _ => format!("{} > (T)0.4", self.read()),
        }
    }

    fn statement(&mut self) -> String {
        let value = format!("{} * {}", self.read(), self.read());
        let target = match self.scalars.clone() {
            scalars if !scalars.is_empty() && self.chance(0.7) => self.pick(&scalars),
            _ if self.chance(0.03) => "total".into(),
            _ => self.written(),
        };
        let update = match self.random.random_range(0..6) {
            0 => format!("{target} = {value} / 2 + {} / 3;", self.read()),
            1 => format!("{target} = LEAST({target}, {value}) + (T)0.01;"),
            2 => format!("{target} = {target} * (T)0.7 + {value};"),
            _ => format!("{target} += {value} / 16;"),
        };
        if self.chance(0.12) { format!("if ({}) {update}", self.condition()) } else { update }
    }

    fn written(&mut self) -> String {
        let (array, usual) = self.target;
        let indices = usual.map(|it| match self.counters.get(it) {
            _ if self.random.random_bool(0.1) => self.index(),
            Some(counter) => counter.to_string(),
            None => self.counter().into(),
        });
        element(if self.chance(0.85) { array } else { self.random.random_range(0..6) }, &indices)
    }

    fn read(&mut self) -> String {
        let indices = [self.index(), self.index()];
        match self.random.random_range(0..20) {
            0..3 if !self.scalars.is_empty() => self.pick(&self.scalars.clone()),
            3..6 => {
                let near = self.target.1.map(|it| {
                    let offset = self.pick(if self.is_signed {
                        &["", " - 1", " + 1", " - 2"][..]
                    } else {
                        &["", " + 1"]
                    });
                    format!("{}{offset}", self.counters.get(it).copied().unwrap_or("1"))
                });
                element(self.target.0, &near)
            }
            6 => element(self.random.random_range(0..6), &indices),
            7..10 => format!("a[{}]", indices[0]),
            _ => element(6, &indices),
        }
    }

    fn index(&mut self) -> String {
        let (a, b) = (self.counter(), self.counter());
        match self.random.random_range(0..30) {
            0 => format!("{a} + {b}"),
            1 => format!("{a} + 1"),
            2 if self.is_signed => format!("{a} - 1"),
            3 if self.is_signed => format!("clamp({a} + {b} - 2, m)"),
            4 => format!("({a} + m) % (m + 1)"),
            5 => format!("{a} > 0 ? {a} - 1 : 0"),
            6 => format!("{a} / 2"),
            7 => format!("36 - {a}"),
            8 => "3".into(),
            _ => a.into(),
        }
    }
}

/// The last array is never written.
fn element(array: usize, [row, column]: &[String; 2]) -> String {
    match array {
        0 | 1 => format!("c[({row}) * ld + ({column})]"),
        2 => format!("AT(b, {row}, {column})"),
        3 => format!("G[({row}) + 2][({column}) + 2]"),
        4 => format!("rows[{row}][{column}]"),
        5 => format!("v->data[({row}) * v->stride + ({column})]"),
        _ => format!("a[({row}) * ld + ({column})]"),
    }
}
