/* Simulated neurons: ion channels, dendrites, spikes, synapses and plasticity. */
#include "corpus.h"
#include <math.h>

enum { TABLE = 200, SLOTS = 16 };

typedef struct { double steady[3], rate[3]; } Gating;
typedef struct { float voltage, recovery, a, b, reset, jump; } Neuron;
typedef struct { int target; float weight; uint8_t delay; } Synapse;
typedef struct { double *rise, *fall, *rise_decay, *fall_decay, *reversal; int *node; } Receptors;

void advance_channels(double *current, double (*gate)[3], const double *voltage, int count,
                      const Gating *table, double step) {
    for (int i = 0; i < count; i++) {
        double v = voltage[i], place = MAX(0, MIN(v + 100, TABLE - 1.001));
        const Gating *low = &table[(int)place], *high = low + 1;
        double t = place - (int)place;
        for (int g = 0; g < 3; g++) {
            double steady = low->steady[g] + t * (high->steady[g] - low->steady[g]);
            double pace = step * (low->rate[g] + t * (high->rate[g] - low->rate[g]));
            gate[i][g] = (gate[i][g] + pace * steady) / (1 + pace);
        }
        double m = gate[i][0], h = gate[i][1], n = gate[i][2];
        current[i] = 120 * m * m * m * h * (v - 50) + 36 * n * n * n * n * (v + 77) +
                     0.3 * (v + 54.4);
    }
}

void solve_dendrites(double *change, double *pivot, const double *current, const double *diagonal,
                     const double *axial, const int *parent, int cells, int count) {
    for (int i = 0; i < count; i++) pivot[i] = diagonal[i], change[i] = -current[i];
    for (int i = count - 1; i >= cells; i--) {
        double factor = axial[i] / pivot[i];
        pivot[parent[i]] -= factor * axial[i];
        change[parent[i]] += factor * change[i];
    }
    for (int i = 0; i < cells; i++) change[i] /= pivot[i];
    for (int i = cells; i < count; i++)
        change[i] = (change[i] + axial[i] * change[parent[i]]) / pivot[i];
}

int step_spiking_neurons(int *fired, Neuron *next, const Neuron *now, const float *input, int n) {
    int spikes = 0;
    for (int i = 0; i < n; i++) {
        Neuron cell = now[i];
        for (int half = 0; half < 2; half++)
            cell.voltage += 0.5f * ((0.04f * cell.voltage + 5) * cell.voltage + 140 -
                                    cell.recovery + input[i]);
        cell.recovery += cell.a * (cell.b * cell.voltage - cell.recovery);
        if (cell.voltage >= 30) {
            cell.voltage = cell.reset;
            cell.recovery += cell.jump;
            fired[spikes++] = i;
        }
        next[i] = cell;
    }
    return spikes;
}

void deliver_spikes(float *inbox, const int *fired, int spikes, const int *first,
                    const Synapse *synapses, int now) {
    for (int s = 0; s < spikes; s++)
        for (int k = first[fired[s]]; k < first[fired[s] + 1]; k++)
            inbox[synapses[k].target * SLOTS + (now + synapses[k].delay) % SLOTS] +=
                synapses[k].weight;
}

void synaptic_currents(double *current, double *slope, const Receptors *r, const double *arriving,
                       const double *voltage, int count) {
    for (int i = 0; i < count; i++) {
        r->rise[i] = r->rise[i] * r->rise_decay[i] + arriving[i];
        r->fall[i] = r->fall[i] * r->fall_decay[i] + arriving[i];
        double conductance = r->fall[i] - r->rise[i];
        current[r->node[i]] -= conductance * (voltage[r->node[i]] - r->reversal[i]);
        slope[r->node[i]] += conductance;
    }
}

void adapt_weights(float *restrict next, const float *restrict weight, const float *pre_trace,
                   const float *post_trace, const uint8_t *pre_fired, const uint8_t *post_fired,
                   int inputs, int outputs, float rate) {
    for (int post = 0; post < outputs; post++)
        for (int pre = 0; pre < inputs; pre++) {
            float w = weight[post * inputs + pre];
            if (post_fired[post]) w += rate * (1 - w) * pre_trace[pre];
            if (pre_fired[pre]) w -= 1.05f * rate * w * post_trace[post];
            next[post * inputs + pre] = MAX(0, MIN(w, 1));
        }
}

