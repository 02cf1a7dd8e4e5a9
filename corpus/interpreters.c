/* The inner loops of interpreters, in five styles. */
#include "corpus.h"

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, XOR, HALVE, COPY, SKIP_IF_ODD, LOOP };

uint32_t run_stack_machine(const uint8_t *code, int turns) {
    uint32_t stack[16], *top = stack, locals[4] = {1, 2, 3, 4};
    for (const uint8_t *pc = code;;) switch (*pc++) {
        case PUSH: *top++ = *pc++; break;
        case LOAD: *top++ = locals[*pc++]; break;
        case STORE: locals[*pc++] = *--top; break;
        case ADD: top--, top[-1] += *top; break;
        case MULTIPLY: top--, top[-1] *= *top; break;
        case XOR: top--, top[-1] ^= *top; break;
        case HALVE: top[-1] >>= 1; break;
        case COPY: *top = top[-1], top++; break;
        case SKIP_IF_ODD: pc += *--top & 1 ? *pc + 1 : 1; break;
        case LOOP:
            if (!--turns) return locals[0] + locals[1];
            pc = code;
        }
}

typedef struct {
    uint8_t operation, target, left, right;
} Instruction;

uint32_t run_threaded(const Instruction *code, int turns) {
    static const void *const handlers[] = {&&add,      &&subtract, &&multiply, &&mix,
                                           &&constant, &&skip,     &&loop};
    uint32_t r[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    const Instruction *next = code, *it;
#define DISPATCH goto *handlers[(it = next++)->operation]
    DISPATCH;
add:
    r[it->target] = r[it->left] + r[it->right];
    DISPATCH;
subtract:
    r[it->target] -= r[it->left];
    DISPATCH;
multiply:
    r[it->target] = r[it->left] * (r[it->right] | 1);
    DISPATCH;
mix:
    r[it->target] ^= r[it->left] >> it->right;
    DISPATCH;
constant:
    r[it->target] += it->left * 8 + it->right;
    DISPATCH;
skip:
    next += r[it->left] < r[it->right];
    DISPATCH;
loop:
    if (!--turns) return r[0] ^ r[5];
    next = code;
    DISPATCH;
}

typedef struct Node {
    int kind;
    double constant;
    struct Node *left, *right;
} Node;

double walk_tree(const Node *node, const double *variable) {
    switch (node->kind) {
    case 0: return node->constant;
    case 1: return *variable;
    case 2: return walk_tree(node->left, variable) + walk_tree(node->right, variable);
    case 3: return walk_tree(node->left, variable) * node->constant;
    default: return walk_tree(node->constant < *variable ? node->left : node->right, variable);
    }
}

typedef struct {
    enum { INTEGER, REAL, NOTHING } tag;
    union {
        int integer;
        double real;
    };
} Value;

static inline double as_real(Value v) {
    return v.tag == REAL ? v.real : v.tag == INTEGER ? v.integer : 0;
}

double run_tagged(const Instruction *code, int length, int turns) {
    Value r[8];
    for (int i = 0; i < 8; i++) r[i] = (Value){INTEGER, .integer = i};
    while (turns--)
        for (const Instruction *it = code; it < code + length; it++) {
            Value a = r[it->left], b = r[it->right], *out = &r[it->target];
            if (it->operation < 3 && a.tag == INTEGER && b.tag == INTEGER)
                *out = (Value){INTEGER, .integer = (a.integer + b.integer) & 1023};
            else if (it->operation < 3)
                *out = (Value){REAL, .real = as_real(a) / 4 + as_real(b) / 2 + 1};
            else if (it->operation == 3)
                *out = as_real(a) < as_real(b) ? a : (Value){.tag = NOTHING};
            else *out = (Value){INTEGER, .integer = (int)as_real(a) + it->right};
        }
    return as_real(r[0]) + as_real(r[1]);
}

int run_tape_language(const char *pc) {
    uint8_t tape[256] = {0}, head = 0;
    const char *loops[8];
    for (int depth = 0; *pc; pc++) {
        if (*pc == '+') tape[head]++;
        else if (*pc == '-') tape[head]--;
        else if (*pc == '>') head++;
        else if (*pc == '<') head--;
        else if (*pc == '[') loops[depth++] = pc;
        else if (tape[head]) pc = loops[depth - 1];
        else depth--;
    }
    return tape[3] + tape[4];
}

SETUP static Node *grow(int depth) {
    Node *node = NEW(Node, 1);
    node->kind = depth ? 2 + MAX(0, below(8) - 5) : below(2);
    node->constant = uniform();
    if (depth) node->left = grow(depth - 1), node->right = grow(depth - 1);
    return node;
}

SETUP int main(void) {
    static const uint8_t program[] = {LOAD, 0,    PUSH,  77,    MULTIPLY, LOAD,        2,    HALVE,
                                      ADD,  COPY, STORE, 0,     HALVE,    SKIP_IF_ODD, 7,    LOAD,
                                      1,    LOAD, 0,     XOR,   STORE,    1,           LOAD, 2,
                                      PUSH, 3,    ADD,   STORE, 2,        LOOP};
    Instruction *code = NEW(Instruction, 62);
    for (int i = 0; i < 60; i++) code[i] = (Instruction){below(6), below(8), below(8), below(8)};
    code[60].operation = code[61].operation = 6;
    Node *tree = grow(11);
    double variable;
    EACH_ROUND {
        RUN(140, run_stack_machine, program, 1000);
        RUN(86, run_threaded, code, 300);
        RUN(7500, walk_tree, tree, (variable = repeat % 16 / 16.0, &variable));
        RUN(89, run_tagged, code, 60, 200);
        RUN(250, run_tape_language, "+++++++++[>+++++++++++[>+++++++++++++[>+>+++<<-]<-]<-]");
    }
}
