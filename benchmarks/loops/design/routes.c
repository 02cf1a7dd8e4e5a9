/* The cheapest way to each depot after each further leg of a journey. */
#include "data.h"

#define DEPOTS 400

static float fare[DEPOTS][DEPOTS];

void plan(int legs, int depots, float (*cheapest)[DEPOTS]) {
    for (int leg = 1; leg < legs; leg++)
        for (int to = 0; to < depots; to++) {
            float best = 1e30f;
            for (int from = 0; from < depots; from++) {
                float total = cheapest[leg - 1][from] + fare[from][to];
                if (total < best)
                    best = total;
            }
            cheapest[leg][to] = best;
        }
}

int main(int argc, char **argv) {
    int depots = atoi(argv[1]), legs = atoi(argv[2]);
    float (*cheapest)[DEPOTS] = calloc(legs, sizeof *cheapest);
    memcpy(fare, new_floats(DEPOTS * DEPOTS), sizeof fare);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        plan(legs, depots, cheapest);
        memcpy(cheapest[0], cheapest[legs - 1], sizeof *cheapest);
    }
    print_hash(cheapest, legs * sizeof *cheapest);
}
