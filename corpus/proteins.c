/* Mass spectra, the peptides behind them, and the shapes of proteins. */
#include "corpus.h"
#include <math.h>

enum { ISOTOPES = 8, PROBES = 64 };

typedef struct { double mz; float intensity; } Peak;
typedef struct { int start, length; double mass; } Peptide;
typedef struct { float x, y, z; } Atom;

static const double WATER = 18.01056, PROTON = 1.00728;
static const double residue_mass[128] = {
    ['A'] = 71.03711,  ['C'] = 103.00919, ['D'] = 115.02694, ['E'] = 129.04259, ['F'] = 147.06841,
    ['G'] = 57.02146,  ['H'] = 137.05891, ['I'] = 113.08406, ['K'] = 128.09496, ['L'] = 113.08406,
    ['M'] = 131.04049, ['N'] = 114.04293, ['P'] = 97.05276,  ['Q'] = 128.05858, ['R'] = 156.10111,
    ['S'] = 87.03203,  ['T'] = 101.04768, ['V'] = 99.06841,  ['W'] = 186.07931, ['Y'] = 163.06333};

int digest_with_trypsin(Peptide *out, const uint8_t *protein, int length, int most_missed) {
    int count = 0;
    for (int start = 0, next = 0; start < length; start = next) {
        double mass = WATER;
        for (int end = start, missed = 0; end < length && missed <= most_missed;) {
            uint8_t residue = protein[end++];
            mass += residue_mass[residue];
            if (end < length && ((residue != 'K' && residue != 'R') || protein[end] == 'P'))
                continue;
            if (missed++ == 0) next = end;
            if (mass >= 600 && mass <= 4000) out[count++] = (Peptide){start, end - start, mass};
        }
    }
    return count;
}

void score_fragments(float *scores, const Peptide *peptides, int count, const uint8_t *protein,
                     const float *spectrum, int bins, double bin_width, int most_charge) {
    for (int p = 0; p < count; p++) {
        double prefix = 0;
        float score = 0;
        for (int i = 0; i < peptides[p].length - 1; i++) {
            prefix += residue_mass[protein[peptides[p].start + i]];
            for (int charge = 1; charge <= most_charge; charge++) {
                int b = (int)((prefix / charge + PROTON) / bin_width + 0.6);
                int y = (int)(((peptides[p].mass - prefix) / charge + PROTON) / bin_width + 0.6);
                if (b < bins) score += spectrum[b];
                if (y < bins) score += spectrum[y];
            }
        }
        scores[p] = score;
    }
}

int pick_centroids(Peak *peaks, const double *mz, const float *signal, int count, float noise) {
    int found = 0;
    for (int i = 1; i + 1 < count; i++) {
        if (signal[i] < noise || signal[i] <= signal[i - 1] || signal[i] < signal[i + 1]) continue;
        int left = i, right = i;
        while (left > 0 && signal[left - 1] < signal[left]) left--;
        while (right + 1 < count && signal[right + 1] < signal[right]) right++;
        double area = 0, moment = 0;
        for (int k = left; k <= right; k++) {
            area += signal[k];
            moment += signal[k] * mz[k];
        }
        peaks[found++] = (Peak){moment / area, (float)area};
        i = right;
    }
    return found;
}

void match_library(float *similarity, const Peak *query, const Peak *library, int spectra,
                   int peaks, double tolerance) {
    for (int s = 0; s < spectra; s++, library += peaks) {
        float shared = 0, energy = 0;
        for (int q = 0, k = 0; k < peaks; k++) {
            energy += library[k].intensity * library[k].intensity;
            while (q < peaks && query[q].mz < library[k].mz - tolerance) q++;
            if (q < peaks && query[q].mz <= library[k].mz + tolerance)
                shared += query[q].intensity * library[k].intensity;
        }
        similarity[s] = shared / sqrtf(energy);
    }
}

static inline void convolve_isotopes(double *pattern, const double *other) {
    double product[ISOTOPES] = {0};
    for (int i = 0; i < ISOTOPES; i++)
        for (int j = 0; i + j < ISOTOPES; j++) product[i + j] += pattern[i] * other[j];
    memcpy(pattern, product, sizeof product);
}

void isotope_patterns(double *patterns, const int *formulas, int count,
                      const double (*abundance)[ISOTOPES], int elements) {
    for (int f = 0; f < count; f++, patterns += ISOTOPES) {
        for (int i = 0; i < ISOTOPES; i++) patterns[i] = i == 0;
        for (int e = 0; e < elements; e++) {
            double power[ISOTOPES];
            memcpy(power, abundance[e], sizeof power);
            for (int atoms = formulas[f * elements + e]; atoms; atoms >>= 1) {
                if (atoms & 1) convolve_isotopes(patterns, power);
                convolve_isotopes(power, power);
            }
        }
    }
}

