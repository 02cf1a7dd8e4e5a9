/* Chemical kinetics: reaction rates, their Jacobian, gas properties and stochastic reactions. */
#include "corpus.h"
#include <math.h>

enum { SPECIES = 53, REACTIONS = 325, NONE = -1 };
enum { ELEMENTARY, THIRD_BODY, FALLOFF };

typedef struct {
    int kind, reactants, products, reactant[3], product[3];
    double forward, backward, low_pressure;
} Reaction;
typedef struct { double switch_at, cold[7], hot[7]; } Thermo;
typedef struct { int first, second, made; double rate; } Channel;

void production_rates(double *rate, const double *amount, int cells, const Reaction *reactions,
                      const double *mixture) {
    for (int c = 0; c < cells; c++, rate += SPECIES, amount += SPECIES) {
        memset(rate, 0, SPECIES * sizeof *rate);
        for (const Reaction *r = reactions; r < reactions + REACTIONS; r++) {
            double forward = r->forward, backward = r->backward;
            for (int i = 0; i < r->reactants; i++) forward *= amount[r->reactant[i]];
            for (int i = 0; i < r->products; i++) backward *= amount[r->product[i]];
            double progress = forward - backward;
            if (r->kind == THIRD_BODY) progress *= mixture[c];
            else if (r->kind == FALLOFF) {
                double reduced = r->low_pressure * mixture[c] / r->forward;
                progress *= reduced / (1 + reduced);
            }
            for (int i = 0; i < r->reactants; i++) rate[r->reactant[i]] -= progress;
            for (int i = 0; i < r->products; i++) rate[r->product[i]] += progress;
        }
    }
}

void rate_jacobians(double (*jacobian)[SPECIES][SPECIES], const double *amount, int cells,
                    const Reaction *reactions) {
    for (int c = 0; c < cells; c++, amount += SPECIES) {
        memset(jacobian[c], 0, sizeof jacobian[c]);
        for (const Reaction *r = reactions; r < reactions + REACTIONS; r++)
            for (int varied = 0; varied < r->reactants; varied++) {
                double slope = r->forward, *column = jacobian[c][r->reactant[varied]];
                for (int i = 0; i < r->reactants; i++)
                    if (i != varied) slope *= amount[r->reactant[i]];
                for (int i = 0; i < r->reactants; i++) column[r->reactant[i]] -= slope;
                for (int i = 0; i < r->products; i++) column[r->product[i]] += slope;
            }
    }
}

void temperature_from_enthalpy(double *temperature, const double *enthalpy, const double *fraction,
                               int cells, const Thermo *thermo, int species) {
    for (int c = 0; c < cells; c++, fraction += species) {
        double t = 1200, change = 1;
        for (int pass = 0; pass < 20 && fabs(change) > 1e-4; pass++) {
            double heat = 0, capacity = 0;
            for (int s = 0; s < species; s++) {
                const double *a = t < thermo[s].switch_at ? thermo[s].cold : thermo[s].hot;
                double tail = a[2] / 3 + t * (a[3] / 4 + t * a[4] / 5);
                heat += fraction[s] * (a[5] + t * (a[0] + t * (a[1] / 2 + t * tail)));
                capacity += fraction[s] * (a[0] + t * (a[1] + t * (a[2] + t * (a[3] + t * a[4]))));
            }
            change = (enthalpy[c] - heat) / capacity;
            t += change;
        }
        temperature[c] = t;
    }
}

void mixture_viscosity(double *mixed, const double *fraction, const double *root_viscosity,
                       int cells, const double *mass_ratio, const double *scale) {
    for (int c = 0; c < cells; c++, fraction += SPECIES, root_viscosity += SPECIES) {
        mixed[c] = 0;
        for (int i = 0; i < SPECIES; i++) {
            double hindrance = 0;
            for (int j = 0; j < SPECIES; j++) {
                double f = 1 + root_viscosity[i] / root_viscosity[j] * mass_ratio[i * SPECIES + j];
                hindrance += fraction[j] * f * f * scale[i * SPECIES + j];
            }
            mixed[c] += fraction[i] * root_viscosity[i] * root_viscosity[i] / hindrance;
        }
    }
}

/* Each species is advanced as though its production and its loss rate were constant. */
void step_smog(float *restrict next, const float *restrict now, const float *sun, const float *k,
               int n, float step) {
    for (int c = 0; c < n; c++) {
        float no = now[c], no2 = now[n + c], o3 = now[2 * n + c], oh = now[3 * n + c];
        float ho2 = now[4 * n + c], co = now[5 * n + c], hcho = now[6 * n + c];
        float split = k[0] * sun[c], radicals = k[1] * sun[c], aldehyde = k[2] * sun[c];
        float oxidised = k[3] * o3 + k[4] * ho2, fuel = k[5] * co + k[6] * hcho;
        next[c] = (no + step * split * no2) / (1 + step * oxidised);
        next[n + c] = (no2 + step * oxidised * no) / (1 + step * (split + k[7] * oh));
        next[2 * n + c] = (o3 + step * split * no2) / (1 + step * (k[3] * no + radicals));
        next[3 * n + c] = (oh + step * (2 * radicals * o3 + k[4] * ho2 * no)) /
                          (1 + step * (fuel + k[7] * no2));
        next[4 * n + c] = (ho2 + step * (fuel * oh + 2 * aldehyde * hcho)) /
                          (1 + step * (k[4] * no + 2 * k[8] * ho2));
        next[5 * n + c] = (co + step * hcho * (aldehyde + k[6] * oh)) / (1 + step * k[5] * oh);
        next[6 * n + c] = hcho / (1 + step * (aldehyde + k[6] * oh));
    }
}

