#ifndef DP_CORE_GENERATOR_H
#define DP_CORE_GENERATOR_H

#include <libdispatch/random.h>

/* Takes the next `blocks` of a generator's stream for a call on `device`, and says where they
 * start. The generator may be DP_DEFAULT_GENERATOR. */
dp_random_state dp_take_blocks(dp_generator *generator, dp_device device, uint64_t blocks);

#endif