static inline float squared_gap(Atom a, Atom b) {
    float x = a.x - b.x, y = a.y - b.y, z = a.z - b.z;
    return x * x + y * y + z * z;
}

void exposed_surface(float *area, const Atom *atoms, int count, const Atom *sphere, float reach,
                     Atom *near) {
    for (int i = 0; i < count; i++) {
        int crowd = 0, exposed = 0;
        for (int j = 0; j < count; j++)
            if (j != i && squared_gap(atoms[i], atoms[j]) < 4 * reach * reach)
                near[crowd++] = atoms[j];
        for (int p = 0; p < PROBES; p++) {
            Atom probe = {atoms[i].x + reach * sphere[p].x, atoms[i].y + reach * sphere[p].y,
                          atoms[i].z + reach * sphere[p].z};
            int k = 0;
            while (k < crowd && squared_gap(probe, near[k]) >= reach * reach) k++;
            exposed += k == crowd;
        }
        area[i] = 12.566371f * reach * reach * exposed / PROBES;
    }
}

double local_distance_agreement(const Atom *model, const Atom *native, int count, float radius) {
    long preserved = 0, checked = 0;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            float squared = squared_gap(native[i], native[j]);
            if (squared > radius * radius) continue;
            float error = fabsf(sqrtf(squared) - sqrtf(squared_gap(model[i], model[j])));
            preserved += (error < 0.5f) + (error < 1) + (error < 2) + (error < 4);
            checked += 4;
        }
    return (double)preserved / checked;
}

GENERATOR(uint8_t, random_protein, "AAACDDEEEFGGGHIIKKLLLLMNNPPQQRRSSSTTVVVWY"[below(41)])
GENERATOR(double, rising_mz, 300 + i * 0.02)

SETUP static Atom step_from(Atom from, float length) {
    double z = 2 * uniform() - 1, angle = 6.283185 * uniform(), ring = length * sqrt(1 - z * z);
    return (Atom){from.x + ring * cos(angle), from.y + ring * sin(angle), from.z + length * z};
}

SETUP int main(void) {
    int n = 64000, spectra = 600, each = 60, residues = 400, formulas[200 * 5];
    uint8_t *protein = random_protein(n);
    Peptide *peptides = NEW(Peptide, n / 2);
    float *signal = random_floats(n), *spectrum = random_floats(2000), *out = NEW(float, 3000);
    for (int at = 10; at < n - 10; at += 8 + below(30)) {
        float height = 1 / (0.02 + uniform());
        for (int k = -5; k <= 5; k++) signal[at + k] += height * 4 / (1 + 0.5f * k * k);
    }
    double *mz = rising_mz(n), *patterns = NEW(double, 200 * ISOTOPES);
    Peak *library = NEW(Peak, spectra * each), *peaks = NEW(Peak, n / 8);
    for (int i = 0; i < spectra * each; i++) {
        library[i].mz = (i % each ? library[i - 1].mz : 150) + 1 + 40 * uniform();
        library[i].intensity = uniform();
    }
    static const double abundance[][ISOTOPES] = {{0.9893, 0.0107}, {0.99988, 0.00012},
        {0.99636, 0.00364}, {0.99757, 0.00038, 0.00205}, {0.9499, 0.0075, 0.0425, 0, 0.0001}};
    static const double per_residue[] = {4.94, 7.76, 1.36, 1.48, 0.04};
    for (int f = 0; f < 200; f++)
        for (int e = 0, size = 7 + below(25); e < 5; e++)
            formulas[f * 5 + e] = per_residue[e] * size + uniform();
    Atom *native = NEW(Atom, residues), *model = NEW(Atom, residues), *near = NEW(Atom, residues);
    Atom sphere[PROBES];
    for (int p = 0; p < PROBES; p++) sphere[p] = step_from((Atom){0, 0, 0}, 1);
    for (int i = 1; i < residues; i++) {
        do native[i] = step_from(native[i - 1], 3.8f);
        while (squared_gap(native[i], native[0]) > 24 * 24);
        model[i] = step_from(native[i], 1.5f);
    }
    EACH_ROUND {
        RUN(12, digest_with_trypsin, peptides, protein, n, 2);
        FILL(12, out, 2000, score_fragments, out, peptides, 2000, protein, spectrum, 2000, 1.0005,
             2);
        RUN(55, pick_centroids, peaks, mz, signal, n, 2);
        FILL(13, out, spectra, match_library, out, library, library, spectra, each, 0.5);
        FILL(11, patterns, 200 * ISOTOPES, isotope_patterns, patterns, formulas, 200, abundance, 5);
        FILL(4, out, residues, exposed_surface, out, native, residues, sphere, 3.2f, near);
        RUN(26, local_distance_agreement, model, native, residues, 15);
    }
}
