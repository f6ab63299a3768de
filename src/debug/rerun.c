/* DP_CHECK_CPU: each call of a device's kernel is made again, on copies on the CPU. */
#include "debug/checks.h"

#include "debug/difference.h"
#include "device/stream.h"
#include "dispatch/fallbacks.h"
#include "dispatch/retire.h"
#include "dispatch/table.h"
#include "ops/common/autocast.h"
#include "ops/sparse/sparse.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/kernel/inspect.h>
#include <libdispatch/libdispatch.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

typedef struct rerun {
    const dp_op *op;
    dp_device device;
    dp_value inputs[DP_MAX_ARGUMENTS]; /* on the CPU, as they were before the call */
    dp_generator *generator;           /* that the call draws from; NULL if it takes none */
    dp_random_state start;
} rerun;

/* The same value over new tensors on the CPU, which are the scope's. */
static dp_status copy_to_cpu(dp_value *value) {
    const dp_tensors tensors = dp_tensors_in(value);
    if (value->tag == DP_TAG_DEVICE) value->device = dp_cpu();
    if (tensors.count == 0) return DP_OK;
    const dp_tensor **copies = dp_scratch(tensors.count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(copies));
    const dp_options on_cpu = {.device = dp_cpu()};
    for (int i = 0; i < tensors.count; i++) {
        copies[i] = tensors.tensors[i];
        if (copies[i] != DP_NONE)
            copies[i] = dp_to_copy_ex(copies[i], on_cpu, false, DP_ANY_FORMAT);
        DP_TRY(dp_status_of(copies[i]));
    }
    *value = dp_is_list(*value) ? dp_tensor_list(copies, tensors.count) : dp_tensor_value(*copies);
    return DP_OK;
}

static bool takes_generator(const dp_parameter *parameter) {
    return parameter->tags & DP_TAG_BIT(DP_TAG_GENERATOR);
}

static bool involves_meta(const dp_op *op, const dp_value *arguments) {
    return dp_device_of_call(op, DP_KEY_BIT(DP_KEY_META), arguments).type == DP_META;
}

/* NULL if the operator has none in force. */
static const dp_cast_policies *policies_of(const dp_op *op) {
    DP_READING_KERNELS;
    const dp_kernel *kernel = dp_kernel_in_slot(op, DP_KEY_AUTOCAST, NULL);
    return kernel->boxed == dp_cast_by_policy ? kernel->user : NULL;
}

/* Only a policy can be applied beforehand. What other kernels call is checked call by call. */
static bool may_cast_within(const dp_op *op, dp_device device) {
    if (!dp_autocast_dtype(device.type) || policies_of(op)) return false;
    return dp_kernel_in_slot(op, DP_KEY_AUTOCAST, NULL) !=
               dp_built_in_fallback(op, DP_KEY_AUTOCAST) ||
           dp_runs_implicit_composite(op, dp_keys_of_device(device));
}

static dp_status prepare(rerun *again, const dp_value *arguments) {
    const dp_dtype lower = dp_autocast_dtype(again->device.type);
    const dp_cast_policies *policies = lower ? policies_of(again->op) : NULL;
    DP_QUIETLY;
    memcpy(again->inputs, arguments, (size_t)again->op->argument_count * sizeof *arguments);
    if (policies)
        DP_TRY(dp_cast_arguments(again->op, policies, again->device.type, lower, again->inputs));
    for (int i = 0; i < again->op->argument_count; i++) {
        DP_TRY(copy_to_cpu(&again->inputs[i]));
        if (!takes_generator(&again->op->arguments[i])) continue;
        again->generator = dp_unbox_generator(arguments[i]);
        if (again->generator == DP_DEFAULT_GENERATOR)
            again->generator = dp_default_generator(again->device);
        DP_TRY(dp_generator_get_state(again->generator, &again->start));
    }
    return DP_OK;
}

