/* Medians, ranks and extremes, without sorting everything. */
#include "corpus.h"

float select_nth(float *a, const float *in, int count, int nth) {
    memcpy(a, in, count * sizeof *a);
    for (int low = 0, high = count - 1; low < high;) {
        int split = low;
        float pivot = a[high];
        for (int i = low; i <= high; i++)
            if (a[i] <= pivot) {
                float kept = a[i];
                a[i] = a[split];
                a[split++] = kept;
            }
        if (nth == split - 1) break;
        if (nth < split) high = split - 2;
        else low = split;
    }
    return a[nth];
}

void running_median_of_five(int *restrict out, const int *in, int count) {
    for (int i = 0; i + 4 < count; i++) {
        int low = MAX(MIN(in[i], in[i + 1]), MIN(in[i + 2], in[i + 3]));
        int high = MIN(MAX(in[i], in[i + 1]), MAX(in[i + 2], in[i + 3]));
        out[i] = MAX(MIN(low, high), MIN(MAX(low, high), in[i + 4]));
    }
}

void keep_highest(int *top, int places, const int *in, int count) {
    memset(top, 0, places * sizeof *top);
    for (int i = 0; i < count; i++) {
        if (in[i] <= top[places - 1]) continue;
        int at = places - 1;
        for (; at > 0 && top[at - 1] < in[i]; at--) top[at] = top[at - 1];
        top[at] = in[i];
    }
}

void sliding_minimum(int *out, const int *in, int count, int window, int *queue) {
    for (int i = 0, front = 0, back = 0; i < count; i++) {
        while (back > front && in[queue[back - 1]] >= in[i]) back--;
        queue[back++] = i;
        if (queue[front] <= i - window) front++;
        out[i] = in[queue[front]];
    }
}

long count_inversions(const float *values, int count) {
    long inversions = 0;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++)
            if (values[j] < values[i]) inversions++;
    return inversions;
}

SETUP int main(void) {
    int n = 16000, *in = random_ints(n, 1 << 20), *out = NEW(int, 2 * n);
    float *reals = random_floats(n), *scratch = NEW(float, n);
    EACH_ROUND {
        RUN(82, select_nth, scratch, reals, n, n / 3);
        FILL(240, out, n, running_median_of_five, out, in, n);
        FILL(200, out, 50, keep_highest, out, 50, in, n);
        FILL(75, out, n, sliding_minimum, out, in, n, 32, out + n);
        RUN(210, count_inversions, reals, 400);
    }
}
