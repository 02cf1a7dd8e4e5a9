// Point clouds, maps and estimates of where a robot is.
#include "corpus.h"
#include <algorithm>
#include <array>
#include <cmath>

using Point = std::array<float, 3>;
struct Voxel { uint32_t key; int points; Point sum; };

static inline float dot(const Point &a, const Point &b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
static inline Point operator-(const Point &a, const Point &b) {
    return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
static inline Point cross(const Point &a, const Point &b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// Node n has children 2n and 2n + 1, and the axis that splits them changes with each level.
extern "C" double sum_nearest_distances(const Point *tree, int size, const Point *scan, int count) {
    struct Branch { int node, axis; float gap; };
    double sum = 0;
    for (const Point *query = scan; query != scan + count; ++query) {
        std::array<Branch, 32> pending;
        pending[0] = {1, 0, 0};
        float nearest = 1e30f;
        for (int depth = 1; depth > 0;) {
            Branch b = pending[--depth];
            if (b.gap >= nearest) continue;
            while (b.node < size) {
                Point offset = *query - tree[b.node];
                nearest = std::min(nearest, dot(offset, offset));
                float side = offset[b.axis];
                b = {2 * b.node + (side > 0), b.axis == 2 ? 0 : b.axis + 1, 0};
                pending[depth++] = {b.node ^ 1, b.axis, side * side};
            }
        }
        sum += nearest;
    }
    return sum;
}

extern "C" int find_ground_plane(const Point *cloud, int count, const int *picks, int trials,
                                 float tolerance) {
    int most = 0;
    for (; trials > 0; trials--, picks += 3) {
        const Point &origin = cloud[picks[0]];
        Point normal = cross(cloud[picks[1]] - origin, cloud[picks[2]] - origin);
        float limit = tolerance * std::sqrt(dot(normal, normal)), offset = dot(normal, origin);
        int inliers = std::count_if(cloud, cloud + count, [&](const Point &p) {
            return std::fabs(dot(normal, p) - offset) < limit;
        });
        most = std::max(most, inliers);
    }
    return most;
}

extern "C" double accumulate_alignment(double (*system)[7], const Point *scan, const Point *matches,
                                       const Point *normals, int count, double outlier) {
    for (int row = 0; row < 6; row++) std::fill_n(system[row], 7, 0.0);
    for (int i = 0; i < count; i++) {
        const Point &n = normals[i], moment = cross(scan[i], n);
        double error = dot(matches[i] - scan[i], n);
        double weight = std::fabs(error) <= outlier ? 1 : outlier / std::fabs(error);
        const double slope[7] = {moment[0], moment[1], moment[2], n[0], n[1], n[2], error};
        for (int row = 0; row < 6; row++)
            for (int column = row; column < 7; column++)
                system[row][column] += weight * slope[row] * slope[column];
    }
    double trace = 0;
    for (int row = 0; row < 6; row++) trace += system[row][row];
    return trace;
}

extern "C" int downsample_to_voxels(Voxel *table, uint32_t mask, const Point *cloud, int count,
                                    float size) {
    std::fill_n(table, mask + 1, Voxel{});
    int occupied = 0;
    for (int i = 0; i < count; i++) {
        uint32_t key = 0;
        for (float coordinate : cloud[i]) key = key << 10 | int(coordinate / size + 512);
        uint32_t slot = key * 2654435761u >> 12 & mask;
        while (table[slot].points && table[slot].key != key) slot = (slot + 1) & mask;
        Voxel &voxel = table[slot];
        voxel.key = key;
        if (voxel.points++ == 0) occupied++;
        for (int k = 0; k < 3; k++) voxel.sum[k] += cloud[i][k];
    }
    return occupied;
}

extern "C" long sample_farthest_points(const Point *cloud, int count, int wanted, float *gaps) {
    std::fill_n(gaps, count, 1e30f);
    long index_sum = 0;
    for (int chosen = 0; wanted > 0; wanted--) {
        const Point latest = cloud[chosen];
        float widest = 0;
        for (int i = 0; i < count; i++) {
            Point offset = cloud[i] - latest;
            gaps[i] = std::min(gaps[i], dot(offset, offset));
            if (gaps[i] > widest) {
                widest = gaps[i];
                chosen = i;
            }
        }
        index_sum += chosen;
    }
    return index_sum;
}

extern "C" double predict_covariance(const double (*motion)[15][15], int steps, double noise) {
    constexpr int states = 15;
    std::array<std::array<double, states>, states> covariance{}, half;
    for (int step = 0; step < steps; step++) {
        const auto &jacobian = motion[step];
        for (int i = 0; i < states; i++)
            for (int j = 0; j < states; j++) {
                half[i][j] = 0;
                for (int k = 0; k < states; k++) half[i][j] += jacobian[i][k] * covariance[k][j];
            }
        for (int i = 0; i < states; i++)
            for (int j = 0; j <= i; j++) {
                double sum = i == j ? noise : 0;
                for (int k = 0; k < states; k++) sum += half[i][k] * jacobian[j][k];
                covariance[i][j] = covariance[j][i] = sum;
            }
    }
    return covariance[0][0] + covariance[1][1] + covariance[2][2];
}

SETUP static void split_space(Point *tree, int size, int node, int axis, Point low, Point high) {
    if (node >= size) return;
    for (int k = 0; k < 3; k++) tree[node][k] = low[k] + (high[k] - low[k]) * (1 + uniform()) / 3;
    Point left_high = high, right_low = low;
    left_high[axis] = right_low[axis] = tree[node][axis];
    split_space(tree, size, 2 * node, (axis + 1) % 3, low, left_high);
    split_space(tree, size, 2 * node + 1, (axis + 1) % 3, right_low, high);
}

SETUP int main(void) {
    int n = 30000, size = 8192, *picks = random_ints(3 * 12, n);
    Point *cloud = NEW(Point, n), *normals = NEW(Point, n), *tree = NEW(Point, size);
    for (int i = 0; i < n; i++) {
        float x = uniform() * 20 - 10, y = uniform() * 20 - 10, noise = uniform() * 0.04;
        bool wall = below(5) < 2;
        cloud[i] = wall ? Point{x, 9 + noise, 1.5f + y * 0.15f} : Point{x, y, noise};
        normals[i] = wall ? Point{noise, -1, 0} : Point{0, noise, 1};
    }
    Point *matches = NEW(Point, 4000);
    for (int i = 0; i < 4000; i++) matches[i] = cloud[i] - Point{0.02f, 0.03f, cloud[i][0] / 200};
    split_space(tree, size, 1, 0, {-10, -10, -1}, {10, 10, 3});
    double system[6][7], (*motion)[15][15] = (double (*)[15][15])NEW(double, 20 * 225);
    for (int step = 0; step < 20; step++)
        for (int i = 0; i < 15; i++)
            for (int j = i; j < 15; j++) motion[step][i][j] = i == j ? 1 : 0.01 * uniform();
    float *gaps = NEW(float, n);
    Voxel *table = NEW(Voxel, 8192);
    EACH_ROUND {
        RUN(4, sum_nearest_distances, tree, size, cloud, 2000);
        RUN(9, find_ground_plane, cloud, n, picks, 12, 0.05f);
        RUN(94, accumulate_alignment, system, cloud, matches, normals, 4000, 0.1);
        RUN(8, downsample_to_voxels, table, 8191, cloud, n, 0.35f);
        RUN(24, sample_farthest_points, cloud, 2048, 64, gaps);
        RUN(240, predict_covariance, motion, 20, 1e-4);
    }
}
