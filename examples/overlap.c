/* Runs two jobs on one stream and then on two, and draws what the GPU's events say of each.
 *
 * Streams overlap only if the GPU has room, so a job is a chain of small kernels. The host could
 * hardly enqueue those as fast as they run, so each chain is captured in a graph. */
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 2, LENGTH = 1 << 15, ROUNDS = 200, COLUMNS = 60 };

typedef struct job {
    dp_graph *graph;
    dp_tensor *result, *expected; /* what a replay writes, and what the CPU makes it */
    dp_event *started, *ended;
} job;

/* In milliseconds. */
typedef struct timeline {
    double starts[JOBS], ends[JOBS], total;
} timeline;

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

static void *checked(void *result) {
    if (!result) errx(EXIT_FAILURE, "%s", dp_error_message());
    return result;
}

/* Wears down a row's peaks. The softmax of one short row leaves most of a GPU idle. */
static dp_tensor *erode(const dp_tensor *row) {
    dp_tensor *x = dp_clone(row);
    for (int round = 0; round < ROUNDS; round++) {
        DP_SCOPE;
        x = dp_sub_ex_(x, dp_softmax(x, 0), dp_float((double)LENGTH / ROUNDS));
    }
    return checked(x);
}

static job new_job(dp_device gpu) {
    const dp_tensor *row = dp_rand(DP_INTS(LENGTH));
    const dp_tensor *row_on_gpu = checked(dp_to(row, (dp_options){.device = gpu}));
    job made = {.expected = erode(row),
                .started = checked(dp_event_create(gpu, DP_TIMED_EVENT)),
                .ended = checked(dp_event_create(gpu, DP_TIMED_EVENT))};
    made.graph = checked(dp_graph_begin(gpu));
    made.result = erode(row_on_gpu);
    check(dp_graph_end(made.graph));
    return made;
}

static void destroy_job(const job *done) {
    dp_graph_destroy(done->graph);
    dp_event_destroy(done->started);
    dp_event_destroy(done->ended);
}

/* Also clears the result, so that the next run cannot pass on this one's. */
static void verify(const job *done) {
    DP_SCOPE;
    const dp_tensor *result = dp_to(done->result, (dp_options){.device = dp_cpu()});
    double error;
    check(dp_item(dp_max(dp_abs(dp_sub(result, done->expected))), &error));
    if (!(error < 1e-4)) errx(EXIT_FAILURE, "a result differs from the CPU's by %g", error);
    checked(dp_zero_(done->result));
}

static timeline run(dp_device gpu, const job jobs[JOBS], dp_stream *const streams[JOBS]) {
    dp_event *origin = checked(dp_event_create(gpu, DP_TIMED_EVENT));
    check(dp_event_record(origin, dp_current_stream(gpu)));
    for (int i = 0; i < JOBS; i++) {
        DP_ON_STREAM(streams[i]);
        check(dp_stream_wait_event(streams[i], origin));
        check(dp_event_record(jobs[i].started, streams[i]));
        check(dp_graph_replay(jobs[i].graph));
        check(dp_event_record(jobs[i].ended, streams[i]));
    }

    timeline times = {.total = 0};
    for (int i = 0; i < JOBS; i++) {
        check(dp_event_elapsed(origin, jobs[i].started, &times.starts[i]));
        check(dp_event_elapsed(origin, jobs[i].ended, &times.ends[i])); /* waits for the job */
        if (times.ends[i] > times.total) times.total = times.ends[i];
    }
    for (int i = 0; i < JOBS; i++) verify(&jobs[i]);
    dp_event_destroy(origin);
    return times;
}

static void draw(const char *title, const timeline *times, double full_width) {
    printf("%s: %.2f ms\n", title, times->total);
    for (int i = 0; i < JOBS; i++) {
        printf("  job %c  |", 'A' + i);
        for (int column = 0; column < COLUMNS; column++) {
            const double moment = (column + 0.5) / COLUMNS * full_width;
            putchar(moment >= times->starts[i] && moment < times->ends[i] ? '#' : ' ');
        }
        printf("|  %.2f to %.2f ms\n", times->starts[i], times->ends[i]);
    }
}

int main(void) {
    if (dp_device_count(DP_CUDA) == 0) errx(EXIT_FAILURE, "it needs a GPU: %s", dp_error_message());
    const dp_device gpu = dp_current_device(DP_CUDA);

    DP_SCOPE;
    const job jobs[JOBS] = {new_job(gpu), new_job(gpu)};
    dp_stream *first = checked(dp_pooled_stream(gpu, 0));
    dp_stream *second = checked(dp_pooled_stream(gpu, 0));
    dp_stream *const same[JOBS] = {first, first}, *const apart[JOBS] = {first, second};

    run(gpu, jobs, apart); /* a graph's first replay is slower */
    const timeline one = run(gpu, jobs, same), two = run(gpu, jobs, apart);
    const double longest = one.total > two.total ? one.total : two.total;
    draw("one stream", &one, longest);
    draw("two streams", &two, longest);
    printf("all results are the CPU's; two streams are %.2f times as fast\n",
           one.total / two.total);

    for (int i = 0; i < JOBS; i++) destroy_job(&jobs[i]);
}
