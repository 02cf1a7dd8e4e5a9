/* The agent: a library that is preloaded into every process of a run where ptrace is forbidden.
 *
 * It tells flagtune what a tracer would have seen, and waits for the answer, so the process is held
 * meanwhile. flagtune listens on a socket whose path is this library's with ".socket" added.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* ---- Messages. These numbers are those of message.rs. ---- */

enum kind { STARTED, LAUNCHING, EXITING, SAMPLED, OPEN, CREATE, REPLACE, REMOVE, ALTER };
enum answer { WANTS_WRITES = 1, WANTS_READS = 2, WANTS_SAMPLES = 4, REFUSED = 8 };

struct header {
    int64_t kind, values[5];
};

static const char *library;
static struct sockaddr_un address = {AF_UNIX};
static int wanted;

/* Sends a page at a time, since the end of a stack shows only as a fault. */
static void send_bytes(int line, const char *bytes, size_t length) {
    while (length > 0) {
        size_t room = 4096 - (uintptr_t)bytes % 4096;
        long sent = syscall(SYS_sendto, line, bytes, length < room ? length : room, MSG_NOSIGNAL, 0, 0);
        if (sent <= 0) return;
        bytes += sent, length -= sent;
    }
}

/* Gives the answer, or -1. It makes only system calls, with signals blocked, so it works in a
 * signal handler, after a vfork and in a thread that is being cancelled. */
static int ask(struct header header, const void *bytes, size_t length) {
    int error = errno;
    uint64_t all = -1, before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    signed char answer = -1;
    int line = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (line >= 0 && syscall(SYS_connect, line, &address, sizeof address) == 0) {
        send_bytes(line, (const char *)&header, sizeof header);
        send_bytes(line, bytes, length);
        syscall(SYS_shutdown, line, SHUT_WR);
        syscall(SYS_read, line, &answer, 1);
    }
    if (line >= 0) syscall(SYS_close, line);
    if (answer == REFUSED) syscall(SYS_kill, syscall(SYS_getpid), SIGKILL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof all);
    errno = error;
    return answer;
}

/* Another library's constructor may use a file before ours has run, so every entry comes here. */
static void introduce(void) {
    Dl_info self;
    if (library || !dladdr(&library, &self)) return;
    library = self.dli_fname;
    strcat(strncpy(address.sun_path, library, sizeof address.sun_path - sizeof ".socket"), ".socket");
    const char *program = (const char *)getauxval(AT_EXECFN);
    int answer = ask((struct header){STARTED}, program, program ? strlen(program) : 0);
    wanted = answer < 0 ? 0 : answer;
}

/* Defines the C library's function `name`, under another name in C so that no header can disagree. */
#define DEFINE(type, name, parameters)            \
    type wrapped_##name parameters __asm__(#name); \
    type wrapped_##name parameters

