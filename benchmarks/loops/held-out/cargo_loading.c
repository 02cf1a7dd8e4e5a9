/* Computes the best freight revenue for every weight and volume limit of an aircraft's hold. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct crate {
    int weight;
    int volume;
    int revenue;
};

#define BEST(w, v) best[(w) * (max_volume + 1) + (v)]

/* The limits count down so that each crate is loaded at most once. */
void plan_load(const struct crate *crates, int count, int max_weight, int max_volume, int *best)
{
    int i, w, v;

    for (i = 0; i < count; i++) {
        for (w = max_weight; w >= crates[i].weight; w--) {
            for (v = max_volume; v >= crates[i].volume; v--) {
                int loaded = BEST(w - crates[i].weight, v - crates[i].volume) + crates[i].revenue;
                if (loaded > BEST(w, v))
                    BEST(w, v) = loaded;
            }
        }
    }
}

static int roll(int sides)
{
    static uint32_t state = 747;
    state = state * 1664525u + 1013904223u;
    return 1 + (int)(state >> 12) % sides;
}

int main(int argc, char **argv)
{
    int count, max_weight, max_volume, i;
    size_t cells, c;
    struct crate *crates;
    int *best;
    uint64_t hash = 1;

    if (argc != 4 || (count = atoi(argv[1])) < 1 || (max_weight = atoi(argv[2])) < 1 ||
        (max_volume = atoi(argv[3])) < 1) {
        fprintf(stderr, "usage: %s crates max-weight max-volume\n", argv[0]);
        return 2;
    }
    cells = (size_t)(max_weight + 1) * (max_volume + 1);
    crates = malloc(count * sizeof *crates);
    best = calloc(cells, sizeof *best);
    if (!crates || !best)
        return 1;

    for (i = 0; i < count; i++) {
        crates[i].weight = roll(40);
        crates[i].volume = roll(25);
        crates[i].revenue = 12 * crates[i].weight + 15 * crates[i].volume + roll(200);
    }

    plan_load(crates, count, max_weight, max_volume, best);

    for (c = 0; c < cells; c++)
        hash = (hash ^ (uint32_t)best[c]) * 0x100000001b3u;
    printf("%016" PRIx64 "\n", hash);
    free(best);
    free(crates);
    return 0;
}
