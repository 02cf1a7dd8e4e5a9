// Oscillators, filters and effects of a software synthesiser. Each returns one of its samples.
#include "corpus.h"
#include <algorithm>
#include <array>

namespace {

constexpr int table_bits = 11, table_size = 1 << table_bits, modes = 48;

struct Wavetable {
    std::array<float, table_size + 1> samples;
    float operator()(uint32_t phase) const {
        uint32_t index = phase >> (32 - table_bits);
        float fraction = (phase << table_bits >> 8) * 0x1p-24f;
        return samples[index] + fraction * (samples[index + 1] - samples[index]);
    }
};

struct Envelope {
    enum Stage { attack, decay, sustain, release, silent } stage;
    float level;
    int held;
    float next() {
        switch (stage) {
        case attack:
            if ((level += 0.004f) >= 1) stage = decay;
            break;
        case decay:
            if ((level *= 0.999f) <= 0.6f) stage = sustain;
            break;
        case sustain:
            if (--held <= 0) stage = release;
            break;
        case release:
            if ((level *= 0.998f) < 1e-3f) stage = silent;
            break;
        case silent: return 0;
        }
        return level;
    }
};

struct Voice { uint32_t step; float pan, morph; Envelope envelope; };
struct Operator { uint32_t phase, step; float depth, fade; };
struct Resonators { std::array<float, modes> feedback, damping, gain; };

inline float step_correction(float phase, float step) {
    if (phase < step) {
        float t = phase / step;
        return 2 * t - t * t - 1;
    }
    if (phase > 1 - step) {
        float t = (phase - 1) / step;
        return t * t + 2 * t + 1;
    }
    return 0;
}

inline double soft_clip(double x) {
    x = std::min(std::max(x, -3.0), 3.0);
    return x * (27 + x * x) / (27 + 9 * x * x);
}

} // namespace

extern "C" float play_wavetable_voices(float *left, float *right, int frames, const Voice *voices,
                                       int count, const Wavetable *tables) {
    std::fill_n(left, frames, 0.0f);
    std::fill_n(right, frames, 0.0f);
    for (int v = 0; v < count; v++) {
        Voice voice = voices[v];
        uint32_t phase = 0;
        for (int i = 0; i < frames; i++, phase += voice.step) {
            float plain = tables[0](phase), bright = tables[1](phase);
            float sample = (plain + voice.morph * (bright - plain)) * voice.envelope.next();
            left[i] += sample * (1 - voice.pan);
            right[i] += sample * voice.pan;
        }
    }
    return left[frames - 1] + right[frames / 2];
}

extern "C" float play_detuned_saws(float *out, int frames, float pitch, float detune) {
    std::array<float, 7> phases, steps;
    for (int k = 0; k < 7; k++) phases[k] = k * 0.137f, steps[k] = pitch * (1 + detune * (k - 3));
    for (int i = 0; i < frames; i++) {
        float sum = 0;
        for (size_t k = 0; k < phases.size(); k++) {
            sum += 2 * phases[k] - 1 - step_correction(phases[k], steps[k]);
            phases[k] += steps[k];
            if (phases[k] >= 1) phases[k] -= 1;
        }
        out[i] = sum / 7;
    }
    return out[frames - 1];
}

extern "C" float modulate_frequencies(float *out, int frames, const std::array<Operator, 4> &patch,
                                      const Wavetable &sine, float feedback) {
    std::array<Operator, 4> chain = patch;
    float last = 0;
    for (int i = 0; i < frames; i++) {
        float signal = last * feedback;
        for (Operator &op : chain) {
            signal = op.depth * sine(op.phase + uint32_t(int64_t(signal * 0x1p32f)));
            op.phase += op.step;
            op.depth *= op.fade;
            if (&op == &chain.front()) last = signal;
        }
        out[i] = signal;
    }
    return out[frames - 1];
}

