// Control and state estimation: filters, regulators and identification.
#include "corpus.h"
#include <array>
#include <cmath>

namespace {

template <int Rows, int Columns> struct Matrix {
    std::array<double, Rows * Columns> cells;
    double &operator()(int r, int c) { return cells[r * Columns + c]; }
    double operator()(int r, int c) const { return cells[r * Columns + c]; }

    Matrix<Columns, Rows> transposed() const {
        Matrix<Columns, Rows> t;
        for (int r = 0; r < Rows; r++)
            for (int c = 0; c < Columns; c++) t(c, r) = (*this)(r, c);
        return t;
    }

    template <int Wide> Matrix<Rows, Wide> operator*(const Matrix<Columns, Wide> &other) const {
        Matrix<Rows, Wide> product{};
        for (int r = 0; r < Rows; r++)
            for (int k = 0; k < Columns; k++)
                for (int c = 0; c < Wide; c++) product(r, c) += (*this)(r, k) * other(k, c);
        return product;
    }
};

template <class T> T clamp(T value, T limit) {
    return value < -limit ? -limit : value > limit ? limit : value;
}

struct Servo {
    int16_t proportional, integral, derivative, last;
    int32_t sum;
};

} // namespace

extern "C" double track_target(const Matrix<6, 6> &motion, const double *fixes, int steps,
                               double drift, double noise) {
    Matrix<6, 1> state{};
    Matrix<6, 6> spread{};
    double surprise = 0;
    for (int t = 0; t < steps; t++) {
        state = motion * state;
        spread = motion * spread * motion.transposed();
        for (int i = 0; i < 6; i++) spread(i, i) += drift;
        for (int axis = 0; axis < 3; axis++) {
            double miss = fixes[3 * t + axis] - state(axis, 0), doubt = spread(axis, axis) + noise;
            std::array<double, 6> link;
            for (int i = 0; i < 6; i++) link[i] = spread(axis, i);
            for (int i = 0; i < 6; i++) {
                double gain = spread(i, axis) / doubt;
                state(i, 0) += gain * miss;
                for (int j = 0; j < 6; j++) spread(i, j) -= gain * link[j];
            }
            surprise += miss * miss / doubt;
        }
    }
    return surprise;
}

extern "C" double riccati_backward(Matrix<1, 4> *gains, const Matrix<4, 4> *dynamics,
                                   const Matrix<4, 1> &input, int horizon, double effort) {
    Matrix<4, 4> cost{};
    for (int t = horizon - 1; t >= 0; t--) {
        Matrix<1, 4> reach = input.transposed() * cost;
        double curvature = effort + (reach * input)(0, 0);
        gains[t] = reach * dynamics[t];
        for (double &gain : gains[t].cells) gain /= curvature;
        Matrix<4, 4> closed = dynamics[t];
        for (int r = 0; r < 4; r++)
            for (int c = 0; c < 4; c++) closed(r, c) -= input(r, 0) * gains[t](0, c);
        cost = closed.transposed() * cost * closed;
        for (int r = 0; r < 4; r++)
            for (int c = 0; c < 4; c++)
                cost(r, c) += (r == c) + effort * gains[t](0, r) * gains[t](0, c);
    }
    return cost(0, 0);
}

extern "C" double plan_inputs(float *plan, float *probe, float *slope, const float *hessian,
                              const float *linear, int n, int passes, float step, float limit) {
    for (int i = 0; i < n; i++) plan[i] = probe[i] = 0;
    for (int pass = 0; pass < passes; pass++) {
        for (int i = 0; i < n; i++) {
            slope[i] = linear[i];
            for (int j = 0; j < n; j++) slope[i] += hessian[i * n + j] * probe[j];
        }
        for (int i = 0; i < n; i++) {
            float moved = clamp(probe[i] - step * slope[i], limit);
            probe[i] = moved + 0.6f * (moved - plan[i]);
            plan[i] = moved;
        }
    }
    return plan[0];
}

extern "C" double identify_recursively(double *model, double *spread, int n, const double *input,
                                       const double *output, int samples, double forgetting) {
    std::array<double, 32> direction;
    double squares = 0;
    for (int i = 0; i < n * n; i++) spread[i] = i % (n + 1) ? 0 : 100;
    for (int i = 0; i < n; i++) model[i] = 0;
    for (int t = 0; t < samples; t++, input++) {
        double error = output[t], scale = forgetting;
        for (int i = 0; i < n; i++) {
            direction[i] = 0;
            for (int j = 0; j < n; j++) direction[i] += spread[i * n + j] * input[j];
            scale += input[i] * direction[i];
            error -= model[i] * input[i];
        }
        for (int i = 0; i < n; i++) {
            double gain = direction[i] / scale;
            model[i] += gain * error;
            for (int j = 0; j < n; j++)
                spread[i * n + j] = (spread[i * n + j] - gain * direction[j]) / forgetting;
        }
        squares += error * error;
    }
    return squares;
}

