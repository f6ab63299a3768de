/* Takes data through a GPU a chunk at a time: upload, compute, download. The serial form does one
 * thing at a time. The pipelined form uploads one chunk while it computes on the one before, and
 * downloads the one before that. */
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHUNKS = 32, CHUNK = 8 << 20 /* int32 elements */, TRIAL_ROUNDS = 32, TRIES = 5 };
static const bool NON_BLOCKING = true;

/* A chunk's place on the device, and how far the latest chunk there has come. */
typedef struct slot {
    dp_tensor *input, *output;
    dp_event *uploaded, *computed, *downloaded;
} slot;

typedef struct pipeline {
    dp_tensor *inputs, *outputs; /* [CHUNKS, CHUNK], pinned */
    slot slots[2];               /* even chunks use one, and odd chunks the other */
    dp_stream *home;             /* where each run starts and ends */
    dp_stream *uploads, *computations, *downloads;
    int rounds; /* of computing, for each chunk */
} pipeline;

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

static void *checked(void *result) {
    if (!result) errx(EXIT_FAILURE, "%s", dp_error_message());
    return result;
}

/* The three stages. Each enqueues its work on the current stream, and returns at once. */

static void upload(const pipeline *line, int chunk) {
    DP_SCOPE;
    dp_tensor *input = line->slots[chunk % 2].input;
    checked(dp_copy_ex_(input, dp_select(line->inputs, 0, chunk), NON_BLOCKING));
}

/* Multiplies by rounds + 1, the slow way: a stand-in for real work, of any length wanted. */
static void compute(const pipeline *line, int chunk) {
    const slot *place = &line->slots[chunk % 2];
    for (int round = 0; round < line->rounds; round++)
        checked(dp_add_out(place->output, round ? place->output : place->input, place->input));
}

static void download(const pipeline *line, int chunk) {
    DP_SCOPE;
    const dp_tensor *output = line->slots[chunk % 2].output;
    checked(dp_copy_ex_(dp_select(line->outputs, 0, chunk), output, NON_BLOCKING));
}

static void run_serially(const pipeline *line, int chunks) {
    for (int chunk = 0; chunk < chunks; chunk++) {
        upload(line, chunk);
        compute(line, chunk);
        download(line, chunk);
    }
}

/* A stage waits until what it reads is ready, and until what it overwrites has been read. A wait is
 * for the event's latest recording, which in the second case is of the chunk two before. */
static void run_pipelined(const pipeline *line, int chunks) {
    check(dp_stream_wait_stream(line->uploads, line->home));
    for (int chunk = 0; chunk < chunks; chunk++) {
        const slot *place = &line->slots[chunk % 2];
        {
            DP_ON_STREAM(line->uploads);
            check(dp_stream_wait_event(line->uploads, place->computed));
            upload(line, chunk);
            check(dp_event_record(place->uploaded, line->uploads));
        }
        {
            DP_ON_STREAM(line->computations);
            check(dp_stream_wait_event(line->computations, place->uploaded));
            check(dp_stream_wait_event(line->computations, place->downloaded));
            compute(line, chunk);
            check(dp_event_record(place->computed, line->computations));
        }
        {
            DP_ON_STREAM(line->downloads);
            check(dp_stream_wait_event(line->downloads, place->computed));
            download(line, chunk);
            check(dp_event_record(place->downloaded, line->downloads));
        }
    }
    check(dp_stream_wait_stream(line->home, line->downloads));
}

/* The two directions share the host's memory, so this is slower than either, and sets the pace. */
static void copy_both_ways(const pipeline *line, int chunk) {
    check(dp_stream_wait_stream(line->uploads, line->home));
    download(line, chunk);
    DP_ON_STREAM(line->uploads);
    upload(line, chunk);
    check(dp_stream_wait_stream(line->home, line->uploads));
}

typedef void action(const pipeline *line, int argument);

