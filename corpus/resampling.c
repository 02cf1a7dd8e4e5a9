/* Scaling, rotating and warping images. */
#include "corpus.h"

enum { WEIGHT_BITS = 14, MOST_TAPS = 16 };

typedef struct { int first, taps; int16_t weights[MOST_TAPS]; } Kernel;

static inline uint8_t descale(int sum) {
    int value = (sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS;
    return value < 0 ? 0 : value > 255 ? 255 : value;
}

void shrink_rgba_rows(uint8_t *out, int out_width, const uint8_t *in, int in_width, int height,
                      const Kernel *kernels) {
    for (int y = 0; y < height; y++, in += 4 * in_width)
        for (const Kernel *k = kernels; k < kernels + out_width; k++) {
            const uint8_t *pixel = in + 4 * k->first;
            int sum[4] = {0};
            for (int t = 0; t < k->taps; t++)
                for (int c = 0; c < 4; c++) sum[c] += pixel[4 * t + c] * k->weights[t];
            for (int c = 0; c < 4; c++) *out++ = descale(sum[c]);
        }
}

void shrink_columns(uint8_t *out, int out_height, const uint8_t *const *rows, int width,
                    const Kernel *kernels) {
    for (int y = 0; y < out_height; y++) {
        const Kernel *k = &kernels[y];
        for (int x = 0; x < width; x++) {
            int sum = 0;
            for (int t = 0; t < k->taps; t++) sum += rows[k->first + t][x] * k->weights[t];
            out[y * width + x] = descale(sum);
        }
    }
}

/* Two channels share each multiplication. */
static inline uint32_t mix_argb(uint32_t a, uint32_t b, uint32_t share) {
    uint32_t even = (a & 0xff00ff) * (256 - share) + (b & 0xff00ff) * share;
    uint32_t odd = (a >> 8 & 0xff00ff) * (256 - share) + (b >> 8 & 0xff00ff) * share;
    return (even >> 8 & 0xff00ff) | (odd & 0xff00ff00);
}

void enlarge_bilinear(uint32_t *out, int width, int height, const uint32_t *in, int stride,
                      int step) {
    for (int y = 0, v = 0; y < height; y++, v += step) {
        const uint32_t *top = in + (v >> 16) * stride, *bottom = top + stride;
        for (int x = 0, u = 0; x < width; x++, u += step) {
            int left = u >> 16, share = u >> 8 & 255;
            *out++ = mix_argb(mix_argb(top[left], top[left + 1], share),
                              mix_argb(bottom[left], bottom[left + 1], share), v >> 8 & 255);
        }
    }
}

static inline double catmull_rom(double a, double b, double c, double d, double t) {
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
}

void warp_bicubic(float *out, int side, const float *in, int width, int height, const double *m) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++, out++) {
            double u = m[0] * x + m[1] * y + m[2], v = m[3] * x + m[4] * y + m[5], rows[4];
            if (u < 1 || v < 1 || u >= width - 2 || v >= height - 2) {
                *out = 0;
                continue;
            }
            int left = (int)u, top = (int)v;
            const float *p = in + (top - 1) * width + left;
            for (int i = 0; i < 4; i++, p += width)
                rows[i] = catmull_rom(p[-1], p[0], p[1], p[2], u - left);
            *out = catmull_rom(rows[0], rows[1], rows[2], rows[3], v - top);
        }
}

void halve_for_pyramid(float *restrict out, const float *restrict in, int width, int height,
                       float *restrict line) {
    for (int y = 2; y + 2 < height; y += 2, out += width / 2) {
        const float *p = in + y * width;
        for (int x = 0; x < width; x++)
            line[x] = p[x - 2 * width] + p[x + 2 * width] + 4 * (p[x - width] + p[x + width]) +
                      6 * p[x];
        for (int x = 1; x < width / 2 - 1; x++)
            out[x] = (line[2 * x - 2] + line[2 * x + 2] + 4 * (line[2 * x - 1] + line[2 * x + 1]) +
                      6 * line[2 * x]) * (1.0f / 256);
    }
}

