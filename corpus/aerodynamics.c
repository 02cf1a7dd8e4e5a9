/* Finite-volume flow on an unstructured mesh: loops over edges, and an implicit solver. */
#include "corpus.h"
#include <math.h>

enum { DENSITY, U, V, W, PRESSURE, VARIABLES };
#define GAMMA 1.4

typedef double State[VARIABLES];
typedef double Gradient[VARIABLES][3];
typedef struct { int left, right; double normal[3], span[3]; } Edge;
typedef struct { int nodes, edges, *first_edge; Edge *edge; double *volume; } Mesh;

static inline double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline double euler_flux(double *flux, double *conserved, const double *q, const double *n) {
    double through = dot(q + U, n);
    conserved[0] = q[DENSITY];
    for (int d = 0; d < 3; d++) conserved[1 + d] = q[DENSITY] * q[U + d];
    conserved[4] = q[PRESSURE] / (GAMMA - 1) + 0.5 * q[DENSITY] * dot(q + U, q + U);
    for (int v = 0; v < VARIABLES; v++) flux[v] = conserved[v] * through;
    for (int d = 0; d < 3; d++) flux[1 + d] += q[PRESSURE] * n[d];
    flux[4] += q[PRESSURE] * through;
    return fabs(through) + sqrt(GAMMA * q[PRESSURE] / q[DENSITY] * dot(n, n));
}

void convective_residual(State *residual, const Mesh *mesh, State *q) {
    for (int e = 0; e < mesh->edges; e++) {
        const Edge *edge = &mesh->edge[e];
        State flux_left, flux_right, left, right;
        double wave_left = euler_flux(flux_left, left, q[edge->left], edge->normal);
        double wave_right = euler_flux(flux_right, right, q[edge->right], edge->normal);
        double wave = MAX(wave_left, wave_right);
        for (int v = 0; v < VARIABLES; v++) {
            double flux = 0.5 * (flux_left[v] + flux_right[v] - wave * (right[v] - left[v]));
            residual[edge->left][v] += flux;
            residual[edge->right][v] -= flux;
        }
    }
}

void green_gauss_gradients(Gradient *gradient, const Mesh *mesh, State *q) {
    memset(gradient, 0, mesh->nodes * sizeof *gradient);
    for (int e = 0; e < mesh->edges; e++) {
        int i = mesh->edge[e].left, j = mesh->edge[e].right;
        for (int v = 0; v < VARIABLES; v++) {
            double jump = 0.5 * (q[j][v] - q[i][v]);
            for (int d = 0; d < 3; d++) {
                gradient[i][v][d] += jump * mesh->edge[e].normal[d];
                gradient[j][v][d] += jump * mesh->edge[e].normal[d];
            }
        }
    }
    for (int i = 0; i < mesh->nodes; i++)
        for (int v = 0; v < VARIABLES; v++)
            for (int d = 0; d < 3; d++) gradient[i][v][d] /= mesh->volume[i];
}

static inline double smooth_limit(double change, double rise, double fall, double slack) {
    double room = change > 0 ? rise : fall, base = room * room + room * change + slack;
    return (base + room * change) / (base + 2 * change * change);
}

void limit_slopes(State *limit, const Mesh *mesh, Gradient *gradient, State *rise, State *fall,
                  double slack) {
    for (int i = 0; i < mesh->nodes; i++)
        for (int v = 0; v < VARIABLES; v++) limit[i][v] = 1;
    for (int e = 0; e < mesh->edges; e++) {
        const Edge *edge = &mesh->edge[e];
        int i = edge->left, j = edge->right;
        for (int v = 0; v < VARIABLES; v++) {
            double out = 0.5 * dot(gradient[i][v], edge->span);
            double back = -0.5 * dot(gradient[j][v], edge->span);
            double left = smooth_limit(out, rise[i][v], fall[i][v], slack);
            double right = smooth_limit(back, rise[j][v], fall[j][v], slack);
            if (left < limit[i][v]) limit[i][v] = left;
            if (right < limit[j][v]) limit[j][v] = right;
        }
    }
}

