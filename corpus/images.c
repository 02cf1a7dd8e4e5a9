/* Filters on 8-bit images. */
#include "corpus.h"

typedef struct {
    uint8_t red, green, blue, alpha;
} Pixel;

void box_blur_rows(uint8_t *out, const uint8_t *in, int width, int height, int radius) {
    for (int y = 0; y < height; y++, in += width, out += width) {
        int sum = 0;
        for (int x = -radius; x < width; x++) {
            sum += in[MIN(x + radius, width - 1)];
            if (x > radius) sum -= in[x - radius - 1];
            if (x >= 0) out[x] = (uint8_t)(sum / (2 * radius + 1));
        }
    }
}

void find_edges(uint8_t *restrict out, const uint8_t *restrict in, int width, int height) {
    for (int y = 1; y < height - 1; y++) {
        const uint8_t *up = in + (y - 1) * width, *row = up + width, *down = row + width;
        for (int x = 1; x < width - 1; x++) {
            int across =
                up[x + 1] - up[x - 1] + 2 * (row[x + 1] - row[x - 1]) + down[x + 1] - down[x - 1];
            int along = down[x - 1] - up[x - 1] + 2 * (down[x] - up[x]) + down[x + 1] - up[x + 1];
            out[y * width + x] = (uint8_t)MIN(255, abs(across) + abs(along));
        }
    }
}

void to_grey(uint8_t *out, const uint8_t *rgb, size_t pixels) {
    for (size_t i = 0; i < pixels; i++)
        out[i] = (uint8_t)(0.299f * rgb[3 * i] + 0.587f * rgb[3 * i + 1] + 0.114f * rgb[3 * i + 2]);
}

void blend_over(Pixel *under, const Pixel *over, int count) {
    for (int i = 0; i < count; i++) {
        int cover = over[i].alpha, rest = 255 - cover;
        under[i].red = (over[i].red * cover + under[i].red * rest) / 255;
        under[i].green = (over[i].green * cover + under[i].green * rest) / 255;
        under[i].blue = (over[i].blue * cover + under[i].blue * rest) / 255;
        under[i].alpha = cover + under[i].alpha * rest / 255;
    }
}

void dither(uint8_t *out, const uint8_t *in, int width, int height, int *errors) {
    memset(errors, 0, (width + 1) * sizeof *errors);
    for (int y = 0; y < height; y++)
        for (int x = 0, carried = 0; x < width; x++) {
            int wanted = *in++ + carried + errors[x + 1], shown = wanted > 127 ? 255 : 0;
            *out++ = (uint8_t)shown;
            carried = (wanted - shown) / 2;
            errors[x] += errors[x + 1] = (wanted - shown) / 4;
        }
}

SETUP int main(void) {
    int width = 200, height = 120, n = width * height, *errors = NEW(int, width + 1);
    uint8_t *in = random_image(4 * n, width), *out = NEW(uint8_t, n);
    Pixel *canvas = NEW(Pixel, n);
    EACH_ROUND {
        FILL(71, out, n, box_blur_rows, out, in, width, height, 5);
        FILL(98, out, n, find_edges, out, in, width, height);
        FILL(61, out, n, to_grey, out, in, n);
        FILL(17, canvas, n, blend_over, canvas, (Pixel *)in, n);
        FILL(59, out, n, dither, out, in, width, height, errors);
    }
}
