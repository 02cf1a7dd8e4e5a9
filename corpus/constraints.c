/* Solvers for satisfiability and finite domains. A literal is twice its variable, plus a sign. */
#include "corpus.h"

enum { VARIABLES = 2000, LITERALS = 2 * VARIABLES, CLAUSES = 8000, VALUES = 32 };

typedef struct { int literal[3], next[2]; } Watched;
typedef struct { Watched clauses[CLAUSES]; int first[LITERALS]; } Watches;
typedef struct { int *first, *items; } Lists;
typedef struct { int variable, coefficient; } Term;
typedef struct { int low, high; } Range;
typedef struct { int from, to; uint32_t allowed[VALUES]; } Arc;
typedef struct { int left, right, up, down, column; } Link;

/* Decides until a conflict, then restarts. A watch is twice its clause, plus its slot. */
long propagate_units(Watches *w, const Watches *before, const int *decisions, int count) {
    int8_t truth[LITERALS] = {0};
    int trail[VARIABLES], size = 0;
    long propagated = 0;
    *w = *before;
    for (int d = 0; d < count; d++) {
        if (truth[decisions[d]] || truth[decisions[d] ^ 1]) continue;
        int head = size, conflict = 0;
        truth[trail[size++] = decisions[d]] = 1;
        for (; head < size && !conflict; propagated++)
            for (int *link = &w->first[trail[head++] ^ 1]; *link >= 0 && !conflict;) {
                Watched *c = &w->clauses[*link >> 1];
                int watch = *link, slot = watch & 1;
                int other = c->literal[!slot], spare = c->literal[2];
                if (!truth[other] && !truth[spare ^ 1]) {
                    c->literal[2] = c->literal[slot];
                    c->literal[slot] = spare;
                    *link = c->next[slot];
                    c->next[slot] = w->first[spare];
                    w->first[spare] = watch;
                    continue;
                }
                if (truth[other ^ 1]) conflict = 1;
                else if (!truth[other]) truth[trail[size++] = other] = 1;
                link = &c->next[slot];
            }
        while (conflict && size > 0) truth[trail[--size]] = 0;
    }
    return propagated;
}

long flip_least_breaking(uint8_t *truth, uint8_t *satisfied, const Watched *clauses,
                         const Lists *uses, const int *picks, int flips) {
    long broken = 0;
    for (int f = 0; f < flips; f++) {
        int best = 0, fewest = CLAUSES;
        for (int k = 0; k < 3; k++) {
            int literal = clauses[picks[f]].literal[k], breaks = 0;
            if (!truth[literal]) literal ^= 1;
            for (int u = uses->first[literal]; u < uses->first[literal + 1]; u++)
                breaks += satisfied[uses->items[u]] == 1;
            if (breaks < fewest) {
                fewest = breaks;
                best = literal;
            }
        }
        for (int u = uses->first[best]; u < uses->first[best + 1]; u++) satisfied[uses->items[u]]--;
        truth[best] = 0;
        truth[best ^= 1] = 1;
        for (int u = uses->first[best]; u < uses->first[best + 1]; u++) satisfied[uses->items[u]]++;
        broken += fewest;
    }
    return broken;
}

void count_glue(int *glue, const Lists *learnt, int count, const int *level, unsigned *stamps) {
    static unsigned stamp;
    for (int c = 0; c < count; c++) {
        int levels = 0;
        stamp++;
        for (int i = learnt->first[c]; i < learnt->first[c + 1]; i++) {
            int at = level[learnt->items[i] >> 1];
            if (stamps[at] != stamp) {
                stamps[at] = stamp;
                levels++;
            }
        }
        glue[c] = levels;
    }
}

int count_subsumed(const Lists *learnt, const uint64_t *signatures, int count) {
    int subsumed = 0;
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++) {
            if (a == b || signatures[a] & ~signatures[b]) continue;
            int i = learnt->first[a], j = learnt->first[b];
            while (i < learnt->first[a + 1] && j < learnt->first[b + 1]) {
                if (learnt->items[i] < learnt->items[j]) break;
                if (learnt->items[i] == learnt->items[j]) i++;
                j++;
            }
            subsumed += i == learnt->first[a + 1];
        }
    return subsumed;
}

void revise_arcs(uint32_t *domains, const uint32_t *before, int size, const Arc *arcs, int count) {
    memcpy(domains, before, size * sizeof *domains);
    for (int changed = 1; changed;) {
        changed = 0;
        for (const Arc *arc = arcs; arc < arcs + count; arc++)
            for (uint32_t left = domains[arc->from]; left; left &= left - 1) {
                int value = __builtin_ctz(left);
                if (arc->allowed[value] & domains[arc->to]) continue;
                domains[arc->from] &= ~(1u << value);
                changed = 1;
            }
    }
}

void tighten_linear_bounds(Range *ranges, const Range *before, const Term *terms, const int *first,
                           const int64_t *limits, int rows) {
    memcpy(ranges, before, VARIABLES * sizeof *ranges);
    for (int row = 0; row < rows; row++) {
        const Term *begin = terms + first[row], *end = terms + first[row + 1];
        int64_t slack = limits[row];
        for (const Term *t = begin; t < end; t++) {
            Range r = ranges[t->variable];
            slack -= (int64_t)t->coefficient * (t->coefficient > 0 ? r.low : r.high);
        }
        for (const Term *t = begin; t < end && slack >= 0; t++) {
            Range *r = &ranges[t->variable];
            int64_t room = slack / abs(t->coefficient);
            if (room >= r->high - r->low) continue;
            if (t->coefficient > 0) r->high = r->low + room;
            else r->low = r->high - room;
        }
    }
}

