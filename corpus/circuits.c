/* Designing chips: placement, routing, timing, mapping and simulation. */
#include "corpus.h"

enum { BINS = 64, TABLE = 7, CUT = 6 };

typedef struct { float x, y, width, height; } Cell;
typedef struct { int cell; float dx, dy; } Pin;
typedef struct { int *first; Pin *pins; int count; } Nets;
typedef struct { float slews[TABLE], loads[TABLE], delay[TABLE][TABLE]; } Timing;
typedef struct { int input[2], kind; float load; } Gate;
typedef struct { int size, leaves[CUT]; } Cut;
typedef struct { int x0, y0, x1, y1; } Wire;

double sum_half_perimeters(const Nets *nets, const Cell *cells) {
    double length = 0;
    for (int net = 0; net < nets->count; net++) {
        float left = 1e30f, right = -1e30f, bottom = 1e30f, top = -1e30f;
        for (int p = nets->first[net]; p < nets->first[net + 1]; p++) {
            const Pin *pin = &nets->pins[p];
            float x = cells[pin->cell].x + pin->dx, y = cells[pin->cell].y + pin->dy;
            left = MIN(left, x);
            right = MAX(right, x);
            bottom = MIN(bottom, y);
            top = MAX(top, y);
        }
        length += right - left + top - bottom;
    }
    return length;
}

void spread_cell_density(float (*density)[BINS], const Cell *cells, int count, float pitch) {
    memset(density, 0, BINS * sizeof *density);
    for (const Cell *c = cells; c < cells + count; c++) {
        float right = c->x + c->width, top = c->y + c->height;
        int last_column = MIN((int)(right / pitch), BINS - 1);
        int last_row = MIN((int)(top / pitch), BINS - 1);
        for (int row = (int)(c->y / pitch); row <= last_row; row++) {
            float tall = MIN(top, (row + 1) * pitch) - MAX(c->y, row * pitch);
            for (int column = (int)(c->x / pitch); column <= last_column; column++)
                density[row][column] +=
                    tall * (MIN(right, (column + 1) * pitch) - MAX(c->x, column * pitch));
        }
    }
}

void route_with_one_bend(short (*across)[BINS], short (*up)[BINS], const Wire *wires, int count) {
    memset(across, 0, BINS * sizeof *across);
    memset(up, 0, BINS * sizeof *up);
    for (const Wire *w = wires; w < wires + count; w++) {
        int low = MIN(w->y0, w->y1), high = MAX(w->y0, w->y1), across_first = 0, up_first = 0;
        for (int x = w->x0; x < w->x1; x++) {
            across_first += across[w->y0][x];
            up_first += across[w->y1][x];
        }
        for (int y = low; y < high; y++) {
            across_first += up[y][w->x1];
            up_first += up[y][w->x0];
        }
        int row = across_first <= up_first ? w->y0 : w->y1;
        int column = across_first <= up_first ? w->x1 : w->x0;
        for (int x = w->x0; x < w->x1; x++) across[row][x]++;
        for (int y = low; y < high; y++) up[y][column]++;
    }
}

static inline float locate(const float *axis, float value, int *index) {
    int i = 0;
    while (i < TABLE - 2 && value > axis[i + 1]) i++;
    *index = i;
    return (value - axis[i]) / (axis[i + 1] - axis[i]);
}

void propagate_arrivals(float *arrival, float *slew, const Gate *gates, int inputs, int count,
                        const Timing *library) {
    for (int g = inputs; g < count; g++) {
        const Timing *t = &library[gates[g].kind];
        int row, column;
        float u = locate(t->loads, gates[g].load, &column);
        arrival[g] = 0;
        for (int k = 0; k < 2; k++) {
            int from = gates[g].input[k];
            float v = locate(t->slews, slew[from], &row);
            const float *fast = t->delay[row] + column, *slow = t->delay[row + 1] + column;
            float delay = (1 - v) * (fast[0] + u * (fast[1] - fast[0])) +
                          v * (slow[0] + u * (slow[1] - slow[0]));
            if (arrival[from] + delay > arrival[g]) {
                arrival[g] = arrival[from] + delay;
                slew[g] = 0.9f * delay;
            }
        }
    }
}

int merge_cuts(Cut *merged, const Cut *cuts, int nodes, int per_node) {
    int feasible = 0;
    for (int node = 0; node + 1 < nodes; node++, cuts += per_node) {
        Cut *out = merged;
        for (const Cut *a = cuts; a < cuts + per_node; a++)
            for (const Cut *b = cuts + per_node; b < cuts + 2 * per_node; b++) {
                int i = 0, j = 0;
                for (out->size = 0; out->size < CUT && (i < a->size || j < b->size);) {
                    int left = i < a->size ? a->leaves[i] : INT32_MAX;
                    int right = j < b->size ? b->leaves[j] : INT32_MAX;
                    out->leaves[out->size++] = MIN(left, right);
                    i += left <= right;
                    j += right <= left;
                }
                if (i == a->size && j == b->size) out++;
            }
        feasible += out - merged;
    }
    return feasible;
}

