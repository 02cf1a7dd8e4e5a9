// Arithmetic behind templates and the standard library's overloads.
#include <cmath>
#include <complex>
#include <cstdio>
#include <numeric>
#include <vector>

template <class Number> static Number horner(const std::vector<Number> &terms, Number at) {
    Number sum = 0;
    for (Number term : terms) sum = std::fma(sum, at, term);
    return sum;
}

template <class Number> static void show(int count) {
    std::vector<Number> terms(count);
    for (int i = 0; i < count; i++) terms[i] = std::exp(Number(i) / -7) + std::pow(Number(i), 3) / 1000;
    std::complex<Number> turn(terms[1], terms[2]), product = 1;
    for (Number term : terms) product = product * turn / std::abs(turn) + term;
    Number dot = std::inner_product(terms.begin(), terms.end(), terms.rbegin(), Number(0));
    std::printf("%a %a %a\n", double(horner(terms, Number(0.9))), double(product.real()), double(dot));
}

int main(int argc, char **) {
    show<float>(100 + argc);
    show<double>(100 + argc);
}
