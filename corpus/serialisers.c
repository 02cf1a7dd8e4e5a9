/* Reading and writing the formats in which programs exchange records. */
#include "corpus.h"

#include <stddef.h>

typedef struct { uint64_t id, time; uint32_t status, latency, name_length; float score; } Event;
typedef struct { uint16_t offset, size; } Field;

static inline const uint8_t *read_varint(const uint8_t *p, uint64_t *value) {
    *value = *p & 127;
    for (int shift = 7; *p++ & 128; shift += 7) *value |= (uint64_t)(*p & 127) << shift;
    return p;
}

void parse_tagged_events(Event *event, const uint8_t *p, const uint8_t *end) {
    for (uint64_t size, tag, value; p < end; event++) {
        p = read_varint(p, &size);
        *event = (Event){0};
        for (const uint8_t *stop = p + size; p < stop;) {
            p = read_varint(p, &tag);
            switch (tag) {
            case 1 << 3: p = read_varint(p, &event->id); break;
            case 2 << 3: p = read_varint(p, &event->time); break;
            case 3 << 3: p = read_varint(p, &value); event->status = value; break;
            case 4 << 3: p = read_varint(p, &value); event->latency = value; break;
            case 5 << 3 | 2: p = read_varint(p, &value); p += event->name_length = value; break;
            case 6 << 3 | 5: memcpy(&event->score, p, 4); p += 4; break;
            default: return;
            }
        }
    }
}

static inline int varint_size(uint64_t value) { return (70 - __builtin_clzll(value | 1)) / 7; }

size_t measure_events(uint32_t *sizes, const Event *events, int count) {
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        const Event *e = &events[i];
        uint32_t size = 2 + varint_size(e->id) + varint_size(e->time);
        if (e->status) size += 1 + varint_size(e->status);
        if (e->latency) size += 1 + varint_size(e->latency);
        if (e->name_length) size += 1 + varint_size(e->name_length) + e->name_length;
        if (e->score != 0) size += 5;
        sizes[i] = size;
        total += varint_size(size) + size;
    }
    return total;
}

long skip_packed_values(const uint8_t *p, const uint8_t *end) {
    long documents = 0;
    for (; p < end; documents++)
        for (long pending = 1; pending && p < end; pending--) {
            uint8_t type = *p++;
            if (type < 0x80 || type >= 0xe0) continue;
            if (type < 0x90) pending += 2 * (type & 15);
            else if (type < 0xa0) pending += type & 15;
            else if (type < 0xc0) p += type & 31;
            else if (type == 0xca) p += 4;
            else if (type == 0xcb) p += 8;
            else if (type >= 0xcc && type <= 0xd3) p += 1 << (type & 3);
            else if (type == 0xd9) p += 1 + *p;
        }
    return documents;
}

void quote_json_string(char *out, const char *text, size_t length) {
    *out++ = '"';
    for (size_t i = 0; i < length; i++) {
        unsigned char c = text[i];
        if (c >= ' ' && c != '"' && c != '\\') {
            *out++ = c;
            continue;
        }
        *out++ = '\\';
        if (c == '\n') *out++ = 'n';
        else if (c == '\t') *out++ = 't';
        else if (c >= ' ') *out++ = c;
        else {
            memcpy(out, "u00", 3);
            out[3] = '0' + (c >> 4);
            out[4] = "0123456789abcdef"[c & 15];
            out += 5;
        }
    }
    *out = '"';
}

void marshal_by_schema(uint8_t *out, const void *records, size_t stride, int count,
                       const Field *fields, int field_count) {
    for (const uint8_t *record = records; count--; record += stride)
        for (int f = 0; f < field_count; f++) {
            const uint8_t *from = record + fields[f].offset;
            for (int i = fields[f].size; i-- > 0;) *out++ = from[i];
        }
}

void shuffle_into_planes(uint8_t *restrict out, const uint8_t *restrict in, size_t count,
                         size_t width) {
    for (size_t plane = 0; plane < width; plane++)
        for (size_t i = 0; i < count; i++) out[plane * count + i] = in[i * width + plane];
}

