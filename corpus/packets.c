/* What routers, firewalls and proxies do to each packet. */
#include "corpus.h"

enum { TCP = 6, UDP = 17, SNAPSHOT = 64 };
typedef struct { uint32_t source, target; uint16_t from_port, to_port, protocol, length; } Flow;
typedef struct {
    uint32_t source, source_mask, target, target_mask;
    uint16_t lowest_port, highest_port, protocol;
} Rule;
typedef struct { uint64_t updated; uint32_t tokens, rate, burst; } Bucket;

static inline uint16_t read_16(const uint8_t *p) { return p[0] << 8 | p[1]; }
static inline uint32_t read_32(const uint8_t *p) {
    return (uint32_t)read_16(p) << 16 | read_16(p + 2);
}
static inline void write_16(uint8_t *p, uint16_t value) {
    p[0] = value >> 8;
    p[1] = value;
}

void dissect_frames(Flow *flows, const uint8_t *frames, int count) {
    for (int i = 0; i < count; i++) {
        const uint8_t *p = frames + i * SNAPSHOT + 12;
        while (read_16(p) == 0x8100) p += 4;
        if (read_16(p) != 0x0800 || p[2] >> 4 != 4) continue;
        const uint8_t *ip = p + 2, *payload = ip + 4 * (ip[0] & 15);
        Flow flow = {read_32(ip + 12), read_32(ip + 16), 0, 0, ip[9], read_16(ip + 2)};
        int is_fragment = read_16(ip + 6) & 0x1fff;
        if (!is_fragment && (flow.protocol == TCP || flow.protocol == UDP)) {
            flow.from_port = read_16(payload);
            flow.to_port = read_16(payload + 2);
        }
        *flows++ = flow;
    }
}

void match_rules(uint16_t *verdicts, const Flow *flows, int count, const Rule *rules, int size) {
    for (int i = 0; i < count; i++) {
        const Flow *flow = &flows[i];
        int r = 0;
        for (; r < size; r++)
            if (rules[r].protocol == flow->protocol &&
                (flow->source & rules[r].source_mask) == rules[r].source &&
                (flow->target & rules[r].target_mask) == rules[r].target &&
                flow->to_port >= rules[r].lowest_port && flow->to_port <= rules[r].highest_port)
                break;
        verdicts[i] = r;
    }
}

enum { DEEPER = 0x8000 };

void find_next_hops(uint16_t *restrict hops, const Flow *flows, int count, const uint16_t *root,
                    const uint16_t *levels) {
    for (int i = 0; i < count; i++) {
        uint32_t address = flows[i].target;
        uint16_t entry = root[address >> 16];
        for (int shift = 8; entry & DEEPER; shift -= 8)
            entry = levels[(entry & ~DEEPER) * 256 + (address >> shift & 255)];
        hops[i] = entry;
    }
}

void steer_to_queues(uint16_t *queues, const Flow *flows, int count, const uint32_t key[4]) {
    for (int i = 0; i < count; i++) {
        const Flow *f = &flows[i];
        uint32_t tuple[3] = {f->source, f->target, (uint32_t)f->from_port << 16 | f->to_port};
        uint32_t hash = 0;
        for (int word = 0; word < 3; word++) {
            uint64_t window = (uint64_t)key[word] << 32 | key[word + 1];
            for (int bit = 0; bit < 32; bit++)
                if (tuple[word] >> (31 - bit) & 1) hash ^= window >> (32 - bit);
        }
        queues[i] = hash & 127;
    }
}

static inline void replace_16(uint8_t *field, uint16_t value, uint8_t *checksum) {
    uint32_t sum = (uint16_t)~read_16(checksum) + (uint16_t)~read_16(field) + value;
    sum = (sum & 0xffff) + (sum >> 16);
    write_16(checksum, ~(sum + (sum >> 16)));
    write_16(field, value);
}

void translate_addresses(uint8_t *const *headers, const Flow *mappings, int count) {
    for (int i = 0; i < count; i++) {
        uint8_t *ip = headers[i], *payload = ip + 4 * (ip[0] & 15);
        replace_16(ip + 12, mappings[i].source >> 16, ip + 10);
        replace_16(ip + 14, mappings[i].source, ip + 10);
        replace_16(ip + 8, read_16(ip + 8) - 256, ip + 10);
        replace_16(payload, mappings[i].from_port, payload + (ip[9] == TCP ? 16 : 6));
    }
}

