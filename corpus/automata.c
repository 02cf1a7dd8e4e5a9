/* Cellular automata. */
#include "corpus.h"

void life_step(uint8_t *next, const uint8_t *now, int n) {
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
            int alive = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) alive += now[(y + dy) * n + x + dx];
            next[y * n + x] = alive == 3 || (alive == 4 && now[y * n + x]);
        }
}

/* An elementary automaton, 64 cells to a word. */
void apply_rule(uint64_t *restrict next, const uint64_t *restrict now, int words, int rule) {
    for (int i = 1; i < words - 1; i++) {
        uint64_t left = now[i] >> 1 | now[i - 1] << 63, right = now[i] << 1 | now[i + 1] >> 63,
                 cells = 0;
        for (int pattern = 0; pattern < 8; pattern++)
            if (rule >> pattern & 1)
                cells |= (pattern & 4 ? left : ~left) & (pattern & 2 ? now[i] : ~now[i]) &
                         (pattern & 1 ? right : ~right);
        next[i] = cells;
    }
}

void topple_sand(int *next, const int *now, int n) {
    for (int at = n; at < n * (n - 1); at++)
        next[at] =
            now[at] % 4 + now[at - 1] / 4 + now[at + 1] / 4 + now[at - n] / 4 + now[at + n] / 4;
}

int flip_spins(uint8_t *up, int n, uint32_t *seed) {
    static const uint32_t chance[] = {~0u, ~0u, ~0u, 0x50000000, 0x19000000};
    int flips = 0;
    for (int at = n; at < n * (n - 1); at++) {
        int around = up[at - 1] + up[at + 1] + up[at - n] + up[at + n];
        *seed = *seed * 1664525 + 1013904223;
        if (*seed <= chance[up[at] ? around : 4 - around]) {
            up[at] ^= 1;
            flips++;
        }
    }
    return flips;
}

void pulse_wires(uint8_t *next, const uint8_t *now, int n) {
    enum { EMPTY, HEAD, TAIL, WIRE };
    for (int at = n; at < n * (n - 1); at++) {
        int heads;
        switch (now[at]) {
        case HEAD: next[at] = TAIL; break;
        case TAIL: next[at] = WIRE; break;
        case WIRE:
            heads = (now[at - 1] == HEAD) + (now[at + 1] == HEAD) + (now[at - n] == HEAD) +
                    (now[at + n] == HEAD);
            next[at] = heads == 1 || heads == 2 ? HEAD : WIRE;
            break;
        default: next[at] = EMPTY;
        }
    }
}

SETUP int main(void) {
    int n = 160, cells = n * n, *sand = random_ints(cells, 8), *toppled = NEW(int, cells);
    uint8_t *life = random_bytes(cells, 2), *spins = random_bytes(cells, 2);
    uint8_t *wires = random_bytes(cells, 4), *next = NEW(uint8_t, cells);
    uint64_t *row = random_longs(2000), *next_row = NEW(uint64_t, 2000);
    uint32_t seed = 1;
    EACH_ROUND {
        FILL(160, next, cells, life_step, next, life, n);
        FILL(340, next_row, 2000, apply_rule, next_row, row, 2000, 110);
        FILL(140, toppled, cells, topple_sand, toppled, sand, n);
        RUN(19, flip_spins, spins, n, &seed);
        FILL(69, next, cells, pulse_wires, next, wires, n);
    }
}
