/* Transport of neutrons and photons, by discrete ordinates, characteristics and Monte Carlo. */
#include "corpus.h"
#include <math.h>

enum { GROUPS = 8, REACTIONS = 4 };
enum { PLANE_X, PLANE_Y, PLANE_Z, CYLINDER, SPHERE };

typedef struct { int region; float length; } Segment;
typedef struct { double energy, section[REACTIONS]; } GridPoint;
typedef struct { int kind; double centre[3], radius; } Surface;
typedef struct { double at[3], heading[3]; int first_surface, surfaces; } Ray;

static inline double next_random(uint64_t *seed) {
    *seed = *seed * 2862933555777941757u + 3037000493u;
    return (*seed >> 11) * 0x1p-53;
}

void sweep_ordinates(double *flux, const double *source, const double *total, int n, int angles,
                     const double *mu, const double *eta, const double *weight, double *from_west,
                     double *from_south) {
    memset(from_south, 0, n * angles * sizeof *from_south);
    for (int y = 0; y < n; y++) {
        memset(from_west, 0, angles * sizeof *from_west);
        for (int x = 0; x < n; x++) {
            double *south = from_south + x * angles, sum = 0;
            for (int a = 0; a < angles; a++) {
                double centre = (source[y * n + x] + mu[a] * from_west[a] + eta[a] * south[a]) /
                                (total[y * n + x] + mu[a] + eta[a]);
                from_west[a] = 2 * centre - from_west[a];
                south[a] = 2 * centre - south[a];
                sum += weight[a] * centre;
            }
            flux[y * n + x] = sum;
        }
    }
}

/* A rational approximation of 1 - exp(-depth). */
static inline float absorbed_share(float depth) {
    float growth = depth * (1 + depth * (0.5f + depth * (1.0f / 6 + depth * (1.0f / 24))));
    return growth / (1 + growth);
}

void attenuate_tracks(float *flux, const float *source, const float *total, const Segment *segment,
                      int tracks, int segments, const float *inverse_sine) {
    for (int t = 0; t < tracks; t++) {
        float angular[3][GROUPS] = {{0}};
        for (int s = 0; s < segments; s++, segment++) {
            int base = segment->region * GROUPS;
            for (int p = 0; p < 3; p++)
                for (int g = 0; g < GROUPS; g++) {
                    float depth = total[base + g] * segment->length * inverse_sine[p];
                    float change = (angular[p][g] - source[base + g]) * absorbed_share(depth);
                    flux[base + g] += change;
                    angular[p][g] -= change;
                }
        }
    }
}

void look_up_cross_sections(double *sums, const double *energies, int count, const GridPoint *grids,
                            int points, const double *abundance, int nuclides) {
    for (int i = 0; i < count; i++)
        for (int n = 0; n < nuclides; n++) {
            const GridPoint *grid = grids + n * points;
            int low = 0, high = points - 1;
            while (high - low > 1) {
                int middle = (low + high) / 2;
                if (grid[middle].energy > energies[i]) high = middle;
                else low = middle;
            }
            const GridPoint *a = grid + low, *b = grid + high;
            double t = (energies[i] - a->energy) / (b->energy - a->energy);
            for (int r = 0; r < REACTIONS; r++)
                sums[r] += abundance[n] * (a->section[r] + t * (b->section[r] - a->section[r]));
        }
}

static inline double distance_to(const Surface *surface, const Ray *ray) {
    if (surface->kind <= PLANE_Z) {
        double d = (surface->centre[surface->kind] - ray->at[surface->kind]) /
                   ray->heading[surface->kind];
        return d > 0 ? d : 1e30;
    }
    double a = 0, b = 0, c = -surface->radius * surface->radius;
    for (int k = 0; k < (surface->kind == CYLINDER ? 2 : 3); k++) {
        double offset = ray->at[k] - surface->centre[k];
        a += ray->heading[k] * ray->heading[k], b += offset * ray->heading[k], c += offset * offset;
    }
    double discriminant = b * b - a * c;
    if (discriminant < 0) return 1e30;
    if (c < 0) return (sqrt(discriminant) - b) / a;
    return b < 0 ? (-b - sqrt(discriminant)) / a : 1e30;
}

double find_boundaries(int *crossed, const Ray *rays, int count, const Surface *surfaces) {
    double travelled = 0;
    for (int r = 0; r < count; r++) {
        double nearest = 100;
        crossed[r] = -1;
        for (int s = rays[r].first_surface; s < rays[r].first_surface + rays[r].surfaces; s++) {
            double distance = distance_to(&surfaces[s], &rays[r]);
            if (distance < nearest) nearest = distance, crossed[r] = s;
        }
        travelled += nearest;
    }
    return travelled;
}

