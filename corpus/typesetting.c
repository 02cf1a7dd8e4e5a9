/* From marked-up text to boxes and glyphs on a page. */
#include "corpus.h"

#include <math.h>

typedef struct { uint32_t name; int start, attributes, is_closing; } Tag;
typedef struct { uint16_t pair; int16_t adjustment; } Kerning;
typedef struct { int16_t advances[128]; Kerning *kernings; int kerning_count; } Font;
typedef struct { uint16_t next[27]; uint8_t weights[6]; } PatternNode;
typedef struct { int parent; uint32_t tag, classes; } Element;
typedef struct { int length; struct { uint32_t tag, classes; } parts[3]; } Selector;
typedef struct { float basis, grow, least, margin, position, size; } Box;

static inline int is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-';
}

void scan_tags(Tag *tags, const char *page) {
    for (const char *p = page; *p;) {
        if (*p++ != '<') continue;
        Tag tag = {0, p - page, 0, *p == '/'};
        for (p += tag.is_closing; is_name_character(*p); p++) tag.name = tag.name * 37 + (*p | 32);
        for (; *p && *p != '>'; p++) {
            if (*p == '=') tag.attributes++;
            if (*p != '"') continue;
            do p++;
            while (*p && *p != '"');
            if (!*p) return;
        }
        *tags++ = tag;
    }
}

static int kerning_between(const Font *font, uint8_t left, uint8_t right) {
    int pair = left << 8 | right;
    for (int low = 0, high = font->kerning_count - 1; low <= high;) {
        int middle = (low + high) / 2;
        if (font->kernings[middle].pair < pair) low = middle + 1;
        else if (font->kernings[middle].pair > pair) high = middle - 1;
        else return font->kernings[middle].adjustment;
    }
    return 0;
}

void position_glyphs(float *x, const char *text, int length, const Font *font, float scale) {
    float pen = 0;
    for (int i = 0; i < length; i++) {
        x[i] = pen;
        if (text[i] == '\n') pen = 0;
        else pen += scale * (font->advances[text[i] & 127] +
                             kerning_between(font, text[i], text[i + 1]));
    }
}

void weigh_hyphens(uint8_t *weights, const char *text, int length, const PatternNode *patterns) {
    memset(weights, 0, length + 6);
    for (int start = 0; start < length; start++)
        for (int depth = 0, node = 0; depth < 5 && text[start + depth] >= 'a'; depth++) {
            node = patterns[node].next[text[start + depth] - 'a'];
            if (!node) break;
            for (int k = 0; k <= depth + 1; k++)
                if (patterns[node].weights[k] > weights[start + k])
                    weights[start + k] = patterns[node].weights[k];
        }
}

static inline int fits_part(const Element *element, const Selector *selector, int part) {
    uint32_t tag = selector->parts[part].tag, classes = selector->parts[part].classes;
    return (!tag || tag == element->tag) && (element->classes & classes) == classes;
}

void match_selectors(int *winner, const Element *elements, int count, const Selector *selectors,
                     int rules) {
    for (int e = 0; e < count; e++) {
        winner[e] = -1;
        for (int r = 0; r < rules; r++) {
            if (!fits_part(&elements[e], &selectors[r], 0)) continue;
            int part = 1;
            for (int up = elements[e].parent; up >= 0 && part < selectors[r].length;) {
                part += fits_part(&elements[up], &selectors[r], part);
                up = elements[up].parent;
            }
            if (part == selectors[r].length) winner[e] = r;
        }
    }
}

double flex_rows(Box *boxes, const int *row_starts, int rows, float width) {
    double extent = 0;
    for (int row = 0; row < rows; row++) {
        Box *first = boxes + row_starts[row], *end = boxes + row_starts[row + 1];
        float spare = width, growth = 0, bases = 0, pen = 0;
        for (Box *box = first; box < end; box++) {
            spare -= box->basis + 2 * box->margin;
            growth += box->grow;
            bases += box->basis;
        }
        for (Box *box = first; box < end; box++) {
            float share = spare < 0 ? box->basis / bases : growth > 0 ? box->grow / growth : 0;
            box->size = MAX(box->least, box->basis + spare * share);
            box->position = pen + box->margin;
            pen += box->size + 2 * box->margin;
        }
        extent += pen;
    }
    return extent;
}

void accumulate_coverage(uint8_t *alpha, const float *signed_areas, int width, int rows) {
    for (int y = 0; y < rows; y++) {
        float winding = 0;
        for (int x = 0; x < width; x++) {
            winding += signed_areas[y * width + x];
            float coverage = fabsf(winding);
            alpha[y * width + x] = (uint8_t)(255 * (coverage < 1 ? coverage : 1) + 0.5f);
        }
    }
}

