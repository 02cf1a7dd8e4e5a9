// Turns a picture by quarter turns, a tile at a time. The best tile depends on the cache.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

#ifndef TILE
#define TILE 1024
#endif

constexpr int side = 1024;
using Picture = std::vector<std::uint32_t>;

static void turn(const Picture &from, Picture &to)
{
    for (int top = 0; top < side; top += TILE)
        for (int left = 0; left < side; left += TILE)
            for (int y = top; y < std::min(top + TILE, side); y++)
                for (int x = left; x < std::min(left + TILE, side); x++)
                    to[x * side + (side - 1 - y)] = from[y * side + x] * 3 + 1;
}

int main()
{
    Picture picture(side * side), turned(side * side);
    std::iota(picture.begin(), picture.end(), 0u);
    for (int quarter = 0; quarter < 12; quarter++) {
        turn(picture, turned);
        picture.swap(turned);
    }
    std::uint32_t digest = 0;
    for (std::uint32_t pixel : picture)
        digest = digest * 31 + pixel;
    std::printf("digest: %u\n", digest);
}
