/* The test harness, over cmocka. It supplies `main`, so a test file is only its cases:
 *
 *     TEST(relu_keeps_nan) {
 *         assert_tensor(dp_relu(T("[nan, -1, 2]")), "[nan, 0, 2]");
 *     }
 *
 * Each case runs in a scope, and fails if memory is still in use when that has ended. */
#ifndef DP_TESTS_HARNESS_H
#define DP_TESTS_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h> /* needs the four above */
#include <libdispatch/kernel.h>
#include <libdispatch/libdispatch.h>

/* The device under test: the CPU, unless the program's first argument is "cuda". */
extern dp_device device;

void add_case(const char *name, void (*body)(void));

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_case(#name, name);                                                                     \
    }                                                                                              \
    static void name(void)

/* A loop in which `item` points to each element of an array in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define FOR_EACH(item, array)                                                                      \
    for (const __typeof__(*(array)) *item = (array); item < (&(array))[1]; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void unregister_at(dp_registration *const *registration) {
    dp_unregister(*registration);
}

/* Holds a registration to the end of the block. */
#define WITH(registration)                                                                         \
    __attribute__((cleanup(unregister_at), unused)) dp_registration *const DP_PASTE(               \
        held_, __LINE__) = (registration)

/* Says where in a table the case has got to. It is printed only if the case fails. */
__attribute__((format(printf, 1, 2))) void checking(const char *format, ...);

/* Ends the case as skipped. */
_Noreturn void skip_because(const char *reason);

/* Skips the case under DISPATCH_DEVICE_CACHE=0, where each release frees, and so waits. */
void need_device_cache(void);

/* Skips it under a sanitizer, and in a build for another processor. */
void need_plain_process(const char *reason);

/* Skips it in a build whose large products go to a CBLAS. */
void need_own_gemm(void);

/* Extends this case's check for leaks to another device. */
void watch_for_leaks(dp_device other);

/* Has `tidy` run after the body of each case from now on, and again after a failure or a skip. */
void after_each_case(void (*tidy)(void));

/* Has `finish` run after the last case, or in its place, and before CUDA shuts down at exit. */
void after_all_cases(void (*finish)(void));

/* Has `check` run once this case's scope has ended. */
void check_at_end(void (*check)(void));

int64_t bytes_in_use(dp_device where);

/* Runs `body(argument)` on a new thread, to its end. A `stack_bytes` of 0 means the default.
 * cmocka's assertions work on the main thread only, so `body` leaves its findings in `argument`. */
void run_on_thread(void *(*body)(void *), void *argument, size_t stack_bytes);

typedef struct source_line {
    const char *file;
    int line;
} source_line;

#define HERE ((source_line){__FILE__, __LINE__})

__attribute__((format(printf, 2, 3))) _Noreturn void fail_at(source_line where, const char *format,
                                                             ...);

dp_status same_status(dp_status status);
dp_status status_of_pointer(const void *result);
void check_status(source_line where, dp_status status, dp_status expected,
                  const char *const *words);

#define STATUS_OF(call) _Generic((call), dp_status : same_status, default : status_of_pointer)(call)

/* `call` gives a pointer or a dp_status. */
#define assert_ok(call) check_status(HERE, STATUS_OF(call), DP_OK, NULL)

/* `call` fails with `code`, and its message contains each of the strings that follow. */
#define assert_fails(call, code, ...)                                                              \
    (dp_error_clear(), check_status(HERE, STATUS_OF(call), code, WORDS(__VA_ARGS__)))

/* The same, of this thread's latest failure. */
#define assert_error(code, ...) check_status(HERE, dp_error_code(), code, WORDS(__VA_ARGS__))

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
