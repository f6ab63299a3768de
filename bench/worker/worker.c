/* Runs one side for compare.py, as `worker cpu` or `worker cuda`. It prints the side's name, and
 * then answers requests, one on each line:
 *
 *     start FUNCTION f32|bf16|f64 eager|graph|long CALLERS OPERAND...
 *         Replaces the job, makes four calls, and reports the tensors that they leave.
 *         A long job makes only one call, since that takes seconds. So does a function whose
 *         name ends in `_`: it writes to its operands, where rounding errors would pile up.
 *         Each tensor is a line such as `result 4 3x4 12`, with its role, element size, shape and
 *         number of samples, and then those as raw floats, or as doubles if the element size
 *         is 8. An empty line ends the list.
 *     time COUNT
 *         Has each caller make that many calls, and prints how many seconds they took. */
#include "side.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

enum { MAX_CALLERS = 8, MOST_SAMPLES = 500000 };

/* A thread that makes calls, on operands of its own. */
typedef struct caller {
    job *work;
    int64_t count;
    pthread_t thread;
} caller;

static caller callers[MAX_CALLERS];
static int caller_count;

/* The steps are primes, so that a sample visits every column. */
int64_t report_step(int64_t count) {
    return count <= MOST_SAMPLES ? 1 : count / 17 <= MOST_SAMPLES ? 17 : 139;
}

void report_tensor(const char *role, int element_size, const int64_t *sizes, int ndim,
                   const void *sample) {
    int64_t count = 1;
    printf("%s %d %s", role, element_size, ndim ? "" : "()");
    for (int dim = 0; dim < ndim; dim++) {
        printf("%s%" PRId64, dim ? "x" : "", sizes[dim]);
        count *= sizes[dim];
    }
    const size_t samples = (size_t)((count - 1) / report_step(count) + 1);
    printf(" %zu\n", samples);
    const size_t sample_size = element_size == 8 ? sizeof(double) : sizeof(float);
    if (fwrite(sample, sample_size, samples, stdout) != samples) err(EXIT_FAILURE, "a report");
}

static void *make_calls(void *context) {
    const caller *self = context;
    side_repeat(self->work, self->count);
    return NULL;
}

/* The scheduler may leave new threads on one processor for a whole turn, so each is given its own.
 */
static void repeat_in_threads(int64_t count) {
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < caller_count)
        errx(EXIT_FAILURE, "%d callers need as many processors", caller_count);
    for (int i = 0, processor = 0; i < caller_count; i++, processor++) {
        while (!CPU_ISSET(processor, &allowed)) processor++;
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
        callers[i].count = count;
        if (pthread_create(&callers[i].thread, &attributes, make_calls, &callers[i]) != 0)
            errx(EXIT_FAILURE, "a caller's thread cannot be started");
        pthread_attr_destroy(&attributes);
    }
    for (int i = 0; i < caller_count; i++) pthread_join(callers[i].thread, NULL);
}

static void repeat(int64_t count) {
    if (caller_count == 1) side_repeat(callers[0].work, count);
    else repeat_in_threads(count);
}

static char *next_word(char **words) {
    if (!*words) errx(EXIT_FAILURE, "a request ends too soon");
    return strsep(words, " ");
}

static precision precision_named(const char *name) {
    if (strcmp(name, "f32") == 0) return FLOAT32;
    if (strcmp(name, "bf16") == 0) return BFLOAT16;
    if (strcmp(name, "f64") == 0) return FLOAT64;
    errx(EXIT_FAILURE, "'%s' is no dtype", name);
}

static void end_job(void) {
    while (caller_count > 0) side_end(callers[--caller_count].work);
}

static void start_job(char *words) {
    const char *function = next_word(&words);
    const precision dtype = precision_named(next_word(&words));
    const char *mode = next_word(&words);
    const bool in_graph = strcmp(mode, "graph") == 0;
    const long wanted = strtol(next_word(&words), NULL, 10);
    if (wanted < 1 || wanted > MAX_CALLERS)
        errx(EXIT_FAILURE, "a job has from 1 to %d callers", MAX_CALLERS);

    end_job();
    operand operands[MAX_OPERANDS];
    const int count = make_operands(words, operands);
    while (caller_count < wanted)
        callers[caller_count++].work = side_start(function, dtype, operands, count);
    free_operands(operands, count);

    /* These go through the timed loop, so that what it changes is compared too. */
    if (strcmp(mode, "long") != 0 && function[strlen(function) - 1] != '_') {
        repeat(1);
        for (int i = 0; in_graph && i < caller_count; i++) side_capture(callers[i].work);
        repeat(2);
    }
    side_report(callers[caller_count - 1].work);
    putchar('\n');
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void time_calls(int64_t count) {
    /* Another side has had the caches and the GPU. A call that fills a turn hardly feels that. */
    if (count > 1) repeat(1);
    const double start = seconds();
    repeat(count);
    printf("%.9f\n", seconds() - start);
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "cuda") != 0))
        errx(EXIT_FAILURE, "it takes cpu or cuda, and is for compare.py to run");
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* compare.py may have left it stopped */
    side_open(strcmp(argv[1], "cuda") == 0);

    for (char line[8192]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        char *words = line;
        words[strcspn(words, "\n")] = '\0';
        const char *verb = next_word(&words);
        if (strcmp(verb, "start") == 0) start_job(words);
        else if (strcmp(verb, "time") == 0) time_calls(strtoll(next_word(&words), NULL, 10));
        else errx(EXIT_FAILURE, "'%s' is no request", verb);
    }
    end_job();
}