void cross_correlogram(int *bins, int reach, int width, const int *a, const int *b, int spikes) {
    for (int i = 0, first = 0; i < spikes; i++) {
        while (first < spikes && b[first] < a[i] - reach) first++;
        for (int j = first; j < spikes && b[j] < a[i] + reach; j++)
            bins[(b[j] - a[i] + reach) / width]++;
    }
}

GENERATOR(double, between, low + (high - low) * uniform(), double low, double high)
GENERATOR(uint8_t, rare_events, !below(20))

SETUP int main(void) {
    int n = 4000, cells = 10, crowd = 60000, sources = 400, spikes = 15000, inputs = 784;
    double *voltage = between(n, -75, -50), *current = NEW(double, n), *out = NEW(double, 2 * n);
    double *diagonal = between(n, 6, 7), *axial = between(n, 0.5, 1);
    double (*gate)[3] = (void *)random_doubles(3 * n), *arriving = between(2 * n, 0, 0.01);
    Gating *table = (Gating *)between(6 * TABLE, 0.05, 1);
    int *parent = NEW(int, n), *first = NEW(int, sources + 1), *fired = NEW(int, crowd);
    for (int i = cells; i < n; i++) {
        int root = i * cells / n, start = MAX(cells, root * n / cells);
        parent[i] = i == start ? root : below(8) ? i - 1 : start + below(i - start);
    }
    Neuron *now = NEW(Neuron, crowd), *next = NEW(Neuron, crowd);
    float *noise = random_floats(80 * inputs), *weights = NEW(float, 80 * inputs);
    for (int i = 0; i < crowd; i++)
        now[i] = (Neuron){below(40) ? -70 + 15 * noise[i] : -20, -13, i % 5 ? 0.02f : 0.1f, 0.2f,
                          -65, i % 5 ? 8 : 2};
    for (int s = 0; s < sources; s++) first[s + 1] = first[s] + 120 + below(60);
    Synapse *synapses = NEW(Synapse, first[sources]);
    for (int k = 0; k < first[sources]; k++) {
        synapses[k].target = below(n), synapses[k].delay = 1 + below(SLOTS - 1);
        synapses[k].weight = noise[k % crowd];
    }
    float *inbox = NEW(float, n * SLOTS);
    Receptors receptors = {NEW(double, 2 * n), NEW(double, 2 * n), between(2 * n, 0.8, 0.9),
                           NULL, NEW(double, 2 * n), NEW(int, 2 * n)};
    receptors.fall_decay = between(2 * n, 0.95, 0.99);
    for (int i = 0; i < 2 * n; i++)
        receptors.node[i] = MIN(n - 1, i / 2 + i % 3), receptors.reversal[i] = below(5) ? 0 : -80;
    int *active = rising_ints(130, 4), *bins = NEW(int, 100);
    int *a = rising_ints(spikes, 1000), *b = rising_ints(spikes, 1000);
    uint8_t *pre_fired = rare_events(inputs), *post_fired = rare_events(80);
    EACH_ROUND {
        FILL(140, current, n, advance_channels, current, gate, voltage, n, table, 0.025);
        FILL(160, out, n, solve_dendrites, out, out + n, current, diagonal, axial, parent,
             cells, n);
        RUN(15, step_spiking_neurons, fired, next, now, noise, crowd);
        FILL(180, inbox, n * SLOTS, deliver_spikes, inbox, active, 130, first, synapses, 5);
        FILL(220, out, n, synaptic_currents, out, out + n, &receptors, arriving, voltage, 2 * n);
        FILL(84, weights, 80 * inputs, adapt_weights, weights, noise, noise + 100, noise + 900,
             pre_fired, post_fired, inputs, 80, 0.01f);
        FILL(19, bins, 100, cross_correlogram, bins, 1500, 30, a, b, spikes);
    }
}
