/* Hydrology: drainage of terrain, runoff, routing, floods, soil water and aquifers. */
#include "corpus.h"
#include <math.h>

enum { PIT = 8, LAYERS = 40 };

typedef struct { double melt_rate, capacity, quick, slow, percolation, threshold; } Catchment;
typedef struct { int downstream; float travel_time, weighting, inflow, outflow; } Reach;
typedef struct { int columns, rows, layers, *active; float *east, *south, *below; } Aquifer;

static const int step_x[8] = {1, 1, 0, -1, -1, -1, 0, 1}, step_y[8] = {0, 1, 1, 1, 0, -1, -1, -1};

void flow_directions(uint8_t *direction, const float *height, int n) {
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
            float steepest = 0;
            int best = PIT;
            for (int d = 0; d < 8; d++) {
                float drop = height[y * n + x] - height[(y + step_y[d]) * n + x + step_x[d]];
                if (d & 1) drop *= 0.70710678f;
                if (drop > steepest) steepest = drop, best = d;
            }
            direction[y * n + x] = best;
        }
}

void accumulate_flow(int *area, uint8_t *waiting, const uint8_t *direction, int n) {
    for (int c = 0; c < n * n; c++) area[c] = 1, waiting[c] = 0;
    for (int c = 0; c < n * n; c++)
        if (direction[c] != PIT) waiting[c + step_y[direction[c]] * n + step_x[direction[c]]]++;
    for (int start = 0; start < n * n; start++)
        for (int c = start; waiting[c] == 0 && direction[c] != PIT;) {
            int next = c + step_y[direction[c]] * n + step_x[direction[c]];
            waiting[c] = UINT8_MAX;
            area[next] += area[c];
            waiting[next]--;
            c = next;
        }
}

double runoff_misfit(const Catchment *c, const float *rain, const float *warmth,
                     const float *gauged, int days) {
    double snow = 0, soil = c->capacity / 2, upper = 0, lower = 10, misfit = 0;
    for (int day = 0; day < days; day++) {
        double water = 0;
        if (warmth[day] < 0) snow += rain[day];
        else {
            double melt = MIN(snow, c->melt_rate * warmth[day]);
            snow -= melt, water = rain[day] + melt;
        }
        double wetness = soil / c->capacity, recharge = water * wetness * wetness;
        soil += water - recharge;
        if (warmth[day] > 0) soil -= 0.2 * warmth[day] * MIN(wetness / 0.7, 1);
        upper += recharge;
        double seep = MIN(upper, c->percolation), flow = c->slow * lower;
        upper -= seep, lower += seep - flow;
        if (upper > c->threshold) {
            double spill = c->quick * (upper - c->threshold);
            upper -= spill, flow += spill;
        }
        misfit += (flow - gauged[day]) * (flow - gauged[day]);
    }
    return misfit;
}

void route_network(float *arriving, Reach *reaches, const float *lateral, int count, float step) {
    memcpy(arriving, lateral, count * sizeof *arriving);
    for (int i = 0; i < count; i++) {
        Reach *r = &reaches[i];
        float wedge = 2 * r->travel_time * r->weighting, prism = 2 * r->travel_time - wedge;
        float out = ((step - wedge) * arriving[i] + (step + wedge) * r->inflow +
                     (prism - step) * r->outflow) / (prism + step);
        r->inflow = arriving[i];
        r->outflow = MAX(out, 0);
        if (r->downstream >= 0) arriving[r->downstream] += r->outflow;
    }
}

void flood_discharges(float *next, const float *discharge, const float *bed, const float *depth,
                      int n, float step, float roughness) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n - 1; x++) {
            int c = y * n + x;
            float here = bed[c] + depth[c], there = bed[c + 1] + depth[c + 1];
            float flowing = MAX(here, there) - MAX(bed[c], bed[c + 1]);
            if (flowing < 1e-3f) {
                next[c] = 0;
                continue;
            }
            float friction = roughness * fabsf(discharge[c]) / (flowing * flowing);
            float q = (discharge[c] - 9.81f * step * flowing * (there - here)) /
                      (1 + 9.81f * step * friction);
            float critical = flowing * sqrtf(9.81f * flowing);
            next[c] = MAX(-critical, MIN(q, critical));
        }
}

