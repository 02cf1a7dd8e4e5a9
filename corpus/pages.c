/* Rows and B-tree pages in the buffer pool of a transactional database. */
#include "corpus.h"

enum { PAGE = 8192, SLOTS = 200, ATTRIBUTES = 12 };
typedef struct { uint16_t offset, length; } Slot;
typedef struct { int count; Slot slots[SLOTS]; uint8_t bytes[PAGE - 4 - 4 * SLOTS]; } Page;
typedef struct { const uint8_t *bytes; int length; } Key;
typedef struct { uint32_t created, deleted; } Version;
typedef struct {
    uint32_t oldest, newest, running[16];
    int count;
    const uint8_t *aborted;
} Snapshot;
typedef struct { int page; uint8_t usage, is_pinned; } Frame;
typedef struct { Frame *frames; int *frame_of, size, hand; } Pool;

static inline Key key_at(const Page *page, int slot) {
    return (Key){page->bytes + page->slots[slot].offset, page->slots[slot].length};
}

static inline int shared_prefix(Key a, Key b) {
    int i = 0, limit = MIN(a.length, b.length);
    while (i < limit && a.bytes[i] == b.bytes[i]) i++;
    return i;
}

static inline int compare_keys(Key a, Key b) {
    int i = shared_prefix(a, b);
    return i < a.length && i < b.length ? a.bytes[i] - b.bytes[i] : a.length - b.length;
}

long seek_keys(const Page *pages, int page_count, const Key *keys, int count) {
    long positions = 0;
    for (int i = 0; i < count; i++) {
        const Page *page = pages;
        for (int span = page_count; span > 1; span -= span / 2)
            if (compare_keys(key_at(page + span / 2, 0), keys[i]) <= 0) page += span / 2;
        int low = 0, high = page->count;
        while (low < high) {
            int middle = (low + high) / 2;
            if (compare_keys(key_at(page, middle), keys[i]) < 0) low = middle + 1;
            else high = middle;
        }
        positions += low;
    }
    return positions;
}

void compress_prefixes(uint8_t *out, const Page *pages, int count) {
    for (const Page *page = pages; page < pages + count; page++)
        for (int slot = 0; slot < page->count; slot++) {
            Key key = key_at(page, slot);
            int shared = slot % 16 ? shared_prefix(key_at(page, slot - 1), key) : 0;
            *out++ = shared;
            *out++ = key.length - shared;
            for (int i = shared; i < key.length; i++) *out++ = key.bytes[i];
        }
}

long choose_split_points(const Page *pages, int count) {
    long chosen = 0;
    for (const Page *page = pages; page < pages + count; page++) {
        int total = 0, left = 0, best = 0, least = INT32_MAX;
        for (int slot = 0; slot < page->count; slot++) total += page->slots[slot].length;
        for (int slot = 1; slot < page->count; slot++) {
            left += page->slots[slot - 1].length;
            int imbalance = abs(2 * left - total);
            if (imbalance > total / 4) continue;
            int separator = shared_prefix(key_at(page, slot - 1), key_at(page, slot));
            int penalty = separator * 256 + imbalance;
            if (penalty < least) {
                least = penalty;
                best = slot;
            }
        }
        chosen += best;
    }
    return chosen;
}

void unpack_rows(int64_t *values, const uint8_t *row, int count, const int8_t *widths) {
    for (; count--; values += ATTRIBUTES) {
        int nulls = row[0] | row[1] << 8;
        row += 2;
        for (int a = 0; a < ATTRIBUTES; a++) {
            if (nulls >> a & 1) {
                values[a] = 0;
                continue;
            }
            int32_t narrow;
            switch (widths[a]) {
            case 1: values[a] = *row; break;
            case 4: memcpy(&narrow, row, 4); values[a] = narrow; break;
            case 8: memcpy(&values[a], row, 8); break;
            default: values[a] = *row; row += 1 + *row;
            }
            row += widths[a];
        }
    }
}

static int has_committed(const Snapshot *snapshot, uint32_t transaction) {
    if (transaction >= snapshot->newest) return 0;
    if (transaction >= snapshot->oldest)
        for (int i = 0; i < snapshot->count; i++)
            if (snapshot->running[i] == transaction) return 0;
    return !(snapshot->aborted[transaction / 8] >> transaction % 8 & 1);
}

void list_visible_rows(int *out, const Version *rows, int count, const Snapshot *snapshot) {
    for (int i = 0; i < count; i++) {
        if (!has_committed(snapshot, rows[i].created)) continue;
        if (rows[i].deleted && has_committed(snapshot, rows[i].deleted)) continue;
        *out++ = i;
    }
}

