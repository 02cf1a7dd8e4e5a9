/* Engines for chess, reversi and go: moves, evaluation and the parts of a search. */
#include "corpus.h"
#include <math.h>

enum { EMPTY, PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING, BLACK = 8 };
enum { HIDDEN = 256, GO_ROW = 21, GO_POINTS = GO_ROW * GO_ROW, GO_EDGE = 3, BRANCHES = 24 };

typedef struct { uint16_t move; int score; } Scored;
typedef struct { int first_child, visits; float reward, prior; } Node;

/* Rows have 16 squares, so one mask tells whether a step has left the board. */
long generate_moves(uint16_t *moves, const uint8_t *board, int positions) {
    static const int8_t steps[7][9] = {
        {0}, {15, 16, 17}, {14, 18, 31, 33, -14, -18, -31, -33}, {15, 17, -15, -17},
        {1, 16, -1, -16}, {1, 15, 16, 17, -1, -15, -16, -17}, {1, 15, 16, 17, -1, -15, -16, -17}};
    long total = 0;
    for (; positions > 0; positions--, board += 128) {
        int count = 0;
        for (int from = 0; from < 128; from = (from + 9) & ~8) {
            int piece = board[from];
            if (piece == EMPTY || piece & BLACK) continue;
            for (const int8_t *step = steps[piece]; *step; step++)
                for (int to = from + *step; !(to & 0x88); to += *step) {
                    if (board[to] && !(board[to] & BLACK)) break;
                    if (piece == PAWN && (*step == 16) != (board[to] == EMPTY)) break;
                    moves[count++] = from << 8 | to;
                    if (board[to] || piece < BISHOP || piece == KING) break;
                }
        }
        total += count;
    }
    return total;
}

void score_pawns(int *scores, const uint64_t *white, const uint64_t *black, int count) {
    static const int passed_bonus[8] = {0, 5, 12, 20, 38, 70, 120, 0};
    const uint64_t first_file = 0x0101010101010101;
    for (int i = 0; i < count; i++) {
        int score = 0;
        for (uint64_t left = white[i]; left; left &= left - 1) {
            int square = __builtin_ctzll(left), rank = square >> 3;
            uint64_t file = first_file << (square & 7), ahead = ~0xffull << 8 * rank;
            uint64_t beside = (file << 1 & ~first_file) | (file & ~first_file) >> 1;
            if (!(white[i] & beside)) score -= 14;
            if (white[i] & file & ahead) score -= 11;
            if (!(black[i] & (file | beside) & ahead)) score += passed_bonus[rank];
            score += 6 * __builtin_popcountll(white[i] & beside & 0xffull << 8 * (rank - 1));
        }
        scores[i] = score;
    }
}

void evaluate_incrementally(int *scores, const int16_t *weights, const int16_t *output,
                            const int *features, int moves) {
    int16_t sums[HIDDEN];
    memcpy(sums, weights + features[0] * HIDDEN, sizeof sums);
    for (int m = 0; m < moves; m++) {
        const int16_t *lifted = weights + features[m] * HIDDEN;
        const int16_t *placed = weights + features[m + 1] * HIDDEN;
        for (int i = 0; i < HIDDEN; i++) sums[i] += placed[i] - lifted[i];
        int score = 0;
        for (int i = 0; i < HIDDEN; i++) {
            int active = MAX(0, MIN(sums[i], 255));
            score += active * active * output[i];
        }
        scores[m] = score / (255 * 64);
    }
}

void order_moves(uint16_t *tried, const uint16_t *moves, const int *history, const uint8_t *wanted,
                 int nodes, int width) {
    for (int node = 0; node < nodes; node++, moves += width) {
        Scored list[256];
        for (int i = 0; i < width; i++) list[i] = (Scored){moves[i], history[moves[i] & 4095]};
        for (int next = 0; next <= wanted[node]; next++) {
            int best = next;
            for (int i = next + 1; i < width; i++)
                if (list[i].score > list[best].score) best = i;
            tried[node] = list[best].move;
            list[best] = list[next];
        }
    }
}

void count_reversi_moves(uint8_t *mobility, const uint64_t *mine, const uint64_t *theirs,
                         int count) {
    static const int shifts[4] = {1, 7, 8, 9};
    for (int i = 0; i < count; i++) {
        uint64_t legal = 0;
        for (int d = 0; d < 4; d++) {
            int shift = shifts[d];
            uint64_t prey = shift == 8 ? theirs[i] : theirs[i] & 0x7e7e7e7e7e7e7e7e;
            uint64_t up = mine[i] << shift & prey, down = mine[i] >> shift & prey;
            for (int run = 0; run < 5; run++) {
                up |= up << shift & prey;
                down |= down >> shift & prey;
            }
            legal |= up << shift | down >> shift;
        }
        mobility[i] = __builtin_popcountll(legal & ~(mine[i] | theirs[i]));
    }
}

