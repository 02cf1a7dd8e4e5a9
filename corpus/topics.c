/* Statistical models of text: topics, tags, n-grams and subwords. */
#include "corpus.h"

enum { TOPICS = 50, TAGS = 17, LONGEST_PIECE = 8 };

typedef struct { int *by_word, *by_document, totals[TOPICS]; } Counts;
typedef struct { int word, first_child; float log_chance, backoff; } Gram;
typedef struct { int child[26]; float score; } Prefix;

static inline void recount(Counts *counts, int word, int document, int topic, int change) {
    counts->by_word[word * TOPICS + topic] += change;
    counts->by_document[document * TOPICS + topic] += change;
    counts->totals[topic] += change;
}

int resample_topics(int *topic, Counts *counts, const int *words, const int *documents, int tokens,
                    const double *draws, double alpha, double beta, int vocabulary) {
    int moved = 0;
    for (int i = 0; i < tokens; i++) {
        const int *of_word = counts->by_word + words[i] * TOPICS;
        const int *of_document = counts->by_document + documents[i] * TOPICS;
        double cumulative[TOPICS], sum = 0;
        recount(counts, words[i], documents[i], topic[i], -1);
        for (int k = 0; k < TOPICS; k++) {
            sum += (of_document[k] + alpha) * (of_word[k] + beta) /
                   (counts->totals[k] + vocabulary * beta);
            cumulative[k] = sum;
        }
        int chosen = 0;
        while (chosen < TOPICS - 1 && cumulative[chosen] < draws[i] * sum) chosen++;
        recount(counts, words[i], documents[i], chosen, 1);
        moved += chosen != topic[i];
        topic[i] = chosen;
    }
    return moved;
}

void expect_topic_counts(float *expected, const float *mixtures, const float *word_weights,
                         const int *words, const int *documents, int tokens, int topics) {
    memset(expected, 0, (documents[tokens - 1] + 1) * topics * sizeof *expected);
    for (int i = 0; i < tokens; i++) {
        const float *mixture = mixtures + documents[i] * topics;
        const float *weight = word_weights + words[i] * topics;
        float evidence = 1e-20f;
        for (int k = 0; k < topics; k++) evidence += mixture[k] * weight[k];
        for (int k = 0; k < topics; k++)
            expected[documents[i] * topics + k] += mixture[k] * weight[k] / evidence;
    }
}

void tag_words(uint8_t *tags, uint8_t (*from)[TAGS], const int *words, int count,
               const float *transition, const float *emission) {
    float score[TAGS] = {0}, next[TAGS];
    for (int i = 0; i < count; i++) {
        for (int tag = 0; tag < TAGS; tag++) {
            float best = -1e30f;
            int source = 0;
            for (int before = 0; before < TAGS; before++) {
                float candidate = score[before] + transition[before * TAGS + tag];
                if (candidate > best) best = candidate, source = before;
            }
            next[tag] = best + emission[words[i] * TAGS + tag];
            from[i][tag] = source;
        }
        memcpy(score, next, sizeof score);
    }
    int tag = 0;
    for (int other = 1; other < TAGS; other++)
        if (score[other] > score[tag]) tag = other;
    for (int i = count - 1; i >= 0; i--) tags[i] = tag, tag = from[i][tag];
}

void forward_probabilities(double *forward, const int *words, int count, int states,
                           const double *transition, const double *emission) {
    for (int s = 0; s < states; s++) forward[s] = 1.0 / states;
    for (int i = 0; i < count; i++, forward += states) {
        double *next = forward + states, total = 0;
        for (int to = 0; to < states; to++) {
            double sum = 0;
            for (int s = 0; s < states; s++) sum += forward[s] * transition[s * states + to];
            total += next[to] = sum * emission[words[i] * states + to];
        }
        for (int s = 0; s < states; s++) next[s] /= total;
    }
}

static inline const Gram *extend(const Gram *grams, const Gram *context, int word) {
    for (int low = context->first_child, high = context[1].first_child; low < high;) {
        int middle = (low + high) / 2;
        if (grams[middle].word == word) return grams + middle;
        if (grams[middle].word < word) low = middle + 1;
        else high = middle;
    }
    return NULL;
}

double score_with_backoff(const Gram *grams, const int *words, int count) {
    double total = 0;
    const Gram *last_pair = NULL;
    for (int i = 1; i < count; i++) {
        const Gram *last = grams + words[i - 1], *pair = extend(grams, last, words[i]);
        const Gram *triple = last_pair ? extend(grams, last_pair, words[i]) : NULL;
        if (triple) total += triple->log_chance;
        else {
            if (last_pair) total += last_pair->backoff;
            total += pair ? pair->log_chance : last->backoff + grams[words[i]].log_chance;
        }
        last_pair = pair;
    }
    return total;
}

