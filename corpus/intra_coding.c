/* Predicting video blocks from their neighbours, and the loop filters that hide their edges. */
#include "corpus.h"

typedef struct { uint8_t intra, coded, frame, depth; int16_t dx, dy; } BlockInfo;

static inline int limit(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}
static inline int sign(int value) { return (value > 0) - (value < 0); }

void predict_angular(uint8_t *out, const uint8_t *edge, const uint8_t *modes, int blocks,
                     int size) {
    static const int slopes[9] = {0, 2, 5, 9, 13, 17, 21, 26, 32};
    for (int b = 0; b < blocks; b++, edge += size)
        for (int y = 0; y < size; y++, out += size) {
            int position = (y + 1) * slopes[modes[b]], fraction = position & 31;
            const uint8_t *from = edge + (position >> 5);
            if (fraction)
                for (int x = 0; x < size; x++)
                    out[x] = ((32 - fraction) * from[x] + fraction * from[x + 1] + 16) >> 5;
            else
                for (int x = 0; x < size; x++) out[x] = from[x];
        }
}

void predict_planar(uint16_t *out, const uint16_t *edges, int blocks, int log_size) {
    int size = 1 << log_size;
    for (int b = 0; b < blocks; b++, edges += 2 * size + 2) {
        const uint16_t *top = edges, *left = edges + size + 1;
        for (int y = 0; y < size; y++)
            for (int x = 0; x < size; x++)
                *out++ = ((size - 1 - x) * left[y] + (x + 1) * top[size] +
                          (size - 1 - y) * top[x] + (y + 1) * left[size] + size) >> (log_size + 1);
    }
}

void predict_chroma_from_luma(uint8_t *out, const uint8_t *luma, int stride, const uint8_t *scales,
                              int blocks, int base) {
    for (int b = 0; b < blocks; b++, out += 64) {
        int16_t detail[64];
        int sum = 32, scale = scales[b] - 4;
        for (int y = 0; y < 8; y++) {
            const uint8_t *p = luma + (b / (stride / 16) * 16 + 2 * y) * stride;
            p += b % (stride / 16) * 16;
            for (int x = 0; x < 8; x++, p += 2)
                sum += detail[8 * y + x] = 2 * (p[0] + p[1] + p[stride] + p[stride + 1]);
        }
        for (int i = 0; i < 64; i++) {
            int scaled = scale * (detail[i] - (sum >> 6));
            int rounded = scaled < 0 ? -((32 - scaled) >> 6) : (scaled + 32) >> 6;
            out[i] = limit(base + rounded, 0, 255);
        }
    }
}

static inline int strength_between(const BlockInfo *p, const BlockInfo *q) {
    if (p->intra || q->intra) return 2;
    if (p->coded || q->coded || p->frame != q->frame) return 1;
    return abs(p->dx - q->dx) >= 4 || abs(p->dy - q->dy) >= 4;
}

void find_boundary_strengths(uint8_t *out, const BlockInfo *blocks, int columns, int rows) {
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++, blocks++) {
            int inside = (1 << blocks->depth) - 1;
            *out++ = x > 0 && !(x & inside) ? strength_between(blocks - 1, blocks) : 0;
            *out++ = y > 0 && !(y & inside) ? strength_between(blocks - columns, blocks) : 0;
        }
}

void deblock_vertical_edges(uint8_t *out, const uint8_t *in, int width, int height, int alpha,
                            int beta) {
    for (int y = 0; y < height; y++)
        for (int at = y * width + 8; at < (y + 1) * width; at += 8) {
            int p2 = in[at - 3], p1 = in[at - 2], p0 = in[at - 1];
            int q0 = in[at], q1 = in[at + 1], q2 = in[at + 2];
            if (abs(p0 - q0) >= alpha || abs(p1 - p0) >= beta || abs(q1 - q0) >= beta) continue;
            int small_step = abs(p0 - q0) < alpha / 4 + 2;
            if (small_step && abs(p2 - p0) < beta) {
                out[at - 1] = (p2 + 2 * (p1 + p0 + q0) + q1 + 4) >> 3;
                out[at - 2] = (p2 + p1 + p0 + q0 + 2) >> 2;
                out[at - 3] = (2 * in[at - 4] + 3 * p2 + p1 + p0 + q0 + 4) >> 3;
            } else out[at - 1] = (2 * p1 + p0 + q1 + 2) >> 2;
            if (small_step && abs(q2 - q0) < beta) {
                out[at] = (q2 + 2 * (q1 + q0 + p0) + p1 + 4) >> 3;
                out[at + 1] = (q2 + q1 + q0 + p0 + 2) >> 2;
                out[at + 2] = (2 * in[at + 3] + 3 * q2 + q1 + q0 + p0 + 4) >> 3;
            } else out[at] = (2 * q1 + q0 + p1 + 2) >> 2;
        }
}

