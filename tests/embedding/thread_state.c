/* Fibers that share a thread, and longjmp. */
#include "support/libc.h"
#include "support/tools.h"

#include <stdlib.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20, MANY_HANDLES = 20000 };

typedef struct fiber {
    ucontext_t context;
    void *stack;
    dp_thread_state *state; /* NULL for a host that does not swap */
    const dp_tensor *x;
    double start, found;
    dp_status status;
    bool was_recording;
} fiber;

static ucontext_t scheduler;
static fiber *running;

static void yield(void) {
    swapcontext(&running->context, &scheduler);
}

/* Makes a tensor, and reads it two turns later. */
static void work(void) {
    fiber *self = running;
    DP_SCOPE;
    const dp_tensor *x = self->x = dp_full_ex(DP_INTS(), dp_float(self->start), as(DP_F32));
    self->was_recording = dp_grad_enabled();
    DP_NO_GRAD;
    yield();
    const dp_tensor *y = dp_neg(x);
    yield();
    self->status = dp_item(dp_sub(x, y), &self->found);
}

static void start(fiber *new, double value, bool swaps) {
    need_ucontext();
    need_plain_process("sanitizers do not follow swapcontext");
    *new = (fiber){.stack = malloc(STACK_BYTES), .start = value};
    if (swaps) assert_ok(new->state = dp_thread_state_create());
    getcontext(&new->context);
    new->context.uc_stack = (stack_t){.ss_sp = new->stack, .ss_size = STACK_BYTES};
    new->context.uc_link = &scheduler;
    makecontext(&new->context, work, 0);
}

static void resume(fiber *next) {
    running = next;
    if (next->state) assert_ok(dp_thread_state_swap(next->state));
    swapcontext(&scheduler, &next->context);
    if (next->state) assert_ok(dp_thread_state_swap(next->state));
}

static void finish(fiber *ended) {
    dp_thread_state_destroy(ended->state);
    free(ended->stack);
}

TEST(fibers_that_swap_have_scopes_and_modes_of_their_own) {
    static fiber fibers[2];
    start(&fibers[0], 1, true);
    start(&fibers[1], 10, true);
    for (int turn = 0; turn < 6; turn++) {
        resume(&fibers[turn % 2]);
        assert_true(dp_grad_enabled());
    }
    for (int i = 0; i < 2; i++) {
        finish(&fibers[i]);
        assert_int_equal(fibers[i].status, DP_OK);
        assert_true(fibers[i].found == 2 * fibers[i].start && fibers[i].was_recording);
    }
}

TEST(one_that_does_not_swap_gets_an_error_when_another_has_ended_its_scope) {
    static fiber first, second;
    start(&first, 1, false);
    start(&second, 10, false);
    resume(&first);
    resume(&first);
    resume(&second);
    resume(&first);
    const dp_tensor *other = T("7"); /* which takes the place of `x`, if that is ever reused */
    for (int i = 0; i < MANY_HANDLES; i++) {
        dp_tensor *handle = dp_ref(other);
        if (handle != second.x) dp_release(handle);
    }
    resume(&second);
    resume(&second);
    dp_set_grad_enabled(true);
    finish(&first);
    finish(&second);
    assert_true(first.status == DP_OK && first.found == 2);
    assert_int_equal(second.status, DP_ERROR_ARGUMENT);
    assert_error(DP_ERROR_ARGUMENT, "has been released");
}

TEST(destroying_a_suspended_fibers_state_releases_its_tensors) {
    static fiber cancelled;
    const int64_t in_use = bytes_in_use(dp_cpu());
    start(&cancelled, 1, true);
    resume(&cancelled);
    assert_true(bytes_in_use(dp_cpu()) > in_use);
    finish(&cancelled);
    assert_int_equal(bytes_in_use(dp_cpu()), in_use);
}

TEST(each_state_has_its_own_ranges) {
    use_tools();
    dp_thread_state *state = dp_thread_state_create();
    assert_ok(dp_profile_start(0));
    dp_range_push("suspended");
    assert_ok(dp_thread_state_swap(state));
    dp_range_push("running");
    dp_release(dp_ones(DP_INTS(1000)));
    assert_ok(dp_thread_state_swap(state));
    dp_range_pop();
    assert_ok(dp_thread_state_swap(state));
    dp_range_pop();
    assert_ok(dp_thread_state_swap(state));
    dp_thread_state_destroy(state);
    stop_profile();
    assert_int_equal(row("suspended")->cpu_bytes, 0);
    assert_int_equal(row("running")->cpu_bytes, 4000);
}

static jmp_buf escape;

static void jump_from(const dp_tensor *x) {
    DP_SCOPE;
    DP_NO_GRAD;
    DP_AUTOCAST(device.type, DP_BF16);
    if (dp_mm(x, x) && !dp_mm(x, ones(3, 3))) longjmp(escape, 1);
}

static bool has_jumped(const dp_tensor *x) {
    if (setjmp(escape)) return true;
    jump_from(x);
    return false;
}

TEST(a_swap_undoes_what_longjmp_has_skipped) {
    const dp_tensor *x = ones(2, 2);
    dp_thread_state *state = dp_thread_state_create();
    assert_ok(dp_thread_state_swap(state));
    assert_true(has_jumped(x));
    assert_false(dp_grad_enabled());
    assert_ok(dp_thread_state_swap(state));
    dp_thread_state_destroy(state);
    assert_true(dp_grad_enabled());
    assert_int_equal(dp_error_code(), DP_OK);
    assert_tensor(dp_mm(x, x), "[[2, 2], [2, 2]]");
}

static void *end_scope_of(void *state) {
    dp_thread_state_swap(state);
    dp_scope_end(0);
    dp_thread_state_swap(state);
    return NULL;
}

TEST(a_state_moves_to_another_thread_with_its_scopes) {
    dp_thread_state *state = dp_thread_state_create();
    assert_ok(dp_thread_state_swap(state));
    dp_scope_begin();
    dp_tensor *x = dp_ones(DP_INTS(2));
    assert_ok(dp_thread_state_swap(state));
    assert_fails(dp_keep(x), DP_ERROR_ARGUMENT, "another thread or fiber");
    assert_int_equal(dp_numel(x), 2);
    run_on_thread(end_scope_of, state, 0);
    assert_fails(dp_neg(x), DP_ERROR_ARGUMENT, "has been released");
    dp_thread_state_destroy(state);
}
