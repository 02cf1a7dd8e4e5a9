/* Circuit simulation: device models, the sparse nodal matrix and wire delays. */
#include "corpus.h"
#include <math.h>

typedef struct Transistor {
    struct Transistor *next;
    int drain, gate, source;
    double gain, threshold, *entry[6];
} Transistor;
typedef struct { int plus, minus; double capacitance, charge[3], *entry[4]; } Capacitor;
/* Each column holds its upper rows, rising, then its diagonal, then its lower rows. */
typedef struct { int size, *start, *diagonal, *row; double *value; } Factors;
typedef struct Element { struct Element *down; int row; double value; } Element;
typedef struct { int parent; float resistance, capacitance; } Wire;

void load_transistors(double *currents, const Transistor *t, const double *volts, double lambda) {
    for (; t; t = t->next) {
        int reversed = volts[t->drain] < volts[t->source];
        int high = reversed ? t->source : t->drain, low = reversed ? t->drain : t->source;
        double vds = volts[high] - volts[low], vgs = volts[t->gate] - volts[low];
        double drive = vgs - t->threshold - 0.3 * (sqrt(0.7 + volts[low]) - 0.83666);
        double gain = t->gain * (1 + lambda * vds), current = 0, gm = 0, gds = 1e-12;
        if (drive > vds) {
            current = gain * vds * (drive - vds / 2), gm = gain * vds;
            gds += gain * (drive - vds) + lambda * t->gain * vds * (drive - vds / 2);
        } else if (drive > 0) {
            current = gain * drive * drive / 2, gm = gain * drive;
            gds += lambda * t->gain * drive * drive / 2;
        }
        double equivalent = current - gm * vgs - gds * vds;
        currents[high] -= equivalent, currents[low] += equivalent;
        *t->entry[reversed] += gds, *t->entry[1 - reversed] += gds + gm;
        *t->entry[2 + reversed] -= gds + gm, *t->entry[3 - reversed] -= gds;
        *t->entry[4 + reversed] += gm, *t->entry[5 - reversed] -= gm;
    }
}

void load_capacitors(double *currents, Capacitor *list, int count, const double *volts,
                     const double *gear, int order) {
    for (Capacitor *c = list; c < list + count; c++) {
        double conductance = gear[0] * c->capacitance, history = 0;
        c->charge[0] = c->capacitance * (volts[c->plus] - volts[c->minus]);
        for (int k = 1; k <= order; k++) history += gear[k] * c->charge[k];
        *c->entry[0] += conductance, *c->entry[1] += conductance;
        *c->entry[2] -= conductance, *c->entry[3] -= conductance;
        currents[c->plus] -= history, currents[c->minus] += history;
    }
}

void refactor(Factors *f, const double *matrix, double *work) {
    for (int k = 0; k < f->size; k++) {
        for (int p = f->start[k]; p < f->start[k + 1]; p++) work[f->row[p]] = matrix[p];
        for (int p = f->start[k]; p < f->diagonal[k]; p++) {
            int j = f->row[p];
            double upper = f->value[p] = work[j];
            for (int q = f->diagonal[j] + 1; q < f->start[j + 1]; q++)
                work[f->row[q]] -= f->value[q] * upper;
        }
        double pivot = f->value[f->diagonal[k]] = work[k];
        for (int p = f->diagonal[k] + 1; p < f->start[k + 1]; p++)
            f->value[p] = work[f->row[p]] / pivot;
    }
}

long choose_pivots(Element *const *columns, int size, const int *row_count, const int *column_count,
                   double threshold) {
    long fill = 0;
    for (int c = 0; c < size; c++) {
        double largest = 0, chosen = 0;
        long cheapest = 1L << 30;
        for (const Element *e = columns[c]; e; e = e->down)
            if (fabs(e->value) > largest) largest = fabs(e->value);
        for (const Element *e = columns[c]; e; e = e->down) {
            if (fabs(e->value) < threshold * largest) continue;
            long cost = (long)(row_count[e->row] - 1) * (column_count[c] - 1);
            if (cost < cheapest || (cost == cheapest && fabs(e->value) > chosen))
                cheapest = cost, chosen = fabs(e->value);
        }
        fill += cheapest;
    }
    return fill;
}

