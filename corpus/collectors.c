/* The phases of copying, sweeping, compacting and counting garbage collectors. */
#include "corpus.h"

/* An object is a header that holds its size in words, then fields. Odd fields are integers and
   even ones are twice the index of an object. */
typedef uint32_t Word;
typedef struct { Word *from, *to, top; } Spaces;
typedef struct Cell { struct Cell *next; uint32_t epoch, payload[5]; } Cell;
typedef struct { uint32_t cell_size, cells; } Span;
typedef struct { int references, trial, child_count, children[4]; } Counted;
typedef struct { uint32_t start, length; } Hole;

#define FORWARDED 0x80000000u
enum { CARD_WORDS = 64, LINES_PER_BLOCK = 128, SPAN_BITS = 13 };

static inline Word evacuate(Spaces *heap, Word field) {
    if (field & 1) return field;
    Word *old = heap->from + field / 2;
    if (!(*old & FORWARDED)) {
        Word size = *old;
        for (Word i = 0; i < size; i++) heap->to[heap->top + i] = old[i];
        *old = FORWARDED | heap->top;
        heap->top += size;
    }
    return (*old & ~FORWARDED) * 2;
}

Word copy_survivors(Spaces *heap, Word *roots, int count) {
    heap->top = 0;
    for (int i = 0; i < count; i++) roots[i] = evacuate(heap, roots[i]);
    for (Word scan = 0; scan < heap->top; scan += heap->to[scan])
        for (Word i = 1; i < heap->to[scan]; i++)
            heap->to[scan + i] = evacuate(heap, heap->to[scan + i]);
    *heap = (Spaces){heap->to, heap->from, heap->top};
    return heap->top;
}

long sweep_cells(Cell **free_list, Cell *cells, size_t count, uint32_t epoch) {
    long freed = 0;
    for (Cell *cell = cells; cell < cells + count; cell++) {
        if (cell->epoch == epoch) continue;
        memset(cell->payload, 0, sizeof cell->payload);
        *free_list = cell;
        free_list = &cell->next;
        freed++;
    }
    *free_list = NULL;
    return freed;
}

void scan_dirty_cards(Word *remembered, const uint8_t *cards, const Word *heap, int count,
                      Word nursery) {
    for (int card = 0; card < count; card++) {
        if (!cards[card]) continue;
        for (int at = card * CARD_WORDS; at < (card + 1) * CARD_WORDS; at++)
            if (!(heap[at] & 1) && heap[at] / 2 >= nursery) *remembered++ = at;
    }
}

void relocate_fields(Word *out, const Word *fields, int count, const uint64_t *live_words,
                     const Word *live_before) {
    for (int i = 0; i < count; i++) {
        Word field = fields[i];
        if (!(field & 1)) {
            Word at = field / 2;
            uint64_t lower = live_words[at / 64] & ((1ull << at % 64) - 1);
            field = 2 * (live_before[at / 64] + __builtin_popcountll(lower));
        }
        out[i] = field;
    }
}

void pin_ambiguous_roots(uint8_t *pins, const uint64_t *stack, int depth, uint64_t base,
                         const Span *spans, uint64_t span_count) {
    for (int i = 0; i < depth; i++) {
        uint64_t offset = stack[i] - base, index = offset >> SPAN_BITS;
        if (index >= span_count || !spans[index].cell_size) continue;
        uint32_t cell = (uint32_t)(offset & ((1 << SPAN_BITS) - 1)) / spans[index].cell_size;
        if (cell < spans[index].cells) pins[index * 64 + cell / 8] |= 1 << cell % 8;
    }
}

int subtract_internal_references(Counted *objects, int count) {
    int held_from_outside = 0;
    for (int i = 0; i < count; i++) objects[i].trial = objects[i].references;
    for (int i = 0; i < count; i++)
        for (int c = 0; c < objects[i].child_count; c++) objects[objects[i].children[c]].trial--;
    for (int i = 0; i < count; i++) held_from_outside += objects[i].trial > 0;
    return held_from_outside;
}

