/* Finding, checking and protecting the blocks of a disk. */
#include "corpus.h"

enum { BLOCK = 4096, END_OF_CHAIN = -1 };
typedef struct { uint32_t inode; uint16_t size; uint8_t name_length, type; char name[]; } Entry;
typedef struct { uint32_t sector; uint16_t sectors; uint8_t is_write; } Request;
typedef struct { uint32_t written; uint16_t valid_blocks, is_open; } Segment;

static inline uint64_t double_in_field(uint64_t bytes) {
    uint64_t carries = bytes >> 7 & 0x0101010101010101;
    return (bytes << 1 & 0xfefefefefefefefe) ^ carries * 0x1d;
}

void compute_double_parity(uint64_t *p, uint64_t *q, uint64_t *const *disks, int count,
                           size_t words) {
    for (size_t i = 0; i < words; i++) {
        uint64_t plain = 0, weighted = 0;
        for (int disk = count - 1; disk >= 0; disk--) {
            plain ^= disks[disk][i];
            weighted = double_in_field(weighted) ^ disks[disk][i];
        }
        p[i] = plain;
        q[i] = weighted;
    }
}

void checksum_blocks(uint64_t *sums, const uint32_t *data, int blocks) {
    for (; blocks--; sums += 4) {
        uint64_t a = 0, b = 0, c = 0, d = 0;
        for (const uint32_t *end = data + BLOCK / 4; data < end; data++) {
            a += *data;
            b += a;
            c += b;
            d += c;
        }
        sums[0] = a;
        sums[1] = b;
        sums[2] = c;
        sums[3] = d;
    }
}

static inline int fold_case(char c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; }

static int same_name(const Entry *a, const Entry *b) {
    if (a->name_length != b->name_length) return 0;
    for (int i = 0; i < a->name_length; i++)
        if (fold_case(a->name[i]) != fold_case(b->name[i])) return 0;
    return 1;
}

long look_up_names(const char *directory, size_t size, const Entry *const *wanted, int count) {
    long inodes = 0;
    for (int i = 0; i < count; i++)
        for (size_t at = 0; at < size;) {
            const Entry *entry = (const Entry *)(directory + at);
            if (entry->inode && same_name(entry, wanted[i])) {
                inodes += entry->inode;
                break;
            }
            at += entry->size;
        }
    return inodes;
}

long check_cluster_chains(uint8_t *owned, const int *table, int clusters, const int *firsts,
                          int files) {
    long fragments = 0;
    memset(owned, 0, clusters / 8 + 1);
    for (int file = 0; file < files; file++)
        for (int at = firsts[file]; at != END_OF_CHAIN; at = table[at]) {
            if (at >= clusters || owned[at / 8] >> at % 8 & 1) return -1;
            owned[at / 8] |= 1 << at % 8;
            if (table[at] != at + 1) fragments++;
        }
    return fragments;
}

int merge_requests(Request *out, const Request *queue, int count, int most_sectors) {
    Request *last = out;
    *last = queue[0];
    for (int i = 1; i < count; i++) {
        const Request *next = &queue[i];
        if (next->sector == last->sector + last->sectors && next->is_write == last->is_write &&
            last->sectors + next->sectors <= most_sectors)
            last->sectors += next->sectors;
        else *++last = *next;
    }
    return last - out + 1;
}

int choose_segment_to_clean(const Segment *segments, int count, uint32_t now) {
    int victim = -1;
    double best = 0;
    for (int i = 0; i < count; i++) {
        if (segments[i].is_open || !segments[i].valid_blocks) continue;
        double used = segments[i].valid_blocks / 512.0;
        double benefit = (1 - used) * (now - segments[i].written) / (1 + used);
        if (benefit > best) {
            best = benefit;
            victim = i;
        }
    }
    return victim;
}

SETUP int main(void) {
    int n = 60000, files = 0, *table = NEW(int, n), *firsts = NEW(int, n);
    uint64_t *disks[6], *parity = NEW(uint64_t, 4096);
    for (int i = 0; i < 6; i++) disks[i] = random_longs(2048);
    uint32_t *data = random_words(32 * BLOCK / 4);
    char *directory = NEW(char, 1500 * 32), *names = random_text(8000);
    const Entry *entries[1500], *wanted[100];
    size_t size = 0;
    for (int i = 0; i < 1500; i++) {
        Entry *entry = (Entry *)(directory + size);
        entry->inode = below(16) ? 12 + i : 0;
        entry->name_length = 5 + below(1 + below(19));
        memcpy(entry->name, names + 5 * i, entry->name_length);
        size += entry->size = (sizeof *entry + entry->name_length + 3) & ~3;
        entries[i] = entry;
    }
    for (int i = 0; i < 100; i++) wanted[i] = entries[below(1500)];
    for (int at = 0, tails[8] = {0}, writer = 0; at < n; at++) {
        if (!below(6)) writer = below(8);
        if (tails[writer] && below(16)) table[tails[writer]] = at;
        else firsts[files++] = at;
        table[tails[writer] = at] = END_OF_CHAIN;
    }
    Request *queue = NEW(Request, n), *merged = NEW(Request, n);
    Segment *segments = NEW(Segment, n);
    for (int i = 0, sector = 0, is_write = 0; i < n; i++) {
        uint32_t draw = random_bits();
        if (draw >> 30 == 0) sector += 8 * (draw >> 8 & 63), is_write = draw >> 14 & 1;
        queue[i] = (Request){sector, 8 << (draw >> 15 & 3), is_write};
        sector += queue[i].sectors;
        segments[i] = (Segment){below(1000000), draw & 15 ? draw >> 17 & 511 : 0, i % 9000 == 0};
    }
    uint8_t *owned = NEW(uint8_t, n / 8 + 1);
    EACH_ROUND {
        FILL(280, parity, 4096, compute_double_parity, parity, parity + 2048, disks, 6, 2048);
        FILL(270, parity, 128, checksum_blocks, parity, data, 32);
        RUN(23, look_up_names, directory, size, wanted, 100);
        RUN(29, check_cluster_chains, owned, table, n, firsts, files);
        RUN(15, merge_requests, merged, queue, n, 256);
        RUN(51, choose_segment_to_clean, segments, n, 1000000);
    }
}