int merge_commonest_pair(uint16_t *out, const uint16_t *tokens, int count, int *tally, int kinds) {
    memset(tally, 0, kinds * kinds * sizeof *tally);
    for (int i = 0; i + 1 < count; i++) tally[tokens[i] * kinds + tokens[i + 1]]++;
    int best = 0, length = 0;
    for (int pair = 1; pair < kinds * kinds; pair++)
        if (tally[pair] > tally[best]) best = pair;
    int left = best / kinds, right = best % kinds;
    for (int i = 0; i < count; i++)
        if (i + 1 < count && tokens[i] == left && tokens[i + 1] == right) {
            out[length++] = kinds;
            i++;
        } else out[length++] = tokens[i];
    return length;
}

float segment_into_pieces(uint8_t *piece, float *cost, const char *text, int length,
                          const Prefix *trie) {
    cost[0] = 0;
    for (int i = 1; i <= length; i++) cost[i] = 1e30f;
    for (int start = 0; start < length; start++) {
        if (cost[start] + 20 < cost[start + 1]) {
            cost[start + 1] = cost[start] + 20;
            piece[start + 1] = 1;
        }
        for (int end = start, node = 0; text[end] >= 'a';) {
            node = trie[node].child[text[end++] - 'a'];
            if (!node) break;
            float through = cost[start] + trie[node].score;
            if (through < cost[end]) cost[end] = through, piece[end] = end - start;
        }
    }
    return cost[length];
}

GENERATOR(int, zipf_words, below(1 + below(1 + below(1 + below(bound)))), int bound)

SETUP static Gram *random_model(int vocabulary) {
    Gram *grams = NEW(Gram, 40000);
    int size = vocabulary;
    for (int i = 0; i <= size; i++) {
        int children = i < vocabulary ? 2 + 4000 / (i + 20) : i < vocabulary + 6000 ? below(6) : 0;
        grams[i].first_child = size;
        grams[i].log_chance = -1 - 4 * uniform();
        grams[i].backoff = -uniform();
        for (int k = 0, word = 0; k < children; k++, word += 1 + below(2 + k / 16))
            grams[size++].word = word;
    }
    return grams;
}

SETUP static Prefix *learn_pieces(const char *text, int length) {
    Prefix *trie = NEW(Prefix, length + 1);
    for (int i = 0, node = 0, depth = 0, size = 1; i < length; i++) {
        if (text[i] < 'a' || ++depth > LONGEST_PIECE) {
            node = depth = 0;
            continue;
        }
        int *child = &trie[node].child[text[i] - 'a'];
        if (!*child) trie[*child = size++].score = 4 + depth + 4 * uniform();
        node = *child;
    }
    return trie;
}

SETUP int main(void) {
    int vocabulary = 1000, n = 4000, length = 60000, *words = zipf_words(20000, vocabulary);
    int *topic = random_ints(n, TOPICS), *documents = NEW(int, n), *tally = NEW(int, 128 * 128);
    Counts counts = {NEW(int, vocabulary * TOPICS), NEW(int, 40 * TOPICS), {0}};
    for (int i = 0; i < n; i++) recount(&counts, words[i], documents[i] = i / 100, topic[i], 1);
    double *draws = random_doubles(vocabulary * 24), *forward = NEW(double, 501 * 24);
    float *weights = random_floats(vocabulary * TOPICS), *mixtures = random_floats(40 * TOPICS);
    float *reals = NEW(float, length + 1);
    uint8_t *tags = NEW(uint8_t, length + 1), from[1000][TAGS];
    char *text = random_text(length);
    uint16_t *tokens = NEW(uint16_t, 2 * length);
    for (int i = 0; i < length; i++) tokens[i] = text[i];
    Gram *grams = random_model(vocabulary);
    Prefix *trie = learn_pieces(text, 6000);
    EACH_ROUND {
        /* Fresh draws at each call keep the chain from settling. */
        RUN(12, resample_topics, topic, &counts, words, documents, n, draws + below(20000), 0.5,
            0.1, vocabulary);
        FILL(39, reals, 40 * TOPICS, expect_topic_counts, reals, mixtures, weights, words,
             documents, n, TOPICS);
        FILL(8, tags, 1000, tag_words, tags, from, words, 1000, mixtures, weights);
        FILL(43, forward, 501 * 24, forward_probabilities, forward, words, 500, 24, draws + 9000,
             draws);
        RUN(4, score_with_backoff, grams, words, 20000);
        RUN(38, merge_commonest_pair, tokens + length, tokens, length, tally, 128);
        RUN(11, segment_into_pieces, tags, reals, text, length, trie);
    }
}
