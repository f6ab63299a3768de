#include "routes.h"

#include "agreement.h"
#include <stdlib.h>

typedef struct dp_comm_route {
    struct dp_comm_route *next;
    dp_comm_link *link;
    char devices[]; /* the index of each rank's */
} route;

/* A rank whose own device is as before cannot know alone whether the others' are. */
static dp_status gather_devices(dp_comm_channel *channel, dp_device device) {
    channel->stage[channel->rank] = (char)device.index;
    return dp_comm_wait(channel,
                        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, channel->stage, 1, MPI_BYTE,
                                       channel->communicator, &channel->request));
}

/* All that a rank does alone. */
static dp_status prepare(route *made, const dp_comm_channel *channel, dp_device device,
                         dp_nccl_address *address) {
    if (!made) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a communicator");
    memcpy(made->devices, channel->stage, channel->size);
    DP_TRY(dp_status_of(made->link = dp_comm_new_link(device, channel->timeout)));
    return channel->rank == 0 ? dp_nccl_new_address(address) : DP_OK;
}

static dp_status connect_ranks(route *made, dp_comm_channel *channel, dp_device device) {
    dp_nccl_address address = {0};
    const dp_status readiness = prepare(made, channel, device, &address);
    DP_TRY(dp_comm_agree(channel, readiness, NULL, "for a new communicator"));
    if (!made) return readiness;
    memcpy(channel->stage, &address, sizeof address);
    DP_TRY(dp_comm_wait(channel, MPI_Ibcast(channel->stage, sizeof address, MPI_BYTE, 0,
                                            channel->communicator, &channel->request)));
    memcpy(&address, channel->stage, sizeof address);
    return dp_comm_break_on_failure(
        channel, dp_comm_connect(made->link, &address, channel->rank, channel->size));
}

dp_comm_link *dp_comm_link_from(dp_comm_channel *channel, dp_device device) {
    if (gather_devices(channel, device) != DP_OK) return NULL;
    for (const route *each = channel->routes; each; each = each->next)
        if (memcmp(each->devices, channel->stage, channel->size) == 0) return each->link;

    route *made = calloc(1, sizeof *made + channel->size);
    if (connect_ranks(made, channel, device) != DP_OK || !made) {
        if (made) dp_comm_close_link(made->link);
        free(made);
        return NULL;
    }
    made->next = channel->routes;
    channel->routes = made;
    return made->link;
}

dp_status dp_comm_check_routes(dp_comm_channel *channel) {
    for (const route *each = channel->routes; each; each = each->next)
        DP_TRY(dp_comm_break_on_failure(channel, dp_comm_check_link(each->link)));
    return DP_OK;
}

dp_status dp_comm_close_routes(dp_comm_channel *channel) {
    dp_status status = DP_OK;
    for (route *each; (each = channel->routes); free(each)) {
        channel->routes = each->next;
        if (dp_comm_break_on_failure(channel, dp_comm_close_link(each->link)) != DP_OK)
            status = DP_ERROR_BACKEND;
    }
    return status;
}