void infiltrate(double *next, const double *suction, const double *saturated, int columns,
                double step) {
    for (int c = 0; c < columns; c++, suction += LAYERS, next += LAYERS) {
        double conductivity[LAYERS], storage[LAYERS], ratio[LAYERS];
        for (int k = 0; k < LAYERS; k++) {
            double filled = 1 / sqrt(1 + suction[k] * suction[k]), pores = 1 - suction[k] * filled;
            conductivity[k] = saturated[c] * sqrt(filled) * pores * pores;
            storage[k] = (0.35 * suction[k] * filled * filled * filled + 1e-4) / step;
        }
        double above = 0, last_ratio = 0, last = 0;
        for (int k = 0; k < LAYERS; k++) {
            double under = k + 1 < LAYERS ? (conductivity[k] + conductivity[k + 1]) / 2 : 0;
            double pivot = storage[k] + under + above * (1 - last_ratio);
            next[k] = last = (storage[k] * suction[k] + under - above + above * last) / pivot;
            ratio[k] = last_ratio = under / pivot;
            above = under;
        }
        for (int k = LAYERS - 2; k >= 0; k--) next[k] += ratio[k] * next[k + 1];
    }
}

void aquifer_imbalance(double *net, const double *head, const float *recharge, const Aquifer *a) {
    int row = a->columns, layer = a->columns * a->rows;
    for (int k = 0, c = 0; k < a->layers; k++)
        for (int j = 0; j < a->rows; j++)
            for (int i = 0; i < a->columns; i++, c++) {
                if (!a->active[c]) continue;
                double h = head[c], sum = k ? 0 : recharge[c];
                if (i > 0 && a->active[c - 1]) sum += a->east[c - 1] * (head[c - 1] - h);
                if (i < row - 1 && a->active[c + 1]) sum += a->east[c] * (head[c + 1] - h);
                if (j > 0 && a->active[c - row]) sum += a->south[c - row] * (head[c - row] - h);
                if (j < a->rows - 1 && a->active[c + row]) sum += a->south[c] * (head[c + row] - h);
                if (k > 0 && a->active[c - layer])
                    sum += a->below[c - layer] * (head[c - layer] - h);
                if (k < a->layers - 1 && a->active[c + layer])
                    sum += a->below[c] * (head[c + layer] - h);
                net[c] = sum;
            }
}

SETUP int main(void) {
    int n = 250, cells = n * n, days = 20000, count = 8000, blocks = 80 * 70 * 4;
    float *height = random_floats(cells), *noise = random_floats(cells), *depth = NEW(float, cells);
    float *out = NEW(float, cells), *rain = NEW(float, days), *warmth = NEW(float, days);
    uint8_t *direction = NEW(uint8_t, cells), *waiting = NEW(uint8_t, cells);
    int *area = NEW(int, cells);
    memset(direction, PIT, cells);
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            int c = y * n + x;
            height[c] += 0.3f * abs((x + abs(y % 40 - 20)) % 60 - 30) + 0.2f * y;
            depth[c] = MAX(0, 4 + 0.2f * y - height[c]);
        }
    for (int day = 0; day < days; day++) {
        rain[day] = below(3) ? 0 : 25 * noise[day] * noise[day];
        warmth[day] = 16 - 0.14f * abs(day % 365 - 182) + 10 * uniform();
    }
    Catchment catchment = {3, 250, 0.3, 0.03, 1.2, 5};
    Reach *reaches = NEW(Reach, count);
    for (int i = 0; i < count; i++) {
        int downstream = i + 1 + (below(2) ? 0 : below(60));
        reaches[i] = (Reach){downstream < count ? downstream : -1, 1 + noise[i], 0.2f, 1, 1};
    }
    double *head = random_doubles(blocks), *net = NEW(double, blocks);
    Aquifer aquifer = {80, 70, 4, NEW(int, blocks), noise, noise + 15000, noise + 30000};
    for (int c = 0; c < blocks; c++) aquifer.active[c] = height[c / 80 % 70 * n + c % 80] < 17;
    EACH_ROUND {
        FILL(44, direction, cells, flow_directions, direction, height, n);
        FILL(5, area, cells, accumulate_flow, area, waiting, direction, n);
        RUN(22, runoff_misfit, &catchment, rain, warmth, noise, days);
        FILL(150, out, count, route_network, out, reaches, noise, count, 1);
        FILL(32, out, cells, flood_discharges, out, noise, height, depth, n, 0.05f, 0.002f);
        FILL(36, net, 200 * LAYERS, infiltrate, net, head, head + 10000, 200, 0.1);
        FILL(53, net, blocks, aquifer_imbalance, net, head, noise, &aquifer);
    }
}
