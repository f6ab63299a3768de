/* The state that workers compute in, and which of them a job wakes. */
#include "support/libc.h"
#include "support/tensors.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 16 };

/* What one thread of the pool finds. */
typedef struct finding {
    pid_t thread;
    float tiny_product, third;
    bool blocks_faults, blocks_interrupts;
} finding;

static finding findings[THREADS];

static void look_around(int64_t begin, DP_UNUSED int64_t end, void *barrier) {
    volatile float tiny = 1e-30F, three = 3;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    findings[begin] = (finding){thread_id(), tiny * 1e-10F, 1 / three, sigismember(&mask, SIGSEGV),
                                sigismember(&mask, SIGINT)};
    pthread_barrier_wait(barrier);
}

/* No chunk ends until all the chunks have begun, so each thread takes one chunk. */
static void ask_every_thread(void) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    assert_ok(dp_set_num_threads(THREADS));
    dp_parallel_for(THREADS, 1, look_around, &barrier);
    pthread_barrier_destroy(&barrier);
}

static void flush_to_zero(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 1U << 15);
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1U << 24));
#else
    skip_because("it does not know how this processor flushes to zero");
#endif
}

/* The first call, which starts the workers, is in an unusual mode. */
TEST(workers_take_the_floating_point_mode_of_each_call) {
    for (int round = 0; round < 4; round++) {
        const bool is_unusual = round % 2 == 0;
        checking("round %d", round);
        if (is_unusual) {
            flush_to_zero();
            fesetround(FE_DOWNWARD);
        }
        ask_every_thread();
        fesetenv(FE_DFL_ENV);
        FOR_EACH(each, findings) {
            assert_int_equal(each->tiny_product == 0, is_unusual);
            assert_true(each->third == (is_unusual ? 0x1.555554p-2F : 0x1.555556p-2F));
        }
    }
    const dp_tensor *tiny = dp_mul_scalar(filled(DP_F32, DP_INTS(1 << 21), 1e-30), dp_float(1e-10));
    assert_tensor(dp_any(dp_eq_scalar(tiny, dp_int(0))), "bool 0");
}

/* Every element of the product is subnormal, unless it is flushed. */
TEST(a_large_product_is_in_the_callers_mode_throughout) {
    need_own_gemm();
    const dp_tensor *tiny = filled(DP_F32, DP_INTS(256, 256), 1e-21);
    ask_every_thread();
    flush_to_zero();
    const dp_tensor *flushed = dp_mm(tiny, tiny);
    fesetenv(FE_DFL_ENV);
    const dp_tensor *subnormal = dp_mm(tiny, tiny);
    assert_tensor(dp_any(dp_ne_scalar(flushed, dp_int(0))), "bool 0");
    assert_tensor(dp_any(dp_eq_scalar(subnormal, dp_int(0))), "bool 0");
}

TEST(workers_leave_signals_to_the_host_but_for_their_own_faults) {
    ask_every_thread();
    FOR_EACH(each, findings) {
        assert_int_equal(each->blocks_interrupts, each->thread != thread_id());
        assert_false(each->blocks_faults);
    }
}

/* Waits for a thread to sleep, and gives how many times it has. */
static long sleeps_of(pid_t thread) {
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char path[64], text[8192];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", thread);
    for (int quiet = 0; quiet < 2; usleep(1000)) {
        FILE *file = fopen(path, "r");
        assert_non_null(file);
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
        quiet = strstr(text, "State:\tS") ? quiet + 1 : 0;
    }
    const char *line = strstr(text, field);
    if (!line) skip_because("this system does not count a thread's sleeps");
    return strtol(line + strlen(field), NULL, 10);
}

TEST(a_small_job_wakes_only_the_workers_that_it_needs) {
    need_plain_process("a sanitizer or an emulator has threads sleep for reasons of its own");
    const dp_tensor *x = ones(2L * DP_GRAIN);
    ask_every_thread();
    long before[THREADS];
    for (int pass = 0; pass < 2; pass++) /* by the second, none is still waiting for another */
        for (int i = 0; i < THREADS; i++)
            before[i] = findings[i].thread == thread_id() ? -1 : sleeps_of(findings[i].thread);
    for (int call = 0; call < 20; call++) dp_release(dp_add(x, x));
    int woken = 0;
    for (int i = 0; i < THREADS; i++)
        woken += before[i] >= 0 && sleeps_of(findings[i].thread) != before[i];
    assert_int_equal(woken, 1);
}
