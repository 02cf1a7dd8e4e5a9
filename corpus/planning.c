/* Best choices, by dynamic programming. */
#include "corpus.h"

int pack_knapsack(const int *weight, const int *worth, int items, int *best, int capacity) {
    memset(best, 0, (capacity + 1) * sizeof *best);
    for (int i = 0; i < items; i++)
        for (int room = capacity; room > weight[i]; room--)
            if (best[room - weight[i] - 1] + worth[i] > best[room])
                best[room] = best[room - weight[i] - 1] + worth[i];
    return best[capacity];
}

uint32_t count_change(const int *coins, int kinds, uint32_t *ways, int amount) {
    for (int sum = 0; sum <= amount; sum++) ways[sum] = sum == 0;
    for (int i = 0; i < kinds; i++)
        for (int coin = coins[i] + 1, sum = coin; sum <= amount; sum++)
            ways[sum] = (ways[sum] + ways[sum - coin]) % 1000000007;
    return ways[amount];
}

enum { STATES = 24 };

void likeliest_states(uint8_t *came_from, const float *move, const float *emit, const uint8_t *seen,
                      int steps) {
    float now[STATES] = {0}, next[STATES];
    for (int t = 0; t < steps; t++) {
        for (int to = 0; to < STATES; to++) {
            int best = 0;
            for (int from = 1; from < STATES; from++)
                if (now[from] + move[from * STATES + to] > now[best] + move[best * STATES + to])
                    best = from;
            came_from[t * STATES + to] = (uint8_t)best;
            next[to] = now[best] + move[best * STATES + to] + emit[seen[t] * STATES + to];
        }
        memcpy(now, next, sizeof now);
    }
}

int shortest_tour(const int *distance, int towns, int *cost) {
    for (int visited = 1; visited < 1 << towns; visited++)
        for (int last = 0; last < towns; last++) {
            if (!(visited >> last & 1)) continue;
            int before = visited ^ 1 << last, best = before ? 1 << 30 : 0;
            for (int town = 0; town < towns; town++)
                if (before >> town & 1)
                    best = MIN(best, cost[before * towns + town] + distance[town * towns + last]);
            cost[visited * towns + last] = best;
        }
    return cost[(towns << towns) - 1];
}

long break_lines(const int *lengths, int words, int width, long *badness) {
    badness[words] = 0;
    for (int first = words - 1; first >= 0; first--) {
        badness[first] = 1L << 60;
        for (int last = first, used = 0; last < words && (used += lengths[last] + 2) <= width;
             last++) {
            long slack = width - used, total = slack * slack * slack + badness[last + 1];
            if (total < badness[first]) badness[first] = total;
        }
    }
    return badness[0];
}

SETUP int main(void) {
    int *weights = random_ints(100, 300), *worths = random_ints(100, 1000),
        *table = NEW(int, 9 << 9);
    int *lengths = random_ints(3000, 9);
    float *move = random_floats(STATES * STATES), *emit = random_floats(8 * STATES);
    uint8_t *seen = random_bytes(100, 8), *came_from = NEW(uint8_t, 100 * STATES);
    uint32_t *ways = NEW(uint32_t, 2001);
    long *badness = NEW(long, 3001);
    EACH_ROUND {
        RUN(27, pack_knapsack, weights, worths, 40, table, 2500);
        RUN(91, count_change, weights, 20, ways, 2000);
        FILL(33, came_from, 100 * STATES, likeliest_states, came_from, move, emit, seen, 100);
        RUN(89, shortest_tour, worths, 9, table);
        RUN(48, break_lines, lengths, 3000, 72, badness);
    }
}