void stuff_zero_bytes(uint8_t *out, const uint8_t *in, size_t length) {
    uint8_t *marker = out++, distance = 1;
    for (size_t i = 0; i < length; i++) {
        if (in[i]) {
            *out++ = in[i];
            if (++distance < 255) continue;
        }
        *marker = distance;
        marker = out++;
        distance = 1;
    }
    *marker = distance;
    *out = 0;
}

SETUP static uint8_t *put_field(uint8_t *p, int tag, uint64_t value) {
    if (!value) return p;
    for (*p++ = tag; value > 127; value >>= 7) *p++ = value | 128;
    *p++ = value;
    return p;
}

SETUP static uint8_t *write_events(uint8_t *p, Event *events, int count) {
    for (Event *e = events; e < events + count; e++) {
        e->id = 1 + below(1 << (8 + below(22)));
        e->time = 1700000000000 + below(1 << 24);
        e->status = below(4) ? 0 : 400 + below(100);
        e->latency = below(1 << below(18));
        e->name_length = below(3) ? below(24) : 0;
        e->score = below(2) ? uniform() : 0;
        uint8_t *size = p++;
        p = put_field(put_field(p, 1 << 3, e->id), 2 << 3, e->time);
        p = put_field(put_field(p, 3 << 3, e->status), 4 << 3, e->latency);
        p = put_field(p, 5 << 3 | 2, e->name_length) + e->name_length;
        if (e->score != 0) {
            *p = 6 << 3 | 5;
            memcpy(p + 1, &e->score, 4);
            p += 5;
        }
        *size = p - size - 1;
    }
    return p;
}

SETUP static uint8_t *write_packed(uint8_t *p, int depth) {
    int kind = depth ? below(depth < 3 ? 9 : 8) : 8, size = 3 + below(9);
    if (kind < 2) *p++ = size;
    else if (kind < 5) *p = 0xa0 | size, p += 1 + size;
    else if (kind == 5) *p = 0xcb, p += 9;
    else if (kind == 6) *p = 0xcd, p += 3;
    else if (kind == 7) *p++ = 0xc2;
    else
        for (*p++ = 0x80 | size; size--;) {
            *p = 0xa4;
            p = write_packed(p + 5, depth + 1);
        }
    return p;
}

SETUP int main(void) {
    static const Field schema[] = {{offsetof(Event, id), 8},      {offsetof(Event, time), 8},
                                   {offsetof(Event, status), 2},  {offsetof(Event, latency), 4},
                                   {offsetof(Event, score), 4}};
    int n = 16000, length = 80000;
    Event *events = NEW(Event, n), *parsed = NEW(Event, n);
    uint8_t *tagged = NEW(uint8_t, 60 * n), *tagged_end = write_events(tagged, events, n);
    uint8_t *packed = NEW(uint8_t, 320000), *packed_end = packed, *out = NEW(uint8_t, 2 * length);
    while (packed_end < packed + 280000) packed_end = write_packed(packed_end, 0);
    uint32_t *sizes = NEW(uint32_t, n);
    char *text = random_text(length), *quoted = NEW(char, 2 * length);
    for (int i = 0; i < length / 100; i++) text[below(length)] = '"';
    uint8_t *readings = (uint8_t *)random_doubles(8192);
    EACH_ROUND {
        FILL(8, parsed, n / 8, parse_tagged_events, parsed, tagged, tagged_end);
        RUN(21, measure_events, sizes, events, n);
        RUN(14, skip_packed_values, packed, packed_end);
        FILL(65, quoted, length, quote_json_string, quoted, text, length);
        FILL(190, out, 52000, marshal_by_schema, out, events, sizeof *events, 2000, schema, 5);
        FILL(200, out, 65536, shuffle_into_planes, out, readings, 8192, sizeof(double));
        FILL(46, out, length, stuff_zero_bytes, out, tagged, length);
    }
}
