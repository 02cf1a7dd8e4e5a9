/* Searches that try a move, go on, and take it back. */
#include "corpus.h"

int place_queens(unsigned board, unsigned columns, unsigned rising, unsigned falling) {
    if (columns == board) return 1;
    int ways = 0;
    for (unsigned safe = board & ~(columns | rising | falling); safe; safe &= safe - 1) {
        unsigned queen = safe & -safe;
        ways += place_queens(board, columns | queen, (rising | queen) << 1, (falling | queen) >> 1);
    }
    return ways;
}

int complete_latin_square(int (*square)[4], int cell) {
    if (cell == 16) return 1;
    int row = cell / 4, column = cell % 4, ways = 0;
    for (int symbol = 1; symbol <= 4; symbol++) {
        int clashes = 0;
        for (int i = 0; i < 4; i++)
            clashes |= square[row][i] == symbol || square[i][column] == symbol;
        if (clashes) continue;
        square[row][column] = symbol;
        ways += complete_latin_square(square, cell + 1);
        square[row][column] = 0;
    }
    return ways;
}

int count_subsets(const int *sizes, int count, int wanted) {
    if (wanted <= 0 || count == 0) return wanted == 0;
    return count_subsets(sizes + 1, count - 1, wanted - sizes[0]) +
           count_subsets(sizes + 1, count - 1, wanted);
}

int play_noughts_and_crosses(int mine, int theirs, int floor, int ceiling) {
    static const int lines[] = {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124};
    for (int i = 0; i < 8; i++)
        if ((theirs & lines[i]) == lines[i]) return -1;
    if ((mine | theirs) == 0777) return 0;
    for (int move = 1; move < 01000 && floor < ceiling; move <<= 1) {
        if ((mine | theirs) & move) continue;
        int score = -play_noughts_and_crosses(theirs, mine | move, -ceiling, -floor);
        if (score > floor) floor = score;
    }
    return floor;
}

int count_knight_walks(char (*visited)[6], int x, int y, int moves) {
    static const int jumps[8][2] = {{1, 2},   {2, 1},   {2, -1}, {1, -2},
                                    {-1, -2}, {-2, -1}, {-2, 1}, {-1, 2}};
    if (!moves) return 1;
    int walks = 0;
    visited[y][x] = 1;
    for (int i = 0; i < 8; i++) {
        int to_x = x + jumps[i][0], to_y = y + jumps[i][1];
        if (to_x >= 0 && to_x < 6 && to_y >= 0 && to_y < 6 && !visited[to_y][to_x])
            walks += count_knight_walks(visited, to_x, to_y, moves - 1);
    }
    visited[y][x] = 0;
    return walks;
}

SETUP int main(void) {
    int square[4][4] = {{0}}, *sizes = rising_ints(16, 5);
    char visited[6][6] = {{0}};
    EACH_ROUND {
        RUN(230, place_queens, 511, 0, 0, 0);
        RUN(53, complete_latin_square, square, 0);
        RUN(110, count_subsets, sizes, 16, 150);
        RUN(740, play_noughts_and_crosses, 1 << repeat % 9, 0, -2, 2);
        RUN(28, count_knight_walks, visited, 0, 0, 8);
    }
}
