/* Rigid bodies: finding contacts, resolving them and moving on. */
#include "corpus.h"
#include <math.h>

typedef struct { float x, y, z; } Vec;
typedef struct { Vec linear, angular; float inverse_mass, inverse_inertia; } Motion;
typedef struct { int a, b; Vec normal, arm_a, arm_b; float mass, bias, impulse; } Contact;
typedef struct { Vec axis; float w; } Quaternion;
typedef struct { Vec low, high; } Bounds;
typedef struct { Vec centre, axis[3]; float half[3]; } Box;
typedef struct { Vec start, span; float radius; } Capsule;

static inline Vec add(Vec a, Vec b) { return (Vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline Vec subtract(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline Vec scale(Vec a, float s) { return (Vec){a.x * s, a.y * s, a.z * s}; }
static inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float saturate(float t) { return t < 0 ? 0 : t > 1 ? 1 : t; }
static inline Vec cross(Vec a, Vec b) {
    return (Vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline void push(Motion *body, Vec arm, Vec impulse) {
    body->linear = add(body->linear, scale(impulse, body->inverse_mass));
    body->angular = add(body->angular, scale(cross(arm, impulse), body->inverse_inertia));
}

void solve_contacts(Motion *bodies, const Motion *before, int size, Contact *contacts, int count) {
    memcpy(bodies, before, size * sizeof *bodies);
    for (int i = 0; i < count; i++) contacts[i].impulse = 0;
    for (int pass = 0; pass < 10; pass++)
        for (Contact *c = contacts; c < contacts + count; c++) {
            Motion *a = &bodies[c->a], *b = &bodies[c->b];
            Vec at_a = add(a->linear, cross(a->angular, c->arm_a));
            Vec at_b = add(b->linear, cross(b->angular, c->arm_b));
            float total = c->impulse + c->mass * (c->bias - dot(subtract(at_b, at_a), c->normal));
            if (total < 0) total = 0;
            Vec change = scale(c->normal, total - c->impulse);
            c->impulse = total;
            push(a, c->arm_a, scale(change, -1));
            push(b, c->arm_b, change);
        }
}

void integrate_orientations(Quaternion *turns, const Motion *bodies, int count, float step) {
    for (int i = 0; i < count; i++) {
        Quaternion q = turns[i];
        Vec spin = scale(bodies[i].angular, 0.5f * step);
        Vec axis = add(q.axis, add(scale(spin, q.w), cross(spin, q.axis)));
        float w = q.w - dot(spin, q.axis);
        float shrink = 1 / sqrtf(dot(axis, axis) + w * w);
        turns[i] = (Quaternion){scale(axis, shrink), w * shrink};
    }
}

int sweep_and_prune(int (*pairs)[2], int room, const Bounds *sorted, int count) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        const Bounds *a = &sorted[i];
        for (int j = i + 1; j < count && sorted[j].low.x <= a->high.x; j++) {
            const Bounds *b = &sorted[j];
            if (a->high.y < b->low.y || b->high.y < a->low.y) continue;
            if (a->high.z < b->low.z || b->high.z < a->low.z) continue;
            if (found == room) return found;
            pairs[found][0] = i;
            pairs[found++][1] = j;
        }
    }
    return found;
}

static inline int separates(Vec axis, const Box *a, const Box *b) {
    float reach = 1e-6f;
    for (int k = 0; k < 3; k++)
        reach += a->half[k] * fabsf(dot(axis, a->axis[k])) +
                 b->half[k] * fabsf(dot(axis, b->axis[k]));
    return fabsf(dot(axis, subtract(b->centre, a->centre))) > reach;
}

int count_touching_boxes(const Box *boxes, const int *pairs, int count) {
    int touching = 0;
    for (int p = 0; p < count; p++) {
        const Box *a = &boxes[pairs[2 * p]], *b = &boxes[pairs[2 * p + 1]];
        int apart = 0;
        for (int i = 0; i < 3 && !apart; i++)
            apart = separates(a->axis[i], a, b) || separates(b->axis[i], a, b);
        for (int i = 0; i < 3 && !apart; i++)
            for (int j = 0; j < 3 && !apart; j++)
                apart = separates(cross(a->axis[i], b->axis[j]), a, b);
        touching += !apart;
    }
    return touching;
}

void find_supports(int *support, const Vec *directions, int count, const Vec *hull, int corners) {
    for (int i = 0; i < count; i++) {
        int best = 0;
        float farthest = dot(hull[0], directions[i]);
        for (int k = 1; k < corners; k++) {
            float reach = dot(hull[k], directions[i]);
            if (reach > farthest) {
                farthest = reach;
                best = k;
            }
        }
        support[i] = best;
    }
}

void measure_capsule_gaps(float *gaps, const Capsule *capsules, const int *pairs, int count) {
    for (int i = 0; i < count; i++) {
        const Capsule *a = &capsules[pairs[2 * i]], *b = &capsules[pairs[2 * i + 1]];
        Vec offset = subtract(b->start, a->start);
        float aa = dot(a->span, a->span), ab = dot(a->span, b->span), bb = dot(b->span, b->span);
        float on_a = dot(a->span, offset), on_b = dot(b->span, offset), skew = aa * bb - ab * ab;
        float s = skew > 1e-6f ? saturate((on_a * bb - on_b * ab) / skew) : 0;
        float t = (s * ab - on_b) / bb;
        if (t < 0 || t > 1) {
            t = saturate(t);
            s = saturate((t * ab + on_a) / aa);
        }
        Vec between = subtract(add(offset, scale(b->span, t)), scale(a->span, s));
        gaps[i] = sqrtf(dot(between, between)) - a->radius - b->radius;
    }
}

void solve_joint_limits(double *force, const double *coupling, const double *target,
                        const double *limit, int rows, int sweeps) {
    for (int i = 0; i < rows; i++) force[i] = 0;
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int i = 0; i < rows; i++) {
            double error = target[i];
            for (int j = 0; j < rows; j++) error -= coupling[i * rows + j] * force[j];
            double wanted = force[i] + error / coupling[i * rows + i];
            force[i] = MAX(-limit[i], MIN(wanted, limit[i]));
        }
}

SETUP static Vec random_offset(float size) {
    Vec v;
    v.x = uniform() - 0.5;
    v.y = uniform() - 0.5;
    v.z = uniform() - 0.5;
    return scale(v, size);
}

SETUP static Vec unit(Vec v) { return scale(v, 1 / sqrtf(dot(v, v))); }

SETUP int main(void) {
    int n = 4000, touches = 6000, rows = 54, *pairs = random_ints(40000, n), *out = NEW(int, 40000);
    Motion *before = NEW(Motion, n), *bodies = NEW(Motion, n);
    Quaternion *turns = NEW(Quaternion, n);
    Bounds *bounds = NEW(Bounds, n);
    Box *boxes = NEW(Box, n);
    Capsule *capsules = NEW(Capsule, n);
    Vec *directions = NEW(Vec, n);
    for (int i = 0; i < n; i++) {
        before[i] = (Motion){random_offset(2), .inverse_mass = 1, .inverse_inertia = 2};
        before[i].angular = random_offset(3);
        directions[i] = unit(random_offset(1));
        turns[i] = (Quaternion){scale(directions[i], 0.6f), 0.8f};
        bounds[i].low = random_offset(14);
        bounds[i].low.x = i * 0.025f;
        bounds[i].high = add(bounds[i].low, add((Vec){1.2f, 1.2f, 1.2f}, random_offset(1)));
        Vec side = unit(cross(directions[i], random_offset(1)));
        boxes[i] = (Box){random_offset(2.5f), {directions[i], side, cross(directions[i], side)}};
        for (int k = 0; k < 3; k++) boxes[i].half[k] = 0.2 + 0.5 * uniform();
        capsules[i] = (Capsule){random_offset(1.5f), side, 0.15f};
    }
    Contact *contacts = NEW(Contact, touches);
    for (int i = 0; i < touches; i++) {
        int a = i / 3;
        contacts[i] = (Contact){a, (a + 1 + below(40)) % n, directions[i % n], .mass = 0.3f};
        contacts[i].arm_a = random_offset(1);
        contacts[i].arm_b = random_offset(1);
        contacts[i].bias = 0.1 * uniform();
    }
    double *coupling = NEW(double, rows * rows), *force = NEW(double, rows);
    double *target = random_doubles(rows), *limit = random_doubles(rows);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j <= i; j++)
            coupling[i * rows + j] = coupling[j * rows + i] = i == j ? 3 : 0.4 * uniform() - 0.2;
    float *gaps = NEW(float, 20000);
    EACH_ROUND {
        FILL(4, (float *)bodies, 8 * n, solve_contacts, bodies, before, n, contacts, touches);
        FILL(230, (float *)turns, 4 * n, integrate_orientations, turns, before, n, 1 / 60.0f);
        RUN(3, sweep_and_prune, (int (*)[2])out, 20000, bounds, n);
        RUN(12, count_touching_boxes, boxes, pairs, 8000);
        FILL(32, out, n, find_supports, out, directions, n, directions + 100, 40);
        FILL(5, gaps, 20000, measure_capsule_gaps, gaps, capsules, pairs, 20000);
        FILL(83, force, rows, solve_joint_limits, force, coupling, target, limit, rows, 30);
    }
}
