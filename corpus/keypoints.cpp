// Computer-vision features: finding corners, describing patches and detecting shapes.
#include "corpus.h"
#include <algorithm>
#include <array>

namespace {

template <class T> struct Image {
    T *pixels;
    int width, height;
    T &operator()(int x, int y) const { return pixels[y * width + x]; }
};

struct Keypoint { int x, y; float cosine, sine; };
struct PointPair { int8_t x0, y0, x1, y1; };
struct Rectangle { int left, top, right, bottom; float weight; };
struct Stump { std::array<Rectangle, 2> rectangles; float threshold, if_less, otherwise; };
using Descriptor = std::array<uint8_t, 128>;

inline bool has_arc_of_nine(uint32_t ring) {
    ring |= ring << 16;
    for (int shift : {1, 2, 4, 1}) ring &= ring >> shift;
    return ring != 0;
}

inline int nearest(float value) { return int(value + (value < 0 ? -0.5f : 0.5f)); }

} // namespace

extern "C" int find_fast_corners(int *found, const Image<uint8_t> &image, int threshold) {
    static constexpr int across[16] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
    std::array<int, 16> ring;
    for (int k = 0; k < 16; k++) ring[k] = across[(k + 12) % 16] * image.width + across[k];
    int count = 0;
    for (int y = 3; y < image.height - 3; y++)
        for (int x = 3; x < image.width - 3; x++) {
            const uint8_t *p = &image(x, y);
            auto similar = [&](int k) { return abs(p[ring[k]] - *p) <= threshold; };
            if ((similar(0) && similar(8)) || (similar(4) && similar(12))) continue;
            uint32_t brighter = 0, darker = 0;
            for (int k = 0; k < 16; k++) {
                brighter |= (p[ring[k]] > *p + threshold) << k;
                darker |= (p[ring[k]] < *p - threshold) << k;
            }
            if (has_arc_of_nine(brighter) || has_arc_of_nine(darker))
                found[count++] = y * image.width + x;
        }
    return count;
}

extern "C" float score_harris(float *scores, const Image<uint8_t> &image, const Keypoint *points,
                              int count) {
    float best = 0;
    for (int i = 0; i < count; i++) {
        int xx = 0, yy = 0, xy = 0;
        for (int y = points[i].y - 3; y <= points[i].y + 3; y++)
            for (int x = points[i].x - 3; x <= points[i].x + 3; x++) {
                int dx = image(x + 1, y) - image(x - 1, y), dy = image(x, y + 1) - image(x, y - 1);
                xx += dx * dx, yy += dy * dy, xy += dx * dy;
            }
        float trace = xx + yy;
        scores[i] = float(xx) * yy - float(xy) * xy - 0.04f * trace * trace;
        best = std::max(best, scores[i]);
    }
    return best;
}

extern "C" long describe_by_comparisons(uint8_t *out, const Image<uint8_t> &image,
                                        const Keypoint *points, int count, const PointPair *tests) {
    long digest = 0;
    for (const Keypoint *p = points; p < points + count; p++) {
        auto sample = [&](int u, int v) {
            return image(p->x + nearest(u * p->cosine - v * p->sine),
                         p->y + nearest(u * p->sine + v * p->cosine));
        };
        for (int byte = 0; byte < 32; byte++) {
            unsigned bits = 0;
            for (int bit = 0; bit < 8; bit++) {
                const PointPair &test = tests[8 * byte + bit];
                bits |= (sample(test.x0, test.y0) < sample(test.x1, test.y1)) << bit;
            }
            digest += *out++ = bits;
        }
    }
    return digest;
}

extern "C" float bin_oriented_gradients(float *cells, const Image<uint8_t> &image) {
    static constexpr float cosines[9] = {1, .94f, .766f, .5f, .174f, -.174f, -.5f, -.766f, -.94f};
    static constexpr float sines[9] = {0, .342f, .643f, .866f, .985f, .985f, .866f, .643f, .342f};
    int columns = image.width / 8, size = columns * (image.height / 8) * 9;
    std::fill_n(cells, size, 0.0f);
    for (int y = 1; y < image.height - 1; y++)
        for (int x = 1; x < image.width - 1; x++) {
            float dx = image(x + 1, y) - image(x - 1, y), dy = image(x, y + 1) - image(x, y - 1);
            float strongest = 0;
            int bin = 0;
            for (int k = 0; k < 9; k++) {
                float along = std::abs(cosines[k] * dx + sines[k] * dy);
                if (along > strongest) strongest = along, bin = k;
            }
            cells[(y / 8 * columns + x / 8) * 9 + bin] += __builtin_sqrtf(dx * dx + dy * dy);
        }
    return *std::max_element(cells, cells + size);
}

