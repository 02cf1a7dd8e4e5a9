/* Prices, risks and orders. */
#include "corpus.h"

double price_early_exercise(double *worth, double *price, int steps, double strike) {
    const double up = 1.02, chance = 0.5, discount = 0.9998;
    price[0] = 10;
    for (int i = 1; i <= steps; i++) price[i] = price[i - 1] * up * up;
    for (int i = 0; i <= steps; i++) worth[i] = MAX(strike - price[i], 0);
    for (int step = steps; step > 0; step--)
        for (int i = 0; i < step; i++) {
            price[i] *= up;
            double held = discount * (chance * worth[i + 1] + (1 - chance) * worth[i]);
            worth[i] = MAX(held, strike - price[i]);
        }
    return worth[0];
}

void walk_prices(float *restrict prices, uint32_t *restrict seeds, int paths, int days) {
    for (int path = 0; path < paths; path++) prices[path] = 100;
    for (int day = 0; day < days; day++)
        for (int path = 0; path < paths; path++) {
            uint32_t seed = seeds[path];
            seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
            seeds[path] = seed;
            prices[path] *= 0.99f + (int)(seed >> 8) * (0.02f / (1 << 24));
        }
}

double worst_drawdown(const double *prices, int count) {
    double peak = prices[0], worst = 0;
    for (int i = 1; i < count; i++) {
        if (prices[i] > peak) peak = prices[i];
        else if (1 - prices[i] / peak > worst) worst = 1 - prices[i] / peak;
    }
    return worst;
}

/* Each order is a side, a price and a quantity. */
long match_orders(const uint8_t *orders, int count) {
    int resting[2][64] = {{0}};
    long traded = 0;
    for (; count--; orders += 3) {
        int side = orders[0] & 1, limit = orders[1] % 16 + 24, wanted = orders[2];
        for (int price = 24; price <= limit && wanted; price++) {
            int taken = MIN(wanted, resting[!side][63 - price]);
            resting[!side][63 - price] -= taken;
            wanted -= taken;
            traded += taken * price;
        }
        resting[side][limit] += wanted;
    }
    return traded;
}

int64_t total_tax(const int *cents, int count) {
    static const struct {
        int from, rate;
    } bands[] = {{1000000, 10}, {3500000, 12}, {6000000, 8}, {9000000, 15}};
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        for (int band = 0; band < 4 && cents[i] > bands[band].from; band++)
            total += ((int64_t)(cents[i] - bands[band].from) * bands[band].rate + 50) / 100;
    return total;
}

SETUP int main(void) {
    int n = 12000, *incomes = random_ints(n, 10000000);
    double *tree = NEW(double, 402), *history = random_doubles(n);
    for (int i = 0; i < n; i++) history[i] += i ? history[i - 1] - 0.49 : 100;
    float *prices = NEW(float, 500);
    uint32_t *seeds = random_words(500);
    uint8_t *orders = random_bytes(n, 256);
    EACH_ROUND {
        RUN(270, price_early_exercise, tree, tree + 201, 200, 520);
        FILL(350, prices, 500, walk_prices, prices, seeds, 500, 50);
        RUN(200, worst_drawdown, history, n);
        RUN(84, match_orders, orders, n / 3);
        RUN(120, total_tax, incomes, n);
    }
}
