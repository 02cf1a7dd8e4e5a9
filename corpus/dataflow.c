/* The analyses of an optimising compiler, over flow graphs and three-address code. */
#include "corpus.h"

enum { CONSTANT, LOAD, ADD, AND, OR, SHIFT, STORE };
typedef struct { int op, left, right; uint32_t immediate; } Instruction;
typedef struct { int successors[2], successor_count, predecessors[6], predecessor_count; } Block;
typedef struct { uint64_t *uses, *defines, *in, *out; int words; } Liveness;
typedef struct { uint32_t zeros, ones; } KnownBits;

void solve_liveness(Liveness *live, const Block *blocks, int count) {
    memset(live->in, 0, count * live->words * sizeof *live->in);
    for (int changed = 1; changed;) {
        changed = 0;
        for (int b = count - 1; b >= 0; b--) {
            int row = b * live->words;
            for (int s = 0; s < blocks[b].successor_count; s++) {
                int next = blocks[b].successors[s];
                if (next >= count) continue;
                for (int w = 0; w < live->words; w++)
                    live->out[row + w] |= live->in[next * live->words + w];
            }
            for (int w = row; w < row + live->words; w++) {
                uint64_t in = live->uses[w] | (live->out[w] & ~live->defines[w]);
                changed |= in != live->in[w];
                live->in[w] = in;
                live->out[w] = 0;
            }
        }
    }
}

static int common_dominator(const int *parent, int a, int b) {
    while (a != b) {
        while (a > b) a = parent[a];
        while (b > a) b = parent[b];
    }
    return a;
}

void find_dominators(int *parent, const Block *blocks, int count) {
    for (int b = 0; b < count; b++) parent[b] = b ? -1 : 0;
    for (int changed = 1; changed;) {
        changed = 0;
        for (int b = 1; b < count; b++) {
            int best = -1;
            for (int p = 0; p < blocks[b].predecessor_count; p++) {
                int from = blocks[b].predecessors[p];
                if (parent[from] < 0) continue;
                best = best < 0 ? from : common_dominator(parent, from, best);
            }
            changed |= parent[b] != best;
            parent[b] = best;
        }
    }
}

void number_values(int *number, const Instruction *code, int count, int *table, uint32_t mask) {
    memset(table, -1, (mask + 1) * sizeof *table);
    for (int i = 0; i < count; i++) {
        const Instruction *now = &code[i];
        number[i] = i;
        if (now->op == LOAD || now->op == STORE) continue;
        int left = number[now->left], right = number[now->right];
        uint32_t hash = ((now->op * 31u + left) * 8191u + right) * 127u + now->immediate;
        uint32_t slot = hash * 0x9e3779b1u >> 12 & mask;
        for (; table[slot] >= 0; slot = (slot + 1) & mask) {
            const Instruction *old = &code[table[slot]];
            if (old->op == now->op && old->immediate == now->immediate &&
                number[old->left] == left && number[old->right] == right)
                break;
        }
        if (table[slot] < 0) table[slot] = i;
        number[i] = table[slot];
    }
}

void propagate_known_bits(KnownBits *known, const Instruction *code, int count) {
    for (int i = 0; i < count; i++) {
        KnownBits a = known[code[i].left], b = known[code[i].right];
        uint32_t k = code[i].immediate;
        switch (code[i].op) {
        case CONSTANT: known[i] = (KnownBits){~k, k}; break;
        case AND: known[i] = (KnownBits){a.zeros | b.zeros, a.ones & b.ones}; break;
        case OR: known[i] = (KnownBits){a.zeros & b.zeros, a.ones | b.ones}; break;
        case SHIFT: known[i] = (KnownBits){~(~a.zeros << k), a.ones << k}; break;
        case ADD: {
            uint32_t least = a.ones + b.ones, most = ~a.zeros + ~b.zeros;
            uint32_t unsure = (least ^ most) | ~(a.zeros | a.ones) | ~(b.zeros | b.ones);
            known[i] = (KnownBits){~least & ~unsure, least & ~unsure};
            break;
        }
        default: known[i] = (KnownBits){0, 0};
        }
    }
}

