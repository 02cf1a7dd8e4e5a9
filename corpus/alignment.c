/* How alike two sequences are, by dynamic programming. */
#include "corpus.h"

int edit_distance(const uint8_t *a, const uint8_t *b, int n, int *row) {
    for (int j = 0; j <= n; j++) row[j] = j;
    for (int i = 1; i <= n; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= n; j++) {
            int replace = diagonal + (a[i - 1] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[n];
}

int align_locally(const uint8_t *a, const uint8_t *b, int n, short *score, short *gap) {
    static const int8_t reward[4][4] = {
        {5, -4, -2, -4}, {-4, 5, -4, -2}, {-2, -4, 5, -4}, {-4, -2, -4, 5}};
    int best = 0;
    for (int j = 0; j < n; j++) score[j] = gap[j] = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0, diagonal = 0, across = 0; j < n; j++) {
            int here = diagonal + reward[a[i]][b[j]];
            if (here < gap[j]) here = gap[j];
            if (here < across) here = across;
            if (here < 0) here = 0;
            if (here > best) best = here;
            diagonal = score[j];
            score[j] = (short)here;
            gap[j] = (short)MAX(gap[j] - 1, here - 8);
            across = MAX(across - 1, here - 8);
        }
    return best;
}

int common_subsequence(const uint8_t *a, const uint8_t *b, int n, int **table) {
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= n; j++) {
            if (a[i - 1] == b[j - 1]) table[i][j] = table[i - 1][j - 1] + 1;
            else table[i][j] = MAX(table[i - 1][j], table[i][j - 1]);
        }
    return table[n][n];
}

float warp_time(const float *a, const float *b, int n, float *above, float *row) {
    for (int j = 0; j <= n; j++) above[j] = j ? 1e9f : 0;
    for (int i = 0; i < n; i++) {
        row[0] = 1e9f;
        for (int j = 0; j < n; j++) {
            float apart = a[i] - b[j];
            row[j + 1] = apart * apart + MIN(row[j], MIN(above[j], above[j + 1]));
        }
        float *spare = above;
        above = row;
        row = spare;
    }
    return above[n];
}

int longest_shared_run(const uint8_t *a, const uint8_t *b, int n, int *restrict runs) {
    int longest = 0;
    memset(runs, 0, 2 * (n + 1) * sizeof *runs);
    for (int i = 0; i < n; i++) {
        int *row = runs + (i & 1) * (n + 1), *above = runs + (~i & 1) * (n + 1);
        for (int j = 0; j < n; j++) {
            row[j + 1] = a[i] == b[j] ? above[j] + 1 : 0;
            longest = MAX(longest, row[j + 1]);
        }
    }
    return longest;
}

SETUP int main(void) {
    int n = 220, *row = NEW(int, 2 * n + 2), **table = NEW(int *, n + 1);
    for (int i = 0; i <= n; i++) table[i] = NEW(int, n + 1);
    uint8_t *a = random_bytes(n, 4), *b = random_bytes(n, 4);
    short *scores = NEW(short, 2 * n);
    float *series = random_floats(2 * n), *costs = NEW(float, 2 * n + 2);
    EACH_ROUND {
        RUN(43, edit_distance, a, b, n, row);
        RUN(18, align_locally, a, b, n, scores, scores + n);
        RUN(49, common_subsequence, a, b, n, table);
        RUN(43, warp_time, series, series + n, n, costs, costs + n + 1);
        RUN(73, longest_shared_run, a, b, n, row);
    }
}
