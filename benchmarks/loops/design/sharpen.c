/* Filters a grey photograph with a square kernel, repeating the pixels at its edges. */
#include "data.h"

typedef struct {
    int width, height;
    unsigned char *pixels;
} Image;

void filter(const Image *in, Image *out, const float *kernel, int radius) {
    const int side = 2 * radius + 1;
    for (int y = 0; y < in->height; y++) {
        for (int x = 0; x < in->width; x++) {
            float sum = 0;
            for (int dy = -radius; dy <= radius; dy++) {
                for (int dx = -radius; dx <= radius; dx++) {
                    int sx = x + dx, sy = y + dy;
                    if (sx < 0) sx = 0;
                    if (sx >= in->width) sx = in->width - 1;
                    if (sy < 0) sy = 0;
                    if (sy >= in->height) sy = in->height - 1;
                    sum += in->pixels[sy * in->width + sx] * kernel[(dy + radius) * side + dx + radius];
                }
            }
            out->pixels[y * in->width + x] = sum < 0 ? 0 : sum > 255 ? 255 : (unsigned char)sum;
        }
    }
}

int main(int argc, char **argv) {
    int w = atoi(argv[1]), h = atoi(argv[2]), radius = atoi(argv[3]);
    Image a = {w, h, new_bytes(w * h, 256)}, b = {w, h, new_bytes(w * h, 256)};
    float *kernel = new_floats((2 * radius + 1) * (2 * radius + 1));
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        filter(&a, &b, kernel, radius);
        a.pixels[round] = b.pixels[w];
    }
    print_hash(b.pixels, w * h);
}