static dp_status find_tolerance(const rerun *again, dp_tolerance *tolerance) {
    const dp_op *op = again->op;
    double largest = again->generator ? 1 : 0;
    for (int i = 0; i < op->argument_count && largest < 1; i++) {
        if (again->inputs[i].tag == DP_TAG_FLOAT)
            largest = fmax(largest, fabs(again->inputs[i].real));
        const dp_tensors tensors = dp_tensors_in(&again->inputs[i]);
        for (int each = 0; each < tensors.count; each++)
            if (tensors.tensors[each] != DP_NONE)
                DP_TRY(dp_find_largest(tensors.tensors[each], &largest));
    }
    *tolerance = (dp_tolerance){fmin(largest, 1), op->devices != DP_ONE_DEVICE_BUT_SCALARS};
    return DP_OK;
}

/* If another thread has drawn meanwhile, there is no knowing which numbers the call got. */
static bool drew_the_same(dp_generator *theirs, dp_generator *ours) {
    dp_random_state a, b;
    return !theirs ||
           (dp_generator_get_state(theirs, &a) == DP_OK &&
            dp_generator_get_state(ours, &b) == DP_OK && a.seed == b.seed && a.offset == b.offset);
}

static void destroy_generator(dp_generator *const *generator) {
    dp_generator_destroy(*generator);
}

static dp_status compare(const rerun *again, const dp_value *arguments, const dp_value *results,
                         dp_report *difference) {
    const dp_op *op = again->op;
    __attribute__((cleanup(destroy_generator))) dp_generator *const generator =
        dp_generator_create(0);
    DP_TRY(dp_generator_set_state(generator, again->start));
    dp_value own_arguments[DP_MAX_ARGUMENTS], own_results[DP_MAX_RESULTS];
    for (int i = 0; i < op->argument_count; i++) {
        own_arguments[i] = again->inputs[i];
        if (op->arguments[i].written) DP_TRY(copy_to_cpu(&own_arguments[i]));
        if (takes_generator(&op->arguments[i])) own_arguments[i] = dp_generator_value(generator);
    }
    {
        DP_PRESERVE_ERROR;
        const dp_status status =
            dp_call(op, own_arguments, op->argument_count, own_results, op->result_count);
        if (status != DP_OK && status != DP_ERROR_UNSUPPORTED && status != DP_ERROR_MEMORY)
            DP_APPEND(difference, "the CPU refuses it: %s", dp_error_message());
        if (status != DP_OK || !drew_the_same(again->generator, generator)) return DP_OK;
    }

    dp_tolerance tolerance;
    DP_TRY(find_tolerance(again, &tolerance));
    for (int i = 0; i < op->result_count && !*difference->text; i++) {
        dp_text name = {""};
        dp_append(name.text, sizeof name.text, op->result_count > 1 ? "result%d" : "result", i);
        if (!op->results[i].written)
            DP_TRY(dp_describe_difference(difference, name.text, results[i], own_results[i],
                                          tolerance));
    }
    for (int i = 0; i < op->argument_count && !*difference->text; i++)
        if (op->arguments[i].written)
            DP_TRY(dp_describe_difference(difference, op->arguments[i].name, arguments[i],
                                          own_arguments[i], tolerance));
    return DP_OK;
}

typedef struct named_tensors {
    const char **names;
    const dp_tensor **tensors;
    int count;
} named_tensors;

static dp_status add_named(named_tensors *all, const char *name, const char *part,
                           const dp_tensor *tensor) {
    dp_text *words = tensor ? dp_scratch(1, sizeof *words) : NULL;
    DP_TRY(dp_status_of(words));
    snprintf(words->text, sizeof words->text, "%s%s", name, part);
    all->names[all->count] = words->text;
    all->tensors[all->count++] = tensor;
    return DP_OK;
}

