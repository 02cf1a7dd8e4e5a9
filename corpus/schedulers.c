/* Timers, run queues, and the placing of tasks on processors and machines. */
#include "corpus.h"

typedef struct Timer { struct Timer *next; uint32_t due, period; } Timer;
typedef struct { Timer *near[256], *far[256]; uint32_t now; } Wheel;
typedef struct { uint64_t virtual_time; uint32_t inverse_weight, id; } Runnable;
typedef struct { uint32_t load, capacity; } Processor;
typedef struct { int period, cost; } PeriodicTask;
typedef struct { float cores, memory, used_cores, used_memory; uint32_t labels; } Machine;
typedef struct { float cores, memory; uint32_t labels; } Job;
typedef struct { uint64_t minutes; uint32_t hours, days, weekdays; } Calendar;

static inline void arm(Wheel *wheel, Timer *timer) {
    Timer **slot = timer->due - wheel->now < 256 ? &wheel->near[timer->due & 255]
                                                 : &wheel->far[timer->due >> 8 & 255];
    timer->next = *slot;
    *slot = timer;
}

static inline Timer *detach(Timer **slot) {
    Timer *list = *slot;
    *slot = NULL;
    return list;
}

long turn_wheel(Wheel *wheel, int ticks) {
    long fired = 0;
    while (ticks--) {
        uint32_t now = ++wheel->now;
        if (!(now & 255))
            for (Timer *t = detach(&wheel->far[now >> 8 & 255]), *next; t; t = next) {
                next = t->next;
                arm(wheel, t);
            }
        for (Timer *t = detach(&wheel->near[now & 255]), *next; t; t = next, fired++) {
            next = t->next;
            t->due = now + t->period;
            arm(wheel, t);
        }
    }
    return fired;
}

uint32_t share_fairly(Runnable *queue, int size, const int *slices, int count) {
    uint32_t trace = 0;
    for (int turn = 0; turn < count; turn++) {
        Runnable task = queue[0];
        trace = trace * 3 + task.id;
        task.virtual_time += (uint64_t)slices[turn] * task.inverse_weight >> 16;
        int at = 0;
        for (int child = 1; child < size; at = child, child = 2 * at + 1) {
            if (child + 1 < size && queue[child + 1].virtual_time < queue[child].virtual_time)
                child++;
            if (task.virtual_time <= queue[child].virtual_time) break;
            queue[at] = queue[child];
        }
        queue[at] = task;
    }
    return trace;
}

void wake_on_idlest(uint8_t *chosen, const uint64_t *affinity, const int *demand, int count,
                    Processor *processors) {
    for (int cpu = 0; cpu < 64; cpu++) processors[cpu].load = 0;
    for (int task = 0; task < count; task++) {
        uint32_t least = UINT32_MAX, best = 0;
        for (uint64_t allowed = affinity[task]; allowed; allowed &= allowed - 1) {
            int cpu = __builtin_ctzll(allowed);
            uint32_t pressure = processors[cpu].load * 1024 / processors[cpu].capacity;
            if (pressure < least) {
                least = pressure;
                best = cpu;
            }
        }
        processors[best].load += demand[task];
        chosen[task] = best;
    }
}

void bound_response_times(int *response, const PeriodicTask *tasks, int count) {
    for (int i = 0; i < count; i++) {
        int window = 0, demand = tasks[i].cost;
        while (demand != window && demand <= tasks[i].period) {
            window = demand;
            demand = tasks[i].cost;
            for (int j = 0; j < i; j++)
                demand += (window + tasks[j].period - 1) / tasks[j].period * tasks[j].cost;
        }
        response[i] = demand;
    }
}

void choose_machines(int *chosen, const Job *jobs, int count, const Machine *machines, int size) {
    for (int j = 0; j < count; j++) {
        float best = -1;
        chosen[j] = -1;
        for (int i = 0; i < size; i++) {
            const Machine *m = &machines[i];
            if (jobs[j].labels & ~m->labels) continue;
            float cores = (m->used_cores + jobs[j].cores) / m->cores;
            float memory = (m->used_memory + jobs[j].memory) / m->memory;
            if (cores > 1 || memory > 1) continue;
            float score = 2 - (cores + memory) / 2 - (cores - memory) * (cores - memory);
            if (score > best) {
                best = score;
                chosen[j] = i;
            }
        }
    }
}

void find_next_firings(int *next, const Calendar *calendars, int count, int now) {
    for (int i = 0; i < count; i++) {
        const Calendar *c = &calendars[i];
        int time = now + 1;
        for (;;) {
            int day = time / 1440, hour = time / 60 % 24;
            if (!(c->days >> day % 30 & 1) || !(c->weekdays >> day % 7 & 1))
                time = (day + 1) * 1440;
            else if (!(c->hours >> hour & 1)) time += 60 - time % 60;
            else if (!(c->minutes >> time % 60 & 1)) time++;
            else break;
        }
        next[i] = time;
    }
}

GENERATOR(uint64_t, affinities, below(3) ? 0xffffull << 16 * below(4) : ~0ull)

SETUP int main(void) {
    int n = 30000, *slices = random_ints(n, 3000), *out = NEW(int, n);
    Wheel *wheel = NEW(Wheel, 1);
    Timer *timers = NEW(Timer, 8000);
    for (int i = 0; i < 8000; i++) {
        timers[i].period = 10 + below(1 + below(4000));
        timers[i].due = 1 + below(timers[i].period);
        arm(wheel, &timers[i]);
    }
    Runnable queue[200];
    PeriodicTask tasks[200];
    for (int i = 0; i < 200; i++) {
        queue[i] = (Runnable){i, 20000 + below(200000), i};
        int period = 2000 + 25 * i * i;
        tasks[i] = (PeriodicTask){period, 1 + below(period / 140)};
    }
    Processor processors[64];
    for (int i = 0; i < 64; i++) processors[i].capacity = i & 4 ? 1024 : 620;
    uint64_t *affinity = affinities(3000);
    uint8_t *cpus = NEW(uint8_t, 3000);
    Machine *machines = NEW(Machine, 2000);
    Job jobs[40];
    for (int i = 0; i < 2000; i++) {
        Machine *m = &machines[i];
        m->cores = 8 << below(4);
        m->memory = m->cores * (2 << below(3));
        m->used_cores = m->cores * uniform();
        m->used_memory = m->memory * uniform();
        m->labels = ~(1u << below(4));
    }
    for (int i = 0; i < 40; i++) jobs[i] = (Job){1 + i % 4, 2 + i % 13, 1u << below(8)};
    Calendar *calendars = NEW(Calendar, 3000);
    for (int i = 0; i < 3000; i++) {
        calendars[i].minutes = below(3) ? 1ull << below(60) : 0x200040008001;
        calendars[i].hours = below(2) ? 1u << below(24) : ~0u;
        calendars[i].days = below(8) ? ~0u : 1u << below(28);
        calendars[i].weekdays = below(4) ? 127 : 1u << below(7);
    }
    EACH_ROUND {
        RUN(13, turn_wheel, wheel, 2048);
        RUN(11, share_fairly, queue, 200, slices, n / 3);
        FILL(20, cpus, 3000, wake_on_idlest, cpus, affinity, slices, 3000, processors);
        FILL(15, out, 200, bound_response_times, out, tasks, 200);
        FILL(14, out, 40, choose_machines, out, jobs, 40, machines, 2000);
        FILL(9, out, 3000, find_next_firings, out, calendars, 3000, 1000000);
    }
}