void undistort_lens(uint8_t *out, const uint8_t *in, int width, int height, float k1, float k2) {
    float centre_x = width * 0.5f, centre_y = height * 0.5f, scale = 1 / (centre_x * centre_x);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            float dx = x - centre_x, dy = y - centre_y, radius = (dx * dx + dy * dy) * scale;
            float stretch = 1 + radius * (k1 + radius * k2);
            int u = (int)((centre_x + dx * stretch) * 32), a = u & 31;
            int v = (int)((centre_y + dy * stretch) * 32), b = v & 31;
            int left = MAX(0, MIN(u >> 5, width - 2)), top = MAX(0, MIN(v >> 5, height - 2));
            const uint8_t *p = in + top * width + left;
            *out++ = ((p[0] * (32 - a) + p[1] * a) * (32 - b) +
                      (p[width] * (32 - a) + p[width + 1] * a) * b + 512) >> 10;
        }
}

void average_to_thumbnail(uint8_t *out, int out_width, int out_height, const uint8_t *rgb,
                          int width, int height) {
    for (int y = 0; y < out_height; y++) {
        int top = y * height / out_height, bottom = (y + 1) * height / out_height;
        for (int x = 0; x < out_width; x++) {
            int left = x * width / out_width, right = (x + 1) * width / out_width;
            unsigned r = 0, g = 0, b = 0, area = (right - left) * (bottom - top);
            for (int v = top; v < bottom; v++)
                for (int u = left; u < right; u++) {
                    const uint8_t *pixel = rgb + 3 * (v * width + u);
                    r += pixel[0], g += pixel[1], b += pixel[2];
                }
            *out++ = r / area, *out++ = g / area, *out++ = b / area;
        }
    }
}

SETUP static Kernel *cubic_kernels(int count, double ratio) {
    Kernel *kernels = NEW(Kernel, count);
    for (int i = 0; i < count; i++) {
        Kernel *k = &kernels[i];
        double centre = (i + 2) * ratio;
        k->first = (int)(i * ratio) + 1;
        k->taps = (int)((i + 4) * ratio) + 1 - k->first;
        for (int t = 0; t < k->taps; t++) {
            double d = __builtin_fabs(k->first + t - centre) / ratio;
            double weight = d < 1 ? catmull_rom(0, 1, 0, 0, d) : catmull_rom(1, 0, 0, 0, d - 1);
            k->weights[t] = weight / ratio * (1 << WEIGHT_BITS);
        }
    }
    return kernels;
}

GENERATOR(float, as_floats, bytes[i] / 255.0f, const uint8_t *bytes)

SETUP int main(void) {
    int width = 480, height = 270, n = width * height;
    uint8_t *image = random_image(n, width), *out = NEW(uint8_t, n);
    const uint8_t **rows = NEW(const uint8_t *, height);
    for (int y = 0; y < height; y++) rows[y] = image + y * width;
    uint32_t *icon = random_words(128 * 128), *large = NEW(uint32_t, 300 * 200);
    float *reals = as_floats(n, image), *result = NEW(float, n / 2), *line = NEW(float, width);
    Kernel *kernels = cubic_kernels(200, 2.3);
    double rotation[] = {0.94, -0.34, 40, 0.34, 0.94, 60};
    EACH_ROUND {
        FILL(25, out, 800 * 64, shrink_rgba_rows, out, 200, image, width, 64, kernels);
        FILL(15, out, width * 110, shrink_columns, out, 110, rows, width, kernels);
        FILL(14, large, 300 * 200, enlarge_bilinear, large, 300, 200, icon, 128, 27000);
        FILL(6, result, 200 * 200, warp_bicubic, result, 200, reals, width, height, rotation);
        FILL(180, result, n / 4, halve_for_pyramid, result, reals, width, height, line);
        FILL(4, out, n, undistort_lens, out, image, width, height, -0.18f, 0.03f);
        FILL(99, out, 3 * 64 * 24, average_to_thumbnail, out, 64, 24, image, 320, 135);
    }
}
