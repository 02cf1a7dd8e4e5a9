/* Building and querying the indexes of a search engine. */
#include "corpus.h"

typedef struct { const int *documents; int count; float weight; } Postings;
enum { SUBSPACES = 16, CENTROIDS = 256, TERMS = 4 };

static int gallop(const Postings *list, int from, int target) {
    int step = 1;
    while (from + step < list->count && list->documents[from + step] < target) {
        from += step;
        step *= 2;
    }
    int end = MIN(from + step, list->count);
    while (from < end) {
        int middle = (from + end) / 2;
        if (list->documents[middle] < target) from = middle + 1;
        else end = middle;
    }
    return from;
}

void intersect_postings(int *out, const Postings *rare, const Postings *common) {
    for (int i = 0, at = 0; i < rare->count; i++) {
        at = gallop(common, at, rare->documents[i]);
        if (at == common->count) break;
        if (common->documents[at] == rare->documents[i]) *out++ = rare->documents[i];
    }
}

void score_term(float *scores, const Postings *list, const uint8_t *frequencies,
                const uint16_t *lengths, float average_length) {
    const float saturation = 1.2f, length_effect = 0.75f;
    for (int i = 0; i < list->count; i++) {
        float relative = lengths[list->documents[i]] / average_length;
        float damping = saturation * (1 - length_effect + length_effect * relative);
        scores[i] = list->weight * frequencies[i] * (saturation + 1) / (frequencies[i] + damping);
    }
}

void decode_gap_groups(uint32_t *documents, const uint8_t *in, int count) {
    static const uint32_t masks[] = {0xff, 0xffff, 0xffffff, 0xffffffff};
    uint32_t document = 0;
    for (int i = 0; i < count; i += 4) {
        int sizes = *in++;
        for (int k = 0; k < 4; k++, sizes >>= 2) {
            uint32_t gap;
            memcpy(&gap, in, sizeof gap);
            in += 1 + (sizes & 3);
            documents[i + k] = document += gap & masks[sizes & 3];
        }
    }
}

int count_union_above(const Postings *lists, int terms, float threshold) {
    int cursors[TERMS] = {0}, hits = 0;
    for (int document = 0; document != INT32_MAX;) {
        int next = INT32_MAX;
        float score = 0;
        for (int t = 0; t < terms; t++) {
            const Postings *list = &lists[t];
            if (cursors[t] < list->count && list->documents[cursors[t]] == document) {
                score += list->weight;
                cursors[t]++;
            }
            if (cursors[t] < list->count) next = MIN(next, list->documents[cursors[t]]);
        }
        hits += score > threshold;
        document = next;
    }
    return hits;
}

void scan_quantised_vectors(float *restrict distances, const uint8_t *codes, size_t count,
                            const float *table) {
    for (size_t i = 0; i < count; i++, codes += SUBSPACES) {
        float distance = 0;
        for (int s = 0; s < SUBSPACES; s++) distance += table[s * CENTROIDS + codes[s]];
        distances[i] = distance;
    }
}

int collect_trigrams(uint32_t *found, const char *text, int length, uint64_t *seen) {
    int count = 0;
    uint32_t trigram = 0;
    for (int i = 0; i < length; i++) {
        trigram = (trigram << 7 | (text[i] & 127)) & 0x1fffff;
        if (i < 2 || seen[trigram / 64] >> trigram % 64 & 1) continue;
        seen[trigram / 64] |= 1ull << trigram % 64;
        found[count++] = trigram;
    }
    for (int i = 0; i < count; i++) seen[found[i] / 64] = 0;
    return count;
}

void sketch_shingles(uint32_t *sketch, int size, const uint32_t *shingles, int count,
                     const uint32_t *multipliers, const uint32_t *offsets) {
    for (int k = 0; k < size; k++) sketch[k] = UINT32_MAX;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < size; k++) {
            uint32_t hash = shingles[i] * (multipliers[k] | 1) + offsets[k];
            if (hash < sketch[k]) sketch[k] = hash;
        }
}

SETUP static uint8_t *random_gap_groups(int count) {
    uint8_t *bytes = NEW(uint8_t, 3 * count), *p = bytes;
    for (int i = 0; i < count; i += 4) {
        uint8_t *sizes = p++;
        for (int k = 0; k < 4; k++) {
            int gap = 1 + below(40 << below(6));
            *p++ = gap;
            if (gap < 256) continue;
            *p++ = gap >> 8;
            *sizes |= 1 << 2 * k;
        }
    }
    return bytes;
}

GENERATOR(uint8_t, term_frequencies, 1 + below(1 + below(8)))
GENERATOR(uint16_t, document_lengths, 40 + below(900))

SETUP int main(void) {
    int n = 16000, *matches = NEW(int, n);
    Postings common = {rising_ints(6 * n, 3), 6 * n, 0.7f}, lists[TERMS];
    for (int t = 0; t < TERMS; t++)
        lists[t] = (Postings){rising_ints(n >> t, 8 << t), n >> t, 1.5f + t};
    Postings rare = {rising_ints(10000, 36), 10000, 3};
    uint8_t *frequencies = term_frequencies(n), *gaps = random_gap_groups(n);
    uint8_t *codes = (uint8_t *)random_words(4000 * SUBSPACES / 4);
    uint16_t *lengths = document_lengths(lists[0].documents[n - 1] + 1);
    float *scores = NEW(float, n), *table = random_floats(SUBSPACES * CENTROIDS);
    uint32_t *out = NEW(uint32_t, n), *words = random_words(1256);
    uint64_t *seen = NEW(uint64_t, 1 << 15);
    char *text = random_text(64000);
    EACH_ROUND {
        FILL(19, matches, 4000, intersect_postings, matches, &rare, &common);
        FILL(150, scores, n, score_term, scores, lists, frequencies, lengths, 490);
        FILL(250, out, n, decode_gap_groups, out, gaps, n);
        RUN(21, count_union_above, lists, TERMS, 4.2f);
        FILL(160, scores, 4000, scan_quantised_vectors, scores, codes, 4000, table);
        RUN(36, collect_trigrams, out, text, 64000, seen);
        FILL(52, out, 128, sketch_shingles, out, 128, words + 256, 1000, words, words + 128);
    }
}
