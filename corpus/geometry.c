/* Points, segments and polygons in the plane. */
#include "corpus.h"

typedef struct {
    double x, y;
} Point;

/* Positive if the path through the points turns left. */
static inline double turn(Point a, Point b, Point c) {
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/* The points are in order of x. */
int lower_hull(Point *hull, const Point *points, int count) {
    int size = 0;
    for (int i = 0; i < count; i++) {
        while (size > 1 && turn(hull[size - 2], hull[size - 1], points[i]) <= 0) size--;
        hull[size++] = points[i];
    }
    return size;
}

int count_inside(const Point *polygon, int corners, const Point *points, int count) {
    int total = 0;
    for (const Point *p = points; p < points + count; p++) {
        int inside = 0;
        for (int i = 0; i < corners; i++) {
            Point a = polygon[i], b = polygon[(i + 1) % corners];
            if ((a.y > p->y) != (b.y > p->y) && (turn(a, b, *p) > 0) == (b.y > a.y))
                inside = !inside;
        }
        total += inside;
    }
    return total;
}

int count_crossings(const Point *ends, int segments) {
    int crossings = 0;
    for (const Point *s = ends; s < ends + 2 * segments; s += 2)
        for (const Point *t = ends; t < s; t += 2)
            if (turn(s[0], s[1], t[0]) * turn(s[0], s[1], t[1]) < 0 &&
                turn(t[0], t[1], s[0]) * turn(t[0], t[1], s[1]) < 0)
                crossings++;
    return crossings;
}

double closest_squared(const Point *points, int count) {
    double least = 1e30;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++) {
            double dx = points[i].x - points[j].x, dy = points[i].y - points[j].y;
            if (dx * dx + dy * dy < least) least = dx * dx + dy * dy;
        }
    return least;
}

/* Keeps the part of a path that is below a height. */
void clip_path(Point *out, const Point *path, int count, double height) {
    for (int i = 1; i < count; i++) {
        Point a = path[i - 1], b = path[i];
        if ((a.y < height) != (b.y < height))
            *out++ = (Point){a.x + (b.x - a.x) * (height - a.y) / (b.y - a.y), height};
        if (b.y < height) *out++ = b;
    }
}

SETUP int main(void) {
    int n = 12000;
    Point *points = (Point *)random_doubles(2 * n), *ordered = NEW(Point, n);
    double *out = NEW(double, 4 * n);
    for (int i = 0; i < n; i++) ordered[i] = (Point){i, uniform()};
    EACH_ROUND {
        RUN(91, lower_hull, (Point *)out, ordered, n);
        RUN(81, count_inside, points, 24, points + 24, 800);
        RUN(93, count_crossings, points, 180);
        RUN(82, closest_squared, points, 300);
        FILL(170, out, 2 * n, clip_path, (Point *)out, points, n, 0.5);
    }
}
