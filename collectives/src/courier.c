#include "courier.h"

#include "threads.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct parcel {
    const dp_tensor *tensor; /* gives way to its mean, or to NULL */
    dp_stream *stream;
} parcel;

struct dp_comm_courier {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    dp_comm_group group;
    int sent, done;
    bool is_stopping;
    dp_status status; /* after a failure, the rest of the round is passed over */
    char message[512];
    parcel parcels[];
};

static const dp_tensor *average(dp_comm_courier *courier, parcel sent, dp_comm_group group) {
    if (courier->status != DP_OK) return NULL;
    const bool is_ready = !sent.stream || dp_set_current_stream(sent.stream) == DP_OK;
    const dp_tensor *mean = dp_comm_all_reduce(is_ready ? sent.tensor : NULL, "avg", group);
    courier->status = dp_status_of(mean);
    if (!mean) snprintf(courier->message, sizeof courier->message, "%s", dp_error_message());
    return mean;
}

static void *serve(void *context) {
    dp_comm_courier *courier = context;
    pthread_mutex_lock(&courier->mutex);
    while (!courier->is_stopping) {
        if (courier->done == courier->sent) {
            pthread_cond_wait(&courier->has_changed, &courier->mutex);
            continue;
        }
        parcel *place = &courier->parcels[courier->done];
        const dp_comm_group group = courier->group;
        pthread_mutex_unlock(&courier->mutex);
        place->tensor = average(courier, *place, group);
        pthread_mutex_lock(&courier->mutex);
        courier->done++;
        pthread_cond_signal(&courier->has_changed);
    }
    pthread_mutex_unlock(&courier->mutex);
    return NULL;
}

dp_comm_courier *dp_comm_start_courier(int capacity) {
    dp_comm_courier *courier = malloc(sizeof *courier + capacity * sizeof(parcel));
    if (!courier) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a replica");
    *courier = (dp_comm_courier){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .has_changed = PTHREAD_COND_INITIALIZER};
    if (dp_comm_start_thread(&courier->thread, serve, courier) == DP_OK) return courier;
    free(courier);
    return NULL;
}

void dp_comm_stop_courier(dp_comm_courier *courier) {
    if (!courier) return;
    pthread_mutex_lock(&courier->mutex);
    courier->is_stopping = true;
    pthread_cond_signal(&courier->has_changed);
    pthread_mutex_unlock(&courier->mutex);
    pthread_join(courier->thread, NULL);
    pthread_cond_destroy(&courier->has_changed);
    pthread_mutex_destroy(&courier->mutex);
    free(courier);
}

void dp_comm_send(dp_comm_courier *courier, const dp_tensor *tensor, dp_stream *stream,
                  dp_comm_group group) {
    pthread_mutex_lock(&courier->mutex);
    courier->group = group;
    courier->parcels[courier->sent++] = (parcel){tensor, stream};
    pthread_cond_signal(&courier->has_changed);
    pthread_mutex_unlock(&courier->mutex);
}

static void wait_for_all(dp_comm_courier *courier) {
    pthread_mutex_lock(&courier->mutex);
    while (courier->done < courier->sent) pthread_cond_wait(&courier->has_changed, &courier->mutex);
    pthread_mutex_unlock(&courier->mutex);
}

/* Makes this thread's stream wait for a mean, and a user of it. */
static dp_status take_delivery(parcel arrived) {
    if (!arrived.stream || !arrived.tensor) return DP_OK;
    dp_stream *own = dp_current_stream(dp_stream_device(arrived.stream));
    DP_TRY(dp_stream_wait_stream(own, arrived.stream));
    return dp_record_stream(arrived.tensor, own);
}

static void end_round(dp_comm_courier *courier) {
    for (int i = 0; i < courier->sent; i++)
        dp_release(DP_UNCONST(dp_tensor *, courier->parcels[i].tensor));
    pthread_mutex_lock(&courier->mutex);
    courier->sent = courier->done = 0;
    courier->status = DP_OK;
    pthread_mutex_unlock(&courier->mutex);
}

void dp_comm_discard(dp_comm_courier *courier) {
    wait_for_all(courier);
    for (int i = 0; i < courier->sent; i++) take_delivery(courier->parcels[i]);
    end_round(courier);
}

static dp_tensors list_means(const dp_comm_courier *courier) {
    const dp_tensor **means = dp_scratch(courier->sent, sizeof(dp_tensor *));
    bool has_all = means != NULL;
    for (int i = 0; i < courier->sent; i++) {
        has_all &= take_delivery(courier->parcels[i]) == DP_OK;
        if (means) means[i] = courier->parcels[i].tensor;
    }
    if (courier->status != DP_OK) dp_set_error(courier->status, "%s", courier->message);
    if (!has_all || courier->status != DP_OK) return dp_failed_list();
    return dp_new_list(dp_tensor_list(means, courier->sent));
}

dp_tensors dp_comm_collect(dp_comm_courier *courier) {
    wait_for_all(courier);
    const dp_tensors means = list_means(courier);
    end_round(courier);
    return means;
}
