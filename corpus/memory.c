/* Lists, heaps of objects, and sweeps over more data than the near caches hold. */
#include "corpus.h"

typedef struct Object {
    struct Object *fields[3];
    int mark, size;
} Object;
typedef struct Item {
    struct Item *older, *newer;
} Item;

long mark_reachable(Object *root, Object **stack, int mark) {
    long bytes = 0;
    Object **top = stack;
    for (*top++ = root; top > stack;) {
        Object *object = *--top;
        bytes += object->size;
        for (int i = 0; i < 3; i++) {
            Object *child = object->fields[i];
            if (child && child->mark != mark) child->mark = mark, *top++ = child;
        }
    }
    return bytes;
}

long touch_recent(Item *ring, Item *items, const int *uses, int count) {
    long oldest = 0;
    for (int i = 0; i < count; i++) {
        Item *item = &items[uses[i]];
        item->older->newer = item->newer;
        item->newer->older = item->older;
        *item = (Item){ring->older, ring};
        ring->older = ring->older->newer = item;
        oldest += ring->newer - items;
    }
    return oldest;
}

long fit_first(int *room, int blocks, const int *requests, int count) {
    long places = 0;
    for (int block = 0; block < blocks; block++) room[block] = 30000;
    for (int i = 0; i < count; i++)
        for (int block = 0; block < blocks; block++)
            if (room[block] >= requests[i]) {
                room[block] -= requests[i];
                places += block;
                break;
            }
    return places;
}

uint32_t sum_down_columns(const uint32_t *table, int rows, int columns) {
    uint32_t sum = 0;
    for (int column = 0; column < columns; column++)
        for (int row = 0; row < rows; row++) sum += table[row * columns + column];
    return sum;
}

void swap_byte_order(uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t w = words[i];
        words[i] = w << 24 | (w & 0xff00) << 8 | (w >> 8 & 0xff00) | w >> 24;
    }
}

SETUP int main(void) {
    int n = 8000, mark = 0, *uses = random_ints(n, n), *room = NEW(int, 200), large = 160 * 1024;
    Object *objects = NEW(Object, n), **stack = NEW(Object *, n + 1);
    Item *items = NEW(Item, n + 1);
    for (int i = 0; i <= n; i++)
        items[i] = (Item){items + (i ? i - 1 : n), items + (i < n ? i + 1 : 0)};
    for (int i = 0; i < n; i++)
        objects[i] = (Object){
            {objects + below(n), objects + uses[i], i % 3 ? NULL : objects + i / 2}, 0, i & 63};
    uint32_t *table = random_words(large);
    EACH_ROUND {
        RUN(97, mark_reachable, objects, stack, ++mark);
        RUN(110, touch_recent, items + n, items, uses, n);
        RUN(29, fit_first, room, 200, uses, 1200);
        RUN(13, sum_down_columns, table, large / 512, 512);
        FILL(34, table, 4096, swap_byte_order, table, large);
    }
}