extern "C" float sweep_ladder_filter(float *out, const float *in, int frames, double cutoff,
                                     double sweep, double resonance) {
    std::array<double, 4> stages{};
    for (int i = 0; i < frames; i++, cutoff += sweep) {
        for (int oversample = 0; oversample < 2; oversample++) {
            double signal = soft_clip(in[i] - 4 * resonance * stages.back());
            for (double &stage : stages) signal = stage += cutoff * (signal - stage);
        }
        out[i] = float(stages.back());
    }
    return out[frames - 1];
}

extern "C" float ring_modes(float *out, const float *strike, int frames, const Resonators &bank) {
    std::array<float, modes> newer{}, older{};
    for (int i = 0; i < frames; i++) {
        float sum = 0;
        for (int m = 0; m < modes; m++) {
            float next = bank.feedback[m] * newer[m] - bank.damping[m] * older[m] +
                         bank.gain[m] * strike[i];
            older[m] = newer[m];
            sum += newer[m] = next;
        }
        out[i] = sum;
    }
    return out[frames - 1];
}

extern "C" float add_chorus(float *out, const float *in, int frames, float *ring, unsigned mask,
                            float rate, float depth) {
    float phase = 0;
    for (int i = 0; i < frames; i++) {
        ring[i & mask] = in[i];
        if ((phase += rate) >= 1) phase -= 2;
        float delay = 600 + depth * 4 * phase * (1 - std::abs(phase)), t = delay - int(delay);
        unsigned at = i - int(delay);
        float a = ring[(at + 1) & mask], b = ring[at & mask];
        float c = ring[(at - 1) & mask], d = ring[(at - 2) & mask];
        float cubic = 0.5f * (d - a) + 1.5f * (b - c), square = a - 2.5f * b + 2 * c - 0.5f * d;
        out[i] = 0.7f * in[i] + 0.5f * (((cubic * t + square) * t + 0.5f * (c - a)) * t + b);
    }
    return out[frames - 1];
}

SETUP int main(void) {
    int n = 4096;
    float *in = random_floats(n), *left = NEW(float, 4 * n), *right = NEW(float, n);
    for (int i = 0; i < n; i++) in[i] = i % 109 / 109.0f - 0.55f + 0.1f * in[i];
    Wavetable *tables = NEW(Wavetable, 2);
    for (int i = 0; i <= table_size; i++) {
        float sine = tables[0].samples[i] = __builtin_sin(i * 6.283185307 / table_size);
        tables[1].samples[i] = sine * (2 - 2.5f * sine * sine);
    }
    Voice voices[16];
    for (Voice &voice : voices)
        voice = {uint32_t(9000000 + below(70000000)), float(uniform()), float(uniform()),
                 {Envelope::attack, 0, below(3000)}};
    std::array<Operator, 4> patch{{{0, 117000000, 0.3f, 0.9998f}, {0, 78000000, 0.4f, 0.9999f},
                                   {0, 39100000, 0.2f, 0.9999f}, {0, 39000000, 1, 0.99995f}}};
    Resonators bank;
    for (int m = 0; m < modes; m++) {
        float radius = 0.9995f - 5e-5f * m;
        bank.feedback[m] = 2 * radius * __builtin_cos(0.03 + 0.001 * m * m);
        bank.damping[m] = radius * radius, bank.gain[m] = 0.01f / (1 + m);
    }
    float *ring = NEW(float, 2048);
    EACH_ROUND {
        RUN(32, play_wavetable_voices, left, right, n, voices, 16, tables);
        RUN(26, play_detuned_saws, left, 4 * n, 0.01f, 0.004f);
        RUN(92, modulate_frequencies, left, n, patch, tables[0], 0.2f);
        RUN(110, sweep_ladder_filter, left, in, 1024, 0.05, 2e-4, 0.7);
        RUN(220, ring_modes, left, in, 1024, bank);
        RUN(210, add_chorus, left, in, n, ring, 2047, 5e-4f, 120);
    }
}
