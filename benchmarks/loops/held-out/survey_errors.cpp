// Computes each survey question's weighted mean and its standard error from replicate weights.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Household {
    std::vector<double> answers;
    std::vector<double> weights; // The full-sample weight, then one for each replicate.
};

struct Estimate {
    double mean;
    double error;
};

std::vector<Estimate> estimate(const std::vector<Household> &sample)
{
    const std::size_t questions = sample.front().answers.size();
    const std::size_t weightings = sample.front().weights.size();
    std::vector<std::vector<double>> means(weightings, std::vector<double>(questions, 0.0));

    for (std::size_t w = 0; w < weightings; ++w) {
        double population = 0.0;
        for (const Household &household : sample) {
            population += household.weights[w];
            for (std::size_t q = 0; q < questions; ++q)
                means[w][q] += household.weights[w] * household.answers[q];
        }
        for (double &mean : means[w])
            mean /= population;
    }

    std::vector<Estimate> result(questions);
    for (std::size_t q = 0; q < questions; ++q) {
        double spread = 0.0;
        for (std::size_t w = 1; w < weightings; ++w) {
            const double gap = means[w][q] - means[0][q];
            spread += gap * gap;
        }
        result[q] = {means[0][q], std::sqrt(spread / (weightings - 1))};
    }
    return result;
}

static double uniform()
{
    static std::uint32_t state = 2011;
    state = state * 1664525u + 1013904223u;
    return (state >> 8) / 16777216.0;
}

static std::uint64_t mix(std::uint64_t hash, double value)
{
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits) * 0x9e3779b97f4a7c15u;
    return hash ^ (hash >> 32);
}

int main(int argc, char **argv)
{
    int size[4] = {};
    for (int i = 0; i < 4; ++i) {
        if (argc != 5 || (size[i] = std::atoi(argv[i + 1])) < 1) {
            std::fprintf(stderr, "usage: %s households questions replicates waves\n", argv[0]);
            return 2;
        }
    }
    const auto [households, questions, replicates, waves] = size;

    std::vector<Household> sample(households);
    for (Household &household : sample) {
        household.answers.resize(questions);
        household.weights.resize(replicates + 1);
        for (double &answer : household.answers)
            answer = 1.0 + 9.0 * uniform();
        for (double &weight : household.weights)
            weight = 50.0 + 100.0 * uniform();
    }

    std::uint64_t hash = 1;
    for (int wave = 0; wave < waves; ++wave) {
        for (const Estimate &e : estimate(sample))
            hash = mix(mix(hash, e.mean), e.error);
        // One household is interviewed again before the next wave.
        for (double &answer : sample[wave % households].answers)
            answer = 1.0 + 9.0 * uniform();
    }
    std::printf("%016llx\n", (unsigned long long)hash);
}
