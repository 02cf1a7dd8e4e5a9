// Assigns each point to its nearest centre, as a step of k-means does.
#include <vector>
#include "data.h"

using std::vector;

void assign(const vector<vector<float>> &points, const vector<vector<float>> &centres, int dims,
            vector<int> &labels) {
    for (size_t p = 0; p < points.size(); ++p) {
        float best = 1e30f;
        int label = 0;
        for (size_t c = 0; c < centres.size(); ++c) {
            float distance = 0;
            for (int d = 0; d < dims; ++d) {
                const float gap = points[p][d] - centres[c][d];
                distance += gap * gap;
            }
            if (distance < best) {
                best = distance;
                label = static_cast<int>(c);
            }
        }
        labels[p] = label;
    }
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]), kinds = atoi(argv[2]), dims = atoi(argv[3]);
    vector<vector<float>> points(count, vector<float>(dims));
    for (auto &point : points)
        for (float &x : point)
            x = static_cast<float>(next_number());
    vector<vector<float>> centres(points.begin(), points.begin() + kinds);
    vector<int> labels(count);
    for (int round = atoi(argv[argc - 1]); round > 0; --round) {
        assign(points, centres, dims, labels);
        centres[labels[round]] = points[round];
    }
    print_hash(labels.data(), sizeof(int) * count);
}
