// The primitives of a column store, each over whole vectors of values.
#include "corpus.h"

#include <algorithm>
#include <array>

namespace {

constexpr int batch = 1024;

template <class T> struct Column {
    const T *values;
    const uint64_t *validity;
    size_t size;
    bool is_valid(size_t row) const { return validity[row / 64] >> row % 64 & 1; }
};

struct Strings {
    int *offsets;
    char *bytes;
    int length(int row) const { return offsets[row + 1] - offsets[row]; }
};

struct Zone {
    int low, high;
};

struct Totals {
    double revenue;
    int64_t quantity, rows;
};

template <class T, class Test>
void fill_bitmap(uint8_t *bitmap, const T *values, size_t count, Test test) {
    for (size_t byte = 0; byte < count / 8; byte++) {
        uint8_t bits = 0;
        for (int bit = 0; bit < 8; bit++) bits |= test(values[8 * byte + bit]) << bit;
        bitmap[byte] = bits;
    }
}

uint64_t mix(uint64_t x) {
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15u;
    return x ^ x >> 29;
}

} // namespace

extern "C" int mark_between(uint8_t *bitmap, const int *values, size_t count, int low, int high) {
    fill_bitmap(bitmap, values, count, [=](int value) { return value >= low && value <= high; });
    return 1 + bitmap[0] + bitmap[count / 8 - 1];
}

extern "C" double average_non_null(const Column<double> &column) {
    double sum = 0;
    size_t present = 0;
    for (size_t row = 0; row < column.size; row++)
        if (column.is_valid(row)) {
            sum += column.values[row];
            present++;
        }
    return sum / present;
}

extern "C" long build_zone_map(Zone *zones, const int *values, int batches) {
    long spread = 0;
    for (int b = 0; b < batches; b++, values += batch) {
        Zone zone{values[0], values[0]};
        for (int i = 1; i < batch; i++) {
            zone.low = std::min(zone.low, values[i]);
            zone.high = std::max(zone.high, values[i]);
        }
        zones[b] = zone;
        spread += zone.high - zone.low;
    }
    return spread;
}

extern "C" int take_strings(Strings &out, const Strings &dictionary, const int *codes, int count) {
    int filled = 0;
    for (int row = 0; row < count; row++) {
        const char *from = dictionary.bytes + dictionary.offsets[codes[row]];
        int length = dictionary.length(codes[row]);
        out.offsets[row] = filled;
        for (int i = 0; i < length; i++) out.bytes[filled + i] = from[i];
        filled += length;
    }
    return out.offsets[count] = filled;
}

extern "C" uint32_t hash_key_columns(uint64_t *__restrict hashes, const int *const *keys,
                                     int columns, size_t count) {
    for (size_t row = 0; row < count; row++) hashes[row] = mix(keys[0][row]);
    for (int c = 1; c < columns; c++)
        for (size_t row = 0; row < count; row++)
            hashes[row] = hashes[row] * 31 ^ mix(keys[c][row]);
    return hashes[count - 1];
}

extern "C" double total_by_flag(const int *selection, int count, const uint8_t *flag,
                                const int *quantity, const double *price, const float *discount) {
    std::array<Totals, 6> groups{};
    for (int i = 0; i < count; i++) {
        int row = selection[i];
        Totals &group = groups[flag[row]];
        group.revenue += price[row] * quantity[row] * (1 - discount[row]);
        group.quantity += quantity[row];
        group.rows++;
    }
    double report = 0;
    for (const Totals &group : groups) report += (group.revenue + group.quantity) / group.rows;
    return report;
}

extern "C" long pack_from_reference(uint32_t *out, const int *values, const Zone *zones,
                                    int batches) {
    const uint32_t *start = out;
    for (int b = 0; b < batches; b++, values += batch) {
        int width = 32 - __builtin_clz((zones[b].high - zones[b].low) | 1), held = 0;
        uint64_t pending = 0;
        for (int i = 0; i < batch; i++) {
            pending |= uint64_t(values[i] - zones[b].low) << held;
            held += width;
            if (held >= 32) {
                *out++ = uint32_t(pending);
                pending >>= 32;
                held -= 32;
            }
        }
    }
    return out - start + out[-1];
}

GENERATOR(int, ship_dates, 9000 + i / 100 + below(120))

SETUP int main(void) {
    int batches = 64, n = batches * batch, *dates = ship_dates(n), *codes = random_ints(n, 500);
    int *selection = rising_ints(n / 4, 4), *keys[] = {dates, codes, selection};
    double *prices = random_doubles(n);
    float *discounts = random_floats(n);
    uint8_t *flags = random_bytes(n, 6), *bitmap = NEW(uint8_t, n / 8);
    uint64_t *validity = NEW(uint64_t, n / 64), *hashes = NEW(uint64_t, 8 * batch);
    for (int row = 0; row < n; row++) validity[row / 64] |= uint64_t(below(10) > 0) << row % 64;
    Column<double> nullable{prices, validity, size_t(n)};
    Strings dictionary{rising_ints(501, 20), random_text(11000)};
    Strings taken{NEW(int, 16 * batch + 1), NEW(char, 16 * batch * 20)};
    Zone *zones = NEW(Zone, batches);
    uint32_t *packed = NEW(uint32_t, n);
    EACH_ROUND {
        RUN(200, mark_between, bitmap, dates, n, 9060, 9700);
        RUN(110, average_non_null, nullable);
        RUN(66, build_zone_map, zones, dates, batches);
        RUN(19, take_strings, taken, dictionary, codes, 16 * batch);
        RUN(160, hash_key_columns, hashes, keys, 3, 8 * batch);
        RUN(180, total_by_flag, selection, n / 4, flags, codes, prices, discounts);
        RUN(100, pack_from_reference, packed, dates, zones, batches);
    }
}
