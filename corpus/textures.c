/* Compressing textures in blocks of 4 by 4 texels, and laying them out for a graphics card. */
#include "corpus.h"
#include <math.h>

typedef struct { uint8_t texels[16][4]; } Tile;
typedef struct { uint16_t ends[2]; uint32_t selectors; } ColourBlock;

static inline int to_byte(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

static inline void build_palette(uint8_t palette[4][4], const ColourBlock *block) {
    for (int i = 0; i < 2; i++) {
        int r = block->ends[i] >> 11, g = block->ends[i] >> 5 & 63, b = block->ends[i] & 31;
        palette[i][0] = r << 3 | r >> 2, palette[i][1] = g << 2 | g >> 4;
        palette[i][2] = b << 3 | b >> 2, palette[i][3] = 255;
    }
    for (int c = 0; c < 4; c++) {
        palette[2][c] = (2 * palette[0][c] + palette[1][c]) / 3;
        palette[3][c] = (palette[0][c] + 2 * palette[1][c]) / 3;
    }
}

void find_principal_axes(float *axes, const Tile *tiles, int count) {
    for (int t = 0; t < count; t++, axes += 3) {
        float mean[3] = {0}, spread[3][3] = {{0}}, axis[3] = {1, 1, 1};
        for (int i = 0; i < 16; i++)
            for (int c = 0; c < 3; c++) mean[c] += tiles[t].texels[i][c] / 16.0f;
        for (int i = 0; i < 16; i++)
            for (int a = 0; a < 3; a++)
                for (int b = 0; b < 3; b++)
                    spread[a][b] +=
                        (tiles[t].texels[i][a] - mean[a]) * (tiles[t].texels[i][b] - mean[b]);
        for (int step = 0; step < 4; step++) {
            float next[3], largest = 1e-6f;
            for (int c = 0; c < 3; c++) {
                next[c] = spread[c][0] * axis[0] + spread[c][1] * axis[1] + spread[c][2] * axis[2];
                largest = MAX(largest, fabsf(next[c]));
            }
            for (int c = 0; c < 3; c++) axis[c] = next[c] / largest;
        }
        memcpy(axes, axis, sizeof axis);
    }
}

void choose_selectors(ColourBlock *blocks, const Tile *tiles, int count) {
    for (int t = 0; t < count; t++) {
        uint8_t palette[4][4];
        build_palette(palette, &blocks[t]);
        uint32_t selectors = 0;
        for (int i = 0; i < 16; i++) {
            unsigned best = 0, least = UINT32_MAX;
            for (unsigned p = 0; p < 4; p++) {
                unsigned error = 0;
                for (int c = 0; c < 3; c++) {
                    int gap = tiles[t].texels[i][c] - palette[p][c];
                    error += gap * gap;
                }
                if (error < least) least = error, best = p;
            }
            selectors |= best << 2 * i;
        }
        blocks[t].selectors = selectors;
    }
}

void refit_endpoints(float *ends, const ColourBlock *blocks, const Tile *tiles, int count) {
    static const float shares[4] = {1, 0, 2.0f / 3, 1.0f / 3};
    for (int t = 0; t < count; t++, ends += 6) {
        float aa = 0, ab = 0, bb = 0, toward_a[3] = {0}, toward_b[3] = {0};
        for (int i = 0; i < 16; i++) {
            float a = shares[blocks[t].selectors >> 2 * i & 3], b = 1 - a;
            aa += a * a, ab += a * b, bb += b * b;
            for (int c = 0; c < 3; c++) {
                toward_a[c] += a * tiles[t].texels[i][c];
                toward_b[c] += b * tiles[t].texels[i][c];
            }
        }
        float determinant = aa * bb - ab * ab;
        if (determinant < 0.01f) continue;
        for (int c = 0; c < 3; c++) {
            ends[c] = (toward_a[c] * bb - toward_b[c] * ab) / determinant;
            ends[3 + c] = (toward_b[c] * aa - toward_a[c] * ab) / determinant;
        }
    }
}

void decode_colour_blocks(uint8_t *rgba, const ColourBlock *blocks, int width, int height) {
    for (int top = 0; top < height; top += 4)
        for (int left = 0; left < width; left += 4, blocks++) {
            uint8_t palette[4][4];
            build_palette(palette, blocks);
            uint32_t selectors = blocks->selectors;
            for (int y = 0; y < 4; y++)
                for (int x = 0; x < 4; x++, selectors >>= 2)
                    memcpy(rgba + 4 * ((top + y) * width + left + x), palette[selectors & 3], 4);
        }
}

void encode_alpha_blocks(uint64_t *out, const Tile *tiles, int count) {
    for (int t = 0; t < count; t++) {
        int low = 255, high = 0;
        for (int i = 0; i < 16; i++) {
            low = MIN(low, tiles[t].texels[i][3]);
            high = MAX(high, tiles[t].texels[i][3]);
        }
        uint64_t block = high | low << 8;
        for (int i = 0, range = high - low; range > 0 && i < 16; i++) {
            int step = ((tiles[t].texels[i][3] - low) * 7 + range / 2) / range;
            block |= (uint64_t)(step == 7 ? 0 : step == 0 ? 1 : 8 - step) << (16 + 3 * i);
        }
        out[t] = block;
    }
}

void choose_brightness_tables(uint8_t *chosen, const Tile *tiles, int count) {
    static const int reaches[8][2] = {{2, 8},   {5, 17},  {9, 29},   {13, 42},
                                      {18, 60}, {24, 80}, {33, 106}, {47, 183}};
    for (int half = 0; half < 2 * count; half++) {
        const uint8_t (*texels)[4] = tiles[half / 2].texels + half % 2 * 8;
        int base[3] = {0}, least = INT32_MAX;
        for (int i = 0; i < 8; i++)
            for (int c = 0; c < 3; c++) base[c] += texels[i][c];
        for (int table = 0; table < 8; table++) {
            int total = 0;
            for (int i = 0; i < 8 && total < least; i++) {
                int best = INT32_MAX;
                for (int m = 0; m < 4; m++) {
                    int change = m & 2 ? -reaches[table][m & 1] : reaches[table][m & 1], error = 0;
                    for (int c = 0; c < 3; c++) {
                        int gap = to_byte(base[c] / 8 + change) - texels[i][c];
                        error += gap * gap;
                    }
                    best = MIN(best, error);
                }
                total += best;
            }
            if (total < least) least = total, chosen[half] = table;
        }
    }
}

/* Subtracting a mask and applying it again adds 1 to the bits that it selects. */
void swizzle_blocks(uint64_t *out, const uint64_t *in, unsigned side, unsigned x_mask,
                    unsigned y_mask) {
    for (unsigned y = 0, row = 0; y < side; y++, row = (row - y_mask) & y_mask)
        for (unsigned x = 0, column = 0; x < side; x++, column = (column - x_mask) & x_mask)
            out[row | column] = *in++;
}

/* Each tile holds shades of one colour, and most are opaque. */
SETUP static Tile *shaded_tiles(ColourBlock *blocks, int count) {
    Tile *tiles = NEW(Tile, count);
    for (int t = 0; t < count; t++) {
        int r = below(176), g = below(176), b = below(176), contrast = 8 + below(64);
        int opaque = below(3);
        for (int i = 0; i < 16; i++) {
            uint8_t *texel = tiles[t].texels[i];
            int shade = below(contrast), noise = below(512);
            texel[0] = r + shade + noise % 8, texel[1] = g + shade + noise / 8 % 8;
            texel[2] = b + shade + noise / 64, texel[3] = opaque ? 255 : 3 * shade;
        }
        blocks[t].ends[1] = r / 8 << 11 | g / 4 << 5 | b / 8;
        blocks[t].ends[0] = blocks[t].ends[1] + contrast / 8 * 0x841;
    }
    return tiles;
}

SETUP int main(void) {
    int n = 64 * 64;
    ColourBlock *blocks = NEW(ColourBlock, n);
    Tile *tiles = shaded_tiles(blocks, n);
    float *axes = NEW(float, 3 * n), *ends = NEW(float, 6 * n);
    uint8_t *bytes = NEW(uint8_t, 64 * n);
    uint64_t *linear = random_longs(16 * n), *packed = NEW(uint64_t, 16 * n);
    EACH_ROUND {
        FILL(55, axes, 3 * 1024, find_principal_axes, axes, tiles, 1024);
        FILL(5, blocks, n, choose_selectors, blocks, tiles, n);
        FILL(28, ends, 6 * n, refit_endpoints, ends, blocks, tiles, n);
        FILL(79, bytes, 64 * n, decode_colour_blocks, bytes, blocks, 256, 256);
        FILL(54, packed, n, encode_alpha_blocks, packed, tiles, n);
        FILL(25, bytes, 1000, choose_brightness_tables, bytes, tiles, 500);
        FILL(100, packed, 16 * n, swizzle_blocks, packed, linear, 256, 0x5555, 0xaaaa);
    }
}
