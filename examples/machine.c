/* A byte-code interpreter that sums the lengths of Collatz sequences.
 * Branchy integer code, where the usual levers do little and the search has to look further.
 *
 *     machine [LIMIT]
 */
#include <stdio.h>
#include <stdlib.h>

enum opcode { PUSH, LOAD, STORE, ADD, MULTIPLY, HALVE, IS_ODD, LESS, JUMP, JUMP_IF_ZERO, HALT };
enum variable { LIMIT, START, VALUE, STEPS, VARIABLES };
enum label { NEXT_START = 0, NEXT_STEP = 11, EVEN = 35, COUNT = 40, ADVANCE = 49, DONE = 58 };

static const int program[] = {
    /* NEXT_START */ LOAD, START, LOAD, LIMIT, LESS, JUMP_IF_ZERO, DONE, LOAD, START, STORE, VALUE,
    /* NEXT_STEP  */ PUSH, 1, LOAD, VALUE, LESS, JUMP_IF_ZERO, ADVANCE,
                     LOAD, VALUE, IS_ODD, JUMP_IF_ZERO, EVEN,
                     LOAD, VALUE, PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, VALUE, JUMP, COUNT,
    /* EVEN       */ LOAD, VALUE, HALVE, STORE, VALUE,
    /* COUNT      */ LOAD, STEPS, PUSH, 1, ADD, STORE, STEPS, JUMP, NEXT_STEP,
    /* ADVANCE    */ LOAD, START, PUSH, 1, ADD, STORE, START, JUMP, NEXT_START,
    /* DONE       */ HALT,
};

void run(const int *code, long *variables)
{
    long stack[16], *top = stack;
    const int *next = code;
    for (;;) {
        switch (*next++) {
        case PUSH: *++top = *next++; break;
        case LOAD: *++top = variables[*next++]; break;
        case STORE: variables[*next++] = *top--; break;
        case ADD: top--; top[0] += top[1]; break;
        case MULTIPLY: top--; top[0] *= top[1]; break;
        case HALVE: *top >>= 1; break;
        case IS_ODD: *top &= 1; break;
        case LESS: top--; top[0] = top[0] < top[1]; break;
        case JUMP: next = code + *next; break;
        case JUMP_IF_ZERO: next = *top-- ? next + 1 : code + *next; break;
        case HALT: return;
        }
    }
}

int main(int argc, char **argv)
{
    long variables[VARIABLES] = {[LIMIT] = argc > 1 ? atol(argv[1]) : 15000, [START] = 1};
    run(program, variables);
    printf("steps below %ld: %ld\n", variables[LIMIT], variables[STEPS]);
    return 0;
}
