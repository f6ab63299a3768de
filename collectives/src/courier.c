#include "courier.h"

#include "threads.h"
#include <stdio.h>
#include <stdlib.h>

struct dp_comm_courier {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    dp_comm_group group;
    int sent, done;
    bool is_stopping;
    dp_status status; /* after a failure, the rest of the round is passed over */
    char message[512];
    const dp_tensor *tensors[]; /* each gives way to its mean, or to NULL */
};

static const dp_tensor *average(dp_comm_courier *courier, const dp_tensor *tensor,
                                dp_comm_group group) {
    if (courier->status != DP_OK) return NULL;
    const dp_tensor *mean = dp_comm_all_reduce(tensor, "avg", group);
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
        const dp_tensor **place = &courier->tensors[courier->done];
        const dp_comm_group group = courier->group;
        pthread_mutex_unlock(&courier->mutex);
        *place = average(courier, *place, group);
        pthread_mutex_lock(&courier->mutex);
        courier->done++;
        pthread_cond_signal(&courier->has_changed);
    }
    pthread_mutex_unlock(&courier->mutex);
    return NULL;
}

dp_comm_courier *dp_comm_start_courier(int capacity) {
    dp_comm_courier *courier = malloc(sizeof *courier + capacity * sizeof(dp_tensor *));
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

void dp_comm_send(dp_comm_courier *courier, const dp_tensor *tensor, dp_comm_group group) {
    pthread_mutex_lock(&courier->mutex);
    courier->group = group;
    courier->tensors[courier->sent++] = tensor;
    pthread_cond_signal(&courier->has_changed);
    pthread_mutex_unlock(&courier->mutex);
}

static void wait_for_all(dp_comm_courier *courier) {
    pthread_mutex_lock(&courier->mutex);
    while (courier->done < courier->sent) pthread_cond_wait(&courier->has_changed, &courier->mutex);
    pthread_mutex_unlock(&courier->mutex);
}

void dp_comm_discard(dp_comm_courier *courier) {
    wait_for_all(courier);
    for (int i = 0; i < courier->sent; i++)
        dp_release(DP_UNCONST(dp_tensor *, courier->tensors[i]));
    pthread_mutex_lock(&courier->mutex);
    courier->sent = courier->done = 0;
    courier->status = DP_OK;
    pthread_mutex_unlock(&courier->mutex);
}

dp_tensors dp_comm_collect(dp_comm_courier *courier) {
    wait_for_all(courier);
    dp_tensors means = dp_failed_list();
    if (courier->status != DP_OK) dp_set_error(courier->status, "%s", courier->message);
    else means = dp_new_list(dp_tensor_list(courier->tensors, courier->sent));
    dp_comm_discard(courier);
    return means;
}