extern "C" long match_with_ratio_test(const Descriptor *queries, int count, const Descriptor *known,
                                      int known_count) {
    long matched = 0;
    for (int q = 0; q < count; q++) {
        int best = 1 << 24, second = best, match = 0;
        for (int k = 0; k < known_count; k++) {
            int distance = 0;
            for (size_t i = 0; i < queries[q].size(); i++) {
                int gap = queries[q][i] - known[k][i];
                distance += gap * gap;
            }
            if (distance < best) second = best, best = distance, match = k;
            else if (distance < second) second = distance;
        }
        if (best < 0.64f * second) matched += match + 1;
    }
    return matched;
}

extern "C" long run_cascade(const Image<int> &sums, const Stump *stumps, int stages, int window) {
    long stages_passed = 0;
    for (int y = 0; y + window < sums.height; y += 2)
        for (int x = 0; x + window < sums.width; x += 2) {
            const Stump *stump = stumps;
            for (int stage = 0; stage < stages; stage++, stages_passed++) {
                float vote = 0;
                for (const Stump *end = stump + 3 + 2 * stage; stump < end; stump++) {
                    float response = 0;
                    for (const Rectangle &r : stump->rectangles)
                        response += r.weight *
                            (sums(x + r.right, y + r.bottom) - sums(x + r.left, y + r.bottom) -
                             sums(x + r.right, y + r.top) + sums(x + r.left, y + r.top));
                    vote += response < stump->threshold ? stump->if_less : stump->otherwise;
                }
                if (vote < 0) break;
            }
        }
    return stages_passed;
}

extern "C" int vote_for_lines(const Image<int> &votes, const Keypoint *edges, int count,
                              const float *cosines, const float *sines) {
    int *end = std::fill_n(votes.pixels, votes.width * votes.height, 0);
    float middle = votes.width / 2 + 0.5f;
    for (int i = 0; i < count; i++)
        for (int angle = 0; angle < votes.height; angle++)
            votes(int(edges[i].x * cosines[angle] + edges[i].y * sines[angle] + middle), angle)++;
    return int(std::max_element(votes.pixels, end) - votes.pixels);
}

SETUP static Stump *random_stumps(int count) {
    Stump *stumps = NEW(Stump, count);
    for (int i = 0; i < count; i++) {
        int x = below(12), y = below(12), half = 2 + below(5), bottom = y + 2 + below(10);
        stumps[i] = {{{{x, y, x + 2 * half, bottom, -1}, {x, y, x + half, bottom, 2}}},
                     -4.0f * half * half * (bottom - y) / 2, -1, 0.9f};
    }
    return stumps;
}

SETUP int main(void) {
    int width = 320, height = 240, n = 2000, *found = NEW(int, width * height);
    Image<uint8_t> image{random_image(width * height, width), width, height};
    Image<int> sums{NEW(int, width * height), width, 120}, votes{NEW(int, 801 * 90), 801, 90};
    for (int y = 1; y < sums.height; y++)
        for (int x = 1; x < width; x++)
            sums(x, y) = image(x, y) + sums(x - 1, y) + sums(x, y - 1) - sums(x - 1, y - 1);
    float cosines[90], sines[90], *scores = NEW(float, 12000);
    for (int i = 0; i < 90; i++)
        cosines[i] = __builtin_cos(i * 0.0349), sines[i] = __builtin_sin(i * 0.0349);
    Keypoint *points = NEW(Keypoint, n);
    for (int i = 0; i < n; i++) {
        int x = 20 + below(width - 40), angle = below(90);
        points[i] = {x, 20 + i * (height - 40) / n, cosines[angle], sines[angle]};
    }
    PointPair *tests = NEW(PointPair, 256);
    auto offset = [] { return int8_t(below(27) - 13); };
    for (int i = 0; i < 256; i++) tests[i] = {offset(), offset(), offset(), offset()};
    Descriptor *known = NEW(Descriptor, 400), *queries = NEW(Descriptor, 160);
    for (int i = 0; i < 400 * 128; i++) known[i / 128][i % 128] = below(1 + below(160));
    for (int i = 0; i < 160 * 128; i++)
        queries[i / 128][i % 128] = known[i / 128 * 2][i % 128] / (1 + i / 128 % 3) + below(20);
    Stump *stumps = random_stumps(48);
    uint8_t *descriptors = NEW(uint8_t, 32 * n);
    Image<uint8_t> window{image.pixels, width, 96};
    EACH_ROUND {
        RUN(7, find_fast_corners, found, image, 20);
        RUN(56, score_harris, scores, image, points, n);
        RUN(18, describe_by_comparisons, descriptors, image, points, 200, tests);
        RUN(5, bin_oriented_gradients, scores, window);
        RUN(9, match_with_ratio_test, queries, 160, known, 400);
        RUN(3, run_cascade, sums, stumps, 6, 24);
        RUN(15, vote_for_lines, votes, points, n, cosines, sines);
    }
}
