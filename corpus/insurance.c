/* Reserves, premiums and the chance of large losses. */
#include "corpus.h"
#include <math.h>

enum { AGES = 121, YEARS = 20, FACTORS = 6, LEVELS = 16, GRADES = 8, CURVE = 16 };

typedef struct { int age, months, smoker; double benefit, premium, expense; } Policy;
typedef struct { double attachment, limit, yearly_limit, share; } Layer;
typedef struct { float x, y, value, deductible, limit; int construction; } Building;
typedef struct { float x, y, radius, peak_wind; } Storm;
typedef struct { int sector, grade; float loading, own_loading, worth[GRADES]; } Loan;

void project_reserves(double *reserves, const Policy *policies, int count,
                      const double (*mortality)[AGES], const double *lapse,
                      const double *discount) {
    for (int p = 0; p < count; p++) {
        const Policy *policy = policies + p;
        double in_force = 1, expense = policy->expense, value = 0;
        for (int month = 0; month < policy->months; month++) {
            int year = month / 12;
            double deaths = in_force * mortality[policy->smoker][policy->age + year] / 12;
            double outgo = deaths * policy->benefit + in_force * expense;
            if (month % 12 == 0) {
                outgo -= in_force * policy->premium;
                expense *= 1.025;
            }
            value += outgo * discount[month];
            in_force = (in_force - deaths) * (1 - lapse[MIN(year, 9)] / 12);
        }
        reserves[p] = value;
    }
}

void aggregate_claims(double *total, int points, const double *severity, int largest, double a,
                      double b, double no_claims) {
    total[0] = no_claims;
    for (int amount = 1; amount < points; amount++) {
        double sum = 0;
        for (int claim = 1; claim <= MIN(amount, largest); claim++)
            sum += (a + b * claim / amount) * severity[claim] * total[amount - claim];
        total[amount] = sum / (1 - a * severity[0]);
    }
}

void bootstrap_triangles(double *reserves, int trials, const double (*fitted)[YEARS],
                         const double *residuals, const int *picks) {
    for (int trial = 0; trial < trials; trial++) {
        double paid[YEARS][YEARS], growth = 1, reserve = 0;
        for (int origin = 0; origin < YEARS; origin++) {
            double so_far = 0;
            for (int lag = 0; lag < YEARS - origin; lag++) {
                so_far += fitted[origin][lag] + residuals[*picks++] * sqrt(fitted[origin][lag]);
                paid[origin][lag] = so_far;
            }
        }
        for (int lag = YEARS - 2; lag >= 0; lag--) {
            double earlier = 0, later = 0;
            for (int origin = 0; origin < YEARS - 1 - lag; origin++) {
                earlier += paid[origin][lag];
                later += paid[origin][lag + 1];
            }
            growth *= later / earlier;
            reserve += paid[YEARS - 1 - lag][lag] * (growth - 1);
        }
        reserves[trial] = reserve;
    }
}

void cede_to_layers(double *ceded, const double *losses, const int *year_start, int years,
                    const Layer *layers, int count) {
    for (int year = 0; year < years; year++) {
        ceded[year] = 0;
        for (const Layer *layer = layers; layer < layers + count; layer++) {
            double recovered = 0;
            for (int event = year_start[year]; event < year_start[year + 1]; event++) {
                double excess = losses[event] - layer->attachment;
                if (excess > 0) recovered += MIN(excess, layer->limit);
            }
            ceded[year] += layer->share * MIN(recovered, layer->yearly_limit);
        }
    }
}

void storm_losses(float *losses, const Storm *storms, int events, const Building *buildings,
                  int count, const float (*damage)[CURVE]) {
    for (int e = 0; e < events; e++) {
        float loss = 0;
        for (const Building *b = buildings; b < buildings + count; b++) {
            float dx = b->x - storms[e].x, dy = b->y - storms[e].y;
            float out = sqrtf(dx * dx + dy * dy) / storms[e].radius;
            float wind = storms[e].peak_wind * 2 * out / (1 + out * out);
            if (wind < 20) continue;
            float place = (wind - 20) / 4;
            int step = MIN((int)place, CURVE - 2);
            const float *curve = damage[b->construction] + step;
            float repair = b->value * (curve[0] + (place - step) * (curve[1] - curve[0]));
            loss += MIN(MAX(repair - b->deductible, 0), b->limit);
        }
        losses[e] = loss;
    }
}

void revalue_loans(double *worth, int scenarios, const Loan *loans, int count,
                   const float *sector_shocks, int sectors, const float *own_shocks,
                   const float (*thresholds)[GRADES]) {
    for (int s = 0; s < scenarios; s++, sector_shocks += sectors, own_shocks += count) {
        double sum = 0;
        for (int i = 0; i < count; i++) {
            const Loan *loan = loans + i;
            float assets =
                loan->loading * sector_shocks[loan->sector] + loan->own_loading * own_shocks[i];
            int grade = 0;
            while (grade < GRADES - 1 && assets < thresholds[loan->grade][grade]) grade++;
            sum += loan->worth[grade];
        }
        worth[s] = sum;
    }
}

