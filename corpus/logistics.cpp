// Delivery rounds, journeys by public transport and timetables.
#include "corpus.h"
#include <algorithm>
#include <array>

constexpr int stops = 320, periods = 32, never = 1 << 29;

struct Network {
    std::array<std::array<int, stops>, stops> minutes;
    int operator()(int from, int to) const { return minutes[from][to]; }
};
struct Customer { int opens, closes, service; };
struct Visit { int stop, leaves, latest; };
struct Connection { int from, to, departs, arrives, trip; };
struct Clash { int exam, students; };
struct Operation { int machine, duration; };

extern "C" long find_best_reversal(const Network &travel, const int *tour, int count) {
    int best_gain = 0, best_start = 0, best_end = 0;
    for (int i = 0; i + 3 < count; i++) {
        int a = tour[i], b = tour[i + 1];
        for (int j = i + 2; j + 1 < count; j++) {
            int c = tour[j], d = tour[j + 1];
            int gain = travel(a, b) + travel(c, d) - travel(a, c) - travel(b, d);
            if (gain > best_gain) {
                best_gain = gain;
                best_start = i;
                best_end = j;
            }
        }
    }
    return (long(best_gain) * count + best_start) * count + best_end;
}

extern "C" long sum_insertion_regrets(const Network &travel, const Customer *customers,
                                      const Visit *plan, int visits) {
    long regret = 0;
    for (int stop = 1; stop < stops; stop++) {
        const Customer &customer = customers[stop];
        int best = 1000, second = 1000;
        for (int i = 0; i + 1 < visits; i++) {
            const Visit &before = plan[i], &after = plan[i + 1];
            int there = travel(before.stop, stop), onward = travel(stop, after.stop);
            int begins = std::max(before.leaves + there, customer.opens);
            if (begins > customer.closes) continue;
            if (begins + customer.service + onward > after.latest) continue;
            int detour = there + onward - travel(before.stop, after.stop);
            if (detour < best) std::swap(detour, best);
            second = std::min(second, detour);
        }
        regret += second - best;
    }
    return regret;
}

extern "C" long send_ant(const Network &travel, const float *scent, const float *dice) {
    std::array<bool, stops> visited{};
    std::array<float, stops> appeal;
    long length = 0;
    for (int step = 1, at = 0; step < stops; step++) {
        visited[at] = true;
        float total = 0;
        for (int to = 0; to < stops; to++) {
            float nearness = 1.0f / (travel(at, to) + 1);
            total += appeal[to] = visited[to] ? 0 : scent[at * stops + to] * nearness * nearness;
        }
        int next = 0;
        for (float left = dice[step] * total; next < stops - 1; next++)
            if ((left -= appeal[next]) < 0) break;
        length += travel(at, next);
        at = next;
    }
    return length;
}

extern "C" long scan_connections(const Connection *timetable, int count, int *earliest,
                                 int stations, bool *boarded, int trips) {
    std::fill_n(earliest, stations, never);
    std::fill_n(boarded, trips, false);
    earliest[timetable[0].from] = 0;
    long improvements = 0;
    for (const Connection *c = timetable; c != timetable + count; ++c) {
        if (!boarded[c->trip] && earliest[c->from] + 2 > c->departs) continue;
        boarded[c->trip] = true;
        if (c->arrives < earliest[c->to]) {
            earliest[c->to] = c->arrives;
            improvements += c->arrives;
        }
    }
    return improvements;
}

extern "C" long penalise_close_exams(const int *period, const Clash *clashes, const int *first,
                                     int exams) {
    long penalty = 0;
    for (int exam = 0; exam < exams; exam++)
        for (int k = first[exam]; k < first[exam + 1]; k++) {
            int gap = abs(period[exam] - period[clashes[k].exam]);
            if (gap == 0) penalty += 1000 * clashes[k].students;
            else if (gap <= 5) penalty += clashes[k].students << (5 - gap);
        }
    return penalty;
}

extern "C" long sum_makespans(const Operation *operations, const uint8_t *order, int schedules) {
    constexpr int jobs = 20, machines = 15;
    long sum = 0;
    for (int s = 0; s < schedules; s++) {
        std::array<int, jobs> next_step{}, job_ready{};
        std::array<int, machines> machine_ready{};
        for (int i = 0; i < jobs * machines; i++) {
            int job = *order++;
            const Operation &step = operations[job * machines + next_step[job]++];
            int ends = std::max(job_ready[job], machine_ready[step.machine]) + step.duration;
            job_ready[job] = machine_ready[step.machine] = ends;
        }
        sum += *std::max_element(job_ready.begin(), job_ready.end());
    }
    return sum;
}

template <class T> SETUP static T *shuffled_rows(int rows, int length, int kinds) {
    T *items = NEW(T, rows * length);
    for (T *row = items; row < items + rows * length; row += length)
        for (int i = 0; i < length; i++) {
            row[i] = i % kinds;
            std::swap(row[i], row[below(i + 1)]);
        }
    return items;
}

SETUP int main(void) {
    Network &travel = *NEW(Network, 1);
    int *x = random_ints(stops, 40), *y = random_ints(stops, 40);
    float *scent = NEW(float, stops * stops), *dice = random_floats(stops);
    Customer *customers = NEW(Customer, stops);
    Visit *plan = NEW(Visit, stops);
    int *tour = shuffled_rows<int>(1, stops, stops);
    for (int a = 0; a < stops; a++) {
        for (int b = 0; b < stops; b++) {
            travel.minutes[a][b] = abs(x[a] - x[b]) + abs(y[a] - y[b]);
            scent[a * stops + b] = 0.1f + dice[a] * dice[b];
        }
        int opens = below(400), leaves = a % 12 * 45 + below(20);
        customers[a] = {opens, opens + 60 + below(180), 10};
        plan[a] = {tour[a], leaves, leaves + below(90)};
    }
    int connections = 60000, stations = 8000, trips = 3000, exams = 800;
    Connection *timetable = NEW(Connection, connections);
    int *where = random_ints(trips, stations), *earliest = NEW(int, stations);
    for (int i = 0; i < connections; i++) {
        int trip = i ? below(trips) : 0, to = below(stations), departs = 300 + i / 600;
        timetable[i] = {where[trip], to, departs, departs + 1 + i % 4, trip};
        where[trip] = to;
    }
    bool *boarded = NEW(bool, trips);
    int *period = random_ints(exams, periods), *first = rising_ints(exams + 1, 160);
    Clash *clashes = NEW(Clash, first[exams]);
    for (int k = 0; k < first[exams]; k++) clashes[k] = {below(exams), 1 + k % 13};
    Operation operations[300];
    int *routes = shuffled_rows<int>(20, 15, 15);
    for (int i = 0; i < 300; i++) operations[i] = {routes[i], 1 + below(99)};
    uint8_t *orders = shuffled_rows<uint8_t>(60, 300, 20);
    EACH_ROUND {
        RUN(69, find_best_reversal, travel, tour, stops);
        RUN(12, sum_insertion_regrets, travel, customers, plan, stops);
        RUN(29, send_ant, travel, scent, dice);
        RUN(50, scan_connections, timetable, connections, earliest, stations, boarded, trips);
        RUN(14, penalise_close_exams, period, clashes, first, exams);
        RUN(110, sum_makespans, operations, orders, 60);
    }
}
