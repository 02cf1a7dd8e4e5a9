/* Animated characters: keyframes, poses, skin, faces and limbs. */
#include "corpus.h"
#include <math.h>

enum { JOINTS = 64, FEATURES = 27, LINKS = 6 };

typedef struct { float position[3], normal[3], weight[4]; uint8_t joint[4]; } Vertex;
typedef struct { float rotation[4], translation[3], scale; } Pose;
typedef struct { float time, value[3], tangent[3]; } Key;
typedef struct { int vertex; float offset[3]; } Delta;

void skin_vertices(float *restrict out, const Vertex *mesh, int count, const float (*bones)[12]) {
    for (const Vertex *v = mesh; v < mesh + count; v++, out += 6) {
        float blend[12] = {0};
        for (int k = 0; k < 4; k++)
            for (int e = 0; e < 12; e++) blend[e] += v->weight[k] * bones[v->joint[k]][e];
        for (int axis = 0; axis < 3; axis++) {
            const float *row = blend + 4 * axis, *p = v->position, *n = v->normal;
            out[axis] = row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3];
            out[3 + axis] = row[0] * n[0] + row[1] * n[1] + row[2] * n[2];
        }
    }
}

static inline float mix(float a, float b, float t) { return a + (b - a) * t; }

void blend_poses(Pose *out, const Pose *from, const Pose *to, const float *mask, int characters) {
    for (int i = 0; i < characters * JOINTS; i++) {
        const Pose *a = &from[i], *b = &to[i];
        float t = mask[i % JOINTS], agreement = 0, length = 0, q[4];
        for (int k = 0; k < 4; k++) agreement += a->rotation[k] * b->rotation[k];
        float sign = agreement < 0 ? -1 : 1;
        for (int k = 0; k < 4; k++) {
            q[k] = mix(a->rotation[k], sign * b->rotation[k], t);
            length += q[k] * q[k];
        }
        float shrink = 1 / sqrtf(length);
        for (int k = 0; k < 4; k++) out[i].rotation[k] = q[k] * shrink;
        for (int k = 0; k < 3; k++)
            out[i].translation[k] = mix(a->translation[k], b->translation[k], t);
        out[i].scale = mix(a->scale, b->scale, t);
    }
}

void sample_tracks(float *out, const Key *keys, const int *first, const float *times, int count) {
    for (int i = 0; i < count; i++)
        for (int joint = 0; joint < JOINTS; joint++, out += 3) {
            int low = first[joint], high = first[joint + 1] - 1;
            while (high - low > 1) {
                int middle = (low + high) / 2;
                if (keys[middle].time <= times[i]) low = middle;
                else high = middle;
            }
            const Key *a = &keys[low], *b = &keys[high];
            float span = b->time - a->time, t = (times[i] - a->time) / span, rest = 1 - t;
            for (int k = 0; k < 3; k++)
                out[k] = mix(a->value[k], b->value[k], t * t * (3 - 2 * t)) +
                         span * t * rest * (rest * a->tangent[k] - t * b->tangent[k]);
        }
}

void apply_morph_targets(float (*face)[3], const float *neutral, int vertices, const Delta *deltas,
                         const int *first, const float *weights, int targets) {
    memcpy(face, neutral, vertices * sizeof *face);
    for (int target = 0; target < targets; target++) {
        if (weights[target] < 0.01f) continue;
        for (int d = first[target]; d < first[target + 1]; d++)
            for (int k = 0; k < 3; k++)
                face[deltas[d].vertex][k] += weights[target] * deltas[d].offset[k];
    }
}

/* The largest component is left out, and the top two bits say which it was. */
void unpack_rotations(float (*out)[4], const uint32_t *packed, size_t count) {
    for (size_t i = 0; i < count; i++) {
        unsigned largest = packed[i] >> 30;
        float remaining = 1;
        for (unsigned k = 0; k < 3; k++) {
            float part = ((int)(packed[i] >> 10 * k & 1023) - 512) * (0.70710678f / 512);
            out[i][(largest + 1 + k) & 3] = part;
            remaining -= part * part;
        }
        out[i][largest] = sqrtf(MAX(remaining, 0));
    }
}

static inline void pull_towards(float *joint, const float *anchor, float length) {
    float x = joint[0] - anchor[0], y = joint[1] - anchor[1], z = joint[2] - anchor[2];
    float ratio = length / sqrtf(x * x + y * y + z * z + 1e-12f);
    joint[0] = anchor[0] + x * ratio;
    joint[1] = anchor[1] + y * ratio;
    joint[2] = anchor[2] + z * ratio;
}

