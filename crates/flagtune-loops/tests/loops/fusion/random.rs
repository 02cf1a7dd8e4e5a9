//! Writes programs of random loop nests, which are valid as C and as C++.
//!
//! Every nest is run several times over, on arrays that are apart, equal and shifted, and prints a
//! hash of all memory. Its updates do not commute, so any wrong order shows.

use std::fmt::Write;

use rand::prelude::*;

const PRELUDE: &str = r#"int printf(const char *, ...);
typedef unsigned long T;
enum { PAD = 8, SIZE = 200, W = 3 };
struct node { T a, b, v[W]; int next; };
struct view { T *x, *y; int size; };
static T G[SIZE], H[SIZE], M[SIZE][W], heap[3][SIZE], total;
static struct node pool[SIZE];
static int idx[SIZE], ints[SIZE], limit;
#define N 12
#define AT(array, at) array[at]
#define MIX(target, value) ((target) = (target) * 31 + (value))
#define SKIP_IF(test) if (test) continue
#define QUIT_IF(test) do { if (test) return; } while (0)
#define TWO(x, y) MIX(x, 1); MIX(y, 2)
#define EACH(i) for (int i = 0; i < n; i++)
#define HERE p[i]
static void bump(T *target, T value) { MIX(*target, value); }
static void bump_at(T *array, int at, T value) { if (value & 1) MIX(array[at], value); }
static T peek(const struct node *nodes, int at) { return nodes[at].a ^ nodes[at + 1].b; }
static T count(void) { return ++total; }
static struct node *find(struct node *nodes, int at) { return nodes + at; }
"#;

const PARAMETERS: &str = "T *p, T *q, T *r, struct node *nodes, struct view *view, int *w, const int *size, int n, int m";
const ARGUMENTS: &str = "p, q, r, nodes, view, w, size, n, m";

const DRIVER: &str = r#"
static T hash(const T *data, int count, T sum) { for (int i = 0; i < count; i++) sum = (sum ^ sum >> 31) * 1000003 + data[i]; return sum; }
int main(void) {
    for (unsigned nest = 0; nest < sizeof nests / sizeof *nests; nest++) {
        T sum = 0;
        for (int layout = 0; layout < 10; layout++) {
            T seed = layout + 1;
            for (int i = 0; i < SIZE; i++) {
                T *cells[] = {G + i, H + i, M[i], M[i] + 1, M[i] + 2, heap[0] + i, heap[1] + i, heap[2] + i,
                              &pool[i].a, &pool[i].b, pool[i].v, pool[i].v + 1, pool[i].v + 2};
                for (int k = 0; k < 13; k++) *cells[k] = (seed = seed * 6364136223846793005 + 1442695040888963407) >> 20;
                idx[i] = (seed >> 40) % 14, pool[i].next = (seed >> 50) % 14, ints[i] = 12;
            }
            total = 0, limit = 12;
            T *p = layout == 4 ? G + PAD : heap[0] + PAD, *r = layout == 5 ? p + 2 : heap[2] + PAD;
            T *q = layout == 1 ? p : layout == 2 ? p + 1 : layout == 3 ? p - 1 : layout == 9 ? p + 12 : heap[1] + PAD;
            struct view view = {layout == 6 ? q + 1 : H + PAD, r, 12};
            int n = layout == 7 ? 0 : 12, m = layout == 8 ? 9 : n;
            for (int step = 0; step < 3; step++)
                nests[nest](p, q, r, pool + PAD, &view, ints + PAD, layout == 6 ? ints + PAD + 3 : &limit, n, m);
            sum = hash(G, SIZE, hash(H, SIZE, sum + total));
            for (int i = 0; i < 3; i++) sum = hash(heap[i], SIZE, sum);
            for (int i = 0; i < SIZE; i++) sum = hash(M[i], W, hash(pool[i].v, W, sum * 7 + pool[i].a)) * 5 + pool[i].b + ints[i] + idx[i];
        }
        printf("nest_%u %lx\n", nest, sum);
    }
}
"#;

/// In these, `@` stands for the index of an item and `$` for a value.
const PLAIN_PLACES: &str = "p[@]|q[@]|r[@]|G[PAD + @]|nodes[@].a|nodes[@].b|nodes[@].v[1]|*(p + @)|\
    AT(q, @)|view->x[@]|view->y[@]|M[@][2]|(nodes + @)->a|find(nodes, @)->b";
const RISKY_PLACES: &str = "p[@ + 1]|p[@ - 1]|q[@ - 2]|AT(p, @ + 1)|p[2 * @]|p[13 - @]|p[idx[@]]|p[3]|\
    total|s|nodes[@ + 1].a|nodes[@ - 1].b|nodes[nodes[@].next].a|G[PAD + @ + 1]|p[@ + m]|M[@ + 1][2]|\
    p[@ / 2]|p[(unsigned char)(@ + 250) % 16]|(&p[1])[@]|(@ & 1 ? p : q)[@]|M[2][@ % W]|nodes[0].a";
