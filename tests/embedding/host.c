/* What a library's threads and thread-local storage can do to a host: hang it, kill it, or keep it
 * from starting threads. `test_host <scene>` plays one scene. Each scene needs a new process, whose
 * `main` is its own, so this program does without the harness. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <libdispatch/libdispatch.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SMALL = 64,  /* the side of a product that is not worth a thread */
    LARGE = 192, /* and of one that is worth several */
    THREADS = 3, /* so that there are workers on any machine */
    MOST_SECONDS = 60,
    EXIT_NO_MEMORY = 3,
    EXIT_SKIPPED = 77,
};

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : errx(EXIT_FAILURE, "line %d: %s is false", __LINE__, #condition))

static void skip_if(bool condition, const char *reason) {
    if (!condition) return;
    printf("Skipped: %s\n", reason);
    exit(EXIT_SKIPPED);
}

static bool is_emulated(void) {
    return getenv("DISPATCH_TEST_EMULATOR");
}

static float numbered_rows[LARGE][LARGE], numbered_columns[LARGE][LARGE];

static void prepare(void) {
    for (int i = 0; i < LARGE; i++)
        for (int j = 0; j < LARGE; j++) numbered_rows[i][j] = numbered_columns[j][i] = (float)i + 1;
    REQUIRE(dp_set_num_threads(THREADS) == DP_OK);
}

static dp_tensor *corner_of(float (*matrix)[LARGE], int rows, int columns) {
    return dp_wrap(matrix, DP_F32, DP_INTS(rows, columns), DP_INTS(LARGE, 1), dp_cpu(), NULL, NULL);
}

/* Returns false if the call fails. A wrong result ends the program: all the sums are exact. */
static bool try_to_multiply(int rows, int side) {
    DP_SCOPE;
    const dp_tensor *product =
        dp_mm(corner_of(numbered_rows, rows, side), corner_of(numbered_columns, side, side));
    if (!product) return false;
    const float *values = dp_data(product);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < side; j++) REQUIRE(*values++ == (float)(side * (i + 1) * (j + 1)));
    return true;
}

static void *multiply(void *unused) {
    if (!try_to_multiply(LARGE, LARGE)) errx(EXIT_FAILURE, "%s", dp_error_message());
    return unused;
}