/* Dancing links: covers some columns, then puts them back in the opposite order. */
long cover_and_uncover(Link *links, int *sizes, const int *columns, int count) {
    long options = 0;
    for (int i = 0; i < count; i++) {
        options += sizes[columns[i]];
        for (int row = links[columns[i]].down; row != columns[i]; row = links[row].down)
            for (int at = links[row].right; at != row; at = links[at].right) {
                links[links[at].up].down = links[at].down;
                links[links[at].down].up = links[at].up;
                sizes[links[at].column]--;
            }
    }
    for (int i = count - 1; i >= 0; i--)
        for (int row = links[columns[i]].up; row != columns[i]; row = links[row].up)
            for (int at = links[row].left; at != row; at = links[at].left) {
                links[links[at].up].down = links[links[at].down].up = at;
                sizes[links[at].column]++;
            }
    return options;
}

SETUP static Link *random_cover(int *sizes, int columns, int rows, int width) {
    Link *links = NEW(Link, columns + rows * width);
    for (int c = 0; c < columns; c++) links[c] = (Link){c, c, c, c, c};
    for (int i = 0; i < rows * width; i++) {
        int at = columns + i, k = i % width, c = k * (columns / width) + below(columns / width);
        links[at] = (Link){k ? at - 1 : at + width - 1, k < width - 1 ? at + 1 : at - k,
                           links[c].up, c, c};
        links[links[c].up].down = at;
        links[c].up = at;
        sizes[c]++;
    }
    return links;
}

SETUP int main(void) {
    Watches *before = NEW(Watches, 1), *watches = NEW(Watches, 1);
    Lists uses = {NEW(int, LITERALS + 1), NEW(int, 3 * CLAUSES)};
    uint8_t *truth = NEW(uint8_t, LITERALS), *satisfied = NEW(uint8_t, CLAUSES);
    for (int v = 0; v < VARIABLES; v++) truth[2 * v + below(2)] = 1;
    memset(before->first, -1, sizeof before->first);
    for (int c = 0; c < CLAUSES; c++)
        for (int k = 0, variable = below(VARIABLES); k < 3; k++) {
            variable = (variable + 1 + below(600)) % VARIABLES;
            int literal = before->clauses[c].literal[k] = 2 * variable + below(2);
            uses.first[literal]++;
            satisfied[c] += truth[literal];
            if (k == 2) continue;
            before->clauses[c].next[k] = before->first[literal];
            before->first[literal] = 2 * c + k;
        }
    for (int l = 0; l < LITERALS; l++) uses.first[l + 1] += uses.first[l];
    for (int i = 0; i < 3 * CLAUSES; i++)
        uses.items[--uses.first[before->clauses[i / 3].literal[i % 3]]] = i / 3;
    int rows = 4000, *first = rising_ints(rows + 1, 30), *glue = NEW(int, rows);
    Lists learnt = {first, NEW(int, first[rows])};
    Term *terms = NEW(Term, first[rows]);
    uint64_t *signatures = NEW(uint64_t, rows);
    int64_t *limits = NEW(int64_t, rows);
    for (int c = 0; c < rows; c++)
        for (int i = first[c], literal = below(4) * 900; i < first[c + 1]; i++) {
            uint32_t bits = random_bits();
            learnt.items[i] = literal += 1 + (bits >> 28);
            signatures[c] |= 1ull << literal % 64;
            int size = 1 + (bits >> 8 & 7);
            terms[i] = (Term){(bits >> 12) % VARIABLES, bits & 128 ? size : -size};
            limits[c] += terms[i].coefficient * 50 + 2;
        }
    Range *wide = NEW(Range, VARIABLES), *ranges = NEW(Range, VARIABLES);
    for (int v = 0; v < VARIABLES; v++) wide[v] = (Range){v % 40, 60 + below(40)};
    Arc *arcs = NEW(Arc, 1200);
    uint32_t *open = random_words(300), *domains = NEW(uint32_t, 300);
    for (int i = 0; i < 300; i++) open[i] |= 1;
    for (int i = 0; i < 1200; i++) {
        arcs[i] = (Arc){i / 4, (i / 4 + 1 + below(299)) % 300, {1}};
        for (int value = 0; value < VALUES; value++) {
            uint32_t half = random_bits();
            arcs[i].allowed[value] |= half & random_bits();
        }
    }
    int *decisions = random_ints(10000, LITERALS), *picks = random_ints(4000, CLAUSES);
    int *level = random_ints(VARIABLES, 40), sizes[72] = {0}, columns[12];
    unsigned stamps[40] = {0};
    Link *links = random_cover(sizes, 72, 6000, 6);
    for (int i = 0; i < 12; i++) columns[i] = i * 6;
    EACH_ROUND {
        RUN(3, propagate_units, watches, before, decisions, 10000);
        RUN(11, flip_least_breaking, truth, satisfied, before->clauses, &uses, picks, 4000);
        FILL(18, glue, rows, count_glue, glue, &learnt, rows, level, stamps);
        RUN(14, count_subsumed, &learnt, signatures, 500);
        FILL(84, domains, 300, revise_arcs, domains, open, 300, arcs, 1200);
        FILL(23, ranges, VARIABLES, tighten_linear_bounds, ranges, wide, terms, first, limits,
             rows);
        RUN(44, cover_and_uncover, links, sizes, columns, 12);
    }
}
