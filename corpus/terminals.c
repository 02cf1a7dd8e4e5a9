/* The screens of terminals and the buffers of text editors. */
#include "corpus.h"

enum { COLUMNS = 160, ROWS = 50, CELLS = COLUMNS * ROWS, GLYPH_WIDTH = 8, GLYPH_HEIGHT = 16 };
typedef struct { uint16_t character; uint8_t ink, paper; } Cell;
typedef struct { Cell *cells; int row, column, state, parameter; uint8_t ink, paper; } Terminal;
typedef struct { uint32_t first, last; int width; } WidthRange;
typedef struct { int position, removed, inserted; } Edit;

void feed_terminal(Terminal *t, const char *input, size_t length) {
    enum { GROUND, ESCAPE, SEQUENCE };
    for (size_t i = 0; i < length; i++) {
        char c = input[i];
        if (t->state == GROUND) {
            if (c == '\033') t->state = ESCAPE;
            else if (c >= ' ')
                t->cells[t->row * COLUMNS + t->column++] = (Cell){c, t->ink, t->paper};
            if (c == '\n' || t->column == COLUMNS) {
                t->row = (t->row + 1) % ROWS;
                t->column = 0;
            }
        } else if (t->state == ESCAPE) {
            t->state = c == '[' ? SEQUENCE : GROUND;
            t->parameter = 0;
        } else if (c >= '0' && c <= '9') t->parameter = 10 * t->parameter + c - '0';
        else {
            if (t->parameter == 0) t->ink = 7, t->paper = 0;
            else if (t->parameter / 10 == 3) t->ink = t->parameter - 30;
            else if (t->parameter / 10 == 4) t->paper = t->parameter - 40;
            t->parameter = 0;
            if (c != ';') t->state = GROUND;
        }
    }
}

static inline char *put_sequence(char *out, int number, char command) {
    *out++ = '\033';
    *out++ = '[';
    if (number >= 100) *out++ = '0' + number / 100;
    if (number >= 10) *out++ = '0' + number / 10 % 10;
    *out++ = '0' + number % 10;
    *out++ = command;
    return out;
}

void repaint_changes(char *out, const Cell *shown, const Cell *wanted, int rows, int columns) {
    for (int row = 0, ink = -1; row < rows; row++, *out++ = '\n')
        for (int column = 0, cursor = 0; column < columns; column++, shown++, wanted++) {
            if (shown->character == wanted->character && shown->ink == wanted->ink &&
                shown->paper == wanted->paper)
                continue;
            if (cursor != column) out = put_sequence(out, column + 1, 'G');
            if (ink != wanted->ink) out = put_sequence(out, 30 + wanted->ink, 'm');
            *out++ = wanted->character;
            ink = wanted->ink;
            cursor = column + 1;
        }
}

static inline uint32_t blend(uint32_t paper, uint32_t ink, uint32_t alpha) {
    uint32_t red_blue = (ink & 0xff00ff) * alpha + (paper & 0xff00ff) * (256 - alpha);
    uint32_t green = (ink & 0xff00) * alpha + (paper & 0xff00) * (256 - alpha);
    return (red_blue >> 8 & 0xff00ff) | (green >> 8 & 0xff00);
}

void draw_cells(uint32_t *pixels, int pitch, const Cell *cells, int count, const uint8_t *atlas,
                const uint32_t *palette) {
    for (int i = 0; i < count; i++) {
        const uint8_t *glyph = atlas + cells[i].character * GLYPH_WIDTH * GLYPH_HEIGHT;
        uint32_t *corner = pixels + i / COLUMNS * GLYPH_HEIGHT * pitch + i % COLUMNS * GLYPH_WIDTH;
        uint32_t ink = palette[cells[i].ink], paper = palette[cells[i].paper];
        for (int y = 0; y < GLYPH_HEIGHT; y++)
            for (int x = 0; x < GLYPH_WIDTH; x++)
                corner[y * pitch + x] = blend(paper, ink, glyph[y * GLYPH_WIDTH + x]);
    }
}

static int character_width(uint32_t c) {
    static const WidthRange ranges[] = {
        {0x300, 0x36f, 0},   {0x1100, 0x115f, 2}, {0x200b, 0x200f, 0}, {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xfe00, 0xfe0f, 0}, {0xff00, 0xff60, 2}, {0x1f300, 0x1f64f, 2}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && c >= ranges[i].first; i++)
        if (c <= ranges[i].last) return ranges[i].width;
    return 1;
}

void wrap_softly(int *breaks, const uint32_t *text, int length, int columns, int tab) {
    for (int i = 0, column = 0, space = -1, column_after_space = 0; i < length; i++) {
        column += text[i] == '\t' ? tab - column % tab : character_width(text[i]);
        if (text[i] == ' ') {
            space = i;
            column_after_space = column;
        }
        if (text[i] != '\n' && column <= columns) continue;
        int at_space = text[i] != '\n' && space >= 0;
        *breaks++ = at_space ? space : i;
        column = at_space ? column - column_after_space : 0;
        space = -1;
    }
}

