//! Staged fusion, across a loop that visits some items.

use flagtune_loops::{Assumptions, Kind};

use crate::support::{Case, USUAL};

#[test]
fn the_particle_example_is_staged_and_keeps_every_bit() {
    let text = include_str!("../../../../../examples/particles.c").replace(": 1400", ": 64");
    let Some(case) = Case::new("particles.c", text, USUAL) else { return };
    let fusion = case.fusion_in("advance");
    assert_eq!((fusion.kind, fusion.traffic.repeated), (Kind::Staged, 48));
    let [before, after] = case.outputs("-O2 -Wall -Wextra -Werror");
    let state = |output: &str| output.split("time").next().unwrap().to_owned();
    assert!(state(&before).contains("nodes"));
    assert_eq!(state(&before), state(&after));
}

/// `step` runs in two threads at once, on grids of their own. Item 0 is visited but not swept.
const THREADS: &str = r#"
#include <pthread.h>
#include <stdio.h>
struct node { unsigned long a, b; };
static void step(struct node *nodes, int n, int stride) {
    for (int i = 1; i < n; i++) nodes[i].a = nodes[i].a * 3 + nodes[i].b;
    for (int p = 0; p < 200; p++) {
        struct node *node = &nodes[p * stride % n];
        node->b = node->b * 5 + node->a;
    }
    for (int i = 1; i < n; i++) nodes[i].b = nodes[i].b * 7 + 1;
}
static struct node grids[2][1009];
static void *run(void *nodes) {
    for (int time = 0; time < 300; time++) step(nodes, 1009, STRIDE);
    return 0;
}
int main(void) {
    pthread_t other;
    pthread_create(&other, 0, run, grids[1]);
    run(grids[0]);
    pthread_join(other, 0);
    for (int i = 0; i < 1009; i++) printf("%lu %lu %zu\n", grids[0][i].a, grids[1][i].b, sizeof **grids);
}
"#;

#[test]
fn stages_belong_to_one_time_step_of_one_thread() {
    let Some(case) = Case::new("threads.c", THREADS.replace("STRIDE", "time % 3 * 11"), USUAL)
    else {
        return;
    };
    assert_eq!(case.fusion_in("step").kind, Kind::Staged);
    case.keeps_its_output();
}

#[test]
fn the_original_loops_run_if_there_is_no_memory_for_the_stages() {
    let failing = "void *__wrap_calloc(size_t n, size_t size) { puts(\"no memory\"); return 0; }";
    let text = THREADS.replace("STRIDE", "time") + failing;
    let Some(case) = Case::new("full.c", text, USUAL) else { return };
    let [before, after] = case.outputs("-pthread -Wl,--wrap=calloc");
    assert!(after.contains("no memory"));
    assert_eq!(before, after.replace("no memory\n", ""));
}

#[test]
fn the_last_body_moves_into_the_visit_only_on_the_users_word() {
    let once = Assumptions { visited_once: true, ..USUAL };
    let Some(truthful) = Case::new("once.c", THREADS.replace("STRIDE", "time + 1"), once) else {
        return;
    };
    assert_eq!(truthful.fusion_in("step").kind, Kind::StagedOnce);
    truthful.keeps_its_output();

    let skipping =
        THREADS.replace("STRIDE", "7").replace("node->b = ", "if (p & 1) continue;\nnode->b = ");
    Case::new("skipping.c", skipping, once).unwrap().keeps_its_output();

    let repeating = THREADS.replace("p * stride", "p % stride").replace("STRIDE", "9");
    let [before, after] = Case::new("untrue.c", repeating, once).unwrap().outputs("-pthread");
    assert_ne!(before, after, "the word is needed");
}

