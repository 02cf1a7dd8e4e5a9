// Computes the Householder QR factorisation of each spectrometer's calibration matrix.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

class Matrix {
public:
    Matrix(int rows, int cols) : rows_(rows), cols_(cols), data_(std::size_t(rows) * cols) {}
    int rows() const { return rows_; }
    int cols() const { return cols_; }
    double &operator()(int r, int c) { return data_[r * cols_ + c]; }
    double operator()(int r, int c) const { return data_[r * cols_ + c]; }
    std::vector<double> &values() { return data_; }

private:
    int rows_, cols_;
    std::vector<double> data_;
};

// Leaves the reflectors on and below the diagonal, R above it, and R's diagonal in `diagonal`.
void factorise(Matrix &spectra, std::vector<double> &diagonal)
{
    for (int band = 0; band < spectra.cols(); ++band) {
        double squares = 0.0;
        for (int s = band; s < spectra.rows(); ++s)
            squares += spectra(s, band) * spectra(s, band);
        const double alpha = -std::copysign(std::sqrt(squares), spectra(band, band));
        spectra(band, band) -= alpha;
        diagonal[band] = alpha;
        const double beta = 1.0 / (alpha * spectra(band, band));

        for (int other = band + 1; other < spectra.cols(); ++other) {
            double dot = 0.0;
            for (int s = band; s < spectra.rows(); ++s)
                dot += spectra(s, band) * spectra(s, other);
            dot *= beta;
            for (int s = band; s < spectra.rows(); ++s)
                spectra(s, other) += dot * spectra(s, band);
        }
    }
}

static std::uint64_t digest(std::uint64_t hash, const std::vector<double> &values)
{
    for (double v : values) {
        std::uint64_t bits;
        std::memcpy(&bits, &v, sizeof bits);
        hash = hash * 33 + (bits ^ (bits >> 29));
    }
    return hash;
}

int main(int argc, char **argv)
{
    const int samples = argc == 4 ? std::atoi(argv[1]) : 0;
    const int bands = argc == 4 ? std::atoi(argv[2]) : 0;
    const int instruments = argc == 4 ? std::atoi(argv[3]) : 0;
    if (bands < 1 || samples < bands || instruments < 1) {
        std::fprintf(stderr, "usage: %s samples bands instruments (samples >= bands)\n", argv[0]);
        return 2;
    }

    Matrix spectra(samples, bands);
    std::vector<double> diagonal(bands);
    std::uint32_t state = 58;
    std::uint64_t hash = 1;
    for (int instrument = 0; instrument < instruments; ++instrument) {
        for (double &absorbance : spectra.values()) {
            state = state * 1664525u + 1013904223u;
            absorbance = 0.05 + (state >> 8) / 16777216.0;
        }
        factorise(spectra, diagonal);
        hash = digest(digest(hash, spectra.values()), diagonal);
    }
    std::printf("%016llx\n", (unsigned long long)hash);
}
