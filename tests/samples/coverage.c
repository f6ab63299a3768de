/* No built-in operator lacks a sample, and what the other tests assume of the samples is true. */
#include "support/samples.h"
#include "support/tools.h"

#include <libdispatch/kernel/inspect.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_OPERATORS = 4096, DENSE = 1, SPARSE = 2 };

/* The layouts with which samples have called each operator. */
static uint8_t layouts_seen[MOST_OPERATORS];
static const op_sample *running;
static int backend_calls;

static int index_of(const dp_op *op) {
    int index = 0;
    while (dp_op_at(index) != op) index++;
    assert_true(index < MOST_OPERATORS);
    return index;
}

/* By its name, or because the reference has nothing to say of it. */
static bool is_internal(const dp_op *op) {
    return strstr(op->name, "::_") || !op->doc || !*op->doc;
}

/* NULL unless the operator is an alias; see Note [Aliases]. */
static const dp_op *original_of(const dp_op *op) {
    return op->doc && strstr(op->doc, "Another name for ") == op->doc ? op->kernels->user : NULL;
}

static bool has_backend_kernel(const dp_op *op) {
    const dp_kernel *kernel = dp_kernel_in_slot(op, (dp_key)device.type, NULL);
    return kernel && kernel->key == (dp_key)device.type;
}

/* A public operator needs a sample of its own. For an internal one it is enough that a sample
 * reaches it, unless that sample waits: a capture would then never get there. */
static dp_status note_call(const dp_op *op, dp_context context, const dp_value *arguments,
                           dp_value *results) {
    if (op == running->op || (is_internal(op) && !running->waits))
        layouts_seen[index_of(op)] |= context.keys & DP_SPARSE_KEYS ? SPARSE : DENSE;
    backend_calls += has_backend_kernel(op);
    return dp_call_beneath(op, context, arguments, results);
}

static dp_status observe(const op_sample *sample) {
    static dp_key mode;
    if (!mode) {
        assert_ok(dp_claim_mode("Coverage", &mode));
        assert_ok(dp_register_fallback(mode, "note_call", note_call, NULL));
    }
    DP_SCOPE;
    const sample_call call = make_call(sample, 0);
    running = sample;
    backend_calls = 0;
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    return run_call(&call).count < 0 ? dp_error_code() : DP_OK;
}

/* Only a written sparse kernel counts. A generated one passes its call on to that. */
static int layouts_needed(const dp_op *op) {
    bool has_sparse = false, has_dense = false;
    for (const dp_kernel *each = op->kernels; each < op->kernels + op->kernel_count; each++) {
        has_sparse |= each->key == DP_KEY_SPARSE_CPU && each->body;
        has_dense |= each->key == DP_KEY_CPU || each->key == DP_KEY_CUDA ||
                     each->key >= DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD;
    }
    return (has_sparse ? SPARSE : 0) | (has_dense || !has_sparse ? DENSE : 0);
}

/* From the heading that the operator's entry stands under, such as "# == scan: running sums ==". */
static dp_text family_of(const dp_op *op) {
    dp_text family = {"<family>"};
    int own_line;
    FILE *entries = dp_op_place(op, &own_line) ? fopen(BUILT_IN_OPS, "r") : NULL;
    assert_non_null(entries);
    char *line = NULL;
    size_t size = 0;
    for (int number = 1; number < own_line && getline(&line, &size, entries) > 0; number++)
        (void)sscanf(line, "# == %31[a-z]", family.text);
    free(line);
    fclose(entries);
    return family;
}

/* A line for each operator that the table misses. It lasts until the next call. */
static const char *omissions_of(const sample_table *table) {
    memset(layouts_seen, 0, sizeof layouts_seen);
    for (int i = 0; i < table->count; i++) {
        checking("%s", describe_sample(&table->samples[i]));
        assert_ok(observe(&table->samples[i]));
    }
    checking("which operators the samples reach");
    static char report[1 << 16];
    FILE *lines = fmemopen(report, sizeof report - 1, "w");
    assert_non_null(lines);
    *report = '\0';
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        const int missing = layouts_needed(op) & ~layouts_seen[index_of(op)];
        if (!missing || original_of(op) || strncmp(op->name, "aten::", 6) != 0) continue;
        fprintf(lines, "%s has no %ssample; add a row to tests/support/samples/%s.txt\n", op->name,
                missing & DENSE ? "" : "sparse ", missing & DENSE ? family_of(op).text : "sparse");
    }
    fclose(lines);
    return report;
}

