// High-order finite elements: tensor-product operators, assembly and work at quadrature points.
#include "corpus.h"
#include <array>

namespace {

constexpr int NODES = 6, VOLUME = NODES * NODES * NODES;
using Matrix = std::array<std::array<double, 3>, 3>;

// Contracts the middle index of a Before x From x After tensor.
template <int Before, int From, int To, int After>
inline void contract(double *out, const double *basis, const double *in) {
    for (int b = 0; b < Before; b++)
        for (int q = 0; q < To; q++)
            for (int a = 0; a < After; a++) {
                double sum = 0;
                for (int d = 0; d < From; d++)
                    sum += basis[q * From + d] * in[(b * From + d) * After + a];
                out[(b * To + q) * After + a] = sum;
            }
}

inline Matrix product(const Matrix &a, const Matrix &b) {
    Matrix c{};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++) c[i][j] += a[i][k] * b[k][j];
    return c;
}

inline Matrix transposed(const Matrix &a) {
    Matrix t;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) t[i][j] = a[j][i];
    return t;
}

} // namespace

extern "C" double integrate_squares(const double *field, const double *basis, const double *weight,
                                    int elements) {
    constexpr int D = 4, Q = 5;
    double total = 0;
    for (int e = 0; e < elements; e++) {
        std::array<double, D * D * Q> lines;
        std::array<double, D * Q * Q> planes;
        std::array<double, Q * Q * Q> points;
        contract<D * D, D, Q, 1>(lines.data(), basis, field + e * D * D * D);
        contract<D, D, Q, Q>(planes.data(), basis, lines.data());
        contract<1, D, Q, Q * Q>(points.data(), basis, planes.data());
        for (double value : points) total += *weight++ * value * value;
    }
    return total;
}

extern "C" double contravariant_gradients(double *__restrict flux, const double *u, const double *d,
                                          const double *metric, int elements) {
    double energy = 0;
    for (int e = 0; e < elements; e++, u += VOLUME, flux += 3 * VOLUME, metric += 6 * VOLUME)
        for (int k = 0; k < NODES; k++)
            for (int j = 0; j < NODES; j++)
                for (int i = 0; i < NODES; i++) {
                    double r = 0, s = 0, t = 0;
                    for (int m = 0; m < NODES; m++) {
                        r += d[i * NODES + m] * u[(k * NODES + j) * NODES + m];
                        s += d[j * NODES + m] * u[(k * NODES + m) * NODES + i];
                        t += d[k * NODES + m] * u[(m * NODES + j) * NODES + i];
                    }
                    int p = (k * NODES + j) * NODES + i;
                    const double *g = metric + 6 * p;
                    flux[p] = g[0] * r + g[1] * s + g[2] * t;
                    flux[p + VOLUME] = g[1] * r + g[3] * s + g[4] * t;
                    flux[p + 2 * VOLUME] = g[2] * r + g[4] * s + g[5] * t;
                    energy += r * flux[p] + s * flux[p + VOLUME] + t * flux[p + 2 * VOLUME];
                }
    return energy;
}

extern "C" double element_stiffness(double *matrix, const double *slopes, const double *weight,
                                    int shapes, int points) {
    memset(matrix, 0, shapes * shapes * sizeof *matrix);
    for (int q = 0; q < points; q++, slopes += 3 * shapes)
        for (int i = 0; i < shapes; i++)
            for (int j = 0; j <= i; j++) {
                double overlap = 0;
                for (int d = 0; d < 3; d++) overlap += slopes[3 * i + d] * slopes[3 * j + d];
                matrix[i * shapes + j] += weight[q] * overlap;
            }
    double trace = 0;
    for (int i = 0; i < shapes; i++) {
        for (int j = 0; j < i; j++) matrix[j * shapes + i] = matrix[i * shapes + j];
        trace += matrix[i * shapes + i];
    }
    return trace;
}

extern "C" double finite_strain_stress(Matrix *stress, const Matrix *deformation, int points,
                                       double lambda, double mu) {
    double energy = 0;
    for (int q = 0; q < points; q++) {
        Matrix strain = product(transposed(deformation[q]), deformation[q]), second;
        double dilation = (strain[0][0] + strain[1][1] + strain[2][2] - 3) / 2;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) {
                strain[i][j] = (strain[i][j] - (i == j)) / 2;
                second[i][j] = 2 * mu * strain[i][j] + (i == j ? lambda * dilation : 0);
                energy += second[i][j] * strain[i][j] / 2;
            }
        stress[q] = product(deformation[q], second);
    }
    return energy;
}