/* The function that ours stands in front of. */
#define NEXT(name)                                         \
    ({                                                     \
        static void *next;                                 \
        if (!next) next = dlsym(RTLD_NEXT, #name);         \
        (__typeof__(&wrapped_##name))next;                 \
    })

/* ---- Files. ---- */

/* Whether the call may go ahead. A write that flagtune cannot be asked about fails. */
static int may(enum kind kind, int folder, const char *path, int flags) {
    introduce();
    int reads = kind == OPEN && !(flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC));
    if (!(wanted & (reads ? WANTS_READS : WANTS_WRITES))) return 1;
    if (ask((struct header){kind, {folder, flags}}, path, path ? strlen(path) : 0) >= 0 || reads) return 1;
    errno = EMFILE;
    return 0;
}

static int flags_of(const char *mode) {
    int flags = *mode == 'w' ? O_CREAT | O_TRUNC : *mode == 'a' ? O_CREAT | O_APPEND : 0;
    return flags | (strchr(mode, '+') ? O_RDWR : flags ? O_WRONLY : O_RDONLY);
}

#define HERE AT_FDCWD
#define LINK AT_SYMLINK_NOFOLLOW
typedef const char *text;
typedef uintptr_t word; /* An argument that is only passed on. */

/* These have two names, for 32-bit and 64-bit offsets. */
#define BOTH(macro, name, ...) macro(name, __VA_ARGS__) macro(name##64, __VA_ARGS__)

#define GUARD(name, parameters, arguments, is_allowed) \
    DEFINE(int, name, parameters) { return is_allowed ? NEXT(name) arguments : -1; }
#define GUARD_POINTER(name, parameters, arguments, is_allowed) \
    DEFINE(void *, name, parameters) { return is_allowed ? NEXT(name) arguments : NULL; }

BOTH(GUARD, open, (text p, int f, word m), (p, f, m), may(OPEN, HERE, p, f))
BOTH(GUARD, openat, (int d, text p, int f, word m), (d, p, f, m), may(OPEN, d, p, f))
GUARD(__open_2, (text p, int f), (p, f), may(OPEN, HERE, p, f))
GUARD(__open64_2, (text p, int f), (p, f), may(OPEN, HERE, p, f))
GUARD(__openat_2, (int d, text p, int f), (d, p, f), may(OPEN, d, p, f))
GUARD(__openat64_2, (int d, text p, int f), (d, p, f), may(OPEN, d, p, f))
BOTH(GUARD, creat, (text p, word m), (p, m), may(OPEN, HERE, p, flags_of("w")))
BOTH(GUARD, truncate, (text p, int64_t n), (p, n), may(OPEN, HERE, p, O_WRONLY))
BOTH(GUARD_POINTER, fopen, (text p, text m), (p, m), may(OPEN, HERE, p, flags_of(m)))
BOTH(GUARD_POINTER, freopen, (text p, text m, word s), (p, m, s), !p || may(OPEN, HERE, p, flags_of(m)))
GUARD_POINTER(opendir, (text p), (p), may(OPEN, HERE, p, O_RDONLY))
GUARD(posix_spawn_file_actions_addopen, (word a, int d, text p, int f, word m), (a, d, p, f, m), may(OPEN, HERE, p, f))

GUARD(mkdir, (text p, word m), (p, m), may(CREATE, HERE, p, 0))
GUARD(mkdirat, (int d, text p, word m), (d, p, m), may(CREATE, d, p, 0))
GUARD(mkfifo, (text p, word m), (p, m), may(CREATE, HERE, p, 0))
GUARD(mkfifoat, (int d, text p, word m), (d, p, m), may(CREATE, d, p, 0))
GUARD(mknod, (text p, word m, word n), (p, m, n), may(CREATE, HERE, p, 0))
GUARD(mknodat, (int d, text p, word m, word n), (d, p, m, n), may(CREATE, d, p, 0))
GUARD(symlink, (text t, text p), (t, p), may(CREATE, HERE, p, 0))
GUARD(symlinkat, (text t, int d, text p), (t, d, p), may(CREATE, d, p, 0))
GUARD(link, (text o, text p), (o, p), may(ALTER, HERE, o, LINK) && may(CREATE, HERE, p, 0))
GUARD(linkat, (int c, text o, int d, text p, int f), (c, o, d, p, f), may(ALTER, c, o, LINK) && may(CREATE, d, p, 0))

GUARD(unlink, (text p), (p), may(REMOVE, HERE, p, 0))
GUARD(unlinkat, (int d, text p, int f), (d, p, f), may(REMOVE, d, p, 0))
GUARD(rmdir, (text p), (p), may(REMOVE, HERE, p, 0))
GUARD(remove, (text p), (p), may(REMOVE, HERE, p, 0))
GUARD(rename, (text o, text p), (o, p), may(REMOVE, HERE, o, 0) && may(REPLACE, HERE, p, 0))
GUARD(renameat, (int c, text o, int d, text p), (c, o, d, p), may(REMOVE, c, o, 0) && may(REPLACE, d, p, 0))
GUARD(renameat2, (int c, text o, int d, text p, int f), (c, o, d, p, f), may(REMOVE, c, o, 0) && may(REPLACE, d, p, 0))

GUARD(chmod, (text p, word m), (p, m), may(ALTER, HERE, p, 0))
GUARD(fchmodat, (int d, text p, word m, int f), (d, p, m, f), may(ALTER, d, p, f))
GUARD(chown, (text p, word u, word g), (p, u, g), may(ALTER, HERE, p, 0))
GUARD(lchown, (text p, word u, word g), (p, u, g), may(ALTER, HERE, p, LINK))
GUARD(fchownat, (int d, text p, word u, word g, int f), (d, p, u, g, f), may(ALTER, d, p, f))
GUARD(utime, (text p, word t), (p, t), may(ALTER, HERE, p, 0))
GUARD(utimes, (text p, word t), (p, t), may(ALTER, HERE, p, 0))
GUARD(lutimes, (text p, word t), (p, t), may(ALTER, HERE, p, LINK))
GUARD(futimens, (int d, word t), (d, t), may(ALTER, d, NULL, 0))
GUARD(utimensat, (int d, text p, word t, int f), (d, p, t, f), may(ALTER, d, p, f))
GUARD(setxattr, (text p, word k, word v, word n, int f), (p, k, v, n, f), may(ALTER, HERE, p, 0))
GUARD(lsetxattr, (text p, word k, word v, word n, int f), (p, k, v, n, f), may(ALTER, HERE, p, LINK))
GUARD(removexattr, (text p, word k), (p, k), may(ALTER, HERE, p, 0))
GUARD(lremovexattr, (text p, word k), (p, k), may(ALTER, HERE, p, LINK))

/* The C library's own `mkstemp` would make its file before anyone knew the name. */
static int make_temporary(char *path, size_t suffix, int flags, int is_folder) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    unsigned char random[6];
    size_t length = strlen(path);
    char *blank = length < sizeof random + suffix ? NULL : path + length - suffix - sizeof random;
    if (!blank || memcmp(blank, "XXXXXX", sizeof random) != 0) return errno = EINVAL, -1;
    flags = (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL;
    while (syscall(SYS_getrandom, random, sizeof random, 0) == sizeof random) {
        for (size_t i = 0; i < sizeof random; i++) blank[i] = letters[random[i] % (sizeof letters - 1)];
        /* A name that is taken is another program's, and must not be reported as this one's. */
        if (syscall(SYS_faccessat, HERE, path, F_OK) == 0) continue;
        int made = is_folder ? wrapped_mkdir(path, 0700) : wrapped_open(path, flags, 0600);
        if (made >= 0 || errno != EEXIST) return made;
    }
    return -1;
}

#define TEMPORARY(name, parameters, suffix, flags) \
    DEFINE(int, name, parameters) { return make_temporary(p, suffix, flags, 0); }

BOTH(TEMPORARY, mkstemp, (char *p), 0, 0)
BOTH(TEMPORARY, mkostemp, (char *p, int f), 0, f)
BOTH(TEMPORARY, mkstemps, (char *p, int s), s, 0)
BOTH(TEMPORARY, mkostemps, (char *p, int s, int f), s, f)
DEFINE(char *, mkdtemp, (char *p)) { return make_temporary(p, 0, 0, 1) < 0 ? NULL : p; }

/* ---- Programs. Each is announced, and gets the agent even if its environment was cleared. ---- */

typedef char *const *list;
#define VARIABLE "LD_PRELOAD="

static void announce(text program, int searches) {
    if (!searches || strchr(program, '/')) {
        ask((struct header){LAUNCHING}, program, strlen(program));
        return;
    }
    for (text folder = getenv("PATH") ?: "/bin:/usr/bin", end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        char path[end - folder + strlen(program) + 2];
        char *name = mempcpy(path, folder, end - folder);
        strcpy(end > folder ? stpcpy(name, "/") : name, program);
        if (syscall(SYS_faccessat, HERE, path, X_OK) == 0) return announce(path, 0);
        if (!*end) return;
    }
}

static size_t count(list strings) {
    size_t length = 0;
    while (strings && strings[length]) length++;
    return length;
}

static int is_preload(text assignment) { return strncmp(assignment, VARIABLE, strlen(VARIABLE)) == 0; }

static text preloads(list environment) {
    for (size_t i = count(environment); i-- > 0;)
        if (is_preload(environment[i])) return environment[i] + strlen(VARIABLE);
    return "";
}

/* Fills `copy` with `environment`, and with `assignment` in place of its preloads. */
static list with_agent(list environment, char **copy, char *assignment) {
    text others = preloads(environment);
    char *end = stpcpy(stpcpy(assignment, VARIABLE), others), **next = copy;
    if (!strstr(others, library)) strcpy(*others ? stpcpy(end, ":") : end, library);
    for (; environment && *environment; environment++)
        if (!is_preload(*environment)) *next++ = *environment;
    next[0] = assignment, next[1] = NULL;
    return copy;
}

/* The copy is on the stack, since the child of a vfork must not allocate. */
#define LAUNCHER(name, parameters, arguments, searches)                                          \
    DEFINE(int, name, parameters) {                                                              \
        introduce();                                                                             \
        announce(p, searches);                                                                   \
        char *copy[count(e) + 2], assignment[sizeof VARIABLE + strlen(preloads(e)) + 1 + strlen(library)]; \
        e = with_agent(e, copy, assignment);                                                     \
        return NEXT(name) arguments;                                                             \
    }

LAUNCHER(execve, (text p, list a, list e), (p, a, e), 0)
LAUNCHER(execvpe, (text p, list a, list e), (p, a, e), 1)
LAUNCHER(posix_spawn, (word i, text p, word f, word s, list a, list e), (i, p, f, s, a, e), 0)
LAUNCHER(posix_spawnp, (word i, text p, word f, word s, list a, list e), (i, p, f, s, a, e), 1)
DEFINE(int, execv, (text p, list a)) { return wrapped_execve(p, a, environ); }
DEFINE(int, execvp, (text p, list a)) { return wrapped_execvpe(p, a, environ); }

#define LISTING_LAUNCHER(name, launcher, environment)                       \
    DEFINE(int, name, (text p, char *first, ...)) {                         \
        va_list rest;                                                       \
        size_t length = 1;                                                  \
        va_start(rest, first);                                              \
        for (char *a = first; a; a = va_arg(rest, char *)) length++;        \
        va_end(rest);                                                       \
        char *arguments[length];                                            \
        va_start(rest, first);                                              \
        for (size_t i = 0; i < length; i++) arguments[i] = i ? va_arg(rest, char *) : first; \
        list e = environment;                                               \
        va_end(rest);                                                       \
        return wrapped_##launcher(p, arguments, e);                         \
    }

LISTING_LAUNCHER(execl, execve, environ)
LISTING_LAUNCHER(execlp, execvpe, environ)
LISTING_LAUNCHER(execle, execve, va_arg(rest, list))

/* `system` and `popen` start their shell with this process's environment, by a way that cannot be wrapped. */
static int restore_agent(void) {
    introduce();
    if (strstr(preloads(environ), library)) return 1;
    char *copy[count(environ) + 2], assignment[sizeof VARIABLE + strlen(preloads(environ)) + 1 + strlen(library)];
    with_agent(environ, copy, assignment);
    return setenv("LD_PRELOAD", assignment + strlen(VARIABLE), 1) == 0;
}

GUARD(system, (text c), (c), restore_agent())
GUARD_POINTER(popen, (text c, text m), (c, m), restore_agent())

static void report_exit(int status, void *unused) {
    introduce();
    ask((struct header){EXITING, {status & 0xff}}, NULL, 0);
}

DEFINE(void, _exit, (int status)) {
    report_exit(status, NULL);
    syscall(SYS_exit_group, status);
}

DEFINE(void, _Exit, (int status)) { wrapped__exit(status); }

/* AddressSanitizer would otherwise refuse to start after a preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* ---- Samples. ---- */

/* It is ignored by default, so it cannot end a program that resets its handlers. */
#define TICK SIGURG
/* The kernel's number for the calling thread's time in user space. A timer on it never cuts a system call short. */
#define THREAD_USER_TIME (-3)
#define INTERVAL_NANOSECONDS 1000000
#define STACK_BYTES 8192

static pthread_key_t timer_key;

/* The thread's time in user space when it was last sampled, and whether it has been. */
static __thread struct {
    int64_t time;
    int is_sampled;
} last __attribute__((tls_model("initial-exec")));

/* The time since then. It is a sample's weight, since the kernel's ticks miss threads that run in bursts. */
static int64_t take_user_time(void) {
    struct rusage usage;
    if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0) return 0;
    int64_t before = last.time;
    last.time = usage.ru_utime.tv_sec * 1000000000ll + usage.ru_utime.tv_usec * 1000ll;
    return last.time - before;
}

static void sample(int signal, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER) return;
    const mcontext_t *it = &((ucontext_t *)context)->uc_mcontext;
    int64_t time = take_user_time(), tick = (1 + (int64_t)info->si_overrun) * INTERVAL_NANOSECONDS;
    /* The first sample makes up for a thread's last moments, and for threads too brief to be seen. */
    if (!last.is_sampled && time < tick) time = tick;
    last.is_sampled = 1;
#if defined __x86_64__
    struct header header = {SAMPLED, {time, it->gregs[REG_RIP], it->gregs[REG_RBP], 0, it->gregs[REG_RSP]}};
#elif defined __aarch64__
    struct header header = {SAMPLED, {time, it->pc, it->regs[29], it->regs[30], it->sp}};
#else
    struct header header = {SAMPLED};
#endif
    ask(header, (const void *)(uintptr_t)header.values[4], STACK_BYTES);
}

