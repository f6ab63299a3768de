/* Running the instructions of a region in turn; see Note [Programs]. */
#include "program/run.h"

#include "base/error.h"
#include "base/hooks.h"
#include <libdispatch/autocast.h>
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>

/* Releasing a value again does nothing. */
static void release(dp_run *run, int value) {
    if (value < run->model->weight_count) return;
    if (run->values[value].tag == DP_TAG_TENSOR) dp_release(run->values[value].tensor);
    run->values[value] = DP_ABSENT;
}

static void release_all(dp_run *run, dp_uses uses) {
    for (int i = 0; i < uses.count; i++) release(run, uses.items[i].value);
}

static void release_dead(dp_run *run, const dp_instruction *instruction) {
    for (int i = 0; i < instruction->released_count; i++) release(run, instruction->released[i]);
}

static dp_status copy_values(dp_run *run, const dp_use *places, const dp_use *sources, int count) {
    for (int i = 0; i < count; i++)
        DP_TRY(dp_copy_value(run, &places[i], dp_value_of(run, &sources[i])));
    return DP_OK;
}

static dp_status do_arithmetic(dp_run *run, const dp_instruction *instruction) {
    dp_scalar operands[3] = {DP_ABSENT, DP_ABSENT, DP_ABSENT};
    for (int i = 0; i < instruction->arguments.count; i++)
        operands[i] = dp_value_of(run, &instruction->arguments.items[i]);
    const dp_scalar result = dp_compute(instruction->function, operands);
    if (!dp_is_absent(result)) return dp_define_value(run, &instruction->results.items[0], result);
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "its arithmetic on %s has no result, or one that needs more than 64 bits",
                   dp_value_text(dp_scalar_list(operands, instruction->arguments.count)).text);
}

static dp_status test(dp_value condition, bool *holds) {
    if (condition.tag == DP_TAG_TENSOR) return dp_is_nonzero(condition.tensor, holds);
    *holds = dp_is_true(condition);
    return DP_OK;
}

static void leave_region(dp_run *run, const dp_region *region) {
    release_all(run, region->outputs);
    release_all(run, region->inputs);
}

/* Runs a region that has its inputs, and makes its outputs the instruction's results. */
static dp_status run_for_results(dp_run *run, const dp_instruction *instruction,
                                 const dp_region *region) {
    DP_TRY(dp_run_region(run, region));
    DP_TRY(copy_values(run, instruction->results.items, region->outputs.items,
                       instruction->results.count));
    leave_region(run, region);
    return DP_OK;
}

/* An operand that is not needed after the region is the region's alone, which can release it. */
static dp_status call_region(dp_run *run, const dp_instruction *instruction,
                             const dp_region *region) {
    const dp_use *operands = instruction->arguments.items + (instruction->kind == DP_IF_ELSE);
    DP_TRY(copy_values(run, region->inputs.items, operands, region->inputs.count));
    release_dead(run, instruction);
    return run_for_results(run, instruction, region);
}

/* The loop's results hold the values that it carries. */
static dp_status enter_iteration(dp_run *run, const dp_instruction *loop, const dp_region *region) {
    const int carried = loop->results.count;
    DP_TRY(copy_values(run, region->inputs.items, loop->results.items, carried));
    return copy_values(run, region->inputs.items + carried, loop->arguments.items + carried,
                       loop->arguments.count - carried);
}

static dp_status run_loop(dp_run *run, const dp_instruction *loop) {
    const dp_region *condition = &loop->regions[0], *body = &loop->regions[1];
    DP_TRY(copy_values(run, loop->results.items, loop->arguments.items, loop->results.count));
    for (bool goes_on;;) {
        DP_TRY(enter_iteration(run, loop, condition));
        DP_TRY(dp_run_region(run, condition));
        DP_TRY(test(dp_value_of(run, &condition->outputs.items[0]), &goes_on));
        leave_region(run, condition);
        if (!goes_on) return DP_OK;
        DP_TRY(enter_iteration(run, loop, body));
        release_all(run, loop->results);
        DP_TRY(run_for_results(run, loop, body));
    }
}

static dp_status execute(dp_run *run, const dp_instruction *instruction) {
    switch (instruction->kind) {
    case DP_CALL_OPERATOR: return dp_call_operator(run, instruction);
    case DP_DO_ARITHMETIC: return do_arithmetic(run, instruction);
    case DP_WITH_GRAD_MODE:
    case DP_WITH_AUTOCAST: return call_region(run, instruction, instruction->regions);
    case DP_IF_ELSE: {
        bool holds;
        DP_TRY(test(dp_value_of(run, &instruction->arguments.items[0]), &holds));
        return call_region(run, instruction, &instruction->regions[!holds]);
    }
    default: return run_loop(run, instruction);
    }
}

static dp_status execute_in_modes(dp_run *run, const dp_instruction *instruction) {
    if (DP_LIKELY(!instruction->sets_grad_mode && !instruction->sets_autocast))
        return execute(run, instruction);
    DP_GUARD(bool,
             dp_set_grad_enabled(instruction->sets_grad_mode ? instruction->grad_enabled
                                                             : dp_grad_enabled()),
             dp_set_grad_enabled_at);
    const dp_device_type type = run->model->device.type;
    if (!instruction->sets_autocast || type == DP_META) return execute(run, instruction);
    DP_AUTOCAST(type, instruction->autocast_dtype);
    return execute(run, instruction);
}

static DP_COLD dp_status blame(dp_run *run, const dp_instruction *instruction) {
    const dp_module *module = instruction->module;
    if (!run->is_blamed)
        dp_set_error(dp_error_code(), "node " DP_QUOTED "%s%.160s%s: %s", instruction->name,
                     module ? " in module '" : "", module ? module->name : "", module ? "'" : "",
                     dp_error_message());
    run->is_blamed = true;
    return dp_error_code();
}

/* Some instructions in a row. */
typedef struct stretch {
    dp_run *run;
    const dp_instruction *first, *end;
} stretch;

static dp_status run_plainly(stretch some) {
    for (const dp_instruction *each = some.first; each < some.end; each++) {
        if (execute_in_modes(some.run, each) != DP_OK) return blame(some.run, each);
        release_dead(some.run, each);
    }
    return DP_OK;
}

/* The module that `open` calls on the way to `module`, which is itself if `open` is not around it.
 */
static const dp_module *next_module(const dp_module *open, const dp_module *module) {
    if (!module || module == open) return NULL;
    const dp_module *next = module;
    while (next && next->parent != open) next = next->parent;
    return next ? next : module;
}

/* Each stretch that is in one module runs in a frame of that module's; see Note [Watching]. */
static dp_status run_in_frames(void *context) {
    const stretch all = *(const stretch *)context;
    const dp_module *open = all.run->module;
    for (stretch part = all; part.first < all.end; part.first = part.end) {
        const dp_module *module = next_module(open, part.first->module);
        part.end = part.first + 1;
        while (part.end < all.end && next_module(open, part.end->module) == module) part.end++;
        if (module) all.run->module = module;
        DP_TRY(module ? dp_hooks.watch_work(&(dp_work){.name = module->name, .is_module = true},
                                            run_in_frames, &part)
                      : run_plainly(part));
        all.run->module = open;
    }
    return DP_OK;
}

dp_status dp_run_region(dp_run *run, const dp_region *region) {
    stretch all = {run, region->instructions, region->instructions + region->count};
    return dp_is_watching(DP_WATCH_CALLS) ? run_in_frames(&all) : run_plainly(all);
}
