/* Backends and their devices. */
#include "device/device.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "base/load.h"
#include "base/lock.h"
#include "device/host_capture.h"
#include "device/pinned_fork.h"

typedef struct device_family {
    dp_backend backend;
    int count;
    dp_heap pinned_heap;
    dp_pool pinned_pool;
    dp_device_state devices[];
} device_family;

static const dp_backend *backends[DP_DEVICE_TYPE_COUNT] = {[DP_META] = &dp_meta_backend};
static device_family *families[DP_DEVICE_TYPE_COUNT]; /* once a backend has counted its devices */

static bool can_have_backend(dp_device_type type) {
    return type > DP_CPU && type <= DP_PRIVATE_USE_1;
}

dp_status dp_register_backend(const dp_backend *backend) {
    if (!backend) return dp_fail_on_null(__func__, "backend");
    if (backend->abi_version != DP_ABI_VERSION)
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT,
                          "the backend was built for ABI version %d, not %d", backend->abi_version,
                          DP_ABI_VERSION);
    if (!can_have_backend(backend->type))
        return dp_fail_in(__func__, DP_ERROR_DEVICE, "device type %d cannot have a backend",
                          (int)backend->type);
    DP_TRY(dp_status_from(__func__, dp_check_backend(backend)));
    const dp_backend *present = NULL;
    if (__atomic_compare_exchange_n(&backends[backend->type], &present, backend, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
        present == backend)
        return DP_OK;
    return dp_fail_in(__func__, DP_ERROR_DEVICE, "%s has a backend already",
                      dp_device_text((dp_device){backend->type, 0}).text);
}

static DP_COLD device_family *discover(dp_device_type type) {
    dp_hooks.start_up(); /* which may bring a backend */
    DP_LOCKED(DP_LOCK_LOADER);
    if (families[type]) return families[type];
    if (type == DP_CUDA && !__atomic_load_n(&backends[type], __ATOMIC_ACQUIRE) &&
        dp_load_cuda_backend() != DP_OK)
        return NULL;
    const dp_backend *backend = __atomic_load_n(&backends[type], __ATOMIC_ACQUIRE);
    if (!backend) return DP_FAIL_NULL(DP_ERROR_DEVICE, "no backend is registered for it");
    int count = 0;
    if (backend->count_devices(&count) != DP_OK) return NULL;
    if (count < 1) return DP_FAIL_NULL(DP_ERROR_DEVICE, "its backend found no devices");
    count = (int)dp_min_i64(count, DP_MAX_DEVICES);

    device_family *family =
        dp_alloc_record(sizeof *family + (size_t)count * sizeof(dp_device_state));
    if (!family) return NULL;
    family->backend = dp_complete_backend(backend);
    family->count = count;
    for (int index = 0; index < count; index++) {
        dp_device_state *state = &family->devices[index];
        state->device = (dp_device){type, index};
        state->backend = &family->backend;
        state->default_stream.state = state;
        state->default_stream.flags = DP_BLOCKING_STREAM;
        state->unknown_stream.state = state;
        state->unknown_stream.awaited_sync = UINT64_MAX;
        pthread_mutex_init(&state->capture_state_mutex, NULL);
        dp_init_heap(&state->heap, state, false);
        dp_add_pool(&state->heap, &state->default_stream.own_pool);
    }
    dp_init_heap(&family->pinned_heap, &family->devices[0], true);
    dp_add_pool(&family->pinned_heap, &family->pinned_pool);
    __atomic_store_n(&families[type], family, __ATOMIC_RELEASE);
    return family;
}

static device_family *family_of(dp_device device) {
    if (device.type == DP_INVALID_DEVICE && dp_error_code() != DP_OK) return NULL;
    if (!can_have_backend(device.type))
        return DP_FAIL_NULL(DP_ERROR_DEVICE,
                            device.type == DP_CPU ? "%s has no streams or events"
                                                  : "%s is not a device",
                            dp_device_text(device).text);
    device_family *family = __atomic_load_n(&families[device.type], __ATOMIC_ACQUIRE);
    if (DP_LIKELY(family) || (family = discover(device.type))) return family;
    return DP_FAIL_NULL(dp_error_code() == DP_ERROR_MEMORY ? DP_ERROR_MEMORY : DP_ERROR_DEVICE,
                        "%s is not available: %s", dp_device_text(device).text, dp_error_message());
}

