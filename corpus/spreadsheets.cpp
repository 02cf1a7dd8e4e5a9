// Recalculating sheets of cells, and exact arithmetic on decimal numbers.
#include "corpus.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace {

enum class Kind : uint8_t { empty, number, text, error };

struct Cell {
    Kind kind;
    int text;
    double number;
};

struct Area {
    int top, left, bottom, right;
    bool contains(int row, int column) const {
        return row >= top && row <= bottom && column >= left && column <= right;
    }
};

struct CompensatedSum {
    double sum = 0, lost = 0;
    void operator+=(double value) {
        double next = sum + value;
        lost += std::fabs(sum) >= std::fabs(value) ? sum - next + value : value - next + sum;
        sum = next;
    }
    double total() const { return sum + lost; }
};

struct Decimal {
    int64_t units;
    int scale;
};

constexpr std::array<int64_t, 9> powers_of_ten{1,      10,      100,      1000,     10000,
                                               100000, 1000000, 10000000, 100000000};

Decimal operator*(Decimal a, Decimal b) { return {a.units * b.units, a.scale + b.scale}; }

Decimal round_half_even(Decimal value, int scale) {
    if (value.scale <= scale) return {value.units * powers_of_ten[scale - value.scale], scale};
    int64_t divisor = powers_of_ten[value.scale - scale];
    int64_t units = value.units / divisor, excess = 2 * std::abs(value.units % divisor);
    if (excess > divisor || (excess == divisor && units % 2)) units += value.units < 0 ? -1 : 1;
    return {units, scale};
}

} // namespace

extern "C" double sum_if_labelled(const Cell *labels, const Cell *amounts, size_t rows, int label) {
    CompensatedSum sum;
    for (size_t row = 0; row < rows; row++) {
        if (labels[row].kind != Kind::text || labels[row].text != label) continue;
        if (amounts[row].kind == Kind::error) return -1;
        if (amounts[row].kind == Kind::number) sum += amounts[row].number;
    }
    return sum.total();
}

extern "C" long order_recalculation(int *order, int *waiting, const int *starts,
                                    const int *dependants, int cells) {
    int queued = 0;
    std::fill_n(waiting, cells, 0);
    for (int edge = 0; edge < starts[cells]; edge++) waiting[dependants[edge]]++;
    for (int cell = 0; cell < cells; cell++)
        if (!waiting[cell]) order[queued++] = cell;
    for (int done = 0; done < queued; done++)
        for (int edge = starts[order[done]]; edge < starts[order[done] + 1]; edge++)
            if (--waiting[dependants[edge]] == 0) order[queued++] = dependants[edge];
    return long(queued) + order[queued / 2];
}

extern "C" long notify_listeners(bool *dirty, const Area *watched, int count, const int *changed,
                                 int changes, int columns) {
    std::fill_n(dirty, count, false);
    for (int c = 0; c < changes; c++) {
        int row = changed[c] / columns, column = changed[c] % columns;
        for (int i = 0; i < count; i++)
            if (watched[i].contains(row, column)) dirty[i] = true;
    }
    return std::count(dirty, dirty + count, true);
}

extern "C" double sum_rates_of_return(const double *flows, int projects, int periods) {
    double rates = 0;
    for (int p = 0; p < projects; p++, flows += periods) {
        double rate = 0.01;
        for (int attempt = 0; attempt < 20; attempt++) {
            double worth = 0, slope = 0, discount = 1;
            for (int t = 0; t < periods; t++) {
                worth += flows[t] * discount;
                discount /= 1 + rate;
                slope -= t * flows[t] * discount;
            }
            rate -= worth / slope;
            if (std::fabs(worth / slope) < 1e-9) break;
        }
        rates += rate;
    }
    return rates;
}

extern "C" int64_t total_invoice_lines(const Decimal *prices, const Decimal *quantities, int count,
                                       const Decimal &tax_rate) {
    int64_t cents = 0;
    for (int i = 0; i < count; i++) {
        Decimal net = round_half_even(prices[i] * quantities[i], 2);
        cents += net.units + round_half_even(net * tax_rate, 2).units;
    }
    return cents;
}

extern "C" long add_digit_fields(uint8_t *sums, const uint8_t *a, const uint8_t *b, int fields) {
    constexpr int digits = 18;
    long overflows = 0;
    for (int field = 0; field < fields; field++, sums += digits, a += digits, b += digits) {
        int carry = 0;
        for (int i = digits - 1; i >= 0; i--) {
            int digit = a[i] + b[i] + carry;
            carry = digit > 9;
            sums[i] = carry ? digit - 10 : digit;
        }
        overflows += carry;
    }
    return overflows + sums[-1];
}

extern "C" long write_cell_names(char *out, const Area *areas, int count) {
    const char *start = out;
    for (int i = 0; i < count; i++) {
        std::array<char, 12> name;
        auto first = name.end();
        for (int row = areas[i].top + 1; row; row /= 10) *--first = '0' + row % 10;
        for (int column = areas[i].left + 1; column; column = (column - 1) / 26)
            *--first = 'A' + (column - 1) % 26;
        while (first != name.end()) *out++ = *first++;
        *out++ = ',';
    }
    return out - start + out[-2];
}

GENERATOR(double, cash_flows, i % 60 ? 150 + 200 * uniform() : -6000 - 4000 * uniform())

SETUP int main(void) {
    int n = 60000, cells = 20000, *starts = NEW(int, cells + 1), *dependants = NEW(int, 4 * cells);
    Cell *labels = NEW(Cell, n), *amounts = NEW(Cell, n);
    for (int i = 0; i < n; i++) {
        uint32_t bits = random_bits();
        labels[i] = {bits >> 27 ? Kind::text : Kind::empty, int(bits >> 8 & 7), 0};
        amounts[i] = {bits & 15 ? Kind::number : Kind::empty, 0, (bits >> 11 & 65535) / 100.0};
    }
    Area *areas = NEW(Area, cells);
    Decimal *prices = NEW(Decimal, cells), *quantities = NEW(Decimal, cells), tax_rate{825, 4};
    for (int i = 0; i < cells; i++) {
        int edge = starts[i], top = below(1 << (6 + i % 9)), left = below(40);
        for (int more = below(5); more > 0 && i + 50 < cells; more--)
            dependants[edge++] = i + 1 + below(50);
        starts[i + 1] = edge;
        areas[i] = {top, left, top + below(200), left + i % 3};
        prices[i] = {below(200000) - 10000, below(4) ? 2 : 4};
        quantities[i] = below(3) ? Decimal{1 + below(20), 0} : Decimal{below(50000), 3};
    }
    int *order = NEW(int, 2 * cells), *changed = random_ints(30, 40 * 500);
    bool *dirty = NEW(bool, cells);
    double *flows = cash_flows(100 * 60);
    uint8_t *digits = random_bytes(18 * 3501, 10), *sums = NEW(uint8_t, 18 * 3500);
    char *names = NEW(char, 12 * cells);
    EACH_ROUND {
        RUN(92, sum_if_labelled, labels, amounts, n, 3);
        RUN(9, order_recalculation, order, order + cells, starts, dependants, cells);
        RUN(18, notify_listeners, dirty, areas, 4000, changed, 30, 40);
        RUN(30, sum_rates_of_return, flows, 100, 60);
        RUN(13, total_invoice_lines, prices, quantities, cells, tax_rate);
        RUN(59, add_digit_fields, sums, digits, digits + 18, 3500);
        RUN(19, write_cell_names, names, areas, cells);
    }
}
