/* Generators of random numbers.
 *
 * A generator is a seed, and a position in the stream that Philox 4x32-10 gives for it. The numbers
 * that an operator generates depend only on the seed and the position, and not on threads or
 * strides. Uniform numbers, integers, permutations and dropout masks are the same on every device
 * and processor; normal numbers are the same to within rounding. Any of these functions and
 * operators may be called from several threads at once, and then each operator takes a range of the
 * stream that no other operator uses. */
#ifndef LIBDISPATCH_RANDOM_H
#define LIBDISPATCH_RANDOM_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* Restarts the default generator of every device. Until then, each has the seed 0. */
DP_API void dp_manual_seed(uint64_t seed);

/* The generator that DP_DEFAULT_GENERATOR stands for in a call on this device. It lasts as long as
 * the process. NULL if the device is not there. */
DP_API dp_generator *dp_default_generator(dp_device device);

/* A generator of the host's own, which serves any device. */
DP_API DP_MUST_USE dp_generator *dp_generator_create(uint64_t seed);

/* Work that is already enqueued does not need the generator. NULL and default generators are
 * ignored. */
DP_API void dp_generator_destroy(dp_generator *generator);

/* All that a generator holds. It can be saved, and given to any generator in any process. */
typedef struct dp_random_state {
    uint64_t seed;
    uint64_t offset; /* how many blocks of 128 bits have been used */
} dp_random_state;

/* These take a generator itself, and not DP_DEFAULT_GENERATOR. Seeding sets the offset to 0. */
DP_API dp_status dp_generator_seed(dp_generator *generator, uint64_t seed);
DP_API DP_MUST_USE dp_status dp_generator_get_state(const dp_generator *generator,
                                                    dp_random_state *state);
DP_API dp_status dp_generator_set_state(dp_generator *generator, dp_random_state state);

DP_END_C

#endif
