/* What a database does with rows and columns. */
#include "corpus.h"

typedef struct {
    int day, shop, quantity;
    float price;
    char returned;
} Sale;
typedef struct {
    double takings;
    int sales, largest;
} Summary;

void select_rows(int *chosen, const Sale *sales, int count, int since, float cheapest) {
    for (int i = 0; i < count; i++)
        if (sales[i].day >= since && sales[i].price > cheapest && !sales[i].returned) *chosen++ = i;
}

double group_by_shop(Summary *shops, int size, const Sale *sales, int count) {
    memset(shops, 0, size * sizeof *shops);
    for (const Sale *sale = sales; sale < sales + count; sale++) {
        Summary *shop = &shops[sale->shop];
        shop->takings += sale->price * sale->quantity;
        shop->sales++;
        if (sale->quantity > shop->largest) shop->largest = sale->quantity;
    }
    return shops[0].takings + shops[1].sales + shops[2].largest;
}

void join_sorted(int *pairs, const int *left, const int *right, int count) {
    for (int i = 0, j = 0; i < count && j < count;) {
        if (left[i] == right[j]) *pairs++ = i++, *pairs++ = j++;
        else if (left[i] < right[j]) i++;
        else j++;
    }
}

int64_t sum_where(const int *amount, const int *key, const uint8_t *present, size_t count, int low,
                  int high) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        if (present[i] && key[i] >= low && key[i] < high) sum += amount[i];
    return sum;
}

/* Counts from the first of March in a leap year, and has a leap day every four years. */
void days_to_dates(int *dates, const int *days, int count) {
    for (int i = 0; i < count; i++) {
        int year = (4 * days[i] + 3) / 1461, day = days[i] - 1461 * year / 4,
            month = (5 * day + 2) / 153;
        day -= (153 * month + 2) / 5;
        dates[i] = (year + month / 10) * 10000 + ((month + 2) % 12 + 1) * 100 + day + 1;
    }
}

SETUP int main(void) {
    int n = 16000, *out = NEW(int, 2 * n), *days = random_ints(n, 20000);
    int *left = rising_ints(n, 4), *right = rising_ints(n, 4);
    Sale *sales = NEW(Sale, n);
    for (int i = 0; i < n; i++)
        sales[i] = (Sale){days[i], below(200), below(50), uniform(), !below(20)};
    Summary *shops = NEW(Summary, 200);
    uint8_t *present = random_bytes(n, 16);
    EACH_ROUND {
        FILL(160, out, n, select_rows, out, sales, n, 5000, 0.4f);
        RUN(180, group_by_shop, shops, 200, sales, n);
        FILL(95, out, n, join_sorted, out, left, right, n);
        RUN(160, sum_where, left, days, present, n, 4000, 15000);
        FILL(34, out, n, days_to_dates, out, days, n);
    }
}
