/* The mean and the variance of each column of a survey's answers. */
#include "data.h"

struct table {
    unsigned rows, columns;
    float *cells;
};

void summarise(const struct table *answers, float *means, float *variances) {
    for (unsigned column = 0; column < answers->columns; column++) {
        float total = 0, squares = 0;
        for (unsigned row = 0; row < answers->rows; row++)
            total += answers->cells[row * answers->columns + column];
        const float mean = total / answers->rows;
        for (unsigned row = 0; row < answers->rows; row++) {
            const float deviation = answers->cells[row * answers->columns + column] - mean;
            squares += deviation * deviation;
        }
        means[column] = mean;
        variances[column] = squares / (answers->rows - 1);
    }
}

int main(int argc, char **argv) {
    struct table answers = {atoi(argv[1]), atoi(argv[2]), 0};
    answers.cells = new_floats(answers.rows * answers.columns);
    float *moments = new_floats(2 * answers.columns);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        summarise(&answers, moments, moments + answers.columns);
        answers.cells[round] = moments[answers.columns];
    }
    print_hash(moments, 2 * sizeof(float) * answers.columns);
}
