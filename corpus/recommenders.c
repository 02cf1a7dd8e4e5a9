/* Learning and using embeddings of users and items. */
#include "corpus.h"

enum { RANK = 32, FIELDS = 26, NARROW = 16 };

typedef struct { int user, item; float stars; } Rating;
typedef struct { int rows, *start, *member; } Lists;

static inline float dot(const float *a, const float *b, int width) {
    float sum = 0;
    for (int k = 0; k < width; k++) sum += a[k] * b[k];
    return sum;
}

double factorise_ratings(float *users, float *items, int rank, const Rating *ratings, int count,
                         float rate, float decay) {
    double loss = 0;
    for (const Rating *r = ratings; r < ratings + count; r++) {
        float *user = users + r->user * rank, *item = items + r->item * rank;
        float error = r->stars - dot(user, item, rank);
        for (int k = 0; k < rank; k++) {
            float taste = user[k], trait = item[k];
            user[k] += rate * (error * trait - decay * taste);
            item[k] += rate * (error * taste - decay * trait);
        }
        loss += error * error;
    }
    return loss;
}

void gather_normal_equations(double *systems, const Lists *liked, int users, const float *items,
                             const float *confidence) {
    for (int u = 0; u < users; u++, systems += RANK * (RANK + 1)) {
        double *right = systems + RANK * RANK;
        memset(systems, 0, RANK * (RANK + 1) * sizeof *systems);
        for (int at = liked->start[u]; at < liked->start[u + 1]; at++) {
            const float *item = items + liked->member[at] * RANK;
            for (int i = 0; i < RANK; i++) {
                double weighted = confidence[at] * item[i];
                for (int j = 0; j <= i; j++) systems[i * RANK + j] += weighted * item[j];
                right[i] += weighted + item[i];
            }
        }
    }
}

void pool_embeddings(float *restrict out, const float *restrict table, int width,
                     const Lists *bags) {
    for (int b = 0; b < bags->rows; b++, out += width) {
        int first = bags->start[b], end = bags->start[b + 1];
        for (int k = 0; k < width; k++) out[k] = 0;
        for (int at = first; at < end; at++) {
            const float *row = table + (size_t)bags->member[at] * width;
            for (int k = 0; k < width; k++) out[k] += row[k];
        }
        if (end > first)
            for (int k = 0; k < width; k++) out[k] /= end - first;
    }
}

void predict_clicks(float *logits, const Lists *features, const float *values, const float *linear,
                    const float *factors, int rank) {
    for (int row = 0; row < features->rows; row++) {
        int first = features->start[row], end = features->start[row + 1];
        float logit = 0;
        for (int at = first; at < end; at++) logit += linear[features->member[at]] * values[at];
        for (int k = 0; k < rank; k++) {
            float sum = 0, squares = 0;
            for (int at = first; at < end; at++) {
                float term = factors[features->member[at] * rank + k] * values[at];
                sum += term;
                squares += term * term;
            }
            logit += 0.5f * (sum * sum - squares);
        }
        logits[row] = logit;
    }
}

void interact_fields(float *out, const float *embedded, int batch) {
    for (int b = 0; b < batch; b++, embedded += FIELDS * NARROW)
        for (int i = 1; i < FIELDS; i++)
            for (int j = 0; j < i; j++)
                *out++ = dot(embedded + i * NARROW, embedded + j * NARROW, NARROW);
}

void find_companion_items(int *companion, int wanted, const Lists *buyers, const Lists *baskets,
                          int *together, int *touched) {
    for (int item = 0; item < wanted; item++) {
        int found = 0;
        for (int at = buyers->start[item]; at < buyers->start[item + 1]; at++) {
            int user = buyers->member[at];
            for (int k = baskets->start[user]; k < baskets->start[user + 1]; k++)
                if (together[baskets->member[k]]++ == 0) touched[found++] = baskets->member[k];
        }
        float best = 0;
        for (int i = 0; i < found; i++) {
            int other = touched[i], popularity = buyers->start[other + 1] - buyers->start[other];
            float similarity = together[other] / (popularity + 10.0f);
            if (other != item && similarity > best) best = similarity, companion[item] = other;
            together[other] = 0;
        }
    }
}

SETUP static int popular(int bound) { return below(1 + below(bound)); }

GENERATOR(int, popular_ints, popular(bound), int bound)
GENERATOR(float, random_factors, uniform() * 0.4 - 0.15)

SETUP static Lists random_lists(int rows, int longest, int bound) {
    int *start = NEW(int, rows + 1);
    for (int i = 0; i < rows; i++) start[i + 1] = start[i] + 2 + popular(longest);
    return (Lists){rows, start, popular_ints(start[rows], bound)};
}

SETUP int main(void) {
    int n = 2000, *companion = NEW(int, n);
    int *together = NEW(int, n), *touched = NEW(int, n);
    float *users = random_factors(n * RANK), *items = random_factors(n * RANK);
    float *table = random_factors(n * 64);
    float *values = random_floats(50000), *out = NEW(float, n * 64);
    double *systems = NEW(double, 32 * RANK * (RANK + 1));
    Lists baskets = random_lists(n, 70, n), buyers = random_lists(n, 70, n);
    Rating *ratings = NEW(Rating, 8000);
    for (int i = 0; i < 8000; i++) {
        ratings[i].user = below(n);
        ratings[i].item = popular(n);
        ratings[i].stars = 5 - popular(5);
    }
    EACH_ROUND {
        RUN(18, factorise_ratings, users, items, RANK, ratings, 8000, 0.002f, 0.05f);
        FILL(52, systems, 32 * RANK * (RANK + 1), gather_normal_equations, systems, &baskets, 32,
             table, values);
        FILL(6, out, n * 64, pool_embeddings, out, table, 64, &baskets);
        FILL(12, out, n, predict_clicks, out, &baskets, values, items, table, 8);
        FILL(33, out, 128 * 325, interact_fields, out, table, 128);
        FILL(10, companion, 250, find_companion_items, companion, 250, &buyers, &baskets, together,
             touched);
    }
}
