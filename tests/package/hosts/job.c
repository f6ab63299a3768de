/* usage: job SCENE
 *
 * A job of two ranks, in which rank 1 does what the scene says. */
#include <err.h>
#include <libdispatch/collectives.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double PATIENT = 60, BRIEF = 2, TIME_TO_START = 6;
static const char *scene;
static bool is_odd_one;

static bool plays(const char *name) {
    return strcmp(scene, name) == 0;
}

static void hang_in(const char *name) {
    while (is_odd_one && plays(name)) pause();
}

static void report(dp_status status) {
    if (status != DP_OK) warnx("%s", dp_error_message());
}

/* Also shows what the calls that follow a failure say. */
static void check(bool has_succeeded, dp_comm_group group) {
    if (has_succeeded) return;
    report(dp_error_code());
    if (strncmp(scene, "hangs", strlen("hangs")) == 0) {
        if (group != -1 && !dp_comm_all_gather(dp_ones(DP_INTS(1)), group)) report(dp_error_code());
        report(dp_comm_finalize());
    }
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: job SCENE");
    scene = argv[1];
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (!rank) rank = getenv("PMI_RANK");
    is_odd_one = rank && strcmp(rank, "1") == 0;
    DP_SCOPE;

    hang_in("hangs at the start");
    const double timeout = plays("hangs at the start") ? BRIEF
                           : plays("hangs at the end") ? TIME_TO_START
                                                       : PATIENT;
    dp_comm_group group = dp_comm_group_create(timeout);
    if (plays("hangs in an operator") || plays("hangs in backward"))
        group = dp_comm_group_create(BRIEF);
    check(group != -1, -1);

    if (is_odd_one && plays("dies")) raise(SIGKILL);
    if (is_odd_one && plays("leaves early")) return EXIT_SUCCESS;
    hang_in("hangs in an operator");
    const int64_t size = is_odd_one && plays("has another shape") ? 3 : 2;
    dp_tensor *w = dp_require_grad(dp_comm_all_reduce(dp_ones(DP_INTS(size)), "sum", group));
    check(w != NULL, group);

    dp_comm_replica *replica = dp_comm_replica_create(DP_TENSORS(w), 0, group);
    hang_in("hangs in backward");
    const dp_tensor *loss = dp_sum(dp_mul_scalar(w, dp_int(dp_comm_rank(group))));
    const dp_status status = dp_comm_backward(replica, loss);
    dp_comm_replica_destroy(replica);
    check(status == DP_OK, -1);
    if (dp_comm_rank(group) == 0) {
        dp_print(dp_detach(w));
        dp_print(dp_grad(w));
    }

    hang_in("hangs at the end");
    check(dp_comm_finalize() == DP_OK, -1);
    if (dp_comm_group_create(PATIENT) == -1) report(dp_error_code());
}
