/* Row filters, palettes and interlacing, as in a PNG-style codec. */
#include "corpus.h"

enum { NONE, SUB, UP, AVERAGE, PAETH, FILTERS };

static inline int paeth(int left, int above, int corner) {
    int to_left = abs(above - corner), to_above = abs(left - corner);
    int to_corner = abs(left + above - 2 * corner);
    if (to_left <= to_above && to_left <= to_corner) return left;
    return to_above <= to_corner ? above : corner;
}

void unfilter_paeth(uint8_t *row, const uint8_t *in, size_t length, int rows, size_t pixel_size) {
    for (; rows > 0; rows--, row += length, in += length) {
        const uint8_t *above = row - length;
        for (size_t i = 0; i < pixel_size; i++) row[i] = in[i] + above[i];
        for (size_t i = pixel_size; i < length; i++)
            row[i] = in[i] + paeth(row[i - pixel_size], above[i], above[i - pixel_size]);
    }
}

void unfilter_average_rgba(uint8_t *row, const uint8_t *in, int width, int rows) {
    const uint8_t *above = row - 4 * width;
    for (int y = 0; y < rows; y++) {
        uint8_t left[4] = {0};
        for (int x = 0; x < width; x++, row += 4, above += 4, in += 4)
            for (int c = 0; c < 4; c++) row[c] = left[c] = in[c] + (left[c] + above[c]) / 2;
    }
}

void unfilter_simple_rows(uint8_t *row, const uint8_t *in, const uint8_t *filters, int length,
                          int rows, int pixel_size) {
    for (int y = 0; y < rows; y++, row += length, in += length) {
        switch (filters[y]) {
        case SUB:
            for (int i = 0; i < pixel_size; i++) row[i] = in[i];
            for (int i = pixel_size; i < length; i++) row[i] = in[i] + row[i - pixel_size];
            break;
        case UP:
            for (int i = 0; i < length; i++) row[i] = in[i] + row[i - length];
            break;
        default:
            memcpy(row, in, length);
        }
    }
}

void choose_filters(uint8_t *chosen, const uint8_t *row, int length, int rows, int pixel_size) {
    for (int y = 0; y < rows; y++, row += length) {
        unsigned cost[FILTERS] = {0};
        for (int i = pixel_size; i < length; i++) {
            int left = row[i - pixel_size], above = row[i - length];
            cost[NONE] += abs((int8_t)row[i]);
            cost[SUB] += abs((int8_t)(row[i] - left));
            cost[UP] += abs((int8_t)(row[i] - above));
            cost[AVERAGE] += abs((int8_t)(row[i] - (left + above) / 2));
            cost[PAETH] += abs((int8_t)(row[i] - paeth(left, above, row[i - length - pixel_size])));
        }
        int best = NONE;
        for (int filter = SUB; filter < FILTERS; filter++)
            if (cost[filter] < cost[best]) best = filter;
        chosen[y] = best;
    }
}

void expand_palette(uint8_t *rgba, const uint8_t *packed, unsigned count, unsigned depth,
                    const uint8_t *palette, const uint8_t *alphas, unsigned alpha_count) {
    unsigned mask = (1u << depth) - 1;
    for (unsigned i = 0, bit = 0; i < count; i++, bit += depth) {
        unsigned index = packed[bit / 8] >> (8 - depth - bit % 8) & mask;
        *rgba++ = palette[3 * index];
        *rgba++ = palette[3 * index + 1];
        *rgba++ = palette[3 * index + 2];
        *rgba++ = index < alpha_count ? alphas[index] : 255;
    }
}

void merge_interlaced_passes(uint8_t *image, const uint8_t *in, int width, int height,
                             int pixel_size) {
    static const struct { int left, top, across, down; } passes[] = {
        {0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
        {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
    for (int p = 0; p < 7; p++)
        for (int y = passes[p].top; y < height; y += passes[p].down)
            for (int x = passes[p].left; x < width; x += passes[p].across)
                for (int c = 0; c < pixel_size; c++)
                    image[(y * width + x) * pixel_size + c] = *in++;
}

GENERATOR(uint8_t, small_residuals, below(7) - 3)
GENERATOR(uint8_t, sub_or_up, SUB + below(2))

SETUP int main(void) {
    int width = 640, rows = 40, length = 3 * width, n = length * rows;
    uint8_t *image = random_image(n + length, length), *residuals = small_residuals(n);
    uint8_t *filters = sub_or_up(rows), *palette = random_bytes(64, 256);
    uint8_t *out = NEW(uint8_t, 2 * n), *row = NEW(uint8_t, n + length) + length;
    memcpy(row - length, image, length);
    EACH_ROUND {
        FILL(11, row, n, unfilter_paeth, row, residuals, length, rows, 3);
        FILL(130, row, n, unfilter_average_rgba, row, residuals, length / 4, rows);
        FILL(140, row, n, unfilter_simple_rows, row, residuals, filters, length, rows, 3);
        FILL(39, out, rows, choose_filters, out, image + length, length, rows, 3);
        FILL(110, out, n, expand_palette, out, image, width * rows, 4, palette, palette + 48, 1);
        FILL(120, out, n, merge_interlaced_passes, out, image, 160, 160, 3);
    }
}
