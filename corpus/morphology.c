/* Erosion, dilation and their relatives, on grey and binary images. */
#include "corpus.h"

void erode_with_element(uint8_t *out, const uint8_t *in, int width, int height, int radius,
                        const int *offsets, int count) {
    for (int y = radius; y < height - radius; y++)
        for (int x = radius; x < width - radius; x++) {
            const uint8_t *centre = in + y * width + x;
            uint8_t least = 255;
            for (int k = 0; k < count; k++)
                if (centre[offsets[k]] < least) least = centre[offsets[k]];
            out[y * width + x] = least;
        }
}

/* Running maxima within segments make the cost independent of the window. */
void dilate_rows(uint8_t *out, const uint8_t *in, int width, int height, int window,
                 uint8_t *rising, uint8_t *falling) {
    for (int y = 0; y < height; y++, in += width, out += width) {
        for (int start = 0; start < width; start += window) {
            int last = MIN(start + window, width) - 1;
            rising[start] = in[start];
            for (int x = start + 1; x <= last; x++) rising[x] = MAX(rising[x - 1], in[x]);
            falling[last] = in[last];
            for (int x = last - 1; x >= start; x--) falling[x] = MAX(falling[x + 1], in[x]);
        }
        for (int x = 0; x + window <= width; x++)
            out[x + window / 2] = MAX(falling[x], rising[x + window - 1]);
    }
}

static inline uint32_t spread_sideways(const uint32_t *word) {
    return word[0] | word[0] << 1 | word[1] >> 31 | word[0] >> 1 | word[-1] << 31;
}

void dilate_packed_page(uint32_t *out, const uint32_t *in, int words_per_line, int lines) {
    for (int y = 1; y < lines - 1; y++)
        for (int x = 1; x < words_per_line - 1; x++) {
            const uint32_t *word = in + y * words_per_line + x;
            out[y * words_per_line + x] = spread_sideways(word - words_per_line) |
                spread_sideways(word) | spread_sideways(word + words_per_line);
        }
}

void thin_once(uint8_t *out, const uint8_t *in, int width, int height) {
    for (int y = 1; y < height - 1; y++)
        for (int x = 1; x < width - 1; x++) {
            const uint8_t *p = in + y * width + x;
            out[y * width + x] = *p;
            if (!*p) continue;
            int ring[8] = {p[-width], p[1 - width], p[1],  p[width + 1],
                           p[width],  p[width - 1], p[-1], p[-width - 1]};
            int neighbours = 0, rises = 0;
            for (int k = 0; k < 8; k++) {
                neighbours += ring[k];
                rises += !ring[k] && ring[(k + 1) % 8];
            }
            if (neighbours < 2 || neighbours > 6 || rises != 1) continue;
            if (!(ring[2] && ring[4] && (ring[0] || ring[6]))) out[y * width + x] = 0;
        }
}

void reconstruct_under_mask(uint8_t *out, const uint8_t *marker, const uint8_t *mask, int width,
                            int height) {
    memcpy(out, marker, width * height);
    for (int y = 1; y < height - 1; y++)
        for (int at = y * width + 1; at < (y + 1) * width - 1; at++) {
            uint8_t highest = MAX(out[at], MAX(out[at - 1], out[at - width]));
            out[at] = MIN(highest, mask[at]);
        }
    for (int y = height - 2; y > 0; y--)
        for (int at = (y + 1) * width - 2; at > y * width; at--) {
            uint8_t highest = MAX(out[at], MAX(out[at + 1], out[at + width]));
            out[at] = MIN(highest, mask[at]);
        }
}

void rank_filter(uint8_t *out, const uint8_t *in, int width, int height, int size, int rank) {
    for (int y = 0; y + size <= height; y++, in += width, out += width) {
        int histogram[256] = {0}, level = 0, lower = 0;
        for (int x = 0; x < width; x++) {
            for (int k = 0; k < size; k++) {
                int entering = in[k * width + x];
                histogram[entering]++;
                lower += entering < level;
            }
            if (x < size - 1) continue;
            while (lower > rank) lower -= histogram[--level];
            while (lower + histogram[level] <= rank) lower += histogram[level++];
            out[x - size / 2] = level;
            for (int k = 0; k < size; k++) {
                int leaving = in[k * width + x - size + 1];
                histogram[leaving]--;
                lower -= leaving < level;
            }
        }
    }
}

void erode_with_parabola(float *out, const float *in, int width, int height, int *apex,
                         float *from) {
    for (int y = 0; y < height; y++, in += width, out += width) {
        int top = 0;
        apex[0] = 0, from[0] = -1e30f;
        for (int x = 1; x < width; x++) {
            float crossing;
            for (;; top--) {
                int a = apex[top];
                crossing = (in[x] - in[a] + (x * x - a * a)) / (2 * (x - a));
                if (crossing > from[top]) break;
            }
            apex[++top] = x;
            from[top] = crossing;
        }
        from[top + 1] = 1e30f;
        for (int x = 0, k = 0; x < width; x++) {
            while (from[k + 1] < x) k++;
            out[x] = (x - apex[k]) * (x - apex[k]) + in[apex[k]];
        }
    }
}

SETUP static uint8_t *blobs(int width, int height, int count) {
    uint8_t *image = NEW(uint8_t, width * height);
    while (count-- > 0) {
        int radius = 2 + below(6), x = 8 + below(width - 16), y = 8 + below(height - 16);
        for (int v = -radius; v <= radius; v++)
            for (int u = -radius; u <= radius; u++)
                image[(y + v) * width + x + u] |= u * u + v * v <= radius * radius;
    }
    return image;
}

GENERATOR(uint8_t, lowered, MAX(image[i] - 20, 0), const uint8_t *image)
GENERATOR(float, as_heights, image[i], const uint8_t *image)

SETUP int main(void) {
    int width = 400, height = 200, n = width * height, offsets[25], count = 0;
    for (int v = -2; v <= 2; v++)
        for (int u = -2; u <= 2; u++)
            if (u * u + v * v <= 5) offsets[count++] = v * width + u;
    uint8_t *grey = random_image(n, width), *marker = lowered(n, grey), *out = NEW(uint8_t, n);
    uint8_t *cells = blobs(width, height, 400), *lines = NEW(uint8_t, 2 * width);
    uint32_t *page = random_words(80 * 400), *bold = NEW(uint32_t, 80 * 400);
    for (int i = 0; i + 2 < 80 * 400; i++) page[i] &= page[i + 1] & page[i + 2];
    float *heights = as_heights(n, grey), *eroded = NEW(float, n), *from = NEW(float, width + 1);
    int *apex = NEW(int, width);
    EACH_ROUND {
        FILL(9, out, n, erode_with_element, out, grey, width, 100, 2, offsets, count);
        FILL(61, out, n, dilate_rows, out, grey, width, height, 15, lines, lines + width);
        FILL(220, bold, 80 * 400, dilate_packed_page, bold, page, 80, 400);
        FILL(33, out, n, thin_once, out, cells, width, height);
        FILL(17, out, n, reconstruct_under_mask, out, marker, grey, width, height);
        FILL(9, out, n, rank_filter, out, grey, width, 64, 7, 24);
        FILL(6, eroded, n, erode_with_parabola, eroded, heights, width, 100, apex, from);
    }
}