void collapse_and_escape(char *out, const char *text) {
    for (int after_space = 1; *text; text++) {
        int is_space = *text == ' ' || *text == '\n' || *text == '\t';
        if (is_space && after_space) continue;
        after_space = is_space;
        switch (*text) {
        case '<': memcpy(out, "&lt;", 4); out += 4; break;
        case '>': memcpy(out, "&gt;", 4); out += 4; break;
        case '&': memcpy(out, "&amp;", 5); out += 5; break;
        case '"': memcpy(out, "&quot;", 6); out += 6; break;
        default: *out++ = is_space ? ' ' : *text;
        }
    }
    *out = 0;
}

SETUP static char *random_markup(const char *text, int length) {
    static const char *const tags[] = {
        "<p>", "</p>\n  ", "<div class=\"row wide\">", "</div>\n",
        "<a href=\"/docs/start\" id=\"top\">", "</a>", "<li>", "<em>"};
    char *page = NEW(char, length + 128);
    for (int at = 0; at < length;) {
        const char *tag = tags[below(8)];
        int words = below(2) ? below(60) : 0;
        at += strlen(strcpy(page + at, tag));
        memcpy(page + at, text + below(20000), words);
        at += words;
    }
    return page;
}

SETUP static PatternNode *random_patterns(const char *text, int count) {
    PatternNode *nodes = NEW(PatternNode, 5 * count);
    for (int used = 1; count--;) {
        const char *p = text + below(20000);
        int node = 0, depth = 0;
        for (int length = 2 + below(4); depth < length && p[depth] >= 'a'; depth++) {
            uint16_t *next = &nodes[node].next[p[depth] - 'a'];
            node = *next ? *next : (*next = used++);
        }
        int at = below(depth + 1);
        nodes[node].weights[at] = 1 + below(5);
    }
    return nodes;
}

SETUP int main(void) {
    int n = 24000, rows = 6000, *starts = rising_ints(rows + 1, 8), *winner = NEW(int, 1000);
    char *text = random_text(n), *page = random_markup(text, 5 * n), *escaped = NEW(char, 30 * n);
    Tag *tags = NEW(Tag, n);
    Font font = {.kernings = NEW(Kerning, 26 * 26)};
    for (int c = 0; c < 128; c++) font.advances[c] = 500 + below(700);
    for (int left = 'a'; left <= 'z'; left++)
        for (int right = 'a'; right <= 'z'; right += 1 + below(4))
            font.kernings[font.kerning_count++] = (Kerning){left << 8 | right, below(90) - 60};
    PatternNode *patterns = random_patterns(text, 1500);
    Element elements[1000];
    for (int i = 0; i < 1000; i++) {
        elements[i] = (Element){i ? i / 3 + below(i / 3 + 1) : -1, 0, 0};
        elements[i].tag = 1 + below(1 + below(12));
        elements[i].classes = 1u << below(24);
    }
    Selector selectors[100];
    for (int i = 0; i < 100; i++) {
        selectors[i].length = 1 + below(3);
        for (int part = 0; part < 3; part++) {
            int tag = below(2) ? 1 + below(12) : 0;
            selectors[i].parts[part].tag = tag;
            selectors[i].parts[part].classes = tag && below(3) ? 0 : 1u << below(24);
        }
    }
    Box *boxes = NEW(Box, starts[rows]);
    for (int i = 0; i < starts[rows]; i++) {
        uint32_t bits = random_bits();
        boxes[i] = (Box){40 + (bits >> 24), bits >> 8 & 1, 80, bits >> 12 & 12, 0, 0};
    }
    float *x = NEW(float, n), *areas = NEW(float, n);
    for (int at = 0; at + 6 < n; at += 6 + below(12)) {
        float edge = uniform();
        if (at % 24 > 18) continue;
        areas[at + 3] = -(areas[at] = edge);
        areas[at + 4] = -(areas[at + 1] = 1 - edge);
    }
    uint8_t *bytes = NEW(uint8_t, n + 6);
    EACH_ROUND {
        FILL(50, tags, 2000, scan_tags, tags, page);
        FILL(45, x, n / 2, position_glyphs, x, text, n / 2, &font, 12 / 2048.0f);
        FILL(25, bytes, n, weigh_hyphens, bytes, text, n, patterns);
        FILL(30, winner, 1000, match_selectors, winner, elements, 1000, selectors, 100);
        RUN(70, flex_rows, boxes, starts, rows, 800);
        FILL(130, bytes, n, accumulate_coverage, bytes, areas, 24, n / 24);
        FILL(16, escaped, n, collapse_and_escape, escaped, page);
    }
}
