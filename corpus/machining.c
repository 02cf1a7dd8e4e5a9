/* Milling and 3D printing: from a mesh to layers, tool paths and motor steps. */
#include "corpus.h"
#include <math.h>

enum { AXES = 4, ORDER = 4, STOCK = 256 };

typedef struct { float x, y, z; } Vertex;
typedef struct { int64_t x, y; } Micrometres;
typedef struct { float direction[3], length, feed, entry; } Move;

int slice_mesh(float (*cuts)[2], const Vertex (*faces)[3], int count, float thickness) {
    int ends = 0;
    for (int f = 0; f < count; f++) {
        const Vertex *v = faces[f];
        float low = MIN(v[0].z, MIN(v[1].z, v[2].z)), high = MAX(v[0].z, MAX(v[1].z, v[2].z));
        for (int layer = (int)(low / thickness) + 1; layer * thickness < high; layer++)
            for (int edge = 0; edge < 3; edge++) {
                Vertex a = v[edge], b = v[(edge + 1) % 3];
                float z = layer * thickness;
                if ((a.z < z) == (b.z < z)) continue;
                float t = (z - a.z) / (b.z - a.z);
                cuts[ends][0] = a.x + t * (b.x - a.x);
                cuts[ends++][1] = a.y + t * (b.y - a.y);
            }
    }
    return ends;
}

int64_t measure_infill(const Micrometres *outline, int corners, int64_t top, int64_t spacing) {
    int64_t extruded = 0;
    for (int64_t y = spacing / 2; y < top; y += spacing) {
        int64_t crossings[256];
        int count = 0;
        for (int i = 0, j = corners - 1; i < corners && count < 256; j = i++) {
            Micrometres a = outline[j], b = outline[i];
            if ((a.y <= y) == (b.y <= y)) continue;
            int64_t x = a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y);
            int at = count++;
            for (; at > 0 && crossings[at - 1] > x; at--) crossings[at] = crossings[at - 1];
            crossings[at] = x;
        }
        for (int k = 0; k + 1 < count; k += 2) extruded += crossings[k + 1] - crossings[k];
    }
    return extruded;
}

double plan_speeds(Move *moves, int count, float acceleration, float deviation) {
    float reachable = 0;
    for (int i = count - 1; i > 0; i--) {
        Move *m = &moves[i];
        float alignment = 0, feed = MIN(m->feed, m[-1].feed);
        for (int k = 0; k < 3; k++) alignment += m->direction[k] * m[-1].direction[k];
        float sine = sqrtf(MAX(0.5f + 0.5f * alignment, 0)), squared = feed * feed;
        if (sine < 0.9999f) squared = MIN(squared, acceleration * deviation * sine / (1 - sine));
        reachable = m->entry = MIN(squared, reachable + 2 * acceleration * m->length);
    }
    double seconds = 0;
    for (Move *m = moves; m + 1 < moves + count; m++) {
        m[1].entry = MIN(m[1].entry, m->entry + 2 * acceleration * m->length);
        seconds += 2 * m->length / (sqrtf(m->entry) + sqrtf(m[1].entry) + 1e-3f);
    }
    return seconds;
}

long emit_steps(uint8_t *pulses, const int (*segments)[AXES], int count) {
    uint8_t *out = pulses;
    for (int s = 0; s < count; s++) {
        int steps[AXES], error[AXES], ticks = 0, backwards = 0;
        for (int axis = 0; axis < AXES; axis++) {
            steps[axis] = abs(segments[s][axis]);
            ticks = MAX(ticks, steps[axis]);
            if (segments[s][axis] < 0) backwards |= 16 << axis;
        }
        for (int axis = 0; axis < AXES; axis++) error[axis] = ticks / 2;
        for (int tick = 0; tick < ticks; tick++) {
            int pins = backwards;
            for (int axis = 0; axis < AXES; axis++)
                if ((error[axis] += steps[axis]) >= ticks) {
                    error[axis] -= ticks;
                    pins |= 1 << axis;
                }
            *out++ = pins;
        }
    }
    return out - pulses;
}

double mill_with_ball(float *stock, float top, const Vertex *path, int count, float radius) {
    for (int i = 0; i < STOCK * STOCK; i++) stock[i] = top;
    double removed = 0;
    for (const Vertex *tip = path; tip < path + count; tip++)
        for (int y = (int)(tip->y - radius); y <= (int)(tip->y + radius); y++)
            for (int x = (int)(tip->x - radius); x <= (int)(tip->x + radius); x++) {
                float dx = x - tip->x, dy = y - tip->y;
                float inside = radius * radius - dx * dx - dy * dy;
                if (inside <= 0) continue;
                float z = tip->z + radius - sqrtf(inside);
                if (z < stock[y * STOCK + x]) {
                    removed += stock[y * STOCK + x] - z;
                    stock[y * STOCK + x] = z;
                }
            }
    return removed;
}

