/* Motion estimation and compensation in a video encoder. */
#include "corpus.h"

enum { MARGIN = 24, SEARCH_RANGE = 16 };

typedef struct { int16_t x, y; } Vector;

static inline void hadamard_four(int *v, int step) {
    int a = v[0] + v[step], b = v[0] - v[step];
    int c = v[2 * step] + v[3 * step], d = v[2 * step] - v[3 * step];
    v[0] = a + c, v[step] = b + d, v[2 * step] = a - c, v[3 * step] = b - d;
}

long sum_transformed_differences(const uint8_t *source, const uint8_t *prediction, int stride,
                                 int width, int height) {
    long total = 0;
    for (int top = 0; top < height; top += 4)
        for (int left = 0; left < width; left += 4) {
            int gaps[16], sum = 0, at = top * stride + left;
            for (int y = 0; y < 4; y++, at += stride) {
                for (int x = 0; x < 4; x++) gaps[4 * y + x] = source[at + x] - prediction[at + x];
                hadamard_four(gaps + 4 * y, 1);
            }
            for (int x = 0; x < 4; x++) hadamard_four(gaps + x, 4);
            for (int i = 0; i < 16; i++) sum += abs(gaps[i]);
            total += sum / 2;
        }
    return total;
}

static inline int cost_of_vector(const uint8_t *block, const uint8_t *reference, int stride,
                                 int dx, int dy) {
    int cost = 4 * (abs(dx) + abs(dy));
    reference += dy * stride + dx;
    for (int y = 0; y < 8; y++, block += stride, reference += stride)
        for (int x = 0; x < 8; x++) cost += abs(block[x] - reference[x]);
    return cost;
}

void search_hexagons(Vector *out, const uint8_t *frame, const uint8_t *reference, int stride,
                     int width, int height) {
    static const Vector hexagon[6] = {{-2, 0}, {-1, 2}, {1, 2}, {2, 0}, {1, -2}, {-1, -2}};
    for (int top = 0; top < height; top += 8)
        for (int at = top * stride; at < top * stride + width; at += 8) {
            Vector best = {0, 0};
            int least = cost_of_vector(frame + at, reference + at, stride, 0, 0);
            for (int step = 0; step < SEARCH_RANGE / 2; step++) {
                Vector centre = best;
                for (int k = 0; k < 6; k++) {
                    int dx = centre.x + hexagon[k].x, dy = centre.y + hexagon[k].y;
                    int cost = cost_of_vector(frame + at, reference + at, stride, dx, dy);
                    if (cost < least) least = cost, best = (Vector){dx, dy};
                }
                if (best.x == centre.x && best.y == centre.y) break;
            }
            *out++ = best;
        }
}

void compensate_chroma(uint8_t *out, const uint8_t *reference, int stride, const Vector *vectors,
                       int columns, int rows, int size) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++, vectors++) {
            int fx = vectors->x & 7, fy = vectors->y & 7, at = (row * stride + column) * size;
            int a = (8 - fx) * (8 - fy), b = fx * (8 - fy), c = (8 - fx) * fy, d = fx * fy;
            const uint8_t *p = reference + at + (vectors->y >> 3) * stride + (vectors->x >> 3);
            for (int y = 0; y < size; y++, p += stride, at += stride)
                for (int x = 0; x < size; x++)
                    out[at + x] = (a * p[x] + b * p[x + 1] + c * p[x + stride] +
                                   d * p[x + stride + 1] + 32) >> 6;
        }
}

void weight_two_predictions(uint16_t *restrict out, const int16_t *past, const int16_t *future,
                            int width, int height, int stride, int weight, int depth) {
    int shift = 20 - depth, rounding = 1 << (shift - 1), brightest = (1 << depth) - 1;
    for (int y = 0; y < height; y++, out += stride, past += width, future += width)
        for (int x = 0; x < width; x++) {
            int value = (past[x] * weight + future[x] * (64 - weight) + rounding) >> shift;
            out[x] = value < 0 ? 0 : MIN(value, brightest);
        }
}

void residual_variances(uint32_t *out, const uint8_t *source, const uint8_t *prediction,
                        int stride, int columns, int rows) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            int sum = 0, at = 16 * (row * stride + column);
            uint32_t squares = 0;
            for (int y = 0; y < 16; y++, at += stride)
                for (int x = 0; x < 16; x++) {
                    int gap = source[at + x] - prediction[at + x];
                    sum += gap;
                    squares += gap * gap;
                }
            *out++ = squares - (uint32_t)((int64_t)sum * sum >> 8);
        }
}

static inline int median(int a, int b, int c) { return MAX(MIN(a, b), MIN(MAX(a, b), c)); }
static inline int golomb_bits(int value) { return 63 - 2 * __builtin_clz(2 * abs(value) + 1); }

long count_vector_bits(const Vector *vectors, const uint8_t *frames, int columns, int rows) {
    long bits = 0;
    for (int row = 1; row < rows; row++)
        for (int i = row * columns + 1; i < (row + 1) * columns - 1; i++) {
            int left = i - 1, above = i - columns, corner = above + 1;
            int same_left = frames[left] == frames[i], same_above = frames[above] == frames[i];
            Vector guess;
            if (same_left + same_above + (frames[corner] == frames[i]) == 1) {
                guess = vectors[same_left ? left : same_above ? above : corner];
            } else {
                guess.x = median(vectors[left].x, vectors[above].x, vectors[corner].x);
                guess.y = median(vectors[left].y, vectors[above].y, vectors[corner].y);
            }
            bits += golomb_bits(vectors[i].x - guess.x) + golomb_bits(vectors[i].y - guess.y);
        }
    return bits;
}

SETUP static Vector *vector_field(int count) {
    Vector *vectors = NEW(Vector, count), current = {0, 0};
    for (int i = 0; i < count; vectors[i++] = current)
        if (below(3) == 0) {
            current.x = current.x / 2 + below(41) - 20;
            current.y = current.y / 2 + below(21) - 10;
        }
    return vectors;
}

GENERATOR(uint8_t, panned, image[MIN(i + 3 + i / 9000, count - 1)] + below(4), const uint8_t *image)
GENERATOR(int16_t, widened, image[i] * 64, const uint8_t *image)
GENERATOR(uint8_t, reference_indices, below(10) / 7)

SETUP int main(void) {
    int width = 512, height = 192, stride = width + 2 * MARGIN, n = stride * (height + 2 * MARGIN);
    int origin = MARGIN * stride + MARGIN, columns = 240, rows = 135, blocks = columns * rows;
    uint8_t *before = random_image(n, stride), *frame = panned(n, before) + origin;
    uint8_t *reference = before + origin, *out = NEW(uint8_t, n);
    uint8_t *frames = reference_indices(blocks);
    Vector *field = vector_field(blocks), *found = NEW(Vector, blocks);
    int16_t *past = widened(32 * 1024, reference), *future = widened(32 * 1024, frame);
    uint16_t *blended = NEW(uint16_t, 64 * 1024);
    uint32_t *variances = NEW(uint32_t, 32 * 12);
    EACH_ROUND {
        RUN(200, sum_transformed_differences, frame, reference, stride, width, height);
        FILL(37, found, 64 * 24, search_hexagons, found, frame, reference, stride, width, height);
        FILL(84, out, n, compensate_chroma, out, reference, stride, field, 64, 24, 8);
        FILL(190, blended, 65536, weight_two_predictions, blended, past, future, 32, 1024, 64, 40,
             10);
        FILL(100, variances, 32 * 12, residual_variances, variances, frame, reference, stride, 32,
             12);
        RUN(26, count_vector_bits, field, frames, columns, rows);
    }
}
