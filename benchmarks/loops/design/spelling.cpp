// The edit distance between two strands, with a single row of the table.
#include <algorithm>
#include <vector>
#include "data.h"

int distance(const std::vector<unsigned char> &a, const std::vector<unsigned char> &b, std::vector<int> &row) {
    for (size_t i = 1; i <= a.size(); ++i) {
        int diagonal = row[0];
        row[0] = static_cast<int>(i);
        for (size_t j = 1; j <= b.size(); ++j) {
            const int above = row[j];
            row[j] = std::min(std::min(above, row[j - 1]) + 1, diagonal + (a[i - 1] != b[j - 1]));
            diagonal = above;
        }
    }
    return row[b.size()];
}

int main(int argc, char **argv) {
    size_t n = atoi(argv[1]), m = atoi(argv[argc - 1]);
    const unsigned char *letters = new_bytes(n + m, 4);
    const std::vector<unsigned char> a(letters, letters + n), b(letters + n, letters + n + m);
    std::vector<int> row(m + 1);
    for (size_t j = 0; j <= m; ++j)
        row[j] = static_cast<int>(j);
    distance(a, b, row);
    print_hash(row.data(), sizeof(int) * row.size());
}