void elmore_delays(float *delay, float *load, const Wire *wires, int count) {
    for (int i = 0; i < count; i++) load[i] = wires[i].capacitance;
    for (int i = count - 1; i >= 0; i--)
        if (wires[i].parent >= 0) load[wires[i].parent] += load[i];
    for (int i = 0; i < count; i++) {
        delay[i] = wires[i].resistance * load[i];
        if (wires[i].parent >= 0) delay[i] += delay[wires[i].parent];
    }
}

void convolve_line_history(double *restrict current, double *restrict state, const double *decay,
                           const double *residue, const double *volts, int lines, int poles,
                           int steps) {
    for (int t = 0; t < steps; t++)
        for (int line = 0; line < lines; line++) {
            double drive = 0.5 * (volts[t * lines + line] + volts[(t + 1) * lines + line]), sum = 0;
            for (int p = line * poles; p < (line + 1) * poles; p++) {
                state[p] = decay[p] * state[p] + residue[p] * drive;
                sum += state[p];
            }
            current[t * lines + line] = sum;
        }
}

/* Subcircuits with a ragged profile. A profile holds all of its own fill. */
SETUP static Factors profile(int size) {
    Factors f = {size, NEW(int, size + 1), NEW(int, size), NEW(int, 32 * size), NULL};
    int *top = NEW(int, size), used = 0;
    for (int k = 0; k < size; k++) top[k] = k - below(1 + MIN(k % 60, k % 5 ? 8 : 14));
    for (int k = 0; k < size; k++) {
        for (int r = top[k]; r < MIN(size, k + 15); r++) {
            if (r == k) f.diagonal[k] = used;
            if (top[r] <= k) f.row[used++] = r;
        }
        f.start[k + 1] = used;
    }
    f.value = NEW(double, used);
    return f;
}

SETUP int main(void) {
    int nodes = 6000, devices = 20000, capacitors = 5000, count = 40000;
    Factors f = profile(nodes);
    int entries = f.start[nodes], *degree = NEW(int, nodes);
    double *matrix = random_doubles(entries), *stamps = NEW(double, entries + 6);
    double *volts = random_doubles(4 * nodes), *out = NEW(double, nodes);
    double *state = NEW(double, 200), gear[] = {1.5, -2, 0.5};
    Element *elements = NEW(Element, entries), **columns = NEW(Element *, nodes);
    for (int k = 0; k < nodes; k++) {
        matrix[f.diagonal[k]] += 6, degree[k] = f.start[k + 1] - f.start[k];
        for (int p = f.start[k + 1] - 1; p >= f.start[k]; p--)
            elements[p] = (Element){columns[k], f.row[p], matrix[p]}, columns[k] = &elements[p];
    }
    Transistor *transistors = NEW(Transistor, devices);
    for (int i = 0; i < devices; i++) {
        Transistor *t = &transistors[i];
        int near = i * (nodes - 20) / devices;
        *t = (Transistor){i + 1 < devices ? t + 1 : NULL, near, near + 1 + below(9), 0, 2e-4, 0.1};
        t->source = near + 1 + below(19);
        for (int k = 0; k < 6; k++) t->entry[k] = &stamps[f.diagonal[k & 1 ? t->source : near] + k];
    }
    Capacitor *list = NEW(Capacitor, capacitors);
    for (int i = 0; i < capacitors; i++) {
        list[i] = (Capacitor){i, i + 1 + below(19), 1e-3, {0, volts[i] / 900, volts[i] / 1000}};
        for (int k = 0; k < 4; k++)
            list[i].entry[k] = &stamps[f.diagonal[k & 1 ? list[i].minus : i] + k / 2];
    }
    Wire *wires = NEW(Wire, count);
    float *delay = NEW(float, 2 * count);
    for (int i = 0, root = 0; i < count; i++) {
        if (!below(25)) root = i;
        int parent = i == root ? -1 : below(4) ? i - 1 : root + below(i - root);
        wires[i] = (Wire){parent, volts[i % nodes], volts[i % nodes + nodes]};
    }
    EACH_ROUND {
        FILL(11, out, nodes, load_transistors, out, transistors, volts, 0.05);
        FILL(270, out, nodes, load_capacitors, out, list, capacitors, volts, gear, 2);
        FILL(12, f.value, entries, refactor, &f, matrix, out);
        RUN(11, choose_pivots, columns, nodes, degree, degree, 0.05);
        FILL(46, delay, count, elmore_delays, delay, delay + count, wires, count);
        FILL(190, out, 16 * 300, convolve_line_history, out, state, volts, volts + 200, volts + 400,
             16, 12, 300);
    }
}