void viscous_residual(State *residual, const Mesh *mesh, State *q, Gradient *gradient,
                      const double *viscosity, int dimensions) {
    for (int e = 0; e < mesh->edges; e++) {
        int i = mesh->edge[e].left, j = mesh->edge[e].right;
        double mu = 0.5 * (viscosity[i] + viscosity[j]), shear[3][3], divergence = 0;
        for (int a = 0; a < dimensions; a++) {
            for (int b = 0; b < dimensions; b++)
                shear[a][b] = 0.5 * (gradient[i][U + a][b] + gradient[j][U + a][b]);
            divergence += shear[a][a];
        }
        for (int a = 0; a < dimensions; a++) {
            double traction = -2.0 / 3 * mu * divergence * mesh->edge[e].normal[a];
            for (int b = 0; b < dimensions; b++)
                traction += mu * (shear[a][b] + shear[b][a]) * mesh->edge[e].normal[b];
            double work = traction * 0.5 * (q[i][U + a] + q[j][U + a]);
            residual[i][1 + a] -= traction, residual[j][1 + a] += traction;
            residual[i][4] -= work, residual[j][4] += work;
        }
    }
}

void eddy_viscosity(double *restrict viscosity, Gradient *restrict gradient, const double *width,
                    int nodes) {
    for (int i = 0; i < nodes; i++) {
        double (*g)[3] = gradient[i] + U, beta[3][3], norm = 1e-20;
        for (int a = 0; a < 3; a++) {
            for (int b = 0; b < 3; b++) beta[a][b] = width[i] * width[i] * dot(g[a], g[b]);
            norm += dot(g[a], g[a]);
        }
        double minors = beta[0][0] * beta[1][1] - beta[0][1] * beta[0][1] +
                        beta[0][0] * beta[2][2] - beta[0][2] * beta[0][2] +
                        beta[1][1] * beta[2][2] - beta[1][2] * beta[1][2];
        viscosity[i] = 0.07 * sqrt(MAX(minors, 0) / norm);
    }
}

/* The blocks are single precision to halve the traffic. The diagonal ones are already inverted. */
void sweep_blocks(State *change, const Mesh *mesh, const float *coupling, const float *diagonal,
                  State *right_side) {
    for (int i = mesh->nodes - 1; i >= 0; i--) {
        State sum;
        for (int r = 0; r < VARIABLES; r++) sum[r] = right_side[i][r];
        for (int e = mesh->first_edge[i]; e < mesh->first_edge[i + 1]; e++) {
            const float *block = coupling + e * VARIABLES * VARIABLES;
            const double *other = change[mesh->edge[e].right];
            for (int c = 0; c < VARIABLES; c++)
                for (int r = 0; r < VARIABLES; r++) sum[r] -= block[c * VARIABLES + r] * other[c];
        }
        for (int r = 0; r < VARIABLES; r++) {
            const float *row = diagonal + (i * VARIABLES + r) * VARIABLES;
            change[i][r] = 0;
            for (int c = 0; c < VARIABLES; c++) change[i][r] += row[c] * sum[c];
        }
    }
}

GENERATOR(double, between, low + (high - low) * uniform(), double low, double high)
GENERATOR(float, small_floats, 0.1 * uniform())

SETUP static Mesh band_ordered_mesh(int n) {
    Mesh mesh = {n, 0, NEW(int, n + 1), NEW(Edge, 9 * n), between(n, 0.5, 2)};
    for (int i = 0; i < n; i++) {
        for (int j = i + 1 + below(3), more = 4 + below(6); more-- && j < n; j += 1 + below(50)) {
            Edge *edge = &mesh.edge[mesh.edges++];
            edge->left = i, edge->right = j;
            for (int d = 0; d < 3; d++) {
                edge->span[d] = 2 * uniform() - 1;
                edge->normal[d] = edge->span[d] * (0.3 + 0.2 * uniform());
            }
        }
        mesh.first_edge[i + 1] = mesh.edges;
    }
    return mesh;
}

SETUP int main(void) {
    int n = 3000, size = n * VARIABLES;
    Mesh mesh = band_ordered_mesh(n);
    State *q = (State *)between(size, 0.9, 1.1), *out = NEW(State, n);
    State *rise = (State *)between(size, 0, 0.1), *fall = (State *)between(size, -0.1, 0);
    Gradient *gradient = NEW(Gradient, n);
    double *scalar = NEW(double, n);
    float *blocks = small_floats(mesh.edges * VARIABLES * VARIABLES);
    EACH_ROUND {
        FILL(15, (double *)out, size, convective_residual, out, &mesh, q);
        FILL(15, (double *)gradient, 3 * size, green_gauss_gradients, gradient, &mesh, q);
        FILL(4, (double *)out, size, limit_slopes, out, &mesh, gradient, rise, fall, 1e-4);
        FILL(240, scalar, n, eddy_viscosity, scalar, gradient, mesh.volume, n);
        FILL(14, (double *)out, size, viscous_residual, out, &mesh, q, gradient, scalar, 3);
        FILL(19, (double *)out, size, sweep_blocks, out, &mesh, blocks, blocks, q);
    }
}
