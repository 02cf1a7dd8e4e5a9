/* Turning font outlines and 2D vector shapes into pixels. */
#include "corpus.h"
#include <math.h>

typedef struct { float x, y; } Point;
typedef struct { int x, slope, top, bottom, winding; } Edge;

void deposit_signed_areas(float *cells, int width, int height, const Point *path, int segments) {
    memset(cells, 0, width * height * sizeof *cells);
    for (int i = 0; i < segments; i++) {
        int downward = path[i].y < path[i + 1].y;
        Point from = path[i + !downward], to = path[i + downward];
        if (from.y == to.y) continue;
        float slope = (to.x - from.x) / (to.y - from.y), x = from.x;
        for (int y = (int)from.y; y < to.y; y++) {
            float rise = MIN(y + 1, to.y) - MAX(y, from.y), next = x + slope * rise;
            float left = MIN(x, next), right = MAX(x, next), *row = cells + y * width;
            float cover = downward ? rise : -rise;
            for (int column = (int)left; column <= (int)right; column++) {
                float enter = MAX(left, column), leave = MIN(right, column + 1);
                float share = right > left ? cover * (leave - enter) / (right - left) : cover;
                float beyond = share * ((enter + leave) / 2 - column);
                row[column] += share - beyond;
                row[column + 1] += beyond;
            }
            x = next;
        }
    }
}

long scan_active_edges(int *spans, Edge *active, const Edge *edges, int count, int height) {
    int *start = spans;
    for (int y = 0, waiting = 0, live = 0; y < height; y++) {
        while (waiting < count && edges[waiting].top == y) active[live++] = edges[waiting++];
        int kept = 0;
        for (int i = 0; i < live; i++) {
            Edge edge = active[i];
            if (edge.bottom <= y) continue;
            edge.x += edge.slope;
            int at = kept++;
            for (; at > 0 && active[at - 1].x > edge.x; at--) active[at] = active[at - 1];
            active[at] = edge;
        }
        live = kept;
        for (int i = 0, winding = 0; i < live; i++) {
            int was_outside = winding == 0;
            winding += active[i].winding;
            if (was_outside || winding == 0) *spans++ = active[i].x >> 16;
        }
    }
    return spans - start;
}

void render_distance_field(float *field, int side, const Point *outline, int segments) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            float nearest = 1e9f;
            int inside = 0;
            for (int i = 0; i < segments; i++) {
                float dx = outline[i + 1].x - outline[i].x, dy = outline[i + 1].y - outline[i].y;
                float px = x + 0.5f - outline[i].x, py = y + 0.5f - outline[i].y;
                float t = (px * dx + py * dy) / (dx * dx + dy * dy);
                t = t < 0 ? 0 : t > 1 ? 1 : t;
                float squared = (px - t * dx) * (px - t * dx) + (py - t * dy) * (py - t * dy);
                if (squared < nearest) nearest = squared;
                if ((py < 0) != (py < dy) && px < py * dx / dy) inside = !inside;
            }
            field[y * side + x] = inside ? -sqrtf(nearest) : sqrtf(nearest);
        }
}

void paint_radial_gradient(uint32_t *out, int width, int height, const float *matrix, float focus,
                           const uint32_t *ramp) {
    float narrowing = 1 - focus * focus;
    for (int y = 0; y < height; y++) {
        float u = matrix[1] * y + matrix[2], v = matrix[4] * y + matrix[5];
        for (int x = 0; x < width; x++, u += matrix[0], v += matrix[3]) {
            float along = u * focus;
            float t = (along + sqrtf(along * along + narrowing * (u * u + v * v))) / narrowing;
            int index = (int)(t * 256) & 511;
            *out++ = ramp[index < 256 ? index : 511 - index];
        }
    }
}

static inline uint32_t blend_channel(uint32_t paper, uint32_t ink, uint32_t coverage) {
    uint32_t sum = (ink & 255) * coverage + (paper & 255) * (255 - coverage) + 128;
    return (sum + (sum >> 8)) >> 8;
}

void draw_subpixel_text(uint32_t *out, const uint32_t *paper, const uint8_t *mask, int count,
                        uint32_t ink, const uint8_t *gamma) {
    for (int i = 0; i < count; i++, mask += 3) {
        if ((mask[0] | mask[1] | mask[2]) == 0) out[i] = paper[i];
        else if ((mask[0] & mask[1] & mask[2]) == 255) out[i] = ink;
        else
            out[i] = 0xff000000 | blend_channel(paper[i] >> 16, ink >> 16, gamma[mask[0]]) << 16 |
                     blend_channel(paper[i] >> 8, ink >> 8, gamma[mask[1]]) << 8 |
                     blend_channel(paper[i], ink, gamma[mask[2]]);
    }
}

/* A closed, wobbly loop that circles the middle of a square once in every 40 points. */
SETUP static Point *wobbly_outline(int segments, int side) {
    Point *points = NEW(Point, segments + 1), heading = {1, 0};
    for (int i = 0; i < segments; i++) {
        float radius = side * (0.3f + 0.12f * uniform());
        points[i] = (Point){side / 2 + radius * heading.x, side / 2 + radius * heading.y};
        heading = (Point){0.98768834f * heading.x - 0.15643447f * heading.y,
                          0.15643447f * heading.x + 0.98768834f * heading.y};
    }
    points[segments] = points[0];
    return points;
}

SETUP static Edge *sorted_edges(int count, int height) {
    Edge *edges = NEW(Edge, count);
    for (int i = 0; i < count; i += 2) {
        int x = (50 + below(1000)) << 16, top = i * height / count, bottom = top + 4 + below(30);
        edges[i] = (Edge){x, below(1 << 17) - (1 << 16), top, bottom, 1};
        edges[i + 1] = (Edge){x + (6 << 16), below(1 << 17) - (1 << 16), top, bottom, -1};
    }
    return edges;
}

SETUP static uint8_t *text_mask(int count) {
    uint8_t *mask = NEW(uint8_t, count + 16);
    for (int at = below(30); at < count; at += 3 + below(30)) {
        int stem = 5 + below(6);
        for (int i = 0; i < stem; i++) mask[at++] = MIN(255, 90 * MIN(i + 1, stem - i));
    }
    return mask;
}

GENERATOR(uint8_t, gamma_curve, sqrtf(i * 255.0f))

SETUP int main(void) {
    int n = 256 * 256, *spans = NEW(int, n);
    Point *letter = wobbly_outline(40, 48), *shape = wobbly_outline(2000, 256);
    float *cells = NEW(float, n), *field = NEW(float, 48 * 48);
    float matrix[] = {0.006f, 0.001f, -0.8f, -0.001f, 0.007f, -0.4f};
    Edge *edges = sorted_edges(2000, 600), *active = NEW(Edge, 2000);
    uint8_t *text = text_mask(3 * n), *gamma = gamma_curve(256);
    uint32_t *ramp = random_words(256), *paper = NEW(uint32_t, n), *out = NEW(uint32_t, n);
    EACH_ROUND {
        FILL(18, cells, n, deposit_signed_areas, cells, 256, 256, shape, 2000);
        RUN(27, scan_active_edges, spans, active, edges, 2000, 600);
        FILL(13, field, 48 * 48, render_distance_field, field, 48, letter, 40);
        FILL(26, paper, n, paint_radial_gradient, paper, 256, 256, matrix, 0.4f, ramp);
        FILL(26, out, n, draw_subpixel_text, out, paper, text, n, 0xff202830, gamma);
    }
}
