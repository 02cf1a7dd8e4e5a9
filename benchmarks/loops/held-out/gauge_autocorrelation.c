/* Computes the autocorrelation of each river gauge's daily level, leaving out missing readings. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MISSING (-999.0)

struct record {
    size_t days, gauges;
    double *level; /* One row a day, one column a gauge. */
};

#define LEVEL(r, day, gauge) ((r)->level[(day) * (r)->gauges + (gauge)])

void autocorrelation(const struct record *rec, size_t lags, double *acf)
{
    for (size_t g = 0; g < rec->gauges; g++) {
        double total = 0.0;
        size_t present = 0;
        for (size_t d = 0; d < rec->days; d++) {
            if (LEVEL(rec, d, g) != MISSING) {
                total += LEVEL(rec, d, g);
                present++;
            }
        }
        double mean = present ? total / present : 0.0;

        double variance = 0.0;
        for (size_t lag = 0; lag < lags; lag++) {
            double sum = 0.0;
            size_t pairs = 0;
            for (size_t d = lag; d < rec->days; d++) {
                double now = LEVEL(rec, d, g);
                double before = LEVEL(rec, d - lag, g);
                if (now == MISSING || before == MISSING)
                    continue;
                sum += (now - mean) * (before - mean);
                pairs++;
            }
            if (lag == 0 && pairs > 0)
                variance = sum / pairs;
            acf[g * lags + lag] = pairs > 0 && variance > 0.0 ? sum / pairs / variance : 0.0;
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 4 || atoi(argv[1]) < 1 || atoi(argv[2]) < 1 || atoi(argv[3]) < 1) {
        fprintf(stderr, "usage: %s days gauges lags\n", argv[0]);
        return 2;
    }
    struct record rec = {atoi(argv[1]), atoi(argv[2]), NULL};
    size_t lags = atoi(argv[3]);
    rec.level = malloc(rec.days * rec.gauges * sizeof *rec.level);
    double *acf = malloc(rec.gauges * lags * sizeof *acf);
    if (!rec.level || !acf)
        return 1;

    uint64_t state = 1953;
    for (size_t g = 0; g < rec.gauges; g++) {
        double level = 2.0;
        for (size_t d = 0; d < rec.days; d++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            level = 0.9 * level + (state >> 48) * (0.4 / 65536);
            LEVEL(&rec, d, g) = (state >> 32) % 512 == 0 ? MISSING : level;
        }
    }

    autocorrelation(&rec, lags, acf);

    uint64_t hash = 1;
    for (size_t i = 0; i < rec.gauges * lags; i++) {
        uint64_t bits;
        memcpy(&bits, &acf[i], sizeof bits);
        hash = (hash ^ bits) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    printf("%016" PRIx64 "\n", hash);
    free(acf);
    free(rec.level);
    return 0;
}