double scatter_compton(double *scattered, const double *energy, int count, uint64_t seed) {
    double deposited = 0;
    for (int i = 0; i < count; i++) {
        double k = energy[i], ratio, cosine;
        for (int accepted = 0; !accepted;) {
            double branch = next_random(&seed), place = next_random(&seed);
            double test = next_random(&seed);
            if (branch * (9 + 2 * k) < 1 + 2 * k) {
                ratio = 1 + 2 * k * place;
                accepted = test <= 4 * (1 / ratio - 1 / (ratio * ratio));
            } else {
                ratio = (1 + 2 * k) / (1 + 2 * k * place);
                cosine = 1 - (ratio - 1) / k;
                accepted = test <= 0.5 * (cosine * cosine + 1 / ratio);
            }
        }
        scattered[i] = k / ratio;
        deposited += k - scattered[i];
    }
    return deposited;
}

void tally_track_lengths(float *dose, int side, const Ray *rays, int count, const float *density) {
    for (const Ray *ray = rays; ray < rays + count; ray++) {
        int voxel[3], step[3];
        double next[3], pace[3], gone = 0;
        for (int k = 0; k < 3; k++) {
            voxel[k] = (int)(ray->at[k] * side);
            step[k] = ray->heading[k] > 0 ? 1 : -1;
            pace[k] = 1 / fabs(ray->heading[k]);
            next[k] = (voxel[k] + (step[k] > 0) - ray->at[k] * side) / ray->heading[k];
        }
        for (;;) {
            int k = next[0] < next[1] ? 0 : 1, at = (voxel[2] * side + voxel[1]) * side + voxel[0];
            if (next[2] < next[k]) k = 2;
            dose[at] += (next[k] - gone) * density[at];
            gone = next[k], next[k] += pace[k], voxel[k] += step[k];
            if (voxel[k] < 0 || voxel[k] >= side) break;
        }
    }
}

void scattering_source(double *source, const double *flux, const uint8_t *material, int cells,
                       const double *transfer, const int *first_donor, int groups, int thermal) {
    for (int c = 0; c < cells; c++, flux += groups) {
        const double *matrix = transfer + material[c] * groups * groups;
        for (int to = 0; to < groups; to++) {
            int last = to < thermal ? to : groups - 1;
            double sum = 0;
            for (int from = first_donor[to]; from <= last; from++)
                sum += matrix[to * groups + from] * flux[from];
            source[c * groups + to] = sum / (4 * M_PI);
        }
    }
}

SETUP int main(void) {
    int n = 48, angles = 36, regions = 2000, nuclides = 12, points = 1500, count = 9000;
    int photons = 24000, voxels = 32 * 32 * 32, groups = 47, first_donor[47];
    double *data = random_doubles(photons), *out = NEW(double, photons), sums[REACTIONS] = {0};
    double *faces = NEW(double, (n + 1) * angles), *energy = random_doubles(photons);
    float *medium = random_floats(voxels), *tally = NEW(float, voxels);
    float *flux = NEW(float, regions * GROUPS), inverse_sine[] = {6.0f, 1.86f, 1.07f};
    Segment *segments = NEW(Segment, 6000);
    for (int s = 0; s < 6000; s++)
        segments[s].region = (s * 3 + below(40)) % regions, segments[s].length = 0.4 * uniform();
    GridPoint *grids = NEW(GridPoint, nuclides * points);
    for (int i = 0; i < nuclides * points; i++) {
        grids[i].energy = (i % points + 0.9 * uniform() - 1) / (points - 2);
        for (int r = 0; r < REACTIONS; r++) grids[i].section[r] = data[i + r];
    }
    Surface *surfaces = NEW(Surface, 100);
    for (int s = 0; s < 100; s++) {
        surfaces[s].kind = below(3) ? below(3) : CYLINDER + !below(5);
        surfaces[s].radius = 0.1 + 0.4 * uniform();
        for (int k = 0; k < 3; k++) surfaces[s].centre[k] = uniform();
    }
    Ray *rays = NEW(Ray, count);
    for (Ray *ray = rays; ray < rays + count; ray++) {
        for (int k = 0; k < 3; k++) ray->at[k] = uniform(), ray->heading[k] = uniform() - 0.5;
        ray->first_surface = below(11) * 8, ray->surfaces = 6 + ray->first_surface % 3;
    }
    for (int i = 0; i < photons; i++) energy[i] = 0.1 + 3 * energy[i];
    for (int g = 0; g < groups; g++) first_donor[g] = MAX(0, g - 8 - g / 3);
    uint8_t *material = random_bytes(400, 5);
    int *crossed = NEW(int, count);
    EACH_ROUND {
        FILL(34, out, n * n, sweep_ordinates, out, data, energy, n, angles, data + 3000,
             data + 3100, data + 3200, faces, faces + angles);
        FILL(14, flux, regions * GROUPS, attenuate_tracks, flux, medium, medium + regions * GROUPS,
             segments, 30, 200, inverse_sine);
        FILL(9, sums, REACTIONS, look_up_cross_sections, sums, data, 600, grids, points, energy,
             nuclides);
        RUN(7, find_boundaries, crossed, rays, count, surfaces);
        RUN(5, scatter_compton, out, energy, photons, 7);
        FILL(6, tally, voxels, tally_track_lengths, tally, 32, rays, 2500, medium);
        FILL(38, out, 400 * groups, scattering_source, out, data, material, 400, energy,
             first_donor, groups, 32);
    }
}
