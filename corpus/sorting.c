/* Five ways to sort a copy of an array. */
#include "corpus.h"

void quick_sort(int *a, const int *in, int count) {
    int pending[128], depth = 0;
    memcpy(a, in, count * sizeof *a);
    for (int low = 0, high = count - 1;;) {
        if (low >= high) {
            if (!depth) return;
            high = pending[--depth];
            low = pending[--depth];
            continue;
        }
        int pivot = a[(low + high) / 2], i = low, j = high;
        while (i <= j) {
            while (a[i] < pivot) i++;
            while (a[j] > pivot) j--;
            if (i > j) break;
            int kept = a[i];
            a[i++] = a[j];
            a[j--] = kept;
        }
        pending[depth++] = i;
        pending[depth++] = high;
        high = j;
    }
}

void heap_sort(double *a, const double *in, size_t count) {
    memcpy(a, in, count * sizeof *a);
    for (size_t unbuilt = count / 2; count > 1;) {
        double sinking = a[unbuilt ? unbuilt - 1 : count - 1];
        if (unbuilt) unbuilt--;
        else a[--count] = a[0];
        size_t at = unbuilt;
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            if (child + 1 < count && a[child + 1] > a[child]) child++;
            if (a[child] <= sinking) break;
            a[at] = a[child];
        }
        a[at] = sinking;
    }
}

void merge_sort(int *a, int *spare, const int *in, int count) {
    memcpy(a, in, count * sizeof *a);
    for (int run = 1; run < count; run *= 2) {
        for (int start = 0; start < count; start += 2 * run) {
            int middle = MIN(start + run, count), end = MIN(middle + run, count), i = start,
                j = middle, k = start;
            while (i < middle && j < end) spare[k++] = a[j] < a[i] ? a[j++] : a[i++];
            while (i < middle) spare[k++] = a[i++];
            while (j < end) spare[k++] = a[j++];
        }
        memcpy(a, spare, count * sizeof *a);
    }
}

void radix_sort(uint32_t *a, uint32_t *spare, const uint32_t *from, size_t count) {
    for (int shift = 0; shift < 32; shift += 8) {
        uint32_t *to = shift & 8 ? a : spare;
        size_t place[257] = {0};
        for (size_t i = 0; i < count; i++) place[(from[i] >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++) place[digit] += place[digit - 1];
        for (size_t i = 0; i < count; i++) to[place[from[i] >> shift & 255]++] = from[i];
        from = to;
    }
}

typedef struct {
    int town, age, id;
} Person;

void shell_sort(Person *a, const Person *in, int count) {
    memcpy(a, in, count * sizeof *a);
    for (int gap = 364; gap > 0; gap /= 3)
        for (int i = gap; i < count; i++) {
            Person p = a[i];
            int j = i;
            for (; j >= gap &&
                   (a[j - gap].town != p.town ? a[j - gap].town > p.town : a[j - gap].age > p.age);
                 j -= gap)
                a[j] = a[j - gap];
            a[j] = p;
        }
}

SETUP int main(void) {
    int n = 4000, *in = random_ints(n, 1 << 20), *out = NEW(int, 2 * n);
    double *reals = random_doubles(n), *sorted = NEW(double, n);
    uint32_t *words = random_words(n), *ordered = NEW(uint32_t, 2 * n);
    Person *people = (Person *)random_ints(3 * n, 90), *listed = NEW(Person, n);
    EACH_ROUND {
        FILL(43, out, n, quick_sort, out, in, n);
        FILL(15, sorted, n, heap_sort, sorted, reals, n);
        FILL(47, out, n, merge_sort, out, out + n, in, n);
        FILL(130, ordered, n, radix_sort, ordered, ordered + n, words, n);
        FILL(78, listed, n / 2, shell_sort, listed, people, n / 2);
    }
}
