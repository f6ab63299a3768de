#include "support/harness.h"

#include "support/tensors.h"
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CASES = 128,
    MOST_TIDIERS = 4,
    MOST_WATCHED = 8,
    EXIT_SKIPPED = 77,
    THREADS = 3, /* so that the parallel paths run on any machine, and split their work unevenly */
};

typedef struct test_case {
    const char *name;
    void (*body)(void);
} test_case;

static test_case cases[MOST_CASES];
static int case_count;
static void (*tidiers[MOST_TIDIERS])(void);

static struct running_case {
    bool has_ended;
    char position[256];
    void (*last_check)(void);
    int watched_count;
    struct watched {
        dp_device device;
        int64_t bytes;
    } watched[MOST_WATCHED];
} running;

dp_device device = {DP_CPU, 0};

void add_case(const char *name, void (*body)(void)) {
    if (case_count == MOST_CASES) {
        fprintf(stderr, "%s is one case too many for a file\n", name);
        exit(EXIT_FAILURE);
    }
    cases[case_count++] = (test_case){name, body};
}

void checking(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(running.position, sizeof running.position, format, arguments);
    va_end(arguments);
}

void skip_because(const char *reason) {
    print_message("Skipped: %s\n", reason);
    running.has_ended = true;
    skip();
    abort();
}

void need_device_cache(void) {
    const char *setting = getenv("DISPATCH_DEVICE_CACHE");
    if (setting && strcmp(setting, "0") == 0) skip_because("the device's cache is off");
}

void fail_at(source_line where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(where.file, where.line);
    abort();
}

dp_status same_status(dp_status status) {
    return status;
}

dp_status status_of_pointer(const void *result) {
    if (!result && dp_error_code() == DP_OK) fail_at(HERE, "a call gave NULL, and set no error");
    return result ? DP_OK : dp_error_code();
}

void check_status(source_line where, dp_status status, dp_status expected,
                  const char *const *words) {
    const char *message = dp_error_message();
    if (status == DP_OK && expected != DP_OK) fail_at(where, "the call should have failed");
    if (status != expected) fail_at(where, "status %d, not %d: %s", status, expected, message);
    if (status != DP_OK && status != dp_error_code())
        fail_at(where, "status %d, but dp_error_code() is %d", status, dp_error_code());
    for (; words && *words; words++)
        if (!strstr(message, *words)) fail_at(where, "\"%s\" is not in \"%s\"", *words, message);
}

void need_plain_process(const char *reason) {
    if (!IS_PLAIN_PROCESS) skip_because(reason);
}

void need_own_gemm(void) {
    if (HAS_CBLAS) skip_because("this build links a CBLAS, whose behaviour is its own affair");
}

int64_t bytes_in_use(dp_device where) {
    const int64_t bytes = dp_memory_statistic(where, DP_BYTES_IN_USE);
    if (bytes < 0) fail_at(HERE, "%" PRId64 " bytes are in use: %s", bytes, dp_error_message());
    return bytes;
}

void watch_for_leaks(dp_device other) {
    assert_true(running.watched_count < MOST_WATCHED);
    running.watched[running.watched_count++] = (struct watched){other, bytes_in_use(other)};
}

void after_each_case(void (*tidy)(void)) {
    int place = 0;
    while (tidiers[place] && tidiers[place] != tidy) assert_true(++place < MOST_TIDIERS);
    tidiers[place] = tidy;
}

static void tidy_case(void) {
    for (int i = MOST_TIDIERS - 1; i >= 0; i--)
        if (tidiers[i]) tidiers[i]();
}

void check_at_end(void (*check)(void)) {
    running.last_check = check;
}

void run_on_thread(void *(*body)(void *), void *argument, size_t stack_bytes) {
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    if (stack_bytes) assert_int_equal(pthread_attr_setstacksize(&attributes, stack_bytes), 0);
    assert_int_equal(pthread_create(&thread, &attributes, body, argument), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
}

static void run_case(void **state) {
    running = (struct running_case){0};
    restart_samples();
    assert_ok(dp_set_num_threads(THREADS));
    watch_for_leaks(dp_cpu());
    if (device.type != DP_CPU) watch_for_leaks(device);

    const dp_scope scope = dp_scope_begin();
    ((const test_case *)*state)->body();
    tidy_case();
    dp_scope_end(scope);

    checking("what the case left behind");
    assert_ok(dp_synchronize(device));
    for (int i = 0; i < running.watched_count; i++) {
        const struct watched *start = &running.watched[i];
        const int64_t leaked = bytes_in_use(start->device) - start->bytes;
        if (leaked)
            fail_at(HERE, "%" PRId64 " bytes leaked on %s", leaked,
                    dp_device_text(start->device).text);
    }
    if (running.last_check) running.last_check();
    running.has_ended = true;
}

/* A failed assertion jumps out of its case, past every DP_SCOPE and DP_NO_GRAD. */
static int clean_up(void **state) {
    (void)state;
    tidy_case();
    if (!running.has_ended && *running.position)
        print_error("While checking %s\n", running.position);
    dp_scope_end(0);
    dp_set_included_keys(0);
    dp_set_excluded_keys(0);
    dp_error_clear();
    return 0;
}

static void (*finish_program)(void);

void after_all_cases(void (*finish)(void)) {
    finish_program = finish;
}

static int run_cases(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "cpu";
    if (argc > 3 || (strcmp(name, "cpu") != 0 && strcmp(name, "cuda") != 0)) {
        fprintf(stderr, "usage: %s [cpu|cuda] [pattern of case names]\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (strcmp(name, "cuda") == 0) device = dp_cuda(0);
    if (dp_device_count(device.type) == 0) {
        printf("Skipped: %s\n", dp_error_message());
        return EXIT_SKIPPED;
    }
    if (argc > 2) cmocka_set_test_filter(argv[2]);

    static struct CMUnitTest tests[MOST_CASES];
    for (int i = 0; i < case_count; i++)
        tests[i] = (struct CMUnitTest){cases[i].name, run_case, NULL, clean_up, &cases[i]};
    const int failures = _cmocka_run_group_tests(name, tests, (size_t)case_count, NULL, NULL);
    return failures == 0 && case_count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    const int status = run_cases(argc, argv);
    if (finish_program) finish_program();
    return status;
}
