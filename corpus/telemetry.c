/* Storing, summarising and forecasting time series. */
#include "corpus.h"

#include <math.h>

typedef struct { int64_t time; double value; } Sample;
typedef struct { double lowest, highest, sum; int64_t count; } Rollup;
typedef struct { uint8_t *next; uint64_t pending; int held; } Writer;

static inline void put_bits(Writer *writer, uint32_t value, int bits) {
    writer->pending = writer->pending << bits | value;
    for (writer->held += bits; writer->held >= 8; writer->held -= 8)
        *writer->next++ = writer->pending >> (writer->held - 8);
}

void compress_timestamps(uint8_t *out, const Sample *samples, int count) {
    Writer writer = {out, 0, 0};
    int64_t interval = 0;
    for (int i = 1; i < count; i++) {
        int64_t gap = samples[i].time - samples[i - 1].time, change = gap - interval;
        interval = gap;
        if (change == 0) put_bits(&writer, 0, 1);
        else if (change >= -64 && change < 64) put_bits(&writer, 2 << 7 | (change & 127), 9);
        else if (change >= -2048 && change < 2048) put_bits(&writer, 6 << 12 | (change & 4095), 15);
        else {
            put_bits(&writer, 7, 3);
            put_bits(&writer, change, 32);
        }
    }
}

void compress_readings(uint8_t *out, const Sample *samples, int count) {
    uint64_t previous = 0;
    for (int i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &samples[i].value, sizeof bits);
        uint64_t change = bits ^ previous;
        previous = bits;
        if (!change) {
            *out++ = 0;
            continue;
        }
        int trailing = __builtin_ctzll(change) / 8;
        int length = 8 - __builtin_clzll(change) / 8 - trailing;
        *out++ = trailing << 4 | length;
        for (change >>= 8 * trailing; length--; change >>= 8) *out++ = change;
    }
}

double roll_up(Rollup *out, const Sample *samples, int count, int64_t step) {
    int64_t first = samples[0].time / step, buckets = samples[count - 1].time / step - first + 1;
    for (int64_t b = 0; b < buckets; b++) out[b] = (Rollup){INFINITY, -INFINITY, 0, 0};
    for (int i = 0; i < count; i++) {
        Rollup *bucket = &out[samples[i].time / step - first];
        double value = samples[i].value;
        if (value < bucket->lowest) bucket->lowest = value;
        if (value > bucket->highest) bucket->highest = value;
        bucket->sum += value;
        bucket->count++;
    }
    return out[1].sum / out[1].count + out[1].highest - out[1].lowest;
}

void counter_rates(double *rates, int steps, const Sample *samples, int count, int64_t step,
                   int64_t window) {
    for (int s = 0, first = 0, last = 0; s < steps; s++) {
        int64_t start = samples[0].time + s * step;
        while (first + 1 < count && samples[first].time < start) first++;
        while (last + 1 < count && samples[last + 1].time <= start + window) last++;
        double increase = samples[last].value - samples[first].value;
        for (int i = first + 1; i <= last; i++)
            if (samples[i].value < samples[i - 1].value) increase += samples[i - 1].value;
        rates[s] = last > first ? 1000 * increase / (samples[last].time - samples[first].time) : 0;
    }
}

void thin_for_plotting(int *kept, const float *x, const float *y, int buckets, int width) {
    kept[0] = 0;
    for (int b = 1; b + 1 < buckets; b++) {
        float next_x = 0, next_y = 0, largest = -1;
        float last_x = x[kept[b - 1]], last_y = y[kept[b - 1]];
        for (int i = (b + 1) * width; i < (b + 2) * width; i++) {
            next_x += x[i];
            next_y += y[i];
        }
        float run = next_x / width - last_x, rise = next_y / width - last_y;
        for (int i = b * width; i < (b + 1) * width; i++) {
            float area = fabsf(run * (y[i] - last_y) - rise * (x[i] - last_x));
            if (area > largest) {
                largest = area;
                kept[b] = i;
            }
        }
    }
}

double seasonal_forecast_error(const Sample *samples, int count, double *season, int period,
                               double alpha, double beta, double gamma) {
    double level = samples[0].value, trend = 0, squares = 0;
    for (int i = 0; i < period; i++) season[i] = samples[i].value - level;
    for (int i = period; i < count; i++) {
        double *offset = &season[i % period], value = samples[i].value, before = level;
        double error = value - (level + trend + *offset);
        squares += error * error;
        level = alpha * (value - *offset) + (1 - alpha) * (level + trend);
        trend = beta * (level - before) + (1 - beta) * trend;
        *offset = gamma * (value - level) + (1 - gamma) * *offset;
    }
    return squares;
}

enum { LATENCY_BUCKETS = 24 };

void latency_quantiles(double *out, const int *counts, int steps, int hosts, const double *bounds,
                       double quantile) {
    for (int s = 0; s < steps; s++) {
        int64_t merged[LATENCY_BUCKETS] = {0}, total = 0;
        for (int host = 0; host < hosts; host++, counts += LATENCY_BUCKETS)
            for (int b = 0; b < LATENCY_BUCKETS; b++) merged[b] += counts[b];
        for (int b = 0; b < LATENCY_BUCKETS; b++) total += merged[b];
        double rank = quantile * total;
        int b = 0;
        while (b + 1 < LATENCY_BUCKETS && rank > merged[b]) rank -= merged[b++];
        out[s] = bounds[b] + (bounds[b + 1] - bounds[b]) * rank / merged[b];
    }
}

GENERATOR(int, latency_counts, 1 + below(1 + (4000 >> abs(i % LATENCY_BUCKETS - 8))))

SETUP int main(void) {
    int n = 60000, *kept = NEW(int, 600), *counts = latency_counts(200 * 24 * LATENCY_BUCKETS);
    Sample *gauge = NEW(Sample, n), *counter = NEW(Sample, n);
    float *x = NEW(float, n), *y = NEW(float, n);
    for (int i = 0, level = 0, total = 0; i < n; i++) {
        int64_t time = 1700000000000 + 15000ll * i + (below(6) ? 0 : below(90));
        if (below(3)) level = 400 + abs(i % 240 - 120) + below(30);
        total = i % 4999 ? total + level : 0;
        gauge[i] = (Sample){time, level / 4.0};
        counter[i] = (Sample){time, total};
        x[i] = 15 * i;
        y[i] = level;
    }
    uint8_t *bytes = NEW(uint8_t, 9 * n);
    Rollup *rollups = NEW(Rollup, n / 20 + 2);
    double *out = NEW(double, n / 4), bounds[LATENCY_BUCKETS + 1] = {0.001};
    for (int b = 0; b < LATENCY_BUCKETS; b++) bounds[b + 1] = 1.5 * bounds[b];
    EACH_ROUND {
        FILL(21, bytes, 20000, compress_timestamps, bytes, gauge, n);
        FILL(9, bytes, n, compress_readings, bytes, gauge, n);
        RUN(10, roll_up, rollups, gauge, n, 300000);
        FILL(32, out, 10000, counter_rates, out, 10000, counter, n, 60000, 300000);
        FILL(20, kept, 600, thin_for_plotting, kept, x, y, 600, 100);
        RUN(81, seasonal_forecast_error, gauge, 10000, out, 240, 0.3, 0.02, 0.1);
        FILL(230, out, 200, latency_quantiles, out, counts, 200, 24, bounds, 0.99);
    }
}
