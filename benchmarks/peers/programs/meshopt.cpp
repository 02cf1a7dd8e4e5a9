// Simplifies a hilly terrain with meshoptimizer, and orders its triangles for a vertex cache.
//
//     meshopt SEED
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "meshoptimizer.h"

int main(int argc, char **argv) {
    const unsigned side = 200;
    srand48(argc > 1 ? std::atoi(argv[1]) : 1);
    std::vector<float> points;
    std::vector<unsigned> corners;
    for (unsigned at = 0; at < side * side; at++) {
        unsigned x = at % side, y = at / side;
        points.insert(points.end(), {float(x), float(y), float(x % 23 * (y % 17)) / 40 + float(drand48())});
        if (x && y) corners.insert(corners.end(), {at, at - 1, at - side, at - 1, at - side - 1, at - side});
    }
    meshopt_optimizeVertexCache(corners.data(), corners.data(), corners.size(), side * side);
    corners.resize(meshopt_simplify(corners.data(), corners.data(), corners.size(), points.data(), side * side,
                                    3 * sizeof(float), corners.size() / 10, 1.0f));
    unsigned long hash = 0;
    for (unsigned corner : corners) hash = hash * 31 + corner;
    std::printf("%zu corners, hash %lu\n", corners.size(), hash);
}
