/* Ordered structures, with and without pointers. */
#include "corpus.h"

typedef struct Node {
    struct Node *left, *right;
    int key;
} Node;

long build_search_tree(Node *pool, const int *keys, int count) {
    Node *root = NULL;
    long steps = 0;
    for (int i = 0; i < count; i++) {
        Node **link = &root;
        for (; *link; steps++) link = keys[i] < (*link)->key ? &(*link)->left : &(*link)->right;
        pool[i] = (Node){NULL, NULL, keys[i]};
        *link = pool + i;
    }
    return steps;
}

long sum_in_range(const Node *node, int low, int high) {
    if (!node) return 0;
    if (node->key < low) return sum_in_range(node->right, low, high);
    if (node->key > high) return sum_in_range(node->left, low, high);
    return sum_in_range(node->left, low, high) + node->key + sum_in_range(node->right, low, high);
}

long bisect_all(const int *sorted, size_t size, const int *keys, int count) {
    long places = 0;
    for (int i = 0; i < count; i++) {
        size_t low = 0, high = size;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (sorted[middle] < keys[i]) low = middle + 1;
            else high = middle;
        }
        places += low;
    }
    return places;
}

/* Each node of a wide tree has 16 keys, which are all compared. */
long descend_wide_tree(const int (*nodes)[16], int size, const int *keys, int count) {
    long leaves = 0;
    for (int i = 0; i < count; i++) {
        int node = 0;
        while (node < size) {
            int smaller = 0;
            for (int k = 0; k < 16; k++) smaller += nodes[node][k] < keys[i];
            node = 17 * node + smaller + 1;
        }
        leaves += node;
    }
    return leaves;
}

long rank_as_they_come(int *sums, int size, const int *keys, int count) {
    long ranks = 0;
    memset(sums, 0, size * sizeof *sums);
    for (int i = 0; i < count; i++) {
        for (int at = keys[i] % size; at > 0; at -= at & -at) ranks += sums[at];
        for (int at = keys[i] % size + 1; at < size; at += at & -at) sums[at]++;
    }
    return ranks;
}

SETUP int main(void) {
    int n = 4000, *keys = random_ints(n, 100000), *sorted = rising_ints(20000, 9),
        *sums = NEW(int, 4096);
    int *wide = random_ints(16 * 307, 100000);
    Node *pool = NEW(Node, n);
    EACH_ROUND {
        RUN(41, build_search_tree, pool, keys, n);
        RUN(660, sum_in_range, pool, keys[repeat] / 2, keys[repeat] / 2 + 50000);
        RUN(13, bisect_all, sorted, 20000, keys, n);
        RUN(44, descend_wide_tree, (void *)wide, 307, keys, n);
        RUN(89, rank_as_they_come, sums, 4096, keys, n);
    }
}
