/* Block worlds and terrain: generating, eroding, lighting, meshing and picking. */
#include "corpus.h"
#include <math.h>

enum { SIDE = 48, LAYER = SIDE * SIDE, VOLUME = SIDE * LAYER, MAP = 128 };
enum { AIR, GRASS, SOIL, STONE, ORE };

typedef struct { uint8_t x, y, z, width, depth, block; } Quad;

static inline float mix(float a, float b, float t) { return a + (b - a) * t; }

static inline float slope_at(const uint8_t *shuffle, int x, int y, float u, float v) {
    int hash = shuffle[(shuffle[x & 255] + y) & 255];
    return (hash & 1 ? -u : u) + (hash & 2 ? -v : v);
}

void raise_fractal_terrain(float *height, int side, const uint8_t *shuffle, int octaves) {
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            float sum = 0, strength = 1, x = column * 0.043f, y = row * 0.043f;
            for (int octave = 0; octave < octaves; octave++, strength *= 0.5f, x *= 2, y *= 2) {
                int i = (int)x, j = (int)y;
                float u = x - i, v = y - j, across = u * u * (3 - 2 * u);
                float near = mix(slope_at(shuffle, i, j, u, v),
                                 slope_at(shuffle, i + 1, j, u - 1, v), across);
                float far = mix(slope_at(shuffle, i, j + 1, u, v - 1),
                                slope_at(shuffle, i + 1, j + 1, u - 1, v - 1), across);
                sum += strength * mix(near, far, v * v * (3 - 2 * v));
            }
            height[row * side + column] = 64 + 32 * sum;
        }
}

void erode_with_droplets(float *height, const float *before, const float *starts, int drops) {
    memcpy(height, before, MAP * MAP * sizeof *height);
    for (int drop = 0; drop < drops; drop++) {
        float x = starts[2 * drop] * MAP, y = starts[2 * drop + 1] * MAP, dx = 0, dy = 0, silt = 0;
        for (int age = 0; age < 30 && x >= 0 && y >= 0 && x < MAP - 1 && y < MAP - 1; age++) {
            float *cell = height + (int)y * MAP + (int)x, u = x - (int)x, v = y - (int)y;
            float east = mix(cell[1] - cell[0], cell[MAP + 1] - cell[MAP], v);
            float south = mix(cell[MAP] - cell[0], cell[MAP + 1] - cell[1], u);
            dx = 0.3f * dx - 0.7f * east;
            dy = 0.3f * dy - 0.7f * south;
            float speed = sqrtf(dx * dx + dy * dy) + 1e-4f, spare = 0.2f * speed - silt;
            float taken = spare > 0 ? 0.1f * spare : 0.3f * spare;
            silt += taken;
            cell[0] -= taken * (1 - u) * (1 - v);
            cell[1] -= taken * u * (1 - v);
            cell[MAP] -= taken * (1 - u) * v;
            cell[MAP + 1] -= taken * u * v;
            x += dx / speed;
            y += dy / speed;
        }
    }
}

int mesh_top_faces(Quad *quads, const uint8_t *blocks) {
    int count = 0;
    for (int y = 0; y < SIDE - 1; y++, blocks += LAYER) {
        uint8_t face[LAYER];
        for (int i = 0; i < LAYER; i++) face[i] = blocks[i + LAYER] == AIR ? blocks[i] : AIR;
        for (int z = 0; z < SIDE; z++)
            for (int x = 0; x < SIDE; x++) {
                uint8_t *corner = face + z * SIDE + x, block = *corner;
                if (block == AIR) continue;
                int width = 1, depth = 1;
                while (x + width < SIDE && corner[width] == block) width++;
                for (; z + depth < SIDE; depth++) {
                    int same = 0;
                    while (same < width && corner[depth * SIDE + same] == block) same++;
                    if (same < width) break;
                }
                for (int j = 0; j < depth; j++)
                    for (int i = 0; i < width; i++) corner[j * SIDE + i] = AIR;
                quads[count++] = (Quad){x, y, z, width, depth, block};
            }
    }
    return count;
}

/* The chunk has solid walls, so neither light nor a ray can leave it. */
int spread_torchlight(uint8_t *light, const uint8_t *blocks, const int *torches, int count,
                      int *queue) {
    static const int steps[6] = {-1, 1, -SIDE, SIDE, -LAYER, LAYER};
    memset(light, 0, VOLUME);
    for (int i = 0; i < count; i++) light[queue[i] = torches[i]] = 15;
    for (int front = 0; front < count; front++) {
        int at = queue[front], dimmer = light[at] - 1;
        for (int side = 0; side < 6; side++) {
            int next = at + steps[side];
            if (blocks[next] != AIR || light[next] >= dimmer) continue;
            light[next] = dimmer;
            queue[count++] = next;
        }
    }
    return count;
}