#[test]
fn methods_as_the_paper_has_them_are_staged() {
    let text = r#"
extern "C" int printf(const char *, ...);
struct Node {
    double mass, momentum, force;
    void UpdateMomentum(double dt) { momentum += force * dt; }
    void InitializeMomentum() { force = momentum / 3; momentum = 1; }
};
struct Grid { Node *Nodes; unsigned NumNode; double CutOff; };
struct Cell { int corner[2]; Node &Get(Grid &grid, int n) { return grid.Nodes[corner[n]]; } };
struct Solver {
    Grid grid;
    Cell cells[5];
    double speed[5], dt;
    void UpdatePosAndVel();
    void Step();
    void Aliased(Node **nodes);
};
void Solver::Step() {
    for (unsigned int i = 0; i < grid.NumNode; i++) grid.Nodes[i].UpdateMomentum(dt);
    UpdatePosAndVel();
    for (unsigned int i = 0; i < grid.NumNode; i++) grid.Nodes[i].InitializeMomentum();
}
void Solver::UpdatePosAndVel() {
    for (int i = 0; i < 5; i++)
        for (unsigned char n = 0; n < 2; n++) {
            Node &node = cells[i].Get(grid, n);
            if (node.mass < grid.CutOff) continue;
            speed[i] += node.momentum / node.mass;
        }
}
void Solver::Aliased(Node **nodes) {
    for (unsigned int i = 0; i < grid.NumNode; i++) nodes[i]->UpdateMomentum(dt);
    UpdatePosAndVel();
    for (unsigned int i = 0; i < grid.NumNode; i++) nodes[i]->InitializeMomentum();
}
int main() {
    Node nodes[4] = {{1, 2, 3}, {0, 5, 6}, {7, 8, 9}, {1, 1, 1}};
    Solver solver = {{nodes, 4, 0.5}, {{{0, 1}}, {{1, 2}}, {{2, 0}}, {{0, 0}}, {{2, 2}}}, {}, 0.1};
    for (int step = 0; step < 5; step++) solver.Step();
    printf("%a %a %a\n", solver.speed[0], solver.speed[4], nodes[3].force);
}
"#;
    let Some(case) = Case::new("solver.cpp", text, USUAL) else { return };
    assert_eq!(case.fusion_in("Step").kind, Kind::Staged);
    case.refuses("Aliased", "may touch the same memory");
    case.keeps_its_output();
}

#[test]
fn separate_arrays_are_staged_even_if_a_visit_strays_into_the_next() {
    let text = r#"
int printf(const char *, ...);
static void step(double *momentum, double *mass, int n, const int *cell, double *restrict speed) {
    for (int i = 0; i < n; i++) momentum[i] += mass[i];
    for (int p = 0; p < 4; p++) {
        int j = cell[p];
        speed[p] += momentum[j] / mass[j];
    }
    for (int i = 0; i < n; i++) momentum[i] /= 2;
}
int main(void) {
    double memory[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, speed[4] = {0};
    int cell[4] = {1, 7, 1, 2};
    for (int time = 0; time < 3; time++) step(memory + 4, memory, 4, cell, speed);
    printf("%a %a %a %a\n", speed[0], speed[1], speed[2], speed[3]);
}
"#;
    let Some(case) = Case::new("arrays.c", text, USUAL) else { return };
    assert_eq!(case.fusion_in("step").kind, Kind::Staged);
    case.keeps_its_output();
}

#[test]
fn work_that_cannot_wait_is_refused() {
    let cases = [
        ("sum += a[i];", "a[at[p]] += 1;", "the write of `sum`"),
        ("a[i] += a[i - 1];", "sum += a[at[p]];", "for different items"),
        ("a[i] *= dt;", "dt += a[at[p]];", "the write of `dt`"),
        ("a[i] *= dt;", "double dt = 2; sum += dt * a[at[p]];", "`dt` would mean another"),
        ("a[i] *= dt;", "if (a[at[p]] < 0) return;", "exits early"),
        ("a[i] *= dt;", "sum += a[at[p]++];", "which item"),
        ("a[i] *= dt;", "sum += p < n ? a[at[p]] : 0;", "which item"),
        ("a[i] *= dt;", "sum += a[at[p]]; n--;", "the write of `n`"),
    ];
    let functions = cases.iter().enumerate().map(|(number, (first, visit, _))| {
        format!(
            "void f{number}(int n, double dt) {{\nfor (int i = 1; i < n; i++) {first}\n\
             for (int p = 0; p < 50; p++) {{ {visit} }}\nfor (int i = 1; i < n; i++) a[i] = 0; }}\n"
        )
    });
    let text = "double a[99], sum; int at[99];\n".to_owned() + &functions.collect::<String>();
    let Some(case) = Case::new("refused.c", text, USUAL) else { return };
    for (number, (.., reason)) in cases.iter().enumerate() {
        case.refuses(&format!("f{number}"), reason);
    }
}
