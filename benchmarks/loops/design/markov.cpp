// Advances a Markov chain's distribution, with a small matrix class.
#include <vector>
#include "data.h"

template <typename T>
class Matrix {
public:
    Matrix(std::size_t rows, std::size_t cols) : rows_(rows), cols_(cols), cells_(rows * cols) {}
    std::size_t rows() const { return rows_; }
    std::size_t cols() const { return cols_; }
    T &operator()(std::size_t row, std::size_t col) { return cells_[row * cols_ + col]; }
    T operator()(std::size_t row, std::size_t col) const { return cells_[row * cols_ + col]; }

private:
    std::size_t rows_, cols_;
    std::vector<T> cells_;
};

template <typename T>
void advance(const Matrix<T> &moves, const Matrix<T> &now, Matrix<T> &next) {
    for (std::size_t to = 0; to < moves.cols(); ++to) {
        T chance = 0;
        for (std::size_t from = 0; from < moves.rows(); ++from)
            chance += now(0, from) * moves(from, to);
        next(0, to) = chance;
    }
}

int main(int argc, char **argv) {
    std::size_t n = atoi(argv[1]);
    Matrix<double> moves(n, n), now(1, n), next(1, n);
    for (std::size_t i = 0; i < n * n; ++i)
        moves(i / n, i % n) = 2 * next_number() / n;
    now(0, 0) = 1;
    for (int step = atoi(argv[argc - 1]); step > 0; --step) {
        advance(moves, now, next);
        std::swap(now, next);
    }
    print_hash(&now(0, 0), sizeof(double) * n);
}