static int start_thread(pthread_t *thread, void *(*body)(void *), size_t stack_bytes) {
    pthread_attr_t attributes;
    REQUIRE(pthread_attr_init(&attributes) == 0);
    REQUIRE(pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
    const int failure = pthread_create(thread, &attributes, body, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

static sem_t has_multiplied;

static void *multiply_for_ever(void *unused) {
    for (;;) {
        multiply(NULL);
        sem_post(&has_multiplied);
    }
    return unused;
}

/* Waits for the other thread to end one more product, and so to be well under way with the next. */
static void wait_for_the_other_thread(void) {
    while (sem_trywait(&has_multiplied) == 0) continue;
    REQUIRE(sem_wait(&has_multiplied) == 0);
    usleep(100);
}

static void start_the_other_thread(void) {
    pthread_t thread;
    REQUIRE(sem_init(&has_multiplied, 0, 0) == 0);
    REQUIRE(start_thread(&thread, multiply_for_ever, 1 << 20) == 0);
    REQUIRE(pthread_detach(thread) == 0);
    wait_for_the_other_thread();
}

/* An alarm is not inherited, and a child that hangs must end too. */
static pid_t fork_with_alarm(void) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) alarm(MOST_SECONDS / 2);
    return child;
}

static int exit_status_of(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status)) errx(EXIT_FAILURE, "a child ended: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}

static void fork_during_a_call(void) {
    skip_if(IS_SANITIZED, "a sanitizer's own locks may be held in the child of a threaded process");
    skip_if(is_emulated(), "qemu-user 7.2 aborts when a thread starts after a fork");
    prepare();
    start_the_other_thread();
    for (int round = 0; round < 20; round++) {
        const pid_t child = fork_with_alarm();
        multiply(NULL);
        if (child == 0) _exit(EXIT_SUCCESS);
        REQUIRE(exit_status_of(child) == EXIT_SUCCESS);
        wait_for_the_other_thread();
    }
}

/* The exit races with the call, so children play the scene first, where processes are cheap. */
static void exit_during_a_call(void) {
    const int children = IS_SANITIZED || is_emulated() ? 0 : 20;
    prepare();
    for (int i = 0; i < children; i++) {
        const pid_t child = fork_with_alarm();
        if (child == 0) break;
        REQUIRE(exit_status_of(child) == EXIT_SUCCESS);
    }
    start_the_other_thread();
}

/* The kernel gives a signal to any thread that does not block it. A new thread blocks every signal
 * until it has begun to run, hence the pause. */
static void send_and_receive(const sigset_t *blocked) {
    int received = 0;
    usleep(20000);
    REQUIRE(kill(getpid(), SIGTERM) == 0);
    REQUIRE(sigwait(blocked, &received) == 0 && received == SIGTERM);
}

static void blocked_signal(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    REQUIRE(pthread_sigmask(SIG_BLOCK, &blocked, NULL) == 0);
    send_and_receive(&blocked);
    prepare();
    multiply(NULL);
    send_and_receive(&blocked);
}

/* glibc takes every library's thread-local storage out of each thread's stack. */
static void small_stack(void) {
    enum { BYTES = 64 << 10 };
    skip_if(IS_SANITIZED, "a sanitizer needs a larger stack");
    skip_if(sysconf(_SC_THREAD_STACK_MIN) > BYTES, "this system allows no stack of 64 KiB");
    prepare();
    pthread_t thread;
    REQUIRE(start_thread(&thread, multiply, BYTES) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static pthread_barrier_t all_callers;

/* No caller ends, and so gives back what it holds, before all have multiplied. */
static void *multiply_with_the_others(void *unused) {
    pthread_barrier_wait(&all_callers);
    multiply(NULL);
    pthread_barrier_wait(&all_callers);
    return unused;
}

static void call_from_threads(int count) {
    pthread_t *threads = calloc(count, sizeof *threads);
    REQUIRE(threads && pthread_barrier_init(&all_callers, NULL, count) == 0);
    prepare();
    for (int i = 0; i < count; i++) {
        const int failure = start_thread(&threads[i], multiply_with_the_others, 1 << 20);
        skip_if(failure == EAGAIN, "this system does not allow so many threads");
        REQUIRE(failure == 0);
    }
    for (int i = 0; i < count; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
    free(threads);
}

static void few_callers(void) {
    call_from_threads(4);
}

static void many_callers(void) {
    skip_if(IS_SANITIZED || is_emulated(), "700 products take too long here; few_callers runs");
    call_from_threads(700);
}

static rlim_t mapped_bytes(void) {
    char line[64] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(sizes && fgets(line, sizeof line, sizes) && fclose(sizes) == 0);
    return strtoul(line, NULL, 10) * (rlim_t)getpagesize();
}

static int multiply_under_a_cap(rlim_t spare_bytes) {
    struct rlimit uncapped;
    REQUIRE(getrlimit(RLIMIT_AS, &uncapped) == 0);
    const struct rlimit capped = {mapped_bytes() + spare_bytes, uncapped.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
    const bool has_succeeded = try_to_multiply(LARGE, LARGE);
    REQUIRE(has_succeeded || dp_error_code() == DP_ERROR_MEMORY);
    REQUIRE(setrlimit(RLIMIT_AS, &uncapped) == 0);
    multiply(NULL);
    return has_succeeded ? EXIT_SUCCESS : EXIT_NO_MEMORY;
}

/* As the cap rises, it has room for the result, the workspaces and the workers' stacks in turn. */
static void capped_memory(void) {
    skip_if(IS_SANITIZED || is_emulated(), "a sanitizer or an emulator takes the address space");
    prepare();
    int failures = 0, status = EXIT_FAILURE;
    for (rlim_t spare = 0; spare < 48 << 20; spare += spare / 3 + (32 << 10)) {
        const pid_t child = fork_with_alarm();
        if (child == 0) _exit(multiply_under_a_cap(spare));
        status = exit_status_of(child);
        REQUIRE(status == EXIT_SUCCESS || status == EXIT_NO_MEMORY);
        failures += status == EXIT_NO_MEMORY;
    }
    REQUIRE(failures > 0 && status == EXIT_SUCCESS);
}

static int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) count += *entry->d_name != '.';
    closedir(tasks);
    return count;
}

static void one_thread(void) {
    skip_if(IS_SANITIZED || is_emulated(), "a sanitizer or an emulator has threads of its own");
    REQUIRE(thread_count() == 1);
    prepare();
    DP_SCOPE;
    const dp_tensor *small = corner_of(numbered_rows, SMALL, SMALL);
    REQUIRE(dp_add(small, small));
    REQUIRE(try_to_multiply(4, 4) && try_to_multiply(1, SMALL) && try_to_multiply(SMALL, SMALL));
    REQUIRE(thread_count() == 1);
    multiply(NULL);
    REQUIRE(thread_count() == THREADS);
}

static int check_library(struct dl_phdr_info *library, size_t size, void *has_ours) {
    static const char *const allowed[] = {"test_host", "linux-",         "ld-",      "libc.",
                                          "libm.",     "libmvec.",       "libdl.",   "librt.",
                                          "libgcc_s.", "libpthread.",    "libyaml-", "libjansson.",
                                          "libz.",     "libdispatch.so."};
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    if (strstr(name, "libdispatch.so.")) *(bool *)has_ours = true;
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
        if (!*name || strncmp(name, allowed[i], strlen(allowed[i])) == 0) return 0;
    errx(EXIT_FAILURE, "the library needs %s", name);
}

/* It looks after a large call, so that a library that is opened on first use counts too. */
static void libraries(void) {
    skip_if(IS_SANITIZED, "a sanitizer has libraries of its own");
    skip_if(getenv("LD_PRELOAD"), "LD_PRELOAD adds libraries");
    prepare();
    multiply(NULL);
    bool has_ours = false;
    dl_iterate_phdr(check_library, &has_ours);
    REQUIRE(has_ours);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"fork_during_a_call", fork_during_a_call},
        {"exit_during_a_call", exit_during_a_call},
        {"blocked_signal", blocked_signal},
        {"small_stack", small_stack},
        {"few_callers", few_callers},
        {"many_callers", many_callers},
        {"capped_memory", capped_memory},
        {"one_thread", one_thread},
        {"libraries", libraries},
    };
    skip_if(HAS_CBLAS, "this build links a CBLAS, whose behaviour is its own affair");
    alarm(MOST_SECONDS); /* so that a hang ends as a failure */
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0) continue;
        scenes[i].play();
        return EXIT_SUCCESS;
    }
    errx(EXIT_FAILURE, "it takes the name of a scene");
}
