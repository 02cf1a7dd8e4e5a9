/* Assembling instructions, laying out sections and patching addresses. */
#include "corpus.h"

enum { RELATIVE_32, CALL_32, ABSOLUTE_64, TABLE_32 };
typedef struct { uint32_t offset, symbol; int16_t addend; uint8_t kind; } Relocation;
typedef struct { uint64_t address; int32_t table_slot, is_imported; } Symbol;
typedef struct { int gap, target, size, address; } Branch;
typedef struct { uint8_t opcode, reg, base, is_wide, in_memory; int displacement; } Operation;
typedef struct { uint32_t size; uint8_t alignment_bits, output, is_live; } Section;
typedef struct { uint32_t address, line; } LineRow;

static inline void put_32(uint8_t *at, uint32_t value) { memcpy(at, &value, sizeof value); }

void apply_relocations(uint8_t *image, uint64_t base, const Relocation *r, int count,
                       const Symbol *symbols) {
    uint64_t stubs = base - 0x40000, table = base + 0x800000;
    for (const Relocation *end = r + count; r < end; r++) {
        const Symbol *symbol = &symbols[r->symbol];
        uint64_t place = base + r->offset, value = symbol->address + r->addend;
        uint8_t *at = image + r->offset;
        switch (r->kind) {
        case CALL_32:
            if (symbol->is_imported) value = stubs + 16 * symbol->table_slot + r->addend;
            put_32(at, value - place);
            break;
        case RELATIVE_32: put_32(at, value - place); break;
        case ABSOLUTE_64: memcpy(at, &value, sizeof value); break;
        case TABLE_32: put_32(at, table + 8 * symbol->table_slot + r->addend - place); break;
        }
    }
}

int relax_branches(Branch *branches, int count) {
    int address = 0;
    for (int i = 0; i < count; i++) branches[i].size = 2;
    for (int grown = 1; grown;) {
        grown = address = 0;
        for (int i = 0; i < count; i++) {
            address += branches[i].gap + branches[i].size;
            branches[i].address = address;
        }
        for (int i = 0; i < count; i++) {
            int reach = branches[branches[i].target].address - branches[i].address;
            if (branches[i].size == 2 && (reach < -128 || reach > 127)) {
                branches[i].size = 6;
                grown = 1;
            }
        }
    }
    return address;
}

void encode_operations(uint8_t *out, const Operation *op, int count) {
    for (; count--; op++) {
        int prefix = op->is_wide << 3 | (op->reg >> 3) << 2 | op->base >> 3;
        int fields = (op->reg & 7) << 3 | (op->base & 7), offset = op->displacement;
        if (prefix) *out++ = 0x40 | prefix;
        *out++ = op->opcode;
        if (!op->in_memory) {
            *out++ = 0xc0 | fields;
            continue;
        }
        int mode = !offset && (op->base & 7) != 5 ? 0 : offset >= -128 && offset < 128 ? 1 : 2;
        *out++ = mode << 6 | fields;
        if ((op->base & 7) == 4) *out++ = 0x24;
        if (mode == 1) *out++ = offset;
        if (mode == 2) {
            put_32(out, offset);
            out += 4;
        }
    }
}

void place_sections(uint64_t *offsets, const Section *sections, size_t count) {
    uint64_t filled[8] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!sections[i].is_live) continue;
        uint64_t slack = (1ull << sections[i].alignment_bits) - 1;
        offsets[i] = (filled[sections[i].output] + slack) & ~slack;
        filled[sections[i].output] = offsets[i] + sections[i].size;
    }
}

void chain_symbol_names(int *chain, const char *const *names, int count, int *heads,
                        uint32_t buckets) {
    memset(heads, -1, buckets * sizeof *heads);
    for (int i = 0; i < count; i++) {
        uint32_t hash = 5381;
        for (const char *p = names[i]; *p; p++) hash = hash * 33 + (uint8_t)*p;
        chain[i] = heads[hash % buckets];
        heads[hash % buckets] = i;
    }
}

static uint8_t *put_signed(uint8_t *out, int value) {
    for (; value < -64 || value > 63; value >>= 7) *out++ = value | 0x80;
    *out++ = value & 0x7f;
    return out;
}

void write_line_program(uint8_t *out, const LineRow *rows, int count) {
    enum { ADVANCE_ADDRESS = 2, ADVANCE_LINE = 3, FIRST_SPECIAL = 13, LOWEST = -5, RANGE = 14 };
    for (int i = 1; i < count; i++) {
        int lines = (int)rows[i].line - (int)rows[i - 1].line;
        int bytes = rows[i].address - rows[i - 1].address;
        if (lines < LOWEST || lines >= LOWEST + RANGE) {
            *out++ = ADVANCE_LINE;
            out = put_signed(out, lines);
            lines = 0;
        }
        int special = FIRST_SPECIAL + lines - LOWEST;
        if (special + bytes * RANGE > 255) {
            *out++ = ADVANCE_ADDRESS;
            out = put_signed(out, bytes);
            bytes = 0;
        }
        *out++ = special + bytes * RANGE;
    }
}

SETUP int main(void) {
    int n = 60000, known = 4000, *chain = NEW(int, 2 * known);
    Relocation *relocations = NEW(Relocation, n);
    Symbol *symbols = NEW(Symbol, known);
    Branch *branches = NEW(Branch, n / 4);
    Operation *operations = NEW(Operation, n);
    Section *sections = NEW(Section, n);
    LineRow *rows = NEW(LineRow, n);
    uint8_t *image = NEW(uint8_t, 12 * n);
    uint64_t *words = NEW(uint64_t, n);
    const char **names = NEW(const char *, known);
    char *strings = random_text(40 * known), *name = strings;
    for (int i = 0; i < known; i++) {
        symbols[i] = (Symbol){0x400000 + below(1 << 22), i, i % 7 == 0};
        names[i] = name;
        name += 8 + below(1 + below(100));
        *name++ = 0;
    }
    for (int i = 0; i < n / 4; i++) {
        int target = i - 8 + below(22);
        branches[i] = (Branch){below(30), MAX(0, MIN(target, n / 4 - 1)), 0, 0};
    }
    for (int i = 0, address = 0; i < n; i++) {
        uint32_t a = random_bits(), b = random_bits(), c = random_bits();
        int kind = "01111223"[a >> 29] - '0';
        relocations[i] = (Relocation){12 * i + a % 4, (a >> 8) % known, -4, kind};
        int offset = b >> 29 ? 8 * (b >> 16 & 15) : b >> 16 & 0xff8;
        operations[i] = (Operation){0x89 + (b & 2), b >> 2 & 15, b >> 6 & 15, b >> 10 & 1,
                                    b >> 11 & 1, offset};
        sections[i] = (Section){c & 1023, c >> 10 & 1 ? 4 : 3, c >> 11 & 3, c >> 29 > 1};
        address += 1 + (c >> 13 & 15) + (c >> 17 & 7 ? 0 : 40);
        rows[i] = (LineRow){address, i / 2 + (a >> 4 & 7 ? c >> 20 & 3 : c >> 20 & 255)};
    }
    EACH_ROUND {
        FILL(11, image, n, apply_relocations, image, 0x400000, relocations, n, symbols);
        RUN(25, relax_branches, branches, n / 4);
        FILL(8, image, n, encode_operations, image, operations, n);
        FILL(28, words, n / 4, place_sections, words, sections, n);
        FILL(35, chain, known, chain_symbol_names, chain, names, known, chain + known, 1021);
        FILL(19, image, n, write_line_program, image, rows, n);
    }
}