void find_last_uses(int *last_use, const Instruction *code, int count) {
    memset(last_use, 0, count * sizeof *last_use);
    for (int i = count - 1; i > 0; i--) {
        const Instruction *now = &code[i];
        int is_dead = now->op != STORE && !last_use[i];
        if (is_dead || now->op == CONSTANT) continue;
        if (!last_use[now->left]) last_use[now->left] = i;
        if (now->op != LOAD && now->op != SHIFT && !last_use[now->right]) last_use[now->right] = i;
    }
}

enum { REGISTERS = 14, SPILLED = -1 };

void allocate_registers(int *home, const int *ends, int count) {
    int busy_until[REGISTERS] = {0}, holder[REGISTERS] = {0};
    for (int value = 0; value < count; value++) {
        int chosen = 0;
        for (int r = 0; r < REGISTERS; r++) {
            if (busy_until[r] <= value) {
                chosen = r;
                break;
            }
            if (busy_until[r] > busy_until[chosen]) chosen = r;
        }
        if (busy_until[chosen] > value) {
            home[value] = SPILLED;
            if (busy_until[chosen] <= ends[value]) continue;
            home[holder[chosen]] = SPILLED;
        }
        home[value] = chosen;
        holder[chosen] = value;
        busy_until[chosen] = ends[value];
    }
}

void count_interferences(int *degree, const int *ends, int count, int *live) {
    int size = 0;
    for (int value = 0; value < count; value++) {
        int kept = 0;
        for (int i = 0; i < size; i++) {
            int other = live[i];
            if (ends[other] <= value) continue;
            degree[other]++;
            live[kept++] = other;
        }
        degree[value] = kept;
        live[kept] = value;
        size = kept + 1;
    }
}

SETUP static void connect_blocks(Block *blocks, int from, int to) {
    if (blocks[to].predecessor_count == 6) return;
    blocks[from].successors[blocks[from].successor_count++] = to;
    blocks[to].predecessors[blocks[to].predecessor_count++] = from;
}

SETUP static Block *random_flow_graph(int count) {
    Block *blocks = NEW(Block, count);
    for (int b = 0; b + 1 < count; b++) connect_blocks(blocks, b, b + 1);
    for (int b = 8; b + 12 < count; b++) {
        int shape = below(10);
        if (shape < 4) connect_blocks(blocks, b, b + 2 + below(1 + below(10)));
        else if (shape == 4) connect_blocks(blocks, b, b - below(8));
    }
    return blocks;
}

SETUP static Instruction *random_code(int count) {
    static const int mix[] = {CONSTANT, LOAD, LOAD, ADD, ADD, ADD, AND, OR, SHIFT, STORE};
    Instruction *code = NEW(Instruction, count);
    for (int i = 32; i < count; i++) {
        uint32_t bits = random_bits();
        int op = mix[(bits >> 16) % 10];
        code[i] = (Instruction){op, i - 1 - (bits & 3), i - 1 - (bits >> 2 & 15), 0};
        if (op == CONSTANT) code[i].left = code[i].right = 0;
        if (op == CONSTANT || op == SHIFT) code[i].immediate = bits >> 8 & 15;
    }
    return code;
}

GENERATOR(uint64_t, sparse_sets, below(3) ? 0 : 1ull << below(64))
GENERATOR(int, range_ends, i + 1 + below(below(8) ? 8 : 180))

SETUP int main(void) {
    int n = 60000, *out = NEW(int, n), *scratch = NEW(int, 65536), *ends = range_ends(n / 3);
    Block *blocks = random_flow_graph(n / 4);
    Instruction *code = random_code(n);
    KnownBits *known = NEW(KnownBits, n);
    Liveness live = {.words = 12, .in = NEW(uint64_t, 6000), .out = NEW(uint64_t, 6000)};
    live.uses = sparse_sets(6000);
    live.defines = sparse_sets(6000);
    EACH_ROUND {
        FILL(95, live.in, 6000, solve_liveness, &live, blocks, 500);
        FILL(5, out, n / 4, find_dominators, out, blocks, n / 4);
        FILL(4, out, n, number_values, out, code, n, scratch, 65535);
        FILL(7, known, n, propagate_known_bits, known, code, n);
        FILL(6, out, n, find_last_uses, out, code, n);
        FILL(13, out, n / 3, allocate_registers, out, ends, n / 3);
        FILL(7, out, n / 3, count_interferences, out, ends, n / 3, scratch);
    }
}
