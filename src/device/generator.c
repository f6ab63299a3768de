/* The state of generators. One lock serves them all: it is held for a few instructions. */
#include "device/generator.h"

#include "base/error.h"
#include "base/lock.h"
#include "device/capture.h"
#include <libdispatch/kernel/backend.h>
#include <stdlib.h>

struct dp_generator {
    dp_random_state state;
    int refcount; /* the host's and CUDA graphs' references; 0 in a default generator */
};

static dp_generator defaults[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES];

static dp_random_state *state_of(dp_generator *generator) {
    return dp_this_thread.opcheck_random_state ? dp_this_thread.opcheck_random_state
                                               : &generator->state;
}

void dp_manual_seed(uint64_t seed) {
    DP_LOCKED(DP_LOCK_GENERATORS);
    for (int type = 0; type < DP_DEVICE_TYPE_COUNT; type++)
        for (int index = 0; index < DP_MAX_DEVICES; index++)
            *state_of(&defaults[type][index]) = (dp_random_state){seed, 0};
}

dp_generator *dp_default_generator(dp_device device) {
    if (dp_status_from(__func__, dp_check_device(device)) != DP_OK) return NULL;
    return &defaults[device.type][device.index];
}

dp_generator *dp_generator_create(uint64_t seed) {
    dp_generator *generator = malloc(sizeof *generator);
    if (!generator) return DP_FAIL_NULL_IN(__func__, DP_ERROR_MEMORY, "out of memory");
    *generator = (dp_generator){{seed, 0}, 1};
    return generator;
}

void dp_generator_destroy(dp_generator *generator) {
    if (!generator || generator == DP_DEFAULT_GENERATOR) return;
    DP_LOCKED(DP_LOCK_GENERATORS);
    if (generator->refcount && --generator->refcount == 0) free(generator);
}

dp_generator *dp_retain_generator(dp_generator *generator) {
    DP_LOCKED(DP_LOCK_GENERATORS);
    if (generator->refcount) generator->refcount++;
    return generator;
}

static bool expect_generator(const char *caller, const dp_generator *generator) {
    if (!generator) dp_fail_on_null(caller, "generator");
    else if (generator == DP_DEFAULT_GENERATOR)
        dp_fail_in(caller, DP_ERROR_ARGUMENT,
                   "DP_DEFAULT_GENERATOR names no device; use dp_default_generator");
    return generator && generator != DP_DEFAULT_GENERATOR;
}

static dp_status set_state(const char *caller, dp_generator *generator, dp_random_state state) {
    if (!expect_generator(caller, generator)) return dp_error_code();
    DP_LOCKED(DP_LOCK_GENERATORS);
    *state_of(generator) = state;
    return DP_OK;
}

dp_status dp_generator_seed(dp_generator *generator, uint64_t seed) {
    return set_state(__func__, generator, (dp_random_state){seed, 0});
}

dp_status dp_generator_set_state(dp_generator *generator, dp_random_state state) {
    return set_state(__func__, generator, state);
}

dp_status dp_generator_get_state(const dp_generator *generator, dp_random_state *state) {
    if (!expect_generator(__func__, generator)) return dp_error_code();
    if (!state) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "state is NULL");
    DP_LOCKED(DP_LOCK_GENERATORS);
    *state = *state_of((dp_generator *)generator);
    return DP_OK;
}

dp_random_state dp_advance_generator(dp_generator *generator, uint64_t blocks) {
    DP_LOCKED(DP_LOCK_GENERATORS);
    dp_random_state *state = state_of(generator);
    const dp_random_state start = *state;
    state->offset += blocks;
    return start;
}

dp_status dp_reserve_philox_blocks(dp_generator *generator, dp_device device, uint64_t blocks,
                                   dp_random_state *start, const dp_random_state **origin) {
    if (generator == DP_DEFAULT_GENERATOR) generator = &defaults[device.type][device.index];
    if (DP_UNLIKELY(dp_is_capturing()) && device.type != DP_CPU) {
        DP_TRY(dp_check_capturable(device));
        return dp_capture_generator(generator, blocks, origin, &start->offset);
    }
    *start = dp_advance_generator(generator, blocks);
    *origin = NULL;
    return DP_OK;
}