const PLAIN_STATEMENTS: &str = "MIX(#, $);|# = $ + 1;|# += $;|bump(&#, $);|if ($ & 1) MIX(#, 5);|\
    { T t = $; MIX(#, t); }|{ T *cell = &#; MIX(*cell, $); }|SKIP_IF($ % 5 == 0);|\
    for (int e = 0; e < W; e++) MIX(nodes[@].v[e], $);|for (k = 0; k < W; k++) MIX(M[@][k], $);|\
    if ($ & 2) { MIX(#, 3); } else MIX(#, 4); // either\n|bump_at(p, @, $);|{ u = $; MIX(#, u); }|\
    switch ($ & 3) { case 0: MIX(#, 7); break; case 1: continue; default: MIX(#, 8); }";
const RISKY_STATEMENTS: &str = "if ($ % 7 == 0) break;|QUIT_IF($ % 11 == 0);|MIX(#, count());|\
    if ($ % 13 == 0) goto end;|w[@] = $ & 7;|idx[@] = $ % 14;|limit = 9 + ($ & 3);|TWO(#, #);|\
    if ($ & 1) TWO(#, #);|{ T *cell = &p[@]; cell++; MIX(*cell, $); }|bump_at(p, @ + 1, $);|\
    for (int e = 0; e < W; e++) MIX(p[@ * W + e], $);|for (k = 0; k <= W; k++) MIX(p[@ * W + k], $);|\
    for (int e = 0; e < m; e++) MIX(q[@ * m + e], $);|MIX(#, peek(nodes, @));|view->size = 10;|\
    { int i = 2; MIX(HERE, 9); }|view->x = q;|m = $ & 7;|MIX(#, k);|MIX(#, u);|\
    { u = $; if (u & 1) u = 3; MIX(#, u); }|{ k = @ + 1; MIX(p[k], 1); }|MIX(#, o);|\
    { int j = 1; MIX(q[j], 9); }";
const PLAIN_VISITS: &str = "int j = idx[c]; MIX(total, nodes[j].a); MIX(nodes[j].b, c);|\
    struct node *node = &nodes[idx[c]]; if (node->a & 1) continue; MIX(node->b, node->v[1]);|\
    for (int d = 0; d < 2; d++) MIX(total, nodes[idx[c] + d].a);|MIX(total, peek(nodes, idx[c]));|\
    if (c & 1) MIX(nodes[idx[c]].a, 1); else if (c & 2) MIX(nodes[c].b, 2); else MIX(p[c], 3);|\
    int i = idx[c]; MIX(HERE, q[i]);|int j = idx[c]; MIX(p[j], 1); j = idx[j]; MIX(p[j], r[j]);|\
    bump_at(p, idx[c], c);|k = idx[c]; u = nodes[k].a; MIX(nodes[k].b, u);|bump(&find(nodes, idx[c])->a, c);|MIX(M[idx[c]][2], view->x[idx[c]]);|\
    int j = idx[c]; while (nodes[j].next < j) { MIX(nodes[j].a, j); j = nodes[j].next; }|\
    int j = idx[c]; MIX(nodes[j].a, 1); for (int d = 0; d < 3; d++) { MIX(nodes[j].b, d); j = idx[j]; }";
const RISKY_VISITS: &str = "int j = idx[c]; MIX(nodes[j++].a, 1); MIX(nodes[j].a, 2);|\
    int j = idx[c], l = idx[j], x = nodes[l].a & 7; MIX(total, x);|if (idx[c] == 5) break; MIX(p[c], 1);|\
    struct node *node = nodes + idx[c]; MIX(node[1].a, node->b);|QUIT_IF(nodes[idx[c]].a % 9 == 0);|\
    T *p = q + 1; MIX(p[idx[c]], nodes[idx[c]].a);|int j = 0; (j = idx[c], MIX(nodes[j].a, 1));|\
    MIX(total, c > 3 && nodes[idx[c]].a & 1 ? p[c] : 0);|for (k = 0; k < 2; k++) MIX(nodes[idx[c] + k].v[k], 1);|\
    if (c & 1) TWO(nodes[c].a, p[idx[c]]);|int j = idx[c]; do j = idx[j] / 2; while (nodes[j].a & 1 && j > 6);|\
    int j = idx[c]; MIX(nodes[j].a, 1); { int j = c; MIX(nodes[j].a, 2); }|MIX(s, nodes[idx[c]].b);|\
    switch (c & 3) { case 0: MIX(nodes[c].a, 1); case 1: MIX(nodes[c].a, 2); }|MIX(G[idx[c] + PAD], q[idx[c] - 2]);";
const RISKY_HEADERS: &str = "for (int @ = 1; @ < n; @++)|for (int @ = 0; @ <= n; @++)|EACH(@)|\
    for (int @ = 0; @ < m; @++)|for (int @ = 0; @ < n; @ += 2)|for (int @ = n - 1; @ >= 0; @--)|\
    for (int @ = 0; @ < N; @++)|for (int @ = 0; @ < n && total % 3; @++)";