/* The best of a few tries, since the first has to load kernels and wake the GPU. Waits for them. */
static double milliseconds_of(action *act, const pipeline *line, int argument) {
    dp_event *start = checked(dp_event_create(dp_stream_device(line->home), DP_TIMED_EVENT));
    dp_event *end = checked(dp_event_create(dp_stream_device(line->home), DP_TIMED_EVENT));
    double best = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double taken;
        check(dp_event_record(start, line->home));
        act(line, argument);
        check(dp_event_record(end, line->home));
        check(dp_event_elapsed(start, end, &taken));
        if (taken < best) best = taken;
    }
    dp_event_destroy(start);
    dp_event_destroy(end);
    return best;
}

/* Makes computing take as long as the slower copy. */
static void balance(pipeline *line) {
    const double up = milliseconds_of(upload, line, 0);
    line->rounds = TRIAL_ROUNDS;
    const double one_round = milliseconds_of(compute, line, 0) / TRIAL_ROUNDS;
    const double down = milliseconds_of(download, line, 0);
    line->rounds = 1 + (int)((up > down ? up : down) / one_round);

    printf("upload    %8.2f ms\n", up);
    printf("compute   %8.2f ms, in %d rounds\n", milliseconds_of(compute, line, 0), line->rounds);
    printf("download  %8.2f ms, or %.2f ms together with an upload\n\n", down,
           milliseconds_of(copy_both_ways, line, 0));
}

static double time_and_verify(const char *name, action *form, const pipeline *line) {
    checked(dp_zero_(line->outputs));
    const double taken = milliseconds_of(form, line, CHUNKS);
    const int32_t *inputs = dp_data(line->inputs), *outputs = dp_data(line->outputs);
    for (int i = 0; i < CHUNKS * CHUNK; i++)
        if (outputs[i] != (int64_t)inputs[i] * (line->rounds + 1))
            errx(EXIT_FAILURE, "the %s form has a wrong result in chunk %d", name, i / CHUNK);
    printf("%-9s %8.2f ms\n", name, taken);
    return taken;
}

static slot new_slot(dp_device gpu) {
    const dp_options on_gpu = {.dtype = DP_I32, .device = gpu};
    return (slot){.input = checked(dp_zeros_ex(DP_INTS(CHUNK), on_gpu)),
                  .output = checked(dp_zeros_ex(DP_INTS(CHUNK), on_gpu)),
                  .uploaded = checked(dp_event_create(gpu, 0)),
                  .computed = checked(dp_event_create(gpu, 0)),
                  .downloaded = checked(dp_event_create(gpu, 0))};
}

static void destroy_events(const slot *place) {
    dp_event_destroy(place->uploaded);
    dp_event_destroy(place->computed);
    dp_event_destroy(place->downloaded);
}

int main(void) {
    if (dp_device_count(DP_CUDA) == 0) errx(EXIT_FAILURE, "it needs a GPU: %s", dp_error_message());
    const dp_device gpu = dp_current_device(DP_CUDA);
    printf("%d chunks of %zu MiB, on %s\n\n", CHUNKS, CHUNK * sizeof(int32_t) >> 20,
           dp_device_name(gpu));

    DP_SCOPE;
    const dp_options pinned = {.dtype = DP_I32, .pin_memory = true};
    pipeline line = {.inputs = checked(dp_zeros_ex(DP_INTS(CHUNKS, CHUNK), pinned)),
                     .outputs = checked(dp_zeros_ex(DP_INTS(CHUNKS, CHUNK), pinned)),
                     .slots = {new_slot(gpu), new_slot(gpu)},
                     .home = checked(dp_current_stream(gpu)),
                     .uploads = checked(dp_pooled_stream(gpu, 0)),
                     .computations = checked(dp_pooled_stream(gpu, 0)),
                     .downloads = checked(dp_pooled_stream(gpu, 0))};
    int32_t *inputs = dp_data(line.inputs);
    for (int i = 0; i < CHUNKS * CHUNK; i++) inputs[i] = 1 + i % 9973; /* no two chunks alike */

    balance(&line);
    const double serial = time_and_verify("serial", run_serially, &line);
    const double pipelined = time_and_verify("pipelined", run_pipelined, &line);
    printf("both forms give the right results; pipelined is %.2f times as fast\n",
           serial / pipelined);

    destroy_events(&line.slots[0]);
    destroy_events(&line.slots[1]);
}
