/* Comparing, merging and packing the versions of files. */
#include "corpus.h"

typedef struct { int parents[2]; } Commit;
typedef struct { uint32_t path; uint8_t id[20]; } TreeEntry;
typedef struct { uint32_t hash, bytes; } Chunk;
enum { WINDOW = 700 };

void fingerprint_lines(uint32_t *hashes, const char *text, const char *end, int ignore_spaces) {
    while (text < end) {
        uint32_t hash = 0;
        for (; text < end && *text != '\n'; text++) {
            if (ignore_spaces && (*text == ' ' || *text == '\t' || *text == '\r')) continue;
            hash = (hash << 5 | hash >> 27) + (uint8_t)*text * 0x9e37u;
        }
        *hashes++ = hash;
        text++;
    }
}

int count_edits(const int *old, int old_size, const int *new, int new_size, int *furthest) {
    furthest[1] = 0;
    for (int edits = 0;; edits++)
        for (int diagonal = -edits; diagonal <= edits; diagonal += 2) {
            int inserts = diagonal == -edits ||
                          (diagonal != edits && furthest[diagonal - 1] < furthest[diagonal + 1]);
            int x = inserts ? furthest[diagonal + 1] : furthest[diagonal - 1] + 1, y = x - diagonal;
            while (x < old_size && y < new_size && old[x] == new[y]) x++, y++;
            if (x >= old_size && y >= new_size) return edits;
            furthest[diagonal] = x;
        }
}

void chain_unique_lines(int *previous, const int *positions, int count, int *pile_tops) {
    for (int i = 0, piles = 0; i < count; i++) {
        int low = 0, high = piles;
        while (low < high) {
            int middle = (low + high) / 2;
            if (positions[pile_tops[middle]] < positions[i]) low = middle + 1;
            else high = middle;
        }
        previous[i] = low ? pile_tops[low - 1] : -1;
        pile_tops[low] = i;
        if (low == piles) piles++;
    }
}

void sign_blocks(uint32_t *signatures, const uint8_t *data, int length, int block) {
    for (int start = 0; start + block <= length; start += block) {
        uint32_t sum = 0, weighted = 0;
        for (int i = 0; i < block; i++) {
            sum += data[start + i];
            weighted += (block - i) * data[start + i];
        }
        *signatures++ = weighted << 16 | (sum & 0xffff);
    }
}

long count_ahead_and_behind(uint8_t *sides, const Commit *commits, int ours, int theirs) {
    enum { OURS = 1, THEIRS = 2 };
    int newest = MAX(ours, theirs);
    long ahead = 0, behind = 0;
    memset(sides, 0, newest + 1);
    sides[ours] |= OURS;
    sides[theirs] |= THEIRS;
    for (int c = newest; c >= 0; c--) {
        if (!sides[c]) continue;
        ahead += sides[c] == OURS;
        behind += sides[c] == THEIRS;
        for (int p = 0; p < 2 && commits[c].parents[p] >= 0; p++)
            sides[commits[c].parents[p]] |= sides[c];
    }
    return ahead << 20 | behind;
}

static inline int same_content(const TreeEntry *a, const TreeEntry *b) {
    return !memcmp(a->id, b->id, sizeof a->id);
}

void compare_trees(uint32_t *changes, const TreeEntry *old, const TreeEntry *old_end,
                   const TreeEntry *new, const TreeEntry *new_end) {
    enum { REMOVED = 1, ADDED, MODIFIED };
    while (old < old_end || new < new_end) {
        if (new == new_end || (old < old_end && old->path < new->path))
            *changes++ = old++->path << 2 | REMOVED;
        else if (old == old_end || new->path < old->path) *changes++ = new++->path << 2 | ADDED;
        else {
            if (!same_content(old, new)) *changes++ = old->path << 2 | MODIFIED;
            old++;
            new++;
        }
    }
}

/* A file is its chunks in order of hash, then one whose hash is the largest possible. */
void score_renames(int *scores, Chunk *const *removed, Chunk *const *added, int count) {
    for (int r = 0; r < count; r++)
        for (int a = 0; a < count; a++) {
            uint32_t shared = 0, total = 0;
            const Chunk *other = added[a];
            for (const Chunk *chunk = removed[r]; chunk->hash != UINT32_MAX; chunk++) {
                while (other->hash < chunk->hash) other++;
                if (other->hash == chunk->hash) shared += MIN(chunk->bytes, other->bytes);
                total += chunk->bytes;
            }
            scores[r * count + a] = 1000 * shared / total;
        }
}

SETUP static Chunk *random_chunks(int count) {
    Chunk *chunks = NEW(Chunk, count + 1);
    for (int i = 0, hash = 0; i < count; i++) {
        hash += 1 + below(8000 / count);
        chunks[i] = (Chunk){hash, 8 + below(56)};
    }
    chunks[count].hash = UINT32_MAX;
    return chunks;
}

GENERATOR(int, source_lines, below(5) ? 4 + below(100000) : below(4))
GENERATOR(int, moved_lines, below(12) ? i : below(count))

SETUP int main(void) {
    int n = 60000, lines = 4000, edited = 0, *old = source_lines(lines), *new = NEW(int, 2 * lines);
    for (int i = 0; i < lines; i++) {
        int change = below(20);
        if (change == 0) new[edited++] = -1 - i;
        if (change != 1) new[edited++] = old[i];
    }
    int *out = NEW(int, 8 * lines), *scratch = NEW(int, 8 * lines), *moved = moved_lines(2 * lines);
    char *text = random_text(2 * n);
    uint32_t *words = NEW(uint32_t, n);
    uint8_t *sides = NEW(uint8_t, n);
    Commit *commits = NEW(Commit, n);
    for (int c = 0, tips[4] = {-1, -1, -1, -1}; c < n; c++) {
        int branch = below(4);
        commits[c] = (Commit){{tips[branch], below(8) ? -1 : tips[below(4)]}};
        tips[branch] = c;
    }
    int files = 20000, kept = 0;
    TreeEntry *before = NEW(TreeEntry, files), *after = NEW(TreeEntry, files);
    for (int i = 0; i < files; i++) {
        int change = below(50);
        before[i].path = 2 * i;
        memcpy(before[i].id, text + i, sizeof before[i].id);
        if (change == 0) continue;
        after[kept] = before[i];
        after[kept].path += change == 1;
        after[kept++].id[0] ^= change > 45;
    }
    Chunk *chunks[40];
    for (int i = 0; i < 40; i++) chunks[i] = random_chunks(30 + below(200));
    EACH_ROUND {
        FILL(21, words, 1000, fingerprint_lines, words, text, text + 2 * n, 1);
        RUN(29, count_edits, old, lines, new, edited, scratch + 4 * lines);
        FILL(38, out, 2 * lines, chain_unique_lines, out, moved, 2 * lines, scratch);
        FILL(130, words, 2 * n / WINDOW, sign_blocks, words, (uint8_t *)text, 2 * n, WINDOW);
        RUN(28, count_ahead_and_behind, sides, commits, n - 1, n - 300);
        FILL(160, words, 2000, compare_trees, words, before, before + files, after, after + kept);
        FILL(12, out, 400, score_renames, out, chunks, chunks + 20, 20);
    }
}
