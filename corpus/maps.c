/* Regions, distances and routes on square maps. */
#include "corpus.h"

int flood_fill(uint8_t *seen, const uint8_t *open, int n, int *stack) {
    static const int dx[] = {1, -1, 0, 0}, dy[] = {0, 0, 1, -1};
    int area = 0, depth = 0;
    memset(seen, 0, n * n);
    for (int x = 0; x < n; x++) seen[stack[depth++] = x] = 1;
    for (; depth; area++) {
        int at = stack[--depth];
        for (int way = 0; way < 4; way++) {
            int x = at % n + dx[way], y = at / n + dy[way];
            if (x < 0 || y < 0 || x >= n || y >= n || seen[y * n + x] || !open[y * n + x]) continue;
            seen[stack[depth++] = y * n + x] = 1;
        }
    }
    return area;
}

void distance_to_walls(uint16_t *d, const uint8_t *open, int n) {
    for (int at = 0; at < n * n; at++) d[at] = open[at] ? 9999 : 0;
    for (int at = n + 1; at < n * n; at++)
        d[at] = MIN(d[at], MIN(MIN(d[at - 1], d[at - n]) + 3, d[at - n - 1] + 4));
    for (int at = n * n - n - 2; at >= 0; at--)
        d[at] = MIN(d[at], MIN(MIN(d[at + 1], d[at + n]) + 3, d[at + n + 1] + 4));
}

int walls_along_sight_lines(const uint8_t *open, int n, const int *ends, int lines) {
    int walls = 0;
    for (; lines--; ends += 4) {
        int x = ends[0], y = ends[1], dx = abs(ends[2] - x), dy = abs(ends[3] - y);
        for (int error = dx - dy; x != ends[2] || y != ends[3];) {
            int twice = 2 * error;
            walls += !open[y * n + x];
            if (twice > -dy) error -= dy, x += x < ends[2] ? 1 : -1;
            if (twice < dx) error += dx, y += y < ends[3] ? 1 : -1;
        }
    }
    return walls;
}

void cheapest_descent(int *cost, const uint8_t *height, int n) {
    for (int x = 0; x < n; x++) cost[x] = height[x];
    for (int y = 1; y < n; y++)
        for (int x = 0; x < n; x++) {
            const int *above = cost + (y - 1) * n;
            int best = above[x];
            if (x > 0 && above[x - 1] < best) best = above[x - 1];
            if (x < n - 1 && above[x + 1] < best) best = above[x + 1];
            cost[y * n + x] = best + height[y * n + x];
        }
}

double contour_length(const uint8_t *height, int n, int level) {
    double length = 0;
    for (int y = 0; y < n - 1; y++)
        for (const uint8_t *p = height + y * n; p < height + (y + 1) * n - 1; p++)
            switch ((p[0] > level) | (p[1] > level) << 1 | (p[n + 1] > level) << 2 |
                    (p[n] > level) << 3) {
            case 0:
            case 15: break;
            case 3:
            case 6:
            case 9:
            case 12: length += 1; break;
            case 5:
            case 10: length += 1.414; break;
            default: length += 0.707;
            }
    return length;
}

SETUP int main(void) {
    int n = 128, *scratch = NEW(int, n *n), *ends = random_ints(4 * 400, n);
    uint8_t *open = random_bytes(n * n, 4), *seen = NEW(uint8_t, n *n),
            *height = random_image(n * n, n);
    uint16_t *distance = NEW(uint16_t, n *n);
    EACH_ROUND {
        RUN(21, flood_fill, seen, open, n, scratch);
        FILL(59, distance, n * n, distance_to_walls, distance, open, n);
        RUN(66, walls_along_sight_lines, open, n, ends, 400);
        FILL(130, scratch, n * n, cheapest_descent, scratch, height, n);
        RUN(96, contour_length, height, n, 100);
    }
}