/* A gate's kind is its truth table. Only the readers of a wire that changed are evaluated. */
long simulate_events(uint8_t *level, uint8_t *queued, const Gate *gates, const int *first,
                     const int *readers, const int *toggles, int count, uint16_t *queue) {
    long evaluated = 0;
    for (int t = 0; t < count; t++) {
        uint16_t front = 0, back = 0;
        for (queue[back++] = toggles[t]; front != back; evaluated++) {
            int g = queue[front++];
            const int *in = gates[g].input;
            int value = !level[g];
            if (g != toggles[t]) value = gates[g].kind >> (2 * level[in[0]] + level[in[1]]) & 1;
            queued[g] = 0;
            if (value == level[g]) continue;
            level[g] = value;
            for (int r = first[g]; r < first[g + 1]; r++)
                if (!queued[readers[r]]) {
                    queued[readers[r]] = 1;
                    queue[back++] = readers[r];
                }
        }
    }
    return evaluated;
}

SETUP int main(void) {
    int n = 12000, inputs = 1000;
    Cell *cells = NEW(Cell, n);
    Wire *wires = NEW(Wire, n);
    Gate *gates = NEW(Gate, n);
    Nets nets = {NEW(int, n + 1), NULL, n};
    int *first = NEW(int, n + 1), *readers = NEW(int, 2 * n);
    uint8_t *level = random_bytes(n, 2), *queued = NEW(uint8_t, n);
    static const int truth_tables[] = {7, 7, 1, 8, 14, 6};
    for (int i = 0; i < n; i++) {
        cells[i] = (Cell){i % 110 * 2.2f + uniform(), i / 110 * 2.25f, 1 + i % 5, 2};
        nets.first[i + 1] = nets.first[i] + 2 + (below(2) ? 0 : below(1 + below(20)));
        wires[i].x0 = below(48);
        wires[i].y0 = 8 + below(48);
        wires[i].x1 = wires[i].x0 + below(1 + below(16));
        wires[i].y1 = wires[i].y0 + below(15) - 7;
        if (i < inputs) continue;
        Gate *g = &gates[i];
        for (int k = 0; k < 2; k++) first[g->input[k] = i - 1 - below(MIN(i, 2000))]++;
        g->kind = truth_tables[below(6)];
        g->load = 1 + below(1 + below(60));
        level[i] = g->kind >> (2 * level[g->input[0]] + level[g->input[1]]) & 1;
    }
    for (int i = 0; i < n; i++) first[i + 1] += first[i];
    for (int i = 2 * inputs; i < 2 * n; i++) readers[--first[gates[i / 2].input[i % 2]]] = i / 2;
    nets.pins = NEW(Pin, nets.first[n]);
    for (int p = 0; p < nets.first[n]; p++)
        nets.pins[p] = (Pin){(p / 4 + below(300)) % n, p % 3 * 0.3f, 1};
    Timing library[16];
    for (int kind = 0; kind < 16; kind++)
        for (int i = 0; i < TABLE; i++) {
            library[kind].slews[i] = 4 << i;
            library[kind].loads[i] = 1 << i;
            for (int j = 0; j < TABLE; j++) library[kind].delay[i][j] = kind + (1 << i) + (2 << j);
        }
    Cut *cuts = NEW(Cut, 2400), merged[64];
    for (int c = 0; c < 2400; c++) {
        cuts[c].size = 2 + below(CUT - 1);
        for (int k = 0, leaf = c / 8; k < cuts[c].size; k++)
            cuts[c].leaves[k] = leaf += 1 + below(2);
    }
    float *density = NEW(float, BINS * BINS), *arrival = NEW(float, n), *slew = random_floats(n);
    short (*usage)[BINS] = calloc(2 * BINS, sizeof *usage);
    int *toggles = random_ints(1500, inputs);
    uint16_t *queue = NEW(uint16_t, 65536);
    EACH_ROUND {
        RUN(69, sum_half_perimeters, &nets, cells);
        FILL(43, density, BINS * BINS, spread_cell_density, (float (*)[BINS])density, cells, n, 4);
        FILL(15, usage, 2 * BINS, route_with_one_bend, usage, usage + BINS, wires, n);
        FILL(9, arrival, n, propagate_arrivals, arrival, slew, gates, inputs, n, library);
        RUN(11, merge_cuts, merged, cuts, 300, 8);
        RUN(4, simulate_events, level, queued, gates, first, readers, toggles, 1500, queue);
    }
}
