#ifndef DP_DEVICE_GENERATOR_H
#define DP_DEVICE_GENERATOR_H

#include <libdispatch/random.h>

/* Takes the next `blocks` of a generator's stream, and says where they start. */
dp_random_state dp_advance_generator(dp_generator *generator, uint64_t blocks);

/* dp_advance_generator for a call on `device`, whose generator may be DP_DEFAULT_GENERATOR. In a
 * capture the start is not known yet: then `origin` is where the device will find a state, and
 * `start` has the offset from that state. Otherwise `origin` is NULL. */
dp_status dp_reserve_philox_blocks(dp_generator *generator, dp_device device, uint64_t blocks,
                                   dp_random_state *start, const dp_random_state **origin);

/* Adds a reference, which dp_generator_destroy drops. Returns the generator. */
dp_generator *dp_retain_generator(dp_generator *generator);

#endif