int fetch_pages(Pool *pool, const int *requests, int count) {
    int misses = 0;
    for (int i = 0; i < count; i++) {
        int *home = &pool->frame_of[requests[i]];
        while (*home < 0) {
            if (++pool->hand == pool->size) pool->hand = 0;
            Frame *frame = &pool->frames[pool->hand];
            if (frame->is_pinned) continue;
            if (frame->usage) {
                frame->usage--;
                continue;
            }
            pool->frame_of[frame->page] = -1;
            frame->page = requests[i];
            *home = pool->hand;
            misses++;
        }
        if (pool->frames[*home].usage < 5) pool->frames[*home].usage++;
    }
    return misses;
}

static inline uint8_t *put_big_endian(uint8_t *out, uint64_t value, int bytes) {
    for (int i = 0; i < bytes; i++) out[i] = value >> 8 * (bytes - 1 - i);
    return out + bytes;
}

void encode_index_keys(uint8_t *out, const int *accounts, const double *balances, int count) {
    for (int row = 0; row < count; row++) {
        uint64_t bits;
        memcpy(&bits, &balances[row], sizeof bits);
        out = put_big_endian(out, (uint32_t)accounts[row] ^ 0x80000000u, 4);
        out = put_big_endian(out, bits >> 63 ? ~bits : bits | 1ull << 63, 8);
        out = put_big_endian(out, row, 6);
    }
}

SETUP static Page *random_leaves(int count) {
    Page *pages = NEW(Page, count);
    for (int p = 0, id = 0; p < count; p++) {
        pages[p].count = 120 + below(80);
        for (int slot = 0, at = 0; slot < pages[p].count; slot++) {
            uint8_t *key = pages[p].bytes + at;
            int length = 12 + below(16);
            memcpy(key, "user:000000/orders/pending/", length);
            id += 1 + below(60);
            for (int digit = 10, rest = id; rest; rest /= 10) key[digit--] = '0' + rest % 10;
            pages[p].slots[slot] = (Slot){at, length};
            at += length;
        }
    }
    return pages;
}

SETUP static uint8_t *random_rows(int count, const int8_t *widths) {
    uint8_t *rows = NEW(uint8_t, count * 120), *p = rows;
    while (count--) {
        int nulls = below(4096) & 0xa48;
        *p++ = nulls;
        *p++ = nulls >> 8;
        for (int a = 0; a < ATTRIBUTES; a++) {
            if (nulls >> a & 1) continue;
            *p = below(20);
            p += widths[a] ? widths[a] : 1 + *p;
        }
    }
    return rows;
}

GENERATOR(int, skewed_pages, below(1 + below(1 + below(8000))))
GENERATOR(double, random_balances, 5000 * uniform() - 500)

SETUP int main(void) {
    static const int8_t widths[ATTRIBUTES] = {8, 4, 0, 4, 1, 8, 0, 4, 4, 8, 1, 0};
    int n = 50000, *requests = skewed_pages(n), *visible = NEW(int, n);
    Page *pages = random_leaves(160);
    Key keys[2000];
    for (int i = 0; i < 2000; i++) {
        const Page *page = &pages[below(64)];
        keys[i] = key_at(page, below(page->count));
    }
    uint8_t *rows = random_rows(5000, widths);
    uint8_t *out = NEW(uint8_t, 64 * PAGE), *aborted = NEW(uint8_t, 1300);
    int64_t *values = NEW(int64_t, 5000 * ATTRIBUTES);
    double *balances = random_balances(20000);
    Snapshot snapshot = {9000, 9900, {0}, 12, aborted};
    for (int i = 0; i < 12; i++) snapshot.running[i] = 9000 + 70 * i;
    for (int i = 0; i < 200; i++) aborted[below(1300)] = 4;
    Version *versions = NEW(Version, n);
    for (int i = 0; i < n; i++) {
        int created = 1 + below(10000);
        versions[i] = (Version){created, below(5) ? 0 : created + below(10001 - created)};
    }
    Pool pool = {NEW(Frame, 2000), NEW(int, 8000), 2000, 0};
    for (int i = 0; i < 8000; i++) pool.frame_of[i] = i < 2000 ? i : -1;
    for (int i = 0; i < 2000; i++) pool.frames[i] = (Frame){i, 1, i % 50 == 0};
    EACH_ROUND {
        RUN(14, seek_keys, pages, 64, keys, 2000);
        FILL(25, out, n, compress_prefixes, out, pages, 64);
        RUN(58, choose_split_points, pages, 160);
        FILL(46, values, 12000, unpack_rows, values, rows, 5000, widths);
        FILL(20, visible, n / 2, list_visible_rows, visible, versions, n, &snapshot);
        RUN(8, fetch_pages, &pool, requests, n);
        FILL(200, out, n, encode_index_keys, out, requests, balances, 20000);
    }
}