double fire_reactions(int *molecules, const int *initial, int species, const Channel *channels,
                      int count, double *propensity, const double *draws, int events) {
    double elapsed = 0;
    memcpy(molecules, initial, species * sizeof *molecules);
    for (int event = 0; event < events; event++) {
        double total = 0;
        for (int r = 0; r < count; r++) {
            propensity[r] = channels[r].rate * molecules[channels[r].first];
            if (channels[r].second != NONE) propensity[r] *= molecules[channels[r].second];
            total += propensity[r];
        }
        int chosen = 0;
        for (double left = draws[event] * total; chosen < count - 1; chosen++)
            if ((left -= propensity[chosen]) < 0) break;
        molecules[channels[chosen].first]--;
        if (channels[chosen].second != NONE) molecules[channels[chosen].second]--;
        molecules[channels[chosen].made]++;
        elapsed += 1 / total;
    }
    return elapsed;
}

void coagulate(double *rate, const double *clusters, const double *kernel, int sizes) {
    for (int k = 0; k < sizes; k++) {
        double gain = 0, loss = 0;
        for (int i = 0; i < k; i++)
            gain += kernel[i * sizes + k - 1 - i] * clusters[i] * clusters[k - 1 - i];
        for (int i = 0; i < sizes; i++) loss += kernel[k * sizes + i] * clusters[i];
        rate[k] = 0.5 * gain - clusters[k] * loss;
    }
}

GENERATOR(double, between, low + (high - low) * uniform(), double low, double high)

SETUP int main(void) {
    int cells = 200, boxes = 4000, sizes = 200, kinds = 20, paths = 40, events = 4000;
    double *amount = between(cells * SPECIES, 0, 2.0 / SPECIES), *out = NEW(double, 50000);
    double *factors = between(sizes * sizes, 0.5, 2), *enthalpy = between(cells, 1500, 9000);
    double *draws = random_doubles(events);
    Reaction *reactions = NEW(Reaction, REACTIONS);
    for (Reaction *r = reactions; r < reactions + REACTIONS; r++) {
        r->kind = below(8) ? ELEMENTARY : THIRD_BODY + below(2);
        r->reactants = 2 + !below(20), r->products = r->kind ? 1 : 2 + !below(10);
        for (int i = 0; i < 3; i++)
            r->reactant[i] = below(i ? SPECIES : 8), r->product[i] = below(SPECIES);
        r->forward = 1 + 100 * uniform(), r->backward = uniform(), r->low_pressure = uniform();
    }
    Thermo thermo[SPECIES];
    for (int s = 0; s < SPECIES; s++) {
        double base = 2.5 + uniform();
        thermo[s] = (Thermo){1000, {base, 1e-3, 2e-7, -1e-10, 1e-14, -300},
                             {base + 0.2, 1e-3, -1e-7, 1e-11, -1e-15, -420}};
    }
    Channel channels[40];
    int initial[20], molecules[20];
    for (int s = 0; s < kinds; s++) initial[s] = 500 + below(2000);
    for (int r = 0; r < paths; r++) {
        int second = r < kinds ? NONE : (r + 1 + below(kinds - 1)) % kinds;
        channels[r] = (Channel){r % kinds, second, below(kinds), second == NONE ? 1 : 5e-4};
    }
    float *air = random_floats(7 * boxes), *sun = random_floats(boxes), *k = random_floats(9);
    float *next = NEW(float, 7 * boxes);
    EACH_ROUND {
        FILL(23, out, cells * SPECIES, production_rates, out, amount, cells, reactions, factors);
        FILL(150, out, 16 * SPECIES * SPECIES, rate_jacobians, (void *)out, amount, 16, reactions);
        FILL(29, out, cells, temperature_from_enthalpy, out, enthalpy, amount, cells, thermo,
             SPECIES);
        FILL(45, out, 40, mixture_viscosity, out, amount, factors, 40, factors + 4000,
             factors + 8000);
        FILL(150, next, 7 * boxes, step_smog, next, air, sun, k, boxes, 0.1f);
        RUN(16, fire_reactions, molecules, initial, kinds, channels, paths, out, draws, events);
        FILL(140, out, sizes, coagulate, out, amount, factors, sizes);
    }
}
