/* Simulators of made-up hardware. */
#include "corpus.h"

typedef struct {
    uint16_t pc;
    uint8_t a, x, carry, zero, ram[256];
    const uint8_t *rom;
} Chip;

int step_eight_bit(Chip *chip, int steps) {
    while (steps--) {
        uint8_t opcode = chip->rom[chip->pc++ & 255], operand = chip->rom[chip->pc++ & 255];
        uint8_t *cell = &chip->ram[(operand + (opcode & 8 ? chip->x : 0)) & 255];
        unsigned wide = chip->a;
        switch (opcode & 7) {
        case 0: wide = *cell; break;
        case 1: *cell = chip->a; break;
        case 2: wide += *cell + chip->carry; break;
        case 3: wide ^= operand; break;
        case 4: wide = wide << 1 | chip->carry; break;
        case 5: chip->x++; break;
        case 6: chip->pc += chip->zero ? 2 : 0; break;
        default: ++*cell;
        }
        chip->a = (uint8_t)wide;
        chip->carry = wide > 255;
        chip->zero = chip->a == 0;
    }
    return chip->a;
}

void step_risc(uint32_t *r, uint32_t *memory, const uint32_t *code, uint32_t length) {
    for (uint32_t pc = 0; pc < length; pc++) {
        uint32_t word = code[pc], *target = &r[word >> 4 & 15], a = r[word >> 8 & 15];
        uint32_t b = word & 8 ? (uint32_t)(int16_t)(word >> 16) : r[word >> 12 & 15];
        switch (word & 7) {
        case 0: *target = a + b; break;
        case 1: *target = a - b; break;
        case 2: *target = a ^ b; break;
        case 3: *target = a << (b & 31); break;
        case 4: *target = (uint32_t)((uint64_t)a * b >> 16); break;
        case 5: *target = memory[(a + b) & 1023]; break;
        case 6: memory[(a + b) & 1023] = *target; break;
        case 7: pc += (int32_t)a < (int32_t)b; break;
        }
        r[0] = 0;
    }
}

typedef struct {
    uint16_t left, right, kind;
} Gate;

void settle_gates(uint64_t *wires, const Gate *gates, int inputs, int count) {
    for (int i = inputs; i < count; i++) {
        uint64_t a = wires[gates[i].left], b = wires[gates[i].right];
        wires[i] = gates[i].kind == 0 ? a ^ b : gates[i].kind == 1 ? ~(a & b) : ~(a | b);
    }
}

int simulate_cache(int (*sets)[8], const int *addresses, int count) {
    int hits = 0;
    for (int i = 0; i < count; i++) {
        int line = addresses[i] / 64, *ways = sets[line % 64], way = 0;
        while (way < 7 && ways[way] != line) way++;
        hits += ways[way] == line;
        for (int younger = 7; younger > 0; younger--)
            if (younger <= way) ways[younger] = ways[younger - 1];
        ways[0] = line;
    }
    return hits;
}

void draw_tiles(uint32_t *screen, const uint8_t *map, const uint8_t *planes,
                const uint32_t *palette, int rows) {
    for (int y = 0; y < rows; y++)
        for (int column = 0; column < 32; column++) {
            const uint8_t *tile = planes + 16 * map[y / 8 * 32 + column] + y % 8;
            for (int bit = 7; bit >= 0; bit--)
                *screen++ = palette[(tile[0] >> bit & 1) | (tile[8] >> bit & 1) << 1];
        }
}

SETUP int main(void) {
    int n = 8000, *addresses = random_ints(n, 50000), (*sets)[8] = (void *)NEW(int, 64 * 8);
    Chip chip = {.rom = random_bytes(256, 256)};
    uint32_t *registers = random_words(16), *memory = random_words(1024), *code = random_words(n);
    Gate *gates = NEW(Gate, n);
    for (int i = 1; i < n; i++) gates[i] = (Gate){below(i), below(i), below(3)};
    uint64_t *wires = random_longs(n);
    uint8_t *tiles = random_bytes(4096, 256);
    uint32_t *screen = NEW(uint32_t, 256 * 64);
    EACH_ROUND {
        RUN(110, step_eight_bit, &chip, 10000);
        FILL(41, memory, 1024, step_risc, registers, memory, code, n);
        FILL(260, wires, n, settle_gates, wires, gates, 64, n);
        RUN(110, simulate_cache, sets, addresses, n);
        FILL(210, screen, 256 * 64, draw_tiles, screen, tiles, tiles, code, 64);
    }
}