void drop_cutter(float *heights, const float *part, int side, const float *profile, int width) {
    for (int y = 0; y + width <= side; y += width / 2)
        for (int x = 0; x + width <= side; x++) {
            float lift = 0;
            for (int j = 0; j < width; j++)
                for (int i = 0; i < width; i++) {
                    float touch = part[(y + j) * side + x + i] - profile[j * width + i];
                    if (touch > lift) lift = touch;
                }
            *heights++ = lift;
        }
}

void trace_rational_spline(double (*out)[3], int count, const double (*control)[4],
                           const double *knots, int size) {
    for (int i = 0, span = ORDER - 1; i < count; i++) {
        double u = knots[ORDER - 1] + (knots[size] - knots[ORDER - 1]) * i / count, p[ORDER][4];
        while (u >= knots[span + 1]) span++;
        memcpy(p, control + span - ORDER + 1, sizeof p);
        for (int level = 1; level < ORDER; level++)
            for (int j = ORDER - 1; j >= level; j--) {
                double from = knots[span - ORDER + 1 + j], to = knots[span + 1 + j - level];
                double t = (u - from) / (to - from);
                for (int k = 0; k < 4; k++) p[j][k] = (1 - t) * p[j - 1][k] + t * p[j][k];
            }
        for (int k = 0; k < 3; k++) out[i][k] = p[ORDER - 1][k] / p[ORDER - 1][3];
    }
}

SETUP int main(void) {
    int faces = 8000, corners = 600, count = 20000, segments[400][AXES];
    Vertex *mesh = (Vertex *)random_floats(9 * faces), *path = NEW(Vertex, 900);
    for (int f = 0; f < faces; f++) {
        float base = 50 * uniform(), size = 0.3 + 2.5 * uniform();
        for (int k = 0; k < 3; k++) mesh[3 * f + k].z = base + size * mesh[3 * f + k].z;
    }
    Micrometres *outline = NEW(Micrometres, corners);
    for (int i = 0; i < corners; i++) {
        double angle = i * 2 * M_PI / corners, radius = 40000 + 6000 * sin(23 * angle) + below(200);
        outline[i] = (Micrometres){50000 + radius * cos(angle), 50000 + radius * sin(angle)};
    }
    Move *moves = NEW(Move, count);
    float heading = 0;
    for (int i = 0; i < count; i++) {
        int corner = !below(8);
        heading += (corner ? 3 : 0.2) * (uniform() - 0.5);
        moves[i] = (Move){{cosf(heading), sinf(heading), 0}, (corner ? 20 : 1) * (0.1 + uniform()),
                          i / 50 % 3 ? 60 : 150};
    }
    for (int s = 0; s < 400; s++) {
        for (int axis = 0; axis < 2; axis++) segments[s][axis] = below(320) - 160;
        segments[s][2] = s % 100 ? 0 : 80;
        segments[s][3] = below(20);
    }
    for (int i = 0; i < 900; i++)
        path[i] = (Vertex){10 + i % 150 * 1.5f, 10 + i / 150 * 3.3f, 12 + 4 * sinf(i * 0.09f)};
    float *part = NEW(float, 96 * 96), profile[11 * 11], *out = NEW(float, 1 << 18);
    for (int i = 0; i < 96 * 96; i++) part[i] = 10 + 5 * sinf(i % 96 * 0.1f + i / 96 * 0.07f);
    for (int i = 0; i < 11 * 11; i++) {
        int inside = 30 - (i % 11 - 5) * (i % 11 - 5) - (i / 11 - 5) * (i / 11 - 5);
        profile[i] = inside < 0 ? 1000 : 5.5f - sqrtf(inside);
    }
    double *control = random_doubles(4 * 50), *knots = random_doubles(54);
    double *curve = NEW(double, 6000);
    for (int i = 0; i < 50; i++) control[4 * i + 3] += 0.5;
    for (int i = 1; i < 54; i++) knots[i] += knots[i - 1] + 0.2;
    uint8_t *pulses = NEW(uint8_t, 400 * 160);
    EACH_ROUND {
        RUN(10, slice_mesh, (float (*)[2])out, (const Vertex (*)[3])mesh, faces, 0.2f);
        RUN(40, measure_infill, outline, corners, 100000, 400);
        RUN(24, plan_speeds, moves, count, 1500, 0.02f);
        RUN(59, emit_steps, pulses, segments, 400);
        RUN(11, mill_with_ball, out, 20, path, 900, 6);
        FILL(40, out, 18 * 86, drop_cutter, out, part, 96, profile, 11);
        FILL(110, curve, 6000, trace_rational_spline, (double (*)[3])curve, 2000,
             (const double (*)[4])control, knots, 50);
    }
}