extern "C" float fuse_attitude(const std::array<float, 3> *gyro,
                               const std::array<float, 3> *gravity, int samples, float step,
                               float trust) {
    float w = 1, x = 0, y = 0, z = 0;
    for (int t = 0; t < samples; t++) {
        auto [ax, ay, az] = gravity[t];
        auto [gx, gy, gz] = gyro[t];
        float pull = trust / std::sqrt(ax * ax + ay * ay + az * az);
        float ux = 2 * (x * z - w * y), uy = 2 * (w * x + y * z), uz = 1 - 2 * (x * x + y * y);
        gx = step / 2 * (gx + pull * (ay * uz - az * uy));
        gy = step / 2 * (gy + pull * (az * ux - ax * uz));
        gz = step / 2 * (gz + pull * (ax * uy - ay * ux));
        float nw = w - x * gx - y * gy - z * gz, nx = x + w * gx + y * gz - z * gy;
        float ny = y + w * gy - x * gz + z * gx, nz = z + w * gz + x * gy - y * gx;
        float norm = 1 / std::sqrt(nw * nw + nx * nx + ny * ny + nz * nz);
        w = nw * norm, x = nx * norm, y = ny * norm, z = nz * norm;
    }
    return w;
}

extern "C" long run_servos(int16_t *drive, Servo *servos, int axes, const int16_t *wanted,
                           const int16_t *measured, int ticks) {
    long saturated = 0;
    for (int t = 0; t < ticks; t++)
        for (int a = 0; a < axes; a++) {
            Servo &s = servos[a];
            int at = t * axes + a, error = wanted[at] - measured[at];
            int speed = measured[at] - s.last;
            int raw = (s.proportional * error + s.sum - s.derivative * speed) >> 8;
            drive[at] = clamp(raw, 4095);
            s.last = measured[at];
            if (drive[at] == raw) s.sum = clamp(s.sum + s.integral * error, 1 << 19);
            else saturated++;
        }
    return saturated;
}

SETUP int main(void) {
    using Triple = std::array<float, 3>;
    const int horizon = 400, inputs = 40, samples = 2000;
    const int axes = 6, ticks = 10000;
    Matrix<6, 6> motion{};
    for (int i = 0; i < 6; i++) motion(i, i) = 1, motion(i % 3, i % 3 + 3) = 0.1;
    auto *dynamics = (Matrix<4, 4> *)random_doubles(16 * horizon);
    auto *gains = (Matrix<1, 4> *)NEW(double, 4 * horizon);
    for (int t = 0; t < horizon; t++)
        for (int i = 0; i < 16; i++)
            dynamics[t].cells[i] = 0.05 * dynamics[t].cells[i] + (i % 5 ? 0 : 0.92);
    Matrix<4, 1> input{{0, 0.1, 0, 0.2}};
    double *signal = random_doubles(3000), *model = NEW(double, 110);
    float *hessian = NEW(float, inputs * inputs), *linear = random_floats(inputs);
    float *plan = NEW(float, 3 * inputs);
    for (int i = 0; i < inputs * inputs; i++)
        hessian[i] = 1.0f / (1 + abs(i / inputs - i % inputs));
    Triple *gyro = NEW(Triple, samples), *gravity = NEW(Triple, samples);
    for (int t = 0; t < samples; t++)
        for (int k = 0; k < 3; k++)
            gyro[t][k] = uniform() - 0.5, gravity[t][k] = uniform() - 0.5 + (k == 2 ? 9.8 : 0);
    int16_t *wanted = NEW(int16_t, axes * ticks), *measured = NEW(int16_t, axes * ticks);
    int16_t *drive = NEW(int16_t, axes * ticks);
    for (int i = axes; i < axes * ticks; i++) {
        wanted[i] = below(150) ? wanted[i - axes] : below(8000) - 4000;
        measured[i] = measured[i - axes] + (wanted[i] - measured[i - axes]) / 12 + below(21) - 10;
    }
    Servo servos[axes];
    for (Servo &s : servos) s = {900, 12, 300, 0, 0};
    EACH_ROUND {
        RUN(49, track_target, motion, signal, 500, 0.01, 0.1);
        RUN(190, riccati_backward, gains, dynamics, input, horizon, 0.5);
        RUN(130, plan_inputs, plan, plan + inputs, plan + 2 * inputs, hessian, linear, inputs, 50,
            0.1f, 0.4f);
        RUN(79, identify_recursively, model, model + 10, 10, signal, signal + 1000, 500, 0.99);
        RUN(85, fuse_attitude, gyro, gravity, samples, 0.005f, 2);
        RUN(23, run_servos, drive, servos, axes, wanted, measured, ticks);
    }
}
