// Computes the most likely sequence of appliance states behind a home's power meter readings.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

template <typename T>
using Table = std::vector<std::vector<T>>;

// Costs are negative log probabilities.
struct Model {
    Table<float> switchCost;  // Indexed by old state, then new state.
    Table<float> readingCost; // Indexed by state, then power level.
};

struct Decoding {
    std::vector<int> path;
    std::vector<float> finalCost;
};

Decoding decode(const Model &model, const std::vector<int> &readings)
{
    const int states = model.switchCost.size();
    const int minutes = readings.size();
    std::vector<float> cost(states), next(states);
    Table<int> cameFrom(minutes, std::vector<int>(states));

    for (int s = 0; s < states; s++)
        cost[s] = model.readingCost[s][readings[0]];

    for (int t = 1; t < minutes; t++) {
        for (int to = 0; to < states; to++) {
            float cheapest = cost[0] + model.switchCost[0][to];
            int origin = 0;
            for (int from = 1; from < states; from++) {
                float candidate = cost[from] + model.switchCost[from][to];
                if (candidate < cheapest) {
                    cheapest = candidate;
                    origin = from;
                }
            }
            next[to] = cheapest + model.readingCost[to][readings[t]];
            cameFrom[t][to] = origin;
        }
        cost.swap(next);
    }

    std::vector<int> path(minutes);
    path.back() = std::min_element(cost.begin(), cost.end()) - cost.begin();
    for (int t = minutes - 1; t > 0; t--)
        path[t - 1] = cameFrom[t][path[t]];
    return {path, cost};
}

static std::uint32_t random16()
{
    static std::uint32_t state = 230;
    state = state * 1664525u + 1013904223u;
    return state >> 16;
}

static Table<float> randomCosts(int rows, int cols)
{
    Table<float> table(rows, std::vector<float>(cols));
    for (auto &row : table)
        for (float &cost : row)
            cost = 0.5f + random16() * 0.00015f;
    return table;
}

int main(int argc, char **argv)
{
    const int states = argc == 3 ? std::atoi(argv[1]) : 0;
    const int minutes = argc == 3 ? std::atoi(argv[2]) : 0;
    if (states < 1 || minutes < 1) {
        std::fprintf(stderr, "usage: %s states minutes\n", argv[0]);
        return 2;
    }

    const int levels = 50;
    const Model model{randomCosts(states, states), randomCosts(states, levels)};
    std::vector<int> readings(minutes);
    for (int &level : readings)
        level = random16() % levels;

    const Decoding result = decode(model, readings);

    std::uint64_t hash = 1;
    for (int state : result.path)
        hash = (hash ^ std::uint32_t(state)) * 0x100000001b3u;
    for (float cost : result.finalCost) {
        std::uint32_t bits;
        std::memcpy(&bits, &cost, sizeof bits);
        hash = (hash ^ bits) * 0x100000001b3u;
    }
    std::printf("%016llx\n", (unsigned long long)hash);
}
