/* Simulated drivers, households and contagion. */
#include "corpus.h"
#include <math.h>

enum { TOP_SPEED = 5 };
enum { SUSCEPTIBLE, EXPOSED, INFECTIOUS, RECOVERED };

typedef struct { double position, speed, desired, headway, length; } Car;
typedef struct { uint8_t state, days, age; float caution; } Person;
typedef struct { double free_time, capacity, flow, target; } Road;

static inline uint32_t draw(uint32_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 17;
    return *seed ^= *seed << 5;
}

long drive_round_ring(int *position, uint8_t *speed, int cars, int length, int steps,
                      uint32_t *seed) {
    long travelled = 0;
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < cars; i++) {
            int gap = position[i + 1 < cars ? i + 1 : 0] - position[i] - 1;
            if (gap < 0) gap += length;
            int v = MIN(MIN(speed[i] + 1, TOP_SPEED), gap);
            if (v > 0 && draw(seed) % 100 < 25) v--;
            speed[i] = v;
        }
        for (int i = 0; i < cars; i++) {
            position[i] = (position[i] + speed[i]) % length;
            travelled += speed[i];
        }
    }
    return travelled;
}

void follow_leaders(Car *next, const Car *cars, const int *leader, int count, double step) {
    const double thrust = 1.4, braking = 2, standstill_gap = 2;
    for (int i = 0; i < count; i++) {
        Car car = cars[i];
        double ratio = car.speed / car.desired, urge = 1 - ratio * ratio * ratio * ratio;
        if (leader[i] >= 0) {
            const Car *ahead = &cars[leader[i]];
            double gap = ahead->position - ahead->length - car.position;
            double closing = (car.speed - ahead->speed) / (2 * sqrt(thrust * braking));
            double wanted = standstill_gap + MAX(0, car.speed * (car.headway + closing));
            urge -= wanted * wanted / (gap * gap);
        }
        double speed = MAX(0, car.speed + thrust * urge * step);
        car.position += 0.5 * (car.speed + speed) * step;
        car.speed = speed;
        next[i] = car;
    }
}

void transmit_between_cells(float *load, float *flow, const float *capacity, const float *ramp,
                            int cells, int steps) {
    const float jam = 40, wave = 0.35f;
    for (int i = 0; i < cells; i++) load[i] = 8;
    for (int step = 0; step < steps; step++) {
        flow[0] = MIN(capacity[0], wave * (jam - load[0]));
        for (int i = 1; i < cells; i++)
            flow[i] = MIN(MIN(load[i - 1], capacity[i]), wave * (jam - load[i]));
        flow[cells] = load[cells - 1];
        for (int i = 0; i < cells; i++)
            load[i] += flow[i] - flow[i + 1] + MIN(ramp[i], wave * (jam - load[i]));
    }
}

double search_equilibrium_step(const Road *roads, int count) {
    double low = 0, high = 1;
    while (high - low > 1e-5) {
        double share = (low + high) / 2, slope = 0;
        for (const Road *r = roads; r < roads + count; r++) {
            double change = r->target - r->flow, use = (r->flow + share * change) / r->capacity;
            slope += change * r->free_time * (1 + 0.15 * use * use * use * use);
        }
        if (slope > 0) high = share;
        else low = share;
    }
    return high;
}

int spread_infection(Person *next, const Person *people, int count, const int *first,
                     const uint16_t *contacts, uint32_t *seed) {
    int infected = 0;
    for (int i = 0; i < count; i++) {
        Person p = people[i];
        if (p.state == SUSCEPTIBLE) {
            float escape = 1;
            for (int k = first[i]; k < first[i + 1]; k++)
                if (people[contacts[k]].state == INFECTIOUS)
                    escape *= 1 - 0.1f * (1 - p.caution) * (1 - people[contacts[k]].caution);
            if (escape < 1 && draw(seed) * 0x1p-32f > escape) {
                p.state = EXPOSED;
                p.days = 3;
                infected++;
            }
        } else if (p.state != RECOVERED && --p.days == 0) {
            p.state++;
            p.days = p.age > 60 ? 10 : 6;
        }
        next[i] = p;
    }
    return infected;
}

int list_unhappy_households(int *movers, const uint8_t *group, int side, float wanted_share) {
    int count = 0;
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            int own = group[y * side + x], alike = 0, neighbours = 0;
            if (!own) continue;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) {
                    int other = group[(y + dy + side) % side * side + (x + dx + side) % side];
                    if (!other || (!dx && !dy)) continue;
                    neighbours++;
                    alike += other == own;
                }
            if (alike < wanted_share * neighbours) movers[count++] = y * side + x;
        }
    return count;
}

SETUP int main(void) {
    int n = 4000, *position = rising_ints(n, 12), *leader = NEW(int, n);
    int length = position[n - 1] + 5;
    uint32_t seed = 1;
    uint8_t *speed = random_bytes(n, TOP_SPEED), *group = NEW(uint8_t, 128 * 128);
    Car *cars = NEW(Car, n), *moved = NEW(Car, n);
    Road *roads = NEW(Road, n);
    float *capacity = random_floats(n), *ramp = NEW(float, n), *load = NEW(float, 2 * n);
    for (int i = 0; i < n; i++) {
        cars[i] = (Car){position[i] * 7.5, 8 + 12 * uniform(), 25 + i % 9, 1.4, 4.5};
        leader[i] = i + 1 < n && below(15) ? i + 1 : -1;
        roads[i] = (Road){1 + i % 7, 900 * (1 + i % 3), below(2500)};
        roads[i].target = roads[i].flow > 1250 ? below(900) : below(4000);
        capacity[i] = 8 + 3 * capacity[i];
        ramp[i] = i % 16 ? 0 : 1.5f;
    }
    int town = 12000, *first = rising_ints(town + 1, 16), *movers = NEW(int, 128 * 128);
    Person *people = NEW(Person, town), *tomorrow = NEW(Person, town);
    uint16_t *contacts = NEW(uint16_t, first[town]);
    for (int i = 0; i < town; i++) {
        int state = below(3) ? SUSCEPTIBLE : EXPOSED + below(3);
        people[i] = (Person){state, 1 + i % 5, i % 90, i % 7 * 0.1f};
        for (int k = first[i]; k < first[i + 1]; k++)
            contacts[k] = (i + below(k % 4 ? 99 : town)) % town;
    }
    for (int i = 0; i < 128 * 128; i++) group[i] = below(10) ? 1 + below(2) : 0;
    EACH_ROUND {
        RUN(12, drive_round_ring, position, speed, n, length, 16, &seed);
        FILL(220, (double *)moved, 5 * n, follow_leaders, moved, cars, leader, n, 0.5);
        FILL(160, load, 500, transmit_between_cells, load, load + n, capacity, ramp, 500, 120);
        RUN(41, search_equilibrium_step, roads, n);
        RUN(18, spread_infection, tomorrow, people, town, first, contacts, &seed);
        RUN(13, list_unhappy_households, movers, group, 128, 0.4f);
    }
}
