/* Sequencing reads and genomes: indexing, mapping and calling variants. */
#include "corpus.h"

enum { READ = 150, MOTIF = 12 };
enum { MATCH, INSERTION, DELETION, CLIP };

typedef struct { uint32_t before[4]; uint64_t low, high; } RankBlock;
typedef struct { int position, operations; uint32_t cigar[4]; } Mapping;

static inline uint32_t occurrences(const RankBlock *index, int base, uint32_t end) {
    const RankBlock *block = index + end / 64;
    uint64_t same = (base & 1 ? block->low : ~block->low) & (base & 2 ? block->high : ~block->high);
    return block->before[base] + __builtin_popcountll(same & (((uint64_t)1 << end % 64) - 1));
}

long find_exact_seeds(const RankBlock *index, const uint32_t *first, const uint8_t *reads,
                      int count, uint32_t most_hits) {
    long seeds = 0;
    for (int r = 0; r < count; r++, reads += READ) {
        uint32_t low = 0, high = first[4];
        for (int i = READ - 1; i >= 0; i--) {
            low = first[reads[i]] + occurrences(index, reads[i], low);
            high = first[reads[i]] + occurrences(index, reads[i], high);
            if (high - low > most_hits) continue;
            seeds += high - low;
            low = 0, high = first[4];
        }
    }
    return seeds;
}

void pile_up(uint16_t *pile, int span, const Mapping *mappings, int count, const uint8_t *reads,
             const uint8_t *qualities, int least_quality) {
    memset(pile, 0, span * 5 * sizeof *pile);
    for (int r = 0; r < count; r++) {
        int position = mappings[r].position, at = r * READ;
        for (int k = 0; k < mappings[r].operations; k++) {
            int length = mappings[r].cigar[k] >> 4;
            switch (mappings[r].cigar[k] & 15) {
            case MATCH:
                for (int i = 0; i < length; i++, at++, position++)
                    if (qualities[at] >= least_quality) pile[position * 5 + reads[at]]++;
                break;
            case DELETION:
                while (length--) pile[position++ * 5 + 4]++;
                break;
            default: at += length;
            }
        }
    }
}

double read_likelihood(const uint8_t *read, const uint8_t *qualities, const double *error_rate,
                       const uint8_t *haplotype, int length, double *rows) {
    const double open = 1e-4, extend = 0.1;
    double *above = rows, *here = rows + 3 * (length + 1), total = 0;
    for (int j = 0; j <= length; j++) above[3 * j] = above[3 * j + 1] = 0, above[3 * j + 2] = 1e200;
    for (int i = 0; i < READ; i++) {
        double error = error_rate[qualities[i]], *spare = above;
        here[0] = here[1] = here[2] = 0;
        for (int j = 1; j <= length; j++) {
            const double *corner = above + 3 * (j - 1);
            double prior = read[i] == haplotype[j - 1] ? 1 - error : error / 3;
            here[3 * j] =
                prior * (corner[0] * (1 - 2 * open) + (corner[1] + corner[2]) * (1 - extend));
            here[3 * j + 1] = above[3 * j] * open + above[3 * j + 1] * extend;
            here[3 * j + 2] = here[3 * j - 3] * open + here[3 * j - 1] * extend;
        }
        above = here, here = spare;
    }
    for (int j = 1; j <= length; j++) total += above[3 * j] + above[3 * j + 1];
    return total * 1e-200 / length;
}

void trim_adapters(int *kept, const uint8_t *reads, int count, const uint8_t *adapter, int size) {
    for (int r = 0; r < count; r++, reads += READ) {
        int start = 0;
        for (; start < READ - 3; start++) {
            int overlap = MIN(size, READ - start), allowed = overlap / 8, i = 0;
            for (; i < overlap; i++)
                if (reads[start + i] != adapter[i] && --allowed < 0) break;
            if (i == overlap) break;
        }
        kept[r] = start < READ - 3 ? start : READ;
    }
}

int scan_binding_sites(int *sites, const uint8_t *genome, int length, const float *weights,
                       float threshold) {
    int found = 0;
    for (int at = 0; at + MOTIF <= length; at++) {
        float forward = 0, reverse = 0;
        for (int i = 0; i < MOTIF; i++) {
            forward += weights[i * 4 + genome[at + i]];
            reverse += weights[(MOTIF - 1 - i) * 4 + 3 - genome[at + i]];
        }
        if (forward > threshold || reverse > threshold) sites[found++] = at;
    }
    return found;
}

GENERATOR(uint8_t, random_qualities, 40 - below(1 + below(38)))

SETUP static RankBlock *random_index(int blocks, uint32_t *first) {
    RankBlock *index = NEW(RankBlock, blocks + 1);
    uint64_t *bits = random_longs(2 * blocks);
    for (int b = 0; b < blocks; b++) {
        uint64_t low = index[b].low = bits[2 * b], high = index[b].high = bits[2 * b + 1];
        uint64_t places[] = {~low & ~high, low & ~high, ~low & high, low & high};
        for (int base = 0; base < 4; base++)
            index[b + 1].before[base] = index[b].before[base] + __builtin_popcountll(places[base]);
    }
    for (int base = 0; base < 4; base++) first[base + 1] = first[base] + index[blocks].before[base];
    return index;
}

SETUP int main(void) {
    int reads = 500, n = reads * READ, span = 3000, *out = NEW(int, n);
    uint8_t *bases = random_bytes(n, 4), *qualities = random_qualities(n);
    uint8_t *adapter = random_bytes(33, 4);
    uint32_t first[5] = {0};
    RankBlock *index = random_index(1 << 14, first);
    Mapping *mappings = NEW(Mapping, reads);
    for (int r = 0; r < reads; r++) {
        int cut = 10 + below(100), kind = below(20), rest = READ - cut - (kind == DELETION ? 0 : 3);
        if (kind == MATCH || kind > CLIP) mappings[r] = (Mapping){5 * r, 1, {READ << 4}};
        else mappings[r] = (Mapping){5 * r, 3, {cut << 4, 3 << 4 | kind, rest << 4}};
    }
    uint16_t *pile = NEW(uint16_t, span * 5);
    double error_rate[41] = {1}, *rows = NEW(double, 6 * 301);
    for (int q = 1; q <= 40; q++) error_rate[q] = error_rate[q - 1] * 0.7943;
    float *weights = random_floats(4 * MOTIF);
    EACH_ROUND {
        RUN(6, find_exact_seeds, index, first, bases, 400, 4);
        FILL(38, pile, span * 5, pile_up, pile, span, mappings, reads, bases, qualities, 20);
        RUN(30, read_likelihood, bases + 70, qualities, error_rate, bases, 300, rows);
        FILL(10, out, 200, trim_adapters, out, bases, 200, adapter, 33);
        RUN(11, scan_binding_sites, out, bases, 60000, weights, 8);
    }
}