void reach_for_targets(float (*limbs)[LINKS + 1][3], const float *rest, const float *lengths,
                       const float *targets, int count) {
    for (int i = 0; i < count; i++) {
        float (*joints)[3] = limbs[i];
        memcpy(joints, rest, sizeof limbs[i]);
        for (int pass = 0; pass < 5; pass++) {
            memcpy(joints[LINKS], targets + 3 * i, sizeof *joints);
            for (int k = LINKS - 1; k > 0; k--) pull_towards(joints[k], joints[k + 1], lengths[k]);
            for (int k = 0; k < LINKS; k++) pull_towards(joints[k + 1], joints[k], lengths[k]);
        }
    }
}

int match_motion(const float *library, int frames, const float *query) {
    int best = -1;
    float lowest = 1e30f;
    for (int frame = 0; frame < frames; frame++) {
        float cost = 0;
        for (int k = 0; k < FEATURES && cost < lowest; k++) {
            float difference = query[k] - library[frame * FEATURES + k];
            cost += difference * difference;
        }
        if (cost < lowest) {
            lowest = cost;
            best = frame;
        }
    }
    return best;
}

SETUP int main(void) {
    int n = 7000, characters = 80, targets = 52, frames = 8000;
    float *reals = random_floats(8 * n), *out = NEW(float, 48000);
    Vertex *mesh = NEW(Vertex, n);
    for (int i = 0; i < n; i++) {
        memcpy(mesh[i].position, reals + 6 * i, sizeof mesh[i].position);
        mesh[i].normal[i % 3] = 1;
        float left = 1;
        for (int k = 0; k < 4; k++) {
            mesh[i].joint[k] = i * 60 / n + k;
            left -= mesh[i].weight[k] = k == 3 || !below(3) ? left : 0.6f * left;
        }
    }
    Pose *poses = NEW(Pose, 2 * characters * JOINTS), *blended = NEW(Pose, characters * JOINTS);
    for (int i = 0; i < 2 * characters * JOINTS; i++)
        poses[i] = (Pose){{reals[i] - 0.5f, 0.2f, 0.1f, 0.9f}, {reals[i + 1], 0.3f, 0}, 1};
    int *first_key = rising_ints(JOINTS + 1, 100);
    for (int joint = 0; joint <= JOINTS; joint++) first_key[joint] += joint;
    Key *keys = NEW(Key, first_key[JOINTS]);
    for (int joint = 0; joint < JOINTS; joint++)
        for (int k = 0, size = first_key[joint + 1] - first_key[joint]; k < size; k++) {
            const float *r = reals + joint * 110 + k;
            keys[first_key[joint] + k] = (Key){k / (size - 1.0f), {r[0], r[1], r[2]}, {r[3], r[4]}};
        }
    int *first_delta = rising_ints(targets + 1, 1200);
    Delta *deltas = NEW(Delta, first_delta[targets]);
    float *weights = random_floats(targets);
    for (int t = 0; t < targets; t++) {
        if (!below(3)) weights[t] = 0;
        for (int d = first_delta[t], vertex = below(n); d < first_delta[t + 1]; d++) {
            vertex = (vertex + 1 + below(2)) % n;
            deltas[d] = (Delta){vertex, {0.01f * reals[vertex], 0.02f, -0.005f}};
        }
    }
    uint32_t *packed = random_words(n);
    for (int i = 0; i < n; i++) packed[i] = (packed[i] & 0xcff3fcff) + 0x18060180;
    float rest[3 * (LINKS + 1)] = {0}, lengths[LINKS], *library = NEW(float, frames * FEATURES);
    for (int k = 0; k < LINKS; k++) rest[3 * k + 4] = (k + 1) * (lengths[k] = 0.25f);
    for (int i = 0; i < frames * FEATURES; i++)
        library[i] = (i < FEATURES ? 0 : 0.8f * library[i - FEATURES]) + uniform() - 0.5;
    EACH_ROUND {
        FILL(42, out, 6 * n, skin_vertices, out, mesh, n, (const float (*)[12])reals);
        FILL(200, (float *)blended, 8 * characters * JOINTS, blend_poses, blended, poses,
             poses + characters * JOINTS, reals, characters);
        FILL(15, out, 600 * JOINTS, sample_tracks, out, keys, first_key, reals, 200);
        FILL(110, out, 3 * n, apply_morph_targets, (float (*)[3])out, reals, n, deltas, first_delta,
             weights, targets);
        FILL(250, out, 4 * n, unpack_rotations, (float (*)[4])out, packed, n);
        FILL(27, out, 4200, reach_for_targets, (float (*)[LINKS + 1][3])out, rest, lengths, reals,
             200);
        RUN(24, match_motion, library, frames, reals);
    }
}