void expected_claims_by_level(double *restrict expected, const uint8_t *levels,
                              const float *exposure, int policies, const double *relativity) {
    for (int i = 0; i < FACTORS * LEVELS; i++) expected[i] = 0;
    for (int p = 0; p < policies; p++, levels += FACTORS) {
        double rate = exposure[p];
        for (int f = 0; f < FACTORS; f++) rate *= relativity[f * LEVELS + levels[f]];
        for (int f = 0; f < FACTORS; f++) expected[f * LEVELS + levels[f]] += rate;
    }
}

GENERATOR(double, heavy_losses, 1 / (0.002 + uniform()))
GENERATOR(double, decaying, i ? values[i - 1] * ratio : first, double first, double ratio)
GENERATOR(float, random_shocks, (below(1000) + below(1000) + below(1000) - 1499) * 0.002)

SETUP static Policy *random_policies(int count) {
    Policy *policies = NEW(Policy, count);
    for (Policy *p = policies; p < policies + count; p++) {
        p->age = 25 + below(40);
        p->months = 12 + below(348);
        p->smoker = !below(5);
        p->benefit = 50000 * (1 + below(10));
        p->premium = p->benefit * 0.002;
        p->expense = 5;
    }
    return policies;
}

SETUP static Building *random_buildings(int count) {
    Building *buildings = NEW(Building, count);
    for (int i = 0; i < count; i++) {
        float x = 400 * uniform(), y = 400 * uniform(), value = 100 + below(900);
        buildings[i] = (Building){x, y, value, 0.02f * value, 0.8f * value, below(4)};
    }
    return buildings;
}

SETUP static Loan *random_loans(int count, int sectors) {
    Loan *loans = NEW(Loan, count);
    for (Loan *loan = loans; loan < loans + count; loan++) {
        loan->sector = below(sectors);
        loan->grade = below(GRADES - 1);
        loan->loading = 0.3 + 0.3 * uniform();
        loan->own_loading = sqrtf(1 - loan->loading * loan->loading);
        for (int g = 0, size = 1 + below(100); g < GRADES; g++) loan->worth[g] = size * (20 - g);
    }
    return loans;
}

SETUP int main(void) {
    static double mortality[2][AGES], fitted[YEARS][YEARS];
    static float damage[4][CURVE], thresholds[GRADES][GRADES];
    for (int age = 0; age < AGES; age++)
        mortality[1][age] = 2 * (mortality[0][age] = 3e-5 * exp(0.08 * age));
    for (int i = 0; i < YEARS * YEARS; i++)
        fitted[i / YEARS][i % YEARS] = (900 + below(200)) * pow(0.75, i % YEARS);
    for (int i = 0; i < 4 * CURVE; i++)
        damage[i / CURVE][i % CURVE] = (1 + i / CURVE) * (i % CURVE) * (i % CURVE) * 0.001f;
    for (int from = 0; from < GRADES; from++)
        for (int to = 0; to < GRADES; to++)
            thresholds[from][to] = (to < from ? 1.1f : -1.6f) + 0.5f * (from - to);
    int years = 3000, *year_start = rising_ints(years + 1, 12), *picks = random_ints(42000, 210);
    double *losses = heavy_losses(year_start[years]), *out = NEW(double, years);
    double *lapse = decaying(10, 0.1, 0.85), *discount = decaying(360, 1, 0.997);
    double *severity = decaying(201, 0.03, 0.97), *residuals = random_doubles(210);
    Layer layers[] = {{2, 3, 9, 0.5}, {5, 5, 15, 0.8}, {10, 40, 80, 0.9}, {50, 200, 200, 1}};
    Storm storms[40];
    for (int e = 0; e < 40; e++) {
        float x = 400 * uniform(), y = 400 * uniform(), radius = 20 + below(40);
        storms[e] = (Storm){x, y, radius, 35 + below(35)};
    }
    Policy *policies = random_policies(400);
    Building *buildings = random_buildings(2000);
    Loan *loans = random_loans(1000, 12);
    float *shocks = random_shocks(41000), *exposure = random_floats(12000), *event = NEW(float, 40);
    uint8_t *levels = random_bytes(12000 * FACTORS, LEVELS);
    EACH_ROUND {
        FILL(8, out, 400, project_reserves, out, policies, 400, mortality, lapse, discount);
        FILL(17, out, 1000, aggregate_claims, out, 1000, severity, 200, 0.5, 3.5, 0.0044);
        FILL(35, out, 200, bootstrap_triangles, out, 200, fitted, residuals, picks);
        FILL(17, out, years, cede_to_layers, out, losses, year_start, years, layers, 4);
        FILL(2, event, 40, storm_losses, event, storms, 40, buildings, 2000, damage);
        FILL(19, out, 40, revalue_loans, out, 40, loans, 1000, shocks + 40000, 12, shocks,
             thresholds);
        FILL(120, out, FACTORS * LEVELS, expected_claims_by_level, out, levels, exposure, 12000,
             residuals);
    }
}
