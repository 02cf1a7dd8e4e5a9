/* Regular-expression engines, and the other small machines that filter and parse. */
#include "corpus.h"

enum { RANGE, SPLIT, JUMP, SAVE, MATCH, LONGEST = 32 };
typedef struct { uint8_t op, low, high, next, other; } Step;
typedef struct { uint8_t classes[256]; uint16_t *moves; int class_count, first_accepting; } Dfa;
typedef struct { int count; uint8_t members[LONGEST]; uint32_t present; } Threads;

int count_accepting_lines(const Dfa *dfa, const uint8_t *text, size_t length) {
    int lines = 0, state = 0;
    for (size_t i = 0; i < length; i++) {
        state = dfa->moves[state * dfa->class_count + dfa->classes[text[i]]];
        if (state < dfa->first_accepting) continue;
        lines++;
        while (i < length && text[i] != '\n') i++;
        state = 0;
    }
    return lines;
}

static inline void add_thread(Threads *threads, int pc) {
    if (threads->present >> pc & 1) return;
    threads->present |= 1u << pc;
    threads->members[threads->count++] = pc;
}

int match_in_lockstep(const Step *program, const uint8_t *text) {
    Threads lists[2] = {{0}}, *now = lists, *next = lists + 1;
    int matches = 0;
    for (; *text; text++) {
        add_thread(now, 0);
        next->count = next->present = 0;
        for (int t = 0; t < now->count; t++) {
            const Step *step = &program[now->members[t]];
            if (step->op == RANGE) {
                if (*text >= step->low && *text <= step->high) add_thread(next, step->next);
            } else if (step->op == MATCH) matches++;
            else {
                add_thread(now, step->next);
                if (step->op == SPLIT) add_thread(now, step->other);
            }
        }
        Threads *spent = now;
        now = next;
        next = spent;
    }
    return matches;
}

long match_by_backtracking(const Step *program, const uint8_t *text, int length) {
    struct { int pc, at; } choices[256];
    long captured = 0;
    for (int start = 0; start < length; start++)
        for (int pc = 0, at = start, depth = 0, mark = start; pc >= 0;) {
            const Step *step = &program[pc];
            pc = step->next;
            switch (step->op) {
            case SPLIT: choices[depth].pc = step->other; choices[depth++].at = at; break;
            case SAVE: mark = at; break;
            case MATCH: captured += at - mark; pc = -1; break;
            case RANGE:
                if (text[at] >= step->low && text[at] <= step->high) at++;
                else if (!depth) pc = -1;
                else {
                    pc = choices[--depth].pc;
                    at = choices[depth].at;
                }
            }
        }
    return captured;
}

int match_position_sets(const uint32_t (*follow)[256], const uint32_t *allowed, uint32_t final,
                        const uint8_t *text, int length) {
    int matches = 0;
    uint32_t active = 0;
    for (int i = 0; i < length; i++) {
        uint32_t reachable = 1;
        for (int part = 0; part < 4; part++) reachable |= follow[part][active >> 8 * part & 255];
        active = reachable & allowed[text[i]];
        matches += (active & final) != 0;
    }
    return matches;
}

void mark_distinct_states(uint8_t *distinct, const Dfa *dfa, int states) {
    for (int a = 0; a < states; a++)
        for (int b = 0; b < states; b++)
            distinct[a * states + b] = (a >= dfa->first_accepting) != (b >= dfa->first_accepting);
    for (int changed = 1; changed;) {
        changed = 0;
        for (int a = 0; a < states; a++)
            for (int b = 0; b < a; b++)
                for (int c = 0; c < dfa->class_count && !distinct[a * states + b]; c++) {
                    int from_a = dfa->moves[a * dfa->class_count + c];
                    int from_b = dfa->moves[b * dfa->class_count + c];
                    if (distinct[from_a * states + from_b])
                        changed = distinct[a * states + b] = distinct[b * states + a] = 1;
                }
    }
}

enum { LOAD_BYTE, LOAD_HALF, MASK, IF_EQUAL, IF_GREATER, RETURN };
typedef struct { uint8_t op, if_true, if_false; uint32_t operand; } Check;

long run_record_filter(const Check *filter, const uint8_t *record, size_t size, int count) {
    long kept = 0;
    for (; count--; record += size) {
        uint32_t value = 0;
        const Check *pc = filter;
        for (; pc->op != RETURN; pc++) switch (pc->op) {
            case LOAD_BYTE: value = record[pc->operand]; break;
            case LOAD_HALF: value = record[pc->operand] << 8 | record[pc->operand + 1]; break;
            case MASK: value &= pc->operand; break;
            case IF_EQUAL: pc += value == pc->operand ? pc->if_true : pc->if_false; break;
            case IF_GREATER: pc += value > pc->operand ? pc->if_true : pc->if_false; break;
            }
        kept += pc->operand;
    }
    return kept;
}