int count_stones_in_atari(const uint8_t *board, int positions) {
    static const int steps[4] = {-GO_ROW, -1, 1, GO_ROW};
    int threatened = 0;
    for (; positions > 0; positions--, board += GO_POINTS) {
        short marked_by[GO_POINTS] = {0}, chain[GO_POINTS];
        for (int start = GO_ROW; start < GO_POINTS - GO_ROW; start++) {
            if (board[start] == EMPTY || board[start] == GO_EDGE || marked_by[start]) continue;
            int size = 1, liberties = 0;
            chain[0] = marked_by[start] = start;
            for (int i = 0; i < size; i++)
                for (int side = 0; side < 4; side++) {
                    int next = chain[i] + steps[side];
                    if (marked_by[next] == start) continue;
                    if (board[next] == EMPTY) liberties++;
                    else if (board[next] == board[start]) chain[size++] = next;
                    else continue;
                    marked_by[next] = start;
                }
            if (liberties == 1) threatened += size;
        }
    }
    return threatened;
}

long descend_search_tree(Node *tree, const Node *before, int size, const float *results,
                         int playouts) {
    memcpy(tree, before, size * sizeof *tree);
    long leaves = 0;
    for (int playout = 0; playout < playouts; playout++) {
        Node *node = tree;
        for (node->visits++; node->first_child; node->visits++) {
            float urge = 1.5f * sqrtf(node->visits), highest = -1;
            Node *children = tree + node->first_child;
            for (Node *child = children; child < children + BRANCHES; child++) {
                float mean = child->visits ? child->reward / child->visits : 0.5f;
                float value = mean + urge * child->prior / (1 + child->visits);
                if (value > highest) {
                    highest = value;
                    node = child;
                }
            }
            node->reward += results[playout];
        }
        leaves += node - tree;
    }
    return leaves;
}

SETUP int main(void) {
    int n = 8000, positions = 600, games = 100, nodes = 2000, width = 35;
    static const uint8_t army[] = {KING, QUEEN, ROOK, ROOK, BISHOP, KNIGHT, KNIGHT};
    uint8_t *chess = NEW(uint8_t, 128 * positions), *go = random_bytes(GO_POINTS * games, 3);
    for (int i = 0; i < positions * 26; i++) {
        int kind = i % 13, colour = i / 13 % 2 * BLACK, rank = 1 + below(4) - (kind < 7);
        int square = (colour ? 7 - rank : rank) * 16 + below(8);
        chess[i / 26 * 128 + square] = colour | (kind < 7 ? army[kind] : PAWN);
    }
    for (int game = 0; game < games; game++)
        for (int k = 0; k < GO_ROW; k++) {
            uint8_t *board = go + game * GO_POINTS;
            board[k] = board[GO_POINTS - 1 - k] = GO_EDGE;
            board[k * GO_ROW] = board[k * GO_ROW + GO_ROW - 1] = GO_EDGE;
        }
    uint64_t *white = random_longs(n + 2), *black = random_longs(n + 2);
    uint64_t *mine = random_longs(n), *theirs = random_longs(n);
    for (int i = 0; i < n; i++) {
        white[i] &= white[i + 1] & 0x000000ffffffff00 & (white[i + 2] | 0xff00);
        black[i] &= black[i + 1] & 0x00ffffffff000000 & ~white[i];
        mine[i] &= 0x187e7effff7e7e18;
        theirs[i] &= ~mine[i];
    }
    int16_t *weights = NEW(int16_t, 768 * HIDDEN), output[HIDDEN];
    for (int i = 0; i < 768 * HIDDEN; i++) weights[i] = (i * 2654435761u >> 23) - 200;
    for (int i = 0; i < HIDDEN; i++) output[i] = below(128) - 64;
    int *features = random_ints(501, 768), *history = random_ints(4096, 16384);
    int *scores = NEW(int, n), size = 1 + 400 * BRANCHES;
    uint16_t *moves = NEW(uint16_t, nodes * width), *tried = NEW(uint16_t, nodes);
    for (int i = 0; i < nodes * width; i++) moves[i] = below(4096);
    uint8_t *wanted = NEW(uint8_t, nodes), *mobility = NEW(uint8_t, n);
    for (int i = 0; i < nodes; i++) wanted[i] = below(8) ? below(2) : width - 1;
    Node *before = NEW(Node, size), *tree = NEW(Node, size);
    for (int i = 0; i < size; i++) {
        float liking = uniform();
        before[i] = (Node){i < 400 ? 1 + i * BRANCHES : 0, 0, 0, liking * liking / 8};
    }
    float *results = random_floats(1500);
    EACH_ROUND {
        RUN(9, generate_moves, tried, chess, positions);
        FILL(20, scores, n, score_pawns, scores, white, black, n);
        FILL(85, scores, 500, evaluate_incrementally, scores, weights, output, features, 500);
        FILL(10, tried, nodes, order_moves, tried, moves, history, wanted, nodes, width);
        FILL(39, mobility, n, count_reversi_moves, mobility, mine, theirs, n);
        RUN(5, count_stones_in_atari, go, games);
        RUN(24, descend_search_tree, tree, before, size, results, 1500);
    }
}