long police_rates(Bucket *buckets, uint32_t mask, const Flow *flows, int count, uint64_t *clock) {
    long passed = 0;
    for (int i = 0; i < count; i++) {
        Bucket *bucket = &buckets[flows[i].source & mask];
        *clock += flows[i].length;
        uint64_t tokens = bucket->tokens + ((*clock - bucket->updated) * bucket->rate >> 16);
        bucket->tokens = MIN(tokens, bucket->burst);
        bucket->updated = *clock;
        if (bucket->tokens < flows[i].length) continue;
        bucket->tokens -= flows[i].length;
        passed += flows[i].length;
    }
    return passed;
}

void unmask_messages(uint8_t *out, const uint8_t *in, const Flow *flows, int count) {
    for (int m = 0; m < count; m++) {
        const uint8_t *key = in, *payload = in + 4;
        size_t length = flows[m].length;
        for (size_t i = 0; i < length; i++) out[i] = payload[i] ^ key[i % 4];
        out += length;
        in = payload + length;
    }
}

SETUP static Flow *random_flows(int count) {
    static const uint16_t lengths[] = {64, 64, 64, 90, 200, 576, 1500, 1500};
    static const uint16_t ports[] = {443, 443, 443, 80, 53, 22, 8080, 5432};
    Flow *flows = NEW(Flow, count);
    for (int i = 0; i < count; i++) {
        uint32_t bits = random_bits();
        flows[i] = (Flow){0x0a000000 | bits >> 16, random_bits(), 32768 | bits >> 9,
                          ports[bits & 7], bits >> 3 & 7 ? TCP : UDP, lengths[bits >> 6 & 7]};
    }
    return flows;
}

GENERATOR(uint16_t, routes, below(4) || !children ? below(64) : DEEPER | (first + below(children)),
          int first, int children)

SETUP int main(void) {
    int n = 60000, captured = 16000;
    Flow *flows = random_flows(n), *seen = NEW(Flow, captured);
    uint8_t *frames = NEW(uint8_t, captured * SNAPSHOT), *headers[4000];
    for (int i = 0; i < captured; i++) {
        uint8_t *p = frames + i * SNAPSHOT + 12;
        if (!below(4)) write_16(p, 0x8100), p += 4;
        write_16(p, below(10) ? 0x0800 : 0x86dd);
        p[2] = 0x45;
        p[11] = flows[i].protocol;
        memcpy(p + 14, &flows[i], 12);
        if (i < 4000) headers[i] = p + 2;
    }
    Rule rules[150];
    for (int i = 0; i < 150; i++) {
        uint32_t source_mask = ~0u << (8 + below(6)), target_mask = i % 3 ? 0 : 0xc0000000;
        rules[i] = (Rule){flows[i].source & source_mask, source_mask, flows[i].target & target_mask,
                          target_mask, i % 4 ? flows[i].to_port : 0, flows[i].to_port,
                          flows[i].protocol};
    }
    uint16_t *root = routes(65536, 0, 64), *levels = routes(96 * 256, 64, 32);
    for (int i = 64 * 256; i < 96 * 256; i++) levels[i] &= 63;
    Bucket buckets[256];
    for (int i = 0; i < 256; i++) buckets[i] = (Bucket){0, 0, 128 + below(256), 4000};
    uint16_t *out = NEW(uint16_t, n);
    uint32_t *key = random_words(4);
    uint8_t *masked = (uint8_t *)random_words(20000), *plain = NEW(uint8_t, 80000);
    uint64_t clock = 0;
    EACH_ROUND {
        FILL(120, seen, captured / 4, dissect_frames, seen, frames, captured);
        FILL(54, out, 1500, match_rules, out, flows, 1500, rules, 150);
        FILL(18, out, n, find_next_hops, out, flows, n, root, levels);
        FILL(85, out, 1000, steer_to_queues, out, flows, 1000, key);
        FILL(160, frames, 2000 * SNAPSHOT, translate_addresses, headers, flows, 4000);
        RUN(34, police_rates, buckets, 255, flows, n, &clock);
        FILL(230, plain, 40000, unmask_messages, plain, masked, flows, 100);
    }
}
