/* A channel's links. It has one for each combination of devices that its ranks have used. */
#ifndef DP_COMM_ROUTES_H
#define DP_COMM_ROUTES_H

#include "channel.h"
#include "link.h"

/* Collective. The link among the devices that the ranks give, which are current. */
dp_comm_link *dp_comm_link_from(dp_comm_channel *channel, dp_device device);

/* Fails, and breaks the channel, if one of its links has broken. */
dp_status dp_comm_check_routes(dp_comm_channel *channel);

/* Waits for their transfers, and fails likewise. */
dp_status dp_comm_close_routes(dp_comm_channel *channel);

#endif