void find_free_lines(Hole *holes, const uint8_t *marks, int blocks) {
    for (int block = 0; block < blocks; block++, marks += LINES_PER_BLOCK)
        for (int line = 0; line < LINES_PER_BLOCK;) {
            while (line < LINES_PER_BLOCK && marks[line]) line++;
            /* A small object may spill over from the last marked line. */
            int start = line ? line + 1 : 0;
            while (line < LINES_PER_BLOCK && !marks[line]) line++;
            if (line > start) *holes++ = (Hole){block * LINES_PER_BLOCK + start, line - start};
        }
}

SETUP static Word *random_heap(int objects, int *starts) {
    for (int i = 0; i < objects; i++) starts[i + 1] = starts[i] + 3 + below(1 + below(9));
    Word *heap = NEW(Word, starts[objects]);
    for (int i = 0; i < objects; i++) {
        heap[starts[i]] = starts[i + 1] - starts[i];
        for (int at = starts[i] + 1; at < starts[i + 1]; at++) {
            uint32_t bits = random_bits(), reach = bits >> 29 ? 16 : objects;
            int target = (i + (bits >> 9) % reach) % objects;
            heap[at] = bits & 256 ? bits >> 16 | 1 : 2 * starts[target];
        }
    }
    return heap;
}

GENERATOR(uint8_t, line_marks, i && below(4) ? values[i - 1] : below(2))
GENERATOR(uint8_t, dirty_cards, below(3) == 0)
GENERATOR(uint64_t, stack_words, below(3) ? below(5000) : base + below(1 << 21), uint64_t base)

SETUP int main(void) {
    int n = 60000, objects = 16000, *starts = NEW(int, objects + 1);
    Word *heap = random_heap(objects, starts), size = starts[objects], roots[400];
    Word *old = NEW(Word, 4 * n), *out = NEW(Word, n), *live_before = NEW(Word, size / 64 + 2);
    for (int i = 0; i < 4; i++) memcpy(old + i * n, heap + i * 4000, n * sizeof *old);
    for (int i = 0; i < 400; i++) roots[i] = 2 * starts[below(objects)];
    Spaces spaces = {heap, NEW(Word, size), 0};
    uint64_t base = 1ull << 40, *stack = stack_words(n, base), *live = random_longs(size / 64 + 1);
    for (Word i = 0; i <= size / 64; i++)
        live_before[i + 1] = live_before[i] + __builtin_popcountll(live[i]);
    Cell *cells = NEW(Cell, n), *free_list;
    for (int i = 0; i < n; i++) cells[i].epoch = below(3) == 0;
    Span spans[256];
    for (int i = 0; i < 256; i++) {
        uint32_t cell_size = 16 * below(12);
        spans[i] = (Span){cell_size, cell_size ? (1 << SPAN_BITS) / cell_size : 0};
    }
    Counted *counted = NEW(Counted, n / 3);
    for (int i = 0; i < n / 3; i++) {
        counted[i].references += i % 9 == 0;
        for (int left = below(5); left > 0; left--) {
            int child = (i + below(200)) % (n / 3);
            counted[i].children[counted[i].child_count++] = child;
            counted[child].references++;
        }
    }
    uint8_t *cards = dirty_cards(4 * n / CARD_WORDS), *marks = line_marks(512 * LINES_PER_BLOCK);
    uint8_t *pins = NEW(uint8_t, 256 * 64);
    Hole *holes = NEW(Hole, n);
    EACH_ROUND {
        RUN(7, copy_survivors, &spaces, roots, 400);
        RUN(23, sweep_cells, &free_list, cells, n, 1);
        FILL(12, out, 1000, scan_dirty_cards, out, cards, old, 4 * n / CARD_WORDS, size * 3 / 4);
        FILL(13, out, n, relocate_fields, out, old, n, live, live_before);
        FILL(20, pins, 256 * 64, pin_ambiguous_roots, pins, stack, n, base, spans, 256);
        RUN(27, subtract_internal_references, counted, n / 3);
        FILL(68, holes, 2000, find_free_lines, holes, marks, 512);
    }
}