dp_device_state *dp_state_of(dp_device device) {
    device_family *family = family_of(device);
    if (!family) return NULL;
    if (device.index >= 0 && device.index < family->count) return &family->devices[device.index];
    return DP_FAIL_NULL(DP_ERROR_DEVICE, "there is no %s; the last is %s",
                        dp_device_text(device).text,
                        dp_device_text((dp_device){device.type, family->count - 1}).text);
}

dp_status dp_check_device(dp_device device) {
    if (device.type != DP_CPU) return dp_status_of(dp_state_of(device));
    if (device.index == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_DEVICE, "there is no %s; the CPU's index is 0",
                   dp_device_text(device).text);
}

static dp_status switch_to(dp_device_guard *guard, const dp_device_state *state) {
    DP_TRY(state->backend->exchange_device(state->device.index, &guard->previous));
    if (guard->previous != state->device.index) guard->backend = state->backend;
    return DP_OK;
}

dp_status dp_switch_device(dp_device_guard *guard, dp_device device) {
    if (device.type == DP_CPU) return DP_OK;
    const dp_device_state *state = dp_state_of(device);
    DP_TRY(dp_status_of(state));
    return switch_to(guard, state);
}

dp_status dp_enter_stream(dp_device_guard *guard, const dp_stream *stream) {
    DP_TRY(switch_to(guard, stream->state));
    return dp_refuse_host_capture(stream);
}

dp_status dp_enter_device(dp_device_guard *guard, dp_device device) {
    if (device.type == DP_CPU) return DP_OK;
    dp_device_state *state = dp_state_of(device);
    DP_TRY(dp_status_of(state));
    const dp_stream *stream = dp_current_stream_on(state);
    return stream == &state->default_stream ? switch_to(guard, state)
                                            : dp_enter_stream(guard, stream);
}

dp_status dp_restore_device(const dp_backend *backend, int index) {
    int current;
    if (!dp_has_context(backend, index)) {
        backend->unset_device();
        if (backend->current_device(&current) == DP_OK && current == index) return DP_OK;
    }
    return backend->exchange_device(index, &current);
}

dp_device dp_device_of_heap(const dp_heap *heap) {
    const dp_backend *backend = heap->state->backend;
    dp_device device = heap->state->device;
    if (!heap->is_pinned || !backend->has_context) return device;
    const int count = dp_device_count(device.type);
    for (int index = 0; index < count; index++)
        if (backend->has_context(index)) return (dp_device){device.type, index};
    backend->current_device(&device.index); /* a failure recurs when the device is entered */
    return device;
}

int dp_device_count(dp_device_type type) {
    if (type == DP_CPU) return 1;
    const device_family *family = family_of((dp_device){type, 0});
    return family ? family->count : 0;
}

const dp_backend *dp_loaded_backend(dp_device_type type) {
    const device_family *family = __atomic_load_n(&families[type], __ATOMIC_ACQUIRE);
    return family ? &family->backend : NULL;
}

dp_pool *dp_loaded_pinned_pool(dp_device_type type) {
    device_family *family = __atomic_load_n(&families[type], __ATOMIC_ACQUIRE);
    return family && family->backend.allocate_pinned ? &family->pinned_pool : NULL;
}

dp_pool *dp_pinned_pool(void) {
    dp_hooks.start_up();
    const dp_backend *own = __atomic_load_n(&backends[DP_PRIVATE_USE_1], __ATOMIC_ACQUIRE);
    const dp_device first = {own && own->allocate_pinned ? DP_PRIVATE_USE_1 : DP_CUDA, 0};
    const dp_device_state *state = dp_state_of(first);
    if (!state)
        return DP_FAIL_NULL(dp_error_code(), "pin_memory needs a GPU: %s", dp_error_message());
    /* A forked child lacks the memory that the cache remembers, and its backend says so here. */
    int index;
    if (state->backend->current_device && state->backend->current_device(&index) != DP_OK)
        return NULL;
    dp_pool *pool = dp_loaded_pinned_pool(first.type);
    if (!pool) dp_fail_without(state, "allocate_pinned");
    else if (state->backend->is_pinned_shared) dp_copy_pinned_at_forks();
    return pool;
}

dp_status dp_fail_without(const dp_device_state *state, const char *members) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "the backend of %s has no %s",
                   dp_device_text(state->device).text, members);
}
