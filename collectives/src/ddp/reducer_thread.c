#include "ddp/reducer_thread.h"

#include "common/threads.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct work_item {
    const dp_tensor *tensor; /* replaced by its mean, or by NULL after a failure */
    dp_stream *stream;
} work_item;

struct dp_ddp_reducer {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    dp_comm_group group;
    int enqueued, done;
    bool is_stopping;
    dp_status status; /* after a failure, the rest of the iteration is skipped */
    char message[512];
    work_item queue[];
};

static const dp_tensor *all_reduce_mean(dp_ddp_reducer *reducer, work_item item,
                                        dp_comm_group group) {
    if (reducer->status != DP_OK) return NULL;
    const bool is_ready = !item.stream || dp_set_current_stream(item.stream) == DP_OK;
    const dp_tensor *mean = dp_comm_all_reduce(is_ready ? item.tensor : NULL, "avg", group);
    reducer->status = dp_status_of(mean);
    if (!mean) snprintf(reducer->message, sizeof reducer->message, "%s", dp_error_message());
    return mean;
}

static void *run_reducer_thread(void *context) {
    dp_ddp_reducer *reducer = context;
    pthread_mutex_lock(&reducer->mutex);
    while (!reducer->is_stopping) {
        if (reducer->done == reducer->enqueued) {
            pthread_cond_wait(&reducer->has_changed, &reducer->mutex);
            continue;
        }
        work_item *item = &reducer->queue[reducer->done];
        const dp_comm_group group = reducer->group;
        pthread_mutex_unlock(&reducer->mutex);
        item->tensor = all_reduce_mean(reducer, *item, group);
        pthread_mutex_lock(&reducer->mutex);
        reducer->done++;
        pthread_cond_signal(&reducer->has_changed);
    }
    pthread_mutex_unlock(&reducer->mutex);
    return NULL;
}

dp_ddp_reducer *dp_ddp_reducer_start(int capacity) {
    dp_ddp_reducer *reducer = malloc(sizeof *reducer + capacity * sizeof(work_item));
    if (!reducer) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a replica");
    *reducer = (dp_ddp_reducer){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .has_changed = PTHREAD_COND_INITIALIZER};
    if (dp_comm_start_thread(&reducer->thread, run_reducer_thread, reducer) == DP_OK)
        return reducer;
    free(reducer);
    return NULL;
}

void dp_ddp_reducer_stop(dp_ddp_reducer *reducer) {
    if (!reducer) return;
    pthread_mutex_lock(&reducer->mutex);
    reducer->is_stopping = true;
    pthread_cond_signal(&reducer->has_changed);
    pthread_mutex_unlock(&reducer->mutex);
    pthread_join(reducer->thread, NULL);
    pthread_cond_destroy(&reducer->has_changed);
    pthread_mutex_destroy(&reducer->mutex);
    free(reducer);
}

void dp_ddp_reducer_enqueue(dp_ddp_reducer *reducer, const dp_tensor *tensor, dp_stream *stream,
                            dp_comm_group group) {
    pthread_mutex_lock(&reducer->mutex);
    reducer->group = group;
    reducer->queue[reducer->enqueued++] = (work_item){tensor, stream};
    pthread_cond_signal(&reducer->has_changed);
    pthread_mutex_unlock(&reducer->mutex);
}

static void wait_for_all(dp_ddp_reducer *reducer) {
    pthread_mutex_lock(&reducer->mutex);
    while (reducer->done < reducer->enqueued)
        pthread_cond_wait(&reducer->has_changed, &reducer->mutex);
    pthread_mutex_unlock(&reducer->mutex);
}

/* Makes this thread's current stream wait for a mean, and tells the caching allocator that the
 * stream uses the mean. */
static dp_status wait_and_record_stream(work_item item) {
    if (!item.stream || !item.tensor) return DP_OK;
    dp_stream *current = dp_current_stream(dp_stream_device(item.stream));
    DP_TRY(dp_stream_wait_stream(current, item.stream));
    return dp_record_stream(item.tensor, current);
}

static void end_iteration(dp_ddp_reducer *reducer) {
    for (int i = 0; i < reducer->enqueued; i++)
        dp_release(DP_UNCONST(dp_tensor *, reducer->queue[i].tensor));
    pthread_mutex_lock(&reducer->mutex);
    reducer->enqueued = reducer->done = 0;
    reducer->status = DP_OK;
    pthread_mutex_unlock(&reducer->mutex);
}

void dp_ddp_reducer_discard(dp_ddp_reducer *reducer) {
    wait_for_all(reducer);
    for (int i = 0; i < reducer->enqueued; i++) wait_and_record_stream(reducer->queue[i]);
    end_iteration(reducer);
}

static dp_tensors list_means(const dp_ddp_reducer *reducer) {
    const dp_tensor **means = dp_scratch(reducer->enqueued, sizeof(dp_tensor *));
    bool has_all = means != NULL;
    for (int i = 0; i < reducer->enqueued; i++) {
        has_all &= wait_and_record_stream(reducer->queue[i]) == DP_OK;
        if (means) means[i] = reducer->queue[i].tensor;
    }
    if (reducer->status != DP_OK) dp_set_error(reducer->status, "%s", reducer->message);
    if (!has_all || reducer->status != DP_OK) return dp_failed_list();
    return dp_new_list(dp_tensor_list(means, reducer->enqueued));
}

dp_tensors dp_ddp_reducer_finish(dp_ddp_reducer *reducer) {
    wait_for_all(reducer);
    const dp_tensors means = list_means(reducer);
    end_iteration(reducer);
    return means;
}
