/* Sets and maps that are built on hashing. */
#include "corpus.h"

static inline uint32_t scatter(uint32_t key) {
    key *= 0x9e3779b1;
    return key ^ key >> 15;
}

int count_distinct(const int *keys, int count, int *slots, uint32_t mask) {
    int distinct = 0;
    memset(slots, -1, (mask + 1) * sizeof *slots);
    for (int i = 0; i < count; i++) {
        uint32_t at = scatter(keys[i]) & mask;
        while (slots[at] >= 0 && slots[at] != keys[i]) at = (at + 1) & mask;
        distinct += slots[at] < 0;
        slots[at] = keys[i];
    }
    return distinct;
}

typedef struct Link {
    struct Link *next;
    int key, value;
} Link;

long look_up_chains(Link *const *buckets, unsigned size, const int *keys, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++)
        for (const Link *link = buckets[scatter(keys[i]) % size]; link; link = link->next)
            if (link->key == keys[i]) {
                sum += link->value;
                break;
            }
    return sum;
}

typedef struct {
    int key, distance;
} Slot;

/* A key takes the slot of any that is nearer its own home. */
int insert_fairly(Slot *slots, uint32_t mask, const int *keys, int count) {
    int moves = 0;
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (int i = 0; i < count; i++) {
        Slot carried = {keys[i], 1};
        for (uint32_t at = scatter(keys[i]);; at++, carried.distance++, moves++) {
            Slot found = slots[at & mask];
            if (found.distance >= carried.distance) continue;
            slots[at & mask] = carried;
            if (!found.distance) break;
            carried = found;
        }
    }
    return moves;
}

int probe_bloom_filter(const uint64_t *bits, uint32_t mask, const int *keys, int count) {
    int present = 0;
    for (int i = 0; i < count; i++) {
        uint32_t hash = scatter(keys[i]), step = scatter(hash) | 1;
        int probe = 0;
        for (; probe < 5 && bits[hash >> 6 & mask] >> (hash & 63) & 1; probe++) hash += step;
        present += probe == 5;
    }
    return present;
}

void tally_words(int *tally, const char **first_seen, uint32_t mask, const char *text) {
    for (const char *word = text, *end; *word; word = *end ? end + 1 : end) {
        uint32_t at = 0;
        for (end = word; *end > ' '; end++) at = at * 31 + *end;
        for (;; at++) {
            const char *ours = word, *theirs = first_seen[at & mask];
            if (!theirs) theirs = first_seen[at & mask] = word;
            while (ours < end && *ours == *theirs) ours++, theirs++;
            if (ours == end && *theirs <= ' ') break;
        }
        tally[at & mask]++;
    }
}

SETUP int main(void) {
    int n = 12000, *keys = random_ints(n, 30000), *slots = NEW(int, 1 << 14),
        *tally = NEW(int, 2048);
    Link *links = NEW(Link, n), **buckets = NEW(Link *, 4099);
    for (int i = 0; i < n; i++) {
        int key = below(30000);
        links[i] = (Link){buckets[scatter(key) % 4099], key, i};
        buckets[scatter(key) % 4099] = links + i;
    }
    Slot *fair = NEW(Slot, 1 << 13);
    uint64_t *bits = random_longs(4096);
    const char *text = random_text(50000), **first_seen = NEW(const char *, 2048);
    EACH_ROUND {
        RUN(110, count_distinct, keys, n, slots, (1 << 14) - 1);
        RUN(58, look_up_chains, buckets, 4099, keys, n);
        RUN(140, insert_fairly, fair, (1 << 13) - 1, keys, n / 2);
        RUN(120, probe_bloom_filter, bits, 4095, keys, n);
        FILL(45, tally, 2048, tally_words, tally, first_seen, 2047, text);
    }
}