pub struct Nests {
    random: StdRng,
    /// How often this nest does what may stand in fusion's way.
    risk: f64,
    functions: String,
}

impl Nests {
    pub fn program(seed: u64, count: usize) -> String {
        let mut nests =
            Self { random: StdRng::seed_from_u64(seed), risk: 0.0, functions: String::new() };
        (0..count).for_each(|number| nests.nest(&format!("nest_{number}")));
        let names: Vec<_> = (0..count).map(|number| format!("nest_{number}")).collect();
        let table = format!("static void (*nests[])({PARAMETERS}) = {{{}}};", names.join(", "));
        [PRELUDE, &nests.functions, &table, DRIVER].concat()
    }

    fn pick(&mut self, choices: &'static str) -> &'static str {
        choices.split('|').choose(&mut self.random).unwrap()
    }

    fn either(&mut self, plain: &'static str, risky: &'static str) -> &'static str {
        let is_risky = self.random.random_bool(self.risk);
        self.pick(if is_risky { risky } else { plain })
    }

    /// Each `#` becomes a place, and each `$` a place that is read.
    fn fill(&mut self, template: &str) -> String {
        let fill = |letter| match letter {
            '#' | '$' => self.either(PLAIN_PLACES, RISKY_PLACES).into(),
            other => String::from(other),
        };
        template.chars().map(fill).collect()
    }

    fn sweep(&mut self, [low, high]: [&str; 2]) -> String {
        let (counter, ty) = self.pick("i int |j int |i long |o |i int ").split_once(' ').unwrap();
        let header = match self.random.random_bool(self.risk / 2.0) {
            true => self.pick(RISKY_HEADERS).into(),
            false => format!("for ({ty}@ = {low}; @ < {high}; {})", self.pick("@++|++@|@ += 1")),
        };
        let count = self.random.random_range(1..4);
        let statements = (0..count).map(|_| {
            let template = self.either(PLAIN_STATEMENTS, RISKY_STATEMENTS);
            self.fill(template)
        });
        let body = statements.collect::<Vec<_>>().join("\n        ");
        // Without braces, the second half of `TWO` falls outside the loop.
        let is_bare =
            count == 1 && !body.contains("TWO") && !body.starts_with('{') && self.random.random();
        match is_bare {
            true => format!("{header}\n        {body}"),
            false if self.random.random_bool(self.risk / 8.0) => {
                format!("{header} TWO(p[@], p[1]);")
            }
            false => format!("{header} {{\n        {body}\n    }}"),
        }
        .replace('@', counter)
    }

    fn visits(&mut self) -> String {
        let visit = self.either(PLAIN_VISITS, RISKY_VISITS);
        format!(
            "for (int c = 0; c < 9; c++) {{\n        {}\n    }}",
            visit.replace("; ", ";\n        ")
        )
    }

    /// The statement itself, or now and then a call to a function that holds it.
    fn perhaps_called(&mut self, name: String, statement: String) -> String {
        let has_word = |word| statement.split(|c: char| !c.is_alphanumeric()).any(|it| it == word);
        if ["s", "o", "k", "u", "end"].into_iter().any(has_word) || self.random.random_bool(0.7) {
            return statement;
        }
        writeln!(self.functions, "static void {name}({PARAMETERS}) {{\n    {statement}\n}}")
            .unwrap();
        let arguments = self.either(ARGUMENTS, "q, p, r, nodes, view, w, size, n, m|p, q, H + PAD, nodes + 1, view, w, size, n, 3|G + PAD, q, r, pool + PAD, view, w, size, n, 12");
        format!("{name}({arguments});")
    }

    fn nest(&mut self, name: &str) {
        self.risk = *[0.0, 0.05, 0.15, 0.4].choose(&mut self.random).unwrap();
        let range = [self.pick("0|0|0|1"), self.pick("n|n|N|*size|view->size|n - 1|limit")];
        let mut statements = vec![self.sweep(range)];
        match self.random.random_range(0..5) {
            0 | 1 => statements.push(self.visits()),
            2 => statements.push(
                self.either(
                    "T late = 3;|s = 4;|/* on */",
                    "MIX(p[2], 1);|n /= 2;|T total = 1;|q++;|u = 3;|k = 2;|s = q[1];",
                )
                .into(),
            ),
            3 => statements.push(self.sweep(range)),
            _ => {}
        }
        statements.push(self.sweep(range));
        let numbered = statements.into_iter().enumerate().map(|(number, statement)| {
            let is_loop = statement.starts_with("for");
            if is_loop {
                self.perhaps_called(format!("{name}_{number}"), statement)
            } else {
                statement
            }
        });
        let body = numbered.collect::<Vec<_>>().join("\n    ");
        let (opening, closing) = ("T s = 1, u = 2;\n    int k = 0, o = 0;", "MIX(G[0], s);");
        writeln!(self.functions, "static void {name}({PARAMETERS}) {{\n    {opening}\n    {{\n    {body}\n    }}\nend:\n    {closing}\n}}").unwrap();
    }
}