static void start_timer(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    event._sigev_un._tid = syscall(SYS_gettid);
    struct itimerspec times = {{0, INTERVAL_NANOSECONDS}, {0, INTERVAL_NANOSECONDS}};
    uint64_t tick = 1ull << (TICK - 1);
    int timer;
    take_user_time();
    last.is_sampled = 0;
    if (syscall(SYS_timer_create, THREAD_USER_TIME, &event, &timer) != 0) return;
    syscall(SYS_timer_settime, timer, 0, &times, 0);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &tick, 0, sizeof tick);
    /* A null pointer would mean that the thread has no timer. */
    pthread_setspecific(timer_key, (void *)(intptr_t)(timer + 1));
}

static void stop_timer(void *timer) { syscall(SYS_timer_delete, (intptr_t)timer - 1); }

struct job {
    void *(*work)(void *), *argument;
};

static void *work_with_timer(void *boxed) {
    struct job job = *(struct job *)boxed;
    free(boxed);
    start_timer();
    return job.work(job.argument);
}

static int is_sampling;

DEFINE(int, pthread_create, (word thread, word attributes, void *(*work)(void *), void *argument)) {
    struct job *job = is_sampling ? malloc(sizeof *job) : NULL;
    if (!job) return NEXT(pthread_create)(thread, attributes, work, argument);
    *job = (struct job){work, argument};
    int error = NEXT(pthread_create)(thread, attributes, work_with_timer, job);
    if (error) free(job);
    return error;
}

__attribute__((constructor)) static void start(void) {
    introduce();
    on_exit(report_exit, NULL);
    if (!(wanted & WANTS_SAMPLES) || pthread_key_create(&timer_key, stop_timer) != 0) return;
    sigaction(TICK, &(struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    pthread_atfork(NULL, NULL, start_timer);
    is_sampling = 1;
    start_timer();
}
