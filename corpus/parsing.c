/* Scanners and parsers of common text formats. */
#include "corpus.h"

static inline int is_digit(char c) { return c >= '0' && c <= '9'; }
static inline int is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

long split_csv(const char *text) {
    enum { START, BARE, QUOTED, CLOSING } state = START;
    long widths = 0;
    for (int column = 1; *text; text++) {
        if (state == QUOTED) {
            if (*text == '"') state = CLOSING;
            else widths += column;
        } else if (*text == ',' || *text == '\n') {
            column = *text == ',' ? column + 1 : 1;
            state = START;
        } else if (*text == '"' && state != BARE) {
            state = QUOTED;
        } else {
            widths += column;
            state = BARE;
        }
    }
    return widths;
}

long scan_json(const char *p) {
    long weight = 0;
    for (int depth = 0;;) switch (*p++) {
        case 0: return weight;
        case '{':
        case '[': depth++; break;
        case '}':
        case ']': depth--; break;
        case ' ':
        case '\n':
        case ',':
        case ':': break;
        case '"':
            while (*p != '"') p += *p == '\\' ? 2 : 1;
            p++, weight += depth;
            break;
        case 't':
        case 'n': p += 3, weight++; break;
        case 'f': p += 4; break;
        default:
            while (is_digit(*p) || *p == '.' || *p == 'e') p++;
            weight += 2 * depth;
        }
}

double sum_decimals(const char *p) {
    double sum = 0;
    while (*p) {
        int negative = *p == '-';
        long digits = 0, scale = 1;
        for (p += negative; is_digit(*p); p++) digits = digits * 10 + *p - '0';
        if (*p == '.')
            for (p++; is_digit(*p); p++, scale *= 10) digits = digits * 10 + *p - '0';
        sum += (double)(negative ? -digits : digits) / scale;
        while (*p == ' ') p++;
    }
    return sum;
}

/* Precedence climbing, in wrapping arithmetic. */
unsigned evaluate_formula(const char **cursor, int floor) {
    unsigned value = 0;
    if (**cursor == '(') {
        ++*cursor;
        value = evaluate_formula(cursor, 1);
        ++*cursor;
    }
    while (is_digit(**cursor)) value = value * 10 + *(*cursor)++ - '0';
    for (;;) {
        char sign = **cursor;
        int level = sign == '*' ? 2 : sign == '+' || sign == '-';
        if (level < floor) return value;
        ++*cursor;
        unsigned right = evaluate_formula(cursor, level + 1);
        value = sign == '*' ? value * right : sign == '+' ? value + right : value - right;
    }
}

void count_tokens(int *counts, const char *p) {
    enum { NAME, NUMBER, COMMENT, DOUBLED, SINGLE };
    while (*p) {
        if (*p == ' ' || *p == '\n') {
            p++;
        } else if (is_letter(*p)) {
            while (is_letter(*p) || is_digit(*p)) p++;
            counts[NAME]++;
        } else if (is_digit(*p)) {
            while (is_digit(*p)) p++;
            counts[NUMBER]++;
        } else if (p[0] == '/' && p[1] == '/') {
            while (*p && *p != '\n') p++;
            counts[COMMENT]++;
        } else {
            int doubled = p[1] == '=' || (p[1] == *p && (*p == '+' || *p == '&'));
            counts[doubled ? DOUBLED : SINGLE]++;
            p += 1 + doubled;
        }
    }
}

/* Joins pieces at random. They are separated by `|`. */
SETUP static char *compose(int count, const char *choices) {
    const char *pieces[16] = {choices};
    int kinds = 1;
    for (; *choices; choices++)
        if (*choices == '|') pieces[kinds++] = choices + 1;
    char *text = NEW(char, 32 * count), *end = text;
    while (count--)
        for (const char *p = pieces[below(kinds)]; *p && *p != '|';) *end++ = *p++;
    return text;
}

SETUP int main(void) {
    int n = 5000, *counts = NEW(int, 5);
    const char *csv = compose(n, "12,|north,|\"a, b\",|,|3.25\n|\"say \"\"hi\"\"\",|pending\n");
    const char *json =
        compose(n, "{\"id\": 17},|[1.5e3, -2],|true,|null,|\"a\\\"b\",|false,\n|\"street\",");
    const char *numbers = compose(n, "1 |-27.5 |3.14159 |1024 |-0.001  |65536.25 |88 ");
    const char *formula = compose(n, "1+|23*|(4-56)*|7-|(8*(9+10))+|365+"), *cursor;
    const char *code = compose(n, "if (|count |x1 |<= |42|);\n|++|// to do\n|Buffer_size|&& |= ");
    EACH_ROUND {
        RUN(120, split_csv, csv);
        RUN(75, scan_json, json);
        RUN(120, sum_decimals, numbers);
        RUN(97, evaluate_formula, (cursor = formula, &cursor), 1);
        FILL(130, counts, 5, count_tokens, counts, code);
    }
}