extern "C" double average_shared_nodes(double *values, const int *start, const int *copies,
                                       int shared) {
    double total = 0;
    for (int node = 0; node < shared; node++) {
        double sum = 0;
        for (int c = start[node]; c < start[node + 1]; c++) sum += values[copies[c]];
        double mean = sum / (start[node + 1] - start[node]);
        for (int c = start[node]; c < start[node + 1]; c++) values[copies[c]] = mean;
        total += sum;
    }
    return total;
}

extern "C" float lift_face_jumps(float *rate, const float *u, const int *inside, const int *outside,
                                 const float *speed, const float *lift, int elements, int nodes,
                                 int face_nodes) {
    std::array<float, 256> jump;
    for (int e = 0; e < elements; e++) {
        for (int f = 0, at = e * face_nodes; f < face_nodes; f++, at++)
            jump[f] = speed[at] * (u[outside[at]] - u[inside[at]]);
        for (int n = 0; n < nodes; n++) {
            float sum = 0;
            for (int f = 0; f < face_nodes; f++) sum += lift[n * face_nodes + f] * jump[f];
            rate[e * nodes + n] = sum;
        }
    }
    return rate[0];
}

extern "C" double probe_modal_field(const double *modes, int order, const int *element,
                                    const double *places, int probes) {
    double total = 0;
    for (int p = 0; p < probes; p++) {
        std::array<std::array<double, 12>, 3> legendre;
        for (int d = 0; d < 3; d++) {
            auto &l = legendre[d];
            l[0] = 1, l[1] = 2 * places[3 * p + d] - 1;
            for (int n = 2; n <= order; n++)
                l[n] = ((2 * n - 1) * l[1] * l[n - 1] - (n - 1) * l[n - 2]) / n;
        }
        const double *mode = modes + element[p] * (order + 1) * (order + 2) * (order + 3) / 6;
        for (int i = 0; i <= order; i++)
            for (int j = 0; i + j <= order; j++)
                for (int k = 0; i + j + k <= order; k++)
                    total += *mode++ * legendre[0][i] * legendre[1][j] * legendre[2][k];
    }
    return total;
}

SETUP int main(void) {
    const int side = 5, elements = side * side * side, n = elements * VOLUME, points = 2000;
    const int width = side * (NODES - 1) + 1;
    double *u = random_doubles(n), *metric = random_doubles(6 * n), *out = NEW(double, 3 * n);
    double *basis = random_doubles(NODES * NODES), *local = random_doubles(n);
    Matrix *deformation = NEW(Matrix, points), *stress = NEW(Matrix, points);
    for (int q = 0; q < points; q++)
        for (int i = 0; i < 9; i++) deformation[q][i / 3][i % 3] = (i % 4 == 0) + 0.1 * uniform();

    int *start = NEW(int, n), *copies = NEW(int, n), *next = NEW(int, n), shared = 0, used = 0;
    int *head = NEW(int, width * width * width);
    for (int i = 1; i < n; i++) {
        int node = 0;
        for (int d = 0, e = i / VOLUME, p = i % VOLUME; d < 3; d++, e /= side, p /= NODES)
            node = node * width + e % side * (NODES - 1) + p % NODES;
        next[i] = head[node], head[node] = i;
    }
    for (int node = 0; node < width * width * width; node++) {
        if (!next[head[node]]) continue;
        for (int i = head[node]; i; i = next[i]) copies[used++] = i;
        start[++shared] = used;
    }

    const int cubic = 64, cubic_faces = 96, cells = 100;
    int *inside = NEW(int, cells * cubic_faces), *outside = NEW(int, cells * cubic_faces);
    for (int i = 0, other = 0; i < cells * cubic_faces; i++) {
        if (i % 16 == 0) other = below(cells);
        inside[i] = i / cubic_faces * cubic + i % cubic, outside[i] = other * cubic + i % cubic;
    }
    float *field = random_floats(cells * cubic), *speed = random_floats(cells * cubic_faces);
    float *lift = random_floats(cubic * cubic_faces), *rate = NEW(float, cells * cubic);
    int *owner = random_ints(points, elements);
    EACH_ROUND {
        RUN(99, integrate_squares, u, basis, metric, 200);
        RUN(24, contravariant_gradients, out, u, basis, metric, elements);
        RUN(24, element_stiffness, out, metric, u, 64, 125);
        RUN(130, finite_strain_stress, stress, deformation, points, 1.2, 0.8);
        RUN(270, average_shared_nodes, local, start, copies, shared);
        RUN(21, lift_face_jumps, rate, field, inside, outside, speed, lift, cells, cubic,
            cubic_faces);
        RUN(31, probe_modal_field, u, 5, owner, metric, points);
    }
}