void pick_blocks(int *hits, const uint8_t *blocks, const int *eyes, const float *rays, int count) {
    static const int strides[3] = {1, LAYER, SIDE};
    for (int i = 0; i < count; i++) {
        int at = eyes[i], step[3];
        float gap[3], next[3];
        for (int k = 0; k < 3; k++) {
            float direction = rays[3 * i + k];
            step[k] = direction < 0 ? -strides[k] : strides[k];
            gap[k] = 1 / (fabsf(direction) + 1e-9f);
            next[k] = 0.5f * gap[k];
        }
        while (blocks[at] == AIR) {
            int axis = next[0] < next[1] ? (next[0] < next[2] ? 0 : 2) : next[1] < next[2] ? 1 : 2;
            next[axis] += gap[axis];
            at += step[axis];
        }
        hits[i] = at;
    }
}

int list_surface_cells(uint32_t *cells, const float *density, int side, float level) {
    int count = 0;
    for (int y = 0; y < side - 1; y++)
        for (int z = 0; z < side - 1; z++)
            for (int x = 0; x < side - 1; x++) {
                int at = (y * side + z) * side + x, pattern = 0;
                for (int k = 0; k < 8; k++) {
                    int corner = at + (k & 1) + (k >> 1 & 1) * side + (k >> 2) * side * side;
                    if (density[corner] > level) pattern |= 1 << k;
                }
                if (pattern != 0 && pattern != 255) cells[count++] = at << 8 | pattern;
            }
    return count;
}

void pack_with_palette(uint64_t *words, const uint8_t *blocks, int count, int bits) {
    uint8_t palette[256];
    int used = 0, per_word = 64 / bits;
    for (int i = 0; i < count; i++) {
        int index = 0;
        while (index < used && palette[index] != blocks[i]) index++;
        if (index == used) palette[used++] = blocks[i];
        if (i % per_word == 0) words[i / per_word] = 0;
        words[i / per_word] |= (uint64_t)index << i % per_word * bits;
    }
}

SETUP int main(void) {
    int rays = 5000, *eyes = NEW(int, rays), *out = NEW(int, VOLUME);
    float *hills = NEW(float, MAP * MAP), *height = NEW(float, MAP * MAP), wave[2 * MAP];
    float *density = NEW(float, VOLUME), *directions = random_floats(3 * rays);
    float *starts = random_floats(2000);
    uint8_t *blocks = NEW(uint8_t, VOLUME), *light = NEW(uint8_t, VOLUME);
    uint8_t *shuffle = random_bytes(256, 256);
    for (int i = 0; i < 2 * MAP; i++) wave[i] = 4 * sinf(i * 0.17f) + 2 * sinf(i * 0.41f);
    for (int i = 0; i < MAP * MAP; i++)
        hills[i] = 22 + wave[i % MAP] + wave[i / MAP + i % MAP / 2] + uniform();
    for (int y = 0, at = 0; y < SIDE; y++)
        for (int z = 0; z < SIDE; z++)
            for (int x = 0; x < SIDE; x++, at++) {
                float cave = 5 - wave[2 * x + y] - wave[3 * y + z + 30] - wave[2 * z + 70];
                float depth = hills[z * MAP + x] - y;
                density[at] = MIN(depth, cave);
                if (MIN(x, MIN(y, z)) == 0 || MAX(x, MAX(y, z)) == SIDE - 1) blocks[at] = STONE;
                else if (density[at] <= 0) blocks[at] = AIR;
                else if (depth < 4) blocks[at] = depth < 1 ? GRASS : SOIL;
                else blocks[at] = below(12) ? STONE : ORE + below(6);
            }
    for (int i = 0; i < rays; i++)
        do eyes[i] = below(VOLUME);
        while (blocks[eyes[i]] != AIR);
    for (int i = 0; i < 3 * rays; i++) directions[i] -= 0.5f;
    Quad *quads = NEW(Quad, VOLUME / 2);
    uint64_t *words = NEW(uint64_t, VOLUME / 16);
    EACH_ROUND {
        FILL(21, height, 64 * 64, raise_fractal_terrain, height, 64, shuffle, 5);
        FILL(5, height, MAP * MAP, erode_with_droplets, height, hills, starts, 1000);
        RUN(38, mesh_top_faces, quads, blocks);
        RUN(30, spread_torchlight, light, blocks, eyes, 20, out);
        FILL(3, out, rays, pick_blocks, out, blocks, eyes, directions, rays);
        RUN(13, list_surface_cells, (uint32_t *)out, density, SIDE, 0);
        FILL(10, words, VOLUME / 16, pack_with_palette, words, blocks, VOLUME, 4);
    }
}