TEST(every_built_in_operator_has_a_sample) {
    const char *omissions = omissions_of(all_samples());
    fputs(omissions, stderr);
    if (*omissions) fail_at(HERE, "docs/testing.md says how to write a row, in its family's file");
}

static bool names_kernel_on(const dp_op *op, dp_key key) {
    for (int i = 0; i < op->kernel_count; i++)
        if (op->kernels[i].key == key) return true;
    return false;
}

/* The names are there in a build without CUDA too. */
TEST(an_operator_with_a_cpu_kernel_has_a_cuda_kernel) {
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        if (strncmp(op->name, "aten::", 6) != 0) continue;
        checking("%s", op->name);
        /* A composite serves CUDA, and the CPU may have a faster kernel beside it. */
        assert_true(names_kernel_on(op, DP_KEY_CPU) == names_kernel_on(op, DP_KEY_CUDA) ||
                    names_kernel_on(op, DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD));
        assert_true(names_kernel_on(op, DP_KEY_SPARSE_CPU) ==
                    names_kernel_on(op, DP_KEY_SPARSE_CUDA));
    }
}

static bool is_left_out(const op_sample *sample) {
    return is_variant_of(sample->op, "tril") || is_variant_of(sample->op, "prod") ||
           (is_variant_of(sample->op, "sum") && strstr(sample->arguments, ".sparse")) ||
           (strcmp(sample->file, "loss.txt") == 0 && sample->has_backward);
}

TEST(an_omission_is_reported_with_the_file_for_its_row) {
    const sample_table *all = all_samples();
    sample_table fewer = {dp_scratch(all->count, sizeof(op_sample)), 0};
    assert_ok(fewer.samples);
    for (int i = 0; i < all->count; i++)
        if (!is_left_out(&all->samples[i])) fewer.samples[fewer.count++] = all->samples[i];
    const char *omissions = omissions_of(&fewer);
    assert_has(omissions, "aten::tril_ has no sample; add a row to tests/support/samples/indexing");
    assert_has(omissions,
               "aten::prod.out has no sample; add a row to tests/support/samples/reduce");
    assert_has(omissions,
               "aten::sum has no sparse sample; add a row to tests/support/samples/sparse");
    assert_has(omissions, "aten::nll_loss_backward has no sample");
}

static dp_status check_repeats(const op_sample *sample) {
    const sample_call one = make_call(sample, 1), other = make_call(sample, 1);
    return compare_results(sample, run_call(&one), run_call(&other));
}

TEST(each_sample_gives_the_same_bits_every_time) {
    check_samples(all_samples(), check_repeats);
}

TEST(an_alias_gives_what_its_original_gives) {
    const sample_table *all = all_samples();
    int compared = 0;
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        const dp_op *original = original_of(op);
        for (const op_sample *each = all->samples; each < all->samples + all->count; each++) {
            if (each->op != original) continue;
            DP_SCOPE;
            op_sample renamed = *each;
            renamed.op = op;
            checking("%s", describe_sample(&renamed));
            const sample_call one = make_call(&renamed, 1), other = make_call(each, 1);
            assert_ok(compare_results(each, run_call(&one), run_call(&other)));
            compared++;
        }
    }
    assert_true(compared > 0);
}

/* An out variant copies such elements, with a kernel; the row's other samples answer for it. */
static dp_status check_uninitialized(const op_sample *sample) {
    if (!sample->uninitialized || strstr(sample->arguments, "out=")) return DP_OK;
    DP_TRY(observe(sample));
    if (backend_calls == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the row says uninitialized, but a kernel sets its elements");
}

TEST(no_kernel_runs_for_a_row_that_says_uninitialized) {
    check_samples(all_samples(), check_uninitialized);
    const op_sample untrue = {dp_find("aten::zeros"), "[2]", .uninitialized = true};
    assert_fails(check_uninitialized(&untrue), DP_ERROR_ARGUMENT, "a kernel sets");
}