static dp_status add_input(named_tensors *all, const char *name, const dp_tensor *tensor) {
    if (tensor == DP_NONE) return DP_OK;
    if (!dp_is_sparse(tensor->impl)) return add_named(all, name, "", tensor);
    DP_TRY(add_named(all, name, ".indices", dp_coo_indices(tensor)));
    return add_named(all, name, ".values", dp_coo_values(tensor));
}

/* Each tensor has its argument's name, and in a list its index after a dot. */
static dp_status save_inputs(const rerun *again, const char *path, const char *call) {
    const dp_op *op = again->op;
    int room = 1;
    for (int i = 0; i < op->argument_count; i++) room += 2 * dp_tensors_in(&again->inputs[i]).count;
    named_tensors all = {dp_scratch(room, sizeof(char *)), dp_scratch(room, sizeof(dp_tensor *)),
                         0};
    if (!all.names || !all.tensors) return dp_error_code();
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors given = dp_tensors_in(&again->inputs[i]);
        for (int each = 0; each < given.count; each++) {
            dp_text name = {""};
            dp_append(name.text, sizeof name.text, dp_is_list(again->inputs[i]) ? "%s.%d" : "%s",
                      op->arguments[i].name, each);
            DP_TRY(add_input(&all, name.text, given.tensors[each]));
        }
    }
    all.names[all.count] = NULL;
    const char *const metadata[] = {"operator", op->name, "call", call, NULL};
    return dp_safetensors_save(path, all.names, dp_tensor_list(all.tensors, all.count), metadata,
                               0);
}

static DP_NOINLINE void report(const rerun *again, const dp_frame *frame, const dp_report *call,
                               const dp_report *difference) {
    DP_PRESERVE_ERROR;
    char path[64];
    snprintf(path, sizeof path, "dispatch-check-%d.safetensors", getpid());
    dp_report finding = {""};
    DP_APPEND(&finding, "%s disagrees with the CPU: %s", call->text, difference->text);
    if (save_inputs(again, path, call->text) == DP_OK)
        DP_APPEND(&finding, "\n  its inputs are in %s", path);
    else DP_APPEND(&finding, "\n  its inputs are not saved: %s", dp_error_message());
    dp_describe_callers(&finding, frame);
    dp_report_finding(DP_CHECK_CPU, &finding);
}

static DP_NOINLINE dp_status run_twice(const dp_op *op, dp_context context, dp_device device,
                                       const dp_value *arguments, dp_value *results) {
    rerun again = {.op = op, .device = device};
    const dp_frame *frame = dp_current_frame();
    dp_report call = {""}, difference = {""};
    dp_describe_call(&call, op, arguments);
    dp_stream *stream = dp_current_stream(again.device);
    DP_TRY(dp_wait_for_stream(stream)); /* for a non-blocking copy into one of the arguments */
    dp_saved_error before;
    dp_save_error(&before);
    const dp_status readiness = prepare(&again, arguments);
    DP_TRY(dp_skip_if_unsupported(DP_CHECK_CPU, readiness, &before));
    DP_TRY(dp_redispatch_below(op, context, arguments, results));
    if (readiness != DP_OK) return DP_OK;
    DP_TRY(dp_wait_for_stream(stream));

    DP_QUIETLY;
    DP_TRY(dp_skip_if_unsupported(DP_CHECK_CPU, compare(&again, arguments, results, &difference),
                                  &before));
    if (*difference.text && !dp_finding(DP_CHECK_CPU)) report(&again, frame, &call, &difference);
    return DP_OK;
}

dp_status dp_debug_cpu_fallback(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    const dp_device device = dp_device_to_debug(op, context, arguments);
    if (device.type == DP_CPU || dp_finding(DP_CHECK_CPU) || dp_returns_uninitialized(op) ||
        op->draws || involves_meta(op, arguments) || may_cast_within(op, device))
        return dp_redispatch_below(op, context, arguments, results);
    return run_twice(op, context, device, arguments, results);
}