void apply_edge_offsets(uint8_t *out, const uint8_t *in, int width, int height, int neighbour,
                        const int8_t *offsets) {
    for (int y = 1; y < height - 1; y++)
        for (int at = y * width + 1; at < (y + 1) * width - 1; at++) {
            int shape = 2 + sign(in[at] - in[at - neighbour]) + sign(in[at] - in[at + neighbour]);
            out[at] = limit(in[at] + offsets[shape], 0, 255);
        }
}

static inline int constrain(int gap, int strength, int shift) {
    int size = limit(strength - (abs(gap) >> shift), 0, abs(gap));
    return gap < 0 ? -size : size;
}

void dering_along_directions(uint16_t *restrict out, const uint16_t *in, int width, int height,
                             const uint8_t *directions, int strength, int shift) {
    const int steps[4][2] = {{1, 2}, {width + 1, 2 * width + 2}, {width, 2 * width},
                             {width - 1, 2 * width - 2}};
    for (int top = 8; top < height - 8; top += 8)
        for (int left = 8; left < width - 8; left += 8) {
            const int *step = steps[*directions++ % 4];
            for (int y = top; y < top + 8; y++)
                for (int x = left; x < left + 8; x++) {
                    const uint16_t *p = in + y * width + x;
                    int sum = 0;
                    for (int k = 0; k < 2; k++)
                        sum += (4 >> k) * (constrain(p[step[k]] - *p, strength, shift) +
                                           constrain(p[-step[k]] - *p, strength, shift));
                    out[y * width + x] = *p + ((8 + sum - (sum < 0)) >> 4);
                }
        }
}

SETUP static BlockInfo *coded_blocks(int count) {
    BlockInfo *blocks = NEW(BlockInfo, count), current = {0};
    for (int i = 0; i < count; blocks[i++] = current) {
        if (below(2)) continue;
        uint32_t bits = random_bits();
        current = (BlockInfo){bits % 11 == 0, bits % 7 < 2, bits % 13 < 2, bits % 3, bits >> 29,
                              (bits >> 20) % 5};
    }
    return blocks;
}

GENERATOR(uint16_t, ten_bit, image[i] * 4 + i % 3, const uint8_t *image)

SETUP int main(void) {
    int width = 640, height = 240, n = width * height;
    uint8_t *frame = random_image(n, width), *out = NEW(uint8_t, n), *modes = random_bytes(4000, 9);
    uint16_t *deep = ten_bit(width * 96, frame), *wide = NEW(uint16_t, width * 96);
    BlockInfo *blocks = coded_blocks(240 * 135);
    int8_t offsets[] = {3, 1, 0, -1, -3};
    EACH_ROUND {
        FILL(27, out, n, predict_angular, out, frame, modes, 2400, 8);
        FILL(91, wide, 200 * 256, predict_planar, wide, deep, 200, 4);
        FILL(100, out, 600 * 64, predict_chroma_from_luma, out, frame, width, modes, 600, 120);
        FILL(13, out, 2 * 240 * 135, find_boundary_strengths, out, blocks, 240, 135);
        FILL(56, out, n, deblock_vertical_edges, out, frame, width, height, 50, 16);
        FILL(29, out, n, apply_edge_offsets, out, frame, width, 120, width + 1, offsets);
        FILL(37, wide, width * 96, dering_along_directions, wide, deep, width, 96, modes, 16, 2);
    }
}
