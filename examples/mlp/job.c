#include "job.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAS_COLLECTIVES
#include <libdispatch/collectives.h>

enum { BUCKET_BYTES = 8192 }; /* so that the output layer's gradients travel first */

static dp_comm_group group;
static dp_comm_replica *replica;

/* mpirun ends the other ranks once one has exited like this. */
static void check(bool has_succeeded) {
    if (!has_succeeded) errx(EXIT_FAILURE, "%s", dp_error_message());
}

void job_join(double timeout, const dataset *train) {
    DP_SCOPE;
    group = dp_comm_group_create(timeout);
    check(group != -1);
    if (dp_comm_rank(group) != 0 && !freopen("/dev/null", "w", stdout))
        err(EXIT_FAILURE, "cannot open /dev/null");

    dp_tensor *labels = dp_from_data(train->labels, DP_U8, DP_INTS(train->count));
    double differences;
    if (dp_item(dp_sum(dp_ne(labels, dp_comm_broadcast(labels, 0, group))), &differences) != DP_OK)
        errx(EXIT_FAILURE, "cannot compare the ranks' labels: %s", dp_error_message());
    if (differences > 0)
        errx(EXIT_FAILURE, "rank %d has other labels than rank 0", dp_comm_rank(group));
    printf("ranks that share each batch: %d\n", dp_comm_size(group));
}

void job_replicate(dp_tensors weights) {
    replica = dp_comm_replica_create(weights, BUCKET_BYTES, group);
    check(replica != NULL);
}

dp_tensor *job_share(const dp_tensor *batch) {
    const int64_t rows = dp_size(batch, 0), rank = dp_comm_rank(group), ranks = dp_comm_size(group);
    return dp_slice(batch, 0, dp_int(rows * rank / ranks), dp_int(rows * (rank + 1) / ranks));
}

/* Shares may differ in size, or be empty. So each is divided by their mean size, and not its own:
 * then the mean of the ranks' losses is the batch's. */
dp_tensor *job_backward(const dp_tensor *scores, const dp_tensor *labels) {
    dp_tensor *sum =
        dp_cross_entropy_loss_ex(scores, job_share(labels), DP_NONE, DP_REDUCTION_SUM, -100, 0);
    dp_tensor *loss = dp_div_scalar(sum, dp_float((double)dp_numel(labels) / dp_comm_size(group)));
    check(dp_comm_backward(replica, loss) == DP_OK);
    dp_tensor *mean = dp_comm_all_reduce(dp_detach(loss), "avg", group);
    check(mean != NULL);
    return mean;
}

void job_leave(void) {
    dp_comm_replica_destroy(replica);
    check(dp_comm_finalize() == DP_OK);
}

#else

_Noreturn static void refuse(void) {
    errx(EXIT_FAILURE, "this build has no collectives, so it cannot run under mpirun");
}

void job_join(double timeout, const dataset *train) {
    (void)timeout, (void)train;
    refuse();
}

void job_replicate(dp_tensors weights) {
    (void)weights;
    refuse();
}

dp_tensor *job_share(const dp_tensor *batch) {
    (void)batch;
    refuse();
}

dp_tensor *job_backward(const dp_tensor *scores, const dp_tensor *labels) {
    (void)scores, (void)labels;
    refuse();
}

void job_leave(void) {
    refuse();
}

#endif