/* Positive actions shift to a state, and negative ones reduce by a rule. */
enum { NUMBER, PLUS, TIMES, OPEN, CLOSE, END, TOKEN_KINDS };
typedef struct { int8_t actions[10][TOKEN_KINDS], after_reducing[10], lengths[5]; } Grammar;

uint32_t shift_and_reduce(const Grammar *grammar, const uint8_t *tokens) {
    uint8_t states[256] = {0};
    uint32_t values[256] = {0};
    for (int top = 0, at = 0;;) {
        int action = grammar->actions[states[top]][tokens[at]];
        if (!action) return values[top];
        if (action > 0) {
            states[++top] = action;
            values[top] = ++at;
            continue;
        }
        top -= grammar->lengths[-action] - 1;
        if (action == -1) values[top] += values[top + 2];
        else if (action == -2) values[top] *= values[top + 2] | 1;
        else if (action == -3) values[top] = values[top + 1];
        states[top] = grammar->after_reducing[states[top - 1]];
    }
}

SETUP static uint8_t *random_expression(int length) {
    uint8_t *tokens = NEW(uint8_t, length + 32), *p = tokens;
    for (int depth = 0;; *p++ = below(3) ? PLUS : TIMES) {
        for (; depth < 8 && !below(5); depth++) *p++ = OPEN;
        *p++ = NUMBER;
        int is_last = p >= tokens + length;
        for (; depth && (is_last || !below(4)); depth--) *p++ = CLOSE;
        if (is_last) break;
    }
    *p = END;
    return tokens;
}

GENERATOR(uint16_t, random_moves, below(3) ? below(8) : below(states), int states)

SETUP int main(void) {
    /* [a-m]([a-z]+)(e|[s-t][a-i]) */
    static const Step pattern[] = {
        {RANGE, 'a', 'm', 1}, {SAVE, 0, 0, 2},      {RANGE, 'a', 'z', 3}, {SPLIT, 0, 0, 2, 4},
        {SPLIT, 0, 0, 5, 7},  {RANGE, 'e', 'e', 6}, {JUMP, 0, 0, 9},      {RANGE, 's', 't', 8},
        {RANGE, 'a', 'i', 9}, {MATCH}};
    static const Check filter[] = {
        {LOAD_HALF, 0, 0, 0}, {IF_GREATER, 0, 6, 9000}, {LOAD_BYTE, 0, 0, 3}, {MASK, 0, 0, 3},
        {IF_EQUAL, 2, 0, 1},  {LOAD_HALF, 0, 0, 6},     {IF_GREATER, 0, 1, 50000},
        {RETURN, 0, 0, 8},    {RETURN, 0, 0, 0}};
    static const Grammar arithmetic = {
        {{2, 0, 0, 3}, {0, 4, 5}, {0, -4, -4, 0, -4, -4}, {2, 0, 0, 3}, {2, 0, 0, 3}, {2, 0, 0, 3},
         {0, 4, 5, 0, 9}, {0, -1, 5, 0, -1, -1}, {0, -2, -2, 0, -2, -2}, {0, -3, -3, 0, -3, -3}},
        {1, 0, 0, 6, 7, 8},
        {0, 3, 3, 3, 1}};
    int n = 64000, states = 160;
    uint8_t *text = (uint8_t *)random_text(n), *tokens = random_expression(40000);
    uint8_t *records = (uint8_t *)random_words(40000), *distinct = NEW(uint8_t, states * states);
    Dfa dfa = {.moves = random_moves(states * 12, states), 12, states - 3};
    uint32_t follow[4][256], allowed[256];
    for (int c = 0; c < 256; c++) {
        dfa.classes[c] = c >= 'a' ? 1 + c % 11 : 0;
        allowed[c] = c >= 'a' ? random_bits() : 0;
        for (int part = 0; part < 4; part++) follow[part][c] = (c << 1 | (c & 0x24u)) << 8 * part;
    }
    EACH_ROUND {
        RUN(23, count_accepting_lines, &dfa, text, n);
        RUN(11, match_in_lockstep, pattern, text + n - 24000);
        RUN(20, match_by_backtracking, pattern, text, 16000);
        RUN(19, match_position_sets, follow, allowed, 0x10000010, text, n);
        FILL(47, distinct, states * states, mark_distinct_states, distinct, &dfa, states);
        RUN(17, run_record_filter, filter, records, 8, 20000);
        RUN(7, shift_and_reduce, &arithmetic, tokens);
    }
}