void score_fuzzy_matches(int *scores, const char *const *paths, int count, const char *query) {
    for (int i = 0; i < count; i++) {
        const char *wanted = query;
        int score = 0, streak = 0;
        char before = '/';
        for (const char *p = paths[i]; *p && *wanted; before = *p++) {
            char lower = *p >= 'A' && *p <= 'Z' ? *p + 32 : *p;
            if (lower == *wanted) {
                score += 16 + 4 * streak++ + (before == '/' || before == '_' ? 8 : 0);
                wanted++;
            } else {
                if (wanted != query) score -= streak ? 3 : 1;
                streak = 0;
            }
        }
        scores[i] = *wanted ? -1000 : score;
    }
}

void shift_markers(int *markers, const int *original, int count, const Edit *edits, int changes) {
    memcpy(markers, original, count * sizeof *markers);
    for (const Edit *edit = edits; edit < edits + changes; edit++)
        for (int i = 0; i < count; i++) {
            if (markers[i] >= edit->position + edit->removed)
                markers[i] += edit->inserted - edit->removed;
            else if (markers[i] > edit->position) markers[i] = edit->position;
        }
}

void nearest_palette_colours(uint8_t *out, const uint32_t *colours, int count,
                             const uint32_t *palette) {
    for (int i = 0; i < count; i++) {
        int least = INT32_MAX, best = 0;
        for (int entry = 0; entry < 256; entry++) {
            int red = (uint8_t)(colours[i] >> 16) - (uint8_t)(palette[entry] >> 16);
            int green = (uint8_t)(colours[i] >> 8) - (uint8_t)(palette[entry] >> 8);
            int blue = (uint8_t)colours[i] - (uint8_t)palette[entry];
            int distance = 2 * red * red + 4 * green * green + 3 * blue * blue;
            if (distance < least) {
                least = distance;
                best = entry;
            }
        }
        out[i] = best;
    }
}

SETUP int main(void) {
    int n = 8 * CELLS, length = 0, *out = NEW(int, n), *markers = rising_ints(1000, 100);
    char *text = random_text(n), *coloured = NEW(char, 6 * n), *commands = NEW(char, 12 * n);
    char *names = NEW(char, n + 1);
    Cell *shown = NEW(Cell, n), *wanted = NEW(Cell, n);
    uint32_t *characters = NEW(uint32_t, n), *palette = random_words(512);
    const char **paths = NEW(const char *, n);
    int path_count = 0;
    for (int i = 0, ink = 7, word = 0; i < n; i++) {
        int is_gap = text[i] <= ' ';
        if (is_gap && (word = below(16)) < 4) {
            ink = 1 + word;
            length = put_sequence(coloured + length, word ? 30 + ink : 0, 'm') - coloured;
        }
        coloured[length++] = text[i];
        shown[i] = wanted[i] = (Cell){MAX(text[i], ' '), ink, 0};
        if (word > 12) wanted[i].character ^= 1;
        characters[i] = is_gap ? (word ? text[i] : '\t') : text[i] + (word == 5 ? 0x4e00 : 0);
        names[i] = text[i] == '\n' ? 0 : is_gap ? "/_"[word & 1] : text[i];
        if (!i || !names[i - 1]) paths[path_count++] = names + i;
    }
    Terminal terminal = {.cells = NEW(Cell, CELLS)};
    int pitch = COLUMNS * GLYPH_WIDTH;
    uint32_t *pixels = NEW(uint32_t, 4 * GLYPH_HEIGHT * pitch);
    uint8_t *atlas = random_bytes(128 * GLYPH_WIDTH * GLYPH_HEIGHT, 256), nearest[256];
    Edit edits[100];
    for (int i = 0; i < 100; i++) edits[i] = (Edit){below(50000), i % 3 ? 0 : 30, i % 7};
    EACH_ROUND {
        FILL(43, terminal.cells, CELLS, feed_terminal, &terminal, coloured, length);
        FILL(86, commands, 20000, repaint_changes, commands, shown, wanted, 8 * ROWS, COLUMNS);
        FILL(72, pixels, 16 * pitch, draw_cells, pixels, pitch, shown, 4 * COLUMNS, atlas, palette);
        FILL(27, out, 1000, wrap_softly, out, characters, n, 80, 4);
        FILL(80, out, path_count, score_fuzzy_matches, out, paths, path_count, "shrink");
        FILL(92, out, 1000, shift_markers, out, markers, 1000, edits, 100);
        FILL(38, nearest, 256, nearest_palette_colours, nearest, palette + 256, 256, palette);
    }
}
