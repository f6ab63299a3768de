/* Continues a prompt with GPT-2, from a model's folder as Hugging Face has it. */
#include "decoder.h"
#include "tokenizer.h"
#include "utf8.h"

#include <inttypes.h>
#include <libdispatch/safetensors.h>
#include <math.h>
#include <stdio.h>

/* Waits for the device, and so is where a failure in the model shows. */
static int64_t read_choice(const dp_tensor *logits, const dp_tensor *id) {
    double best;
    check(dp_item(dp_max(logits), &best));
    if (!isfinite(best)) FAIL("the model's logits are not finite, so its weights must be damaged");
    int64_t value;
    check(dp_to_data(id, &value, DP_I64, 1));
    return value;
}

/* Each step's token and logits, for --logits. */
typedef struct record {
    dp_tensor *ids, *logits;
} record;

static record new_record(const model *net, int64_t steps) {
    return (record){dp_empty_ex(DP_INTS(steps), (dp_options){.dtype = DP_I64}, DP_ANY_FORMAT),
                    dp_empty(DP_INTS(steps, net->shape.vocabulary))};
}

static void record_step(record all, int64_t step, record one) {
    if (!dp_copy_(dp_narrow(all.ids, 0, step, 1), one.ids) ||
        !dp_copy_(dp_select(all.logits, 0, step), one.logits))
        FAIL("%s", dp_error_message());
}

static void save_record(const char *path, const dp_tensor *prompt, record all, int64_t steps) {
    static const char *const names[] = {"prompt", "tokens", "logits"};
    const dp_tensor *ids = dp_narrow(all.ids, 0, 0, steps);
    const dp_tensor *logits = dp_narrow(all.logits, 0, 0, steps);
    check(dp_safetensors_save(path, names, DP_TENSORS(prompt, ids, logits), NULL, 0));
}

static void report_speed(const settings *chosen, int64_t prompt_count, double prompt_seconds,
                         int64_t later_count, double later_seconds) {
    fprintf(stderr, "%s on the %s: the prompt's %" PRId64 " token%s in %.0f ms",
            dp_dtype_name(chosen->options.dtype),
            chosen->options.device.type == DP_CUDA ? "GPU" : "CPU", prompt_count,
            prompt_count == 1 ? "" : "s", 1000 * prompt_seconds);
    if (later_count) fprintf(stderr, ", then %.1f tokens/s", (double)later_count / later_seconds);
    fputc('\n', stderr);
}

static void generate(const settings *chosen, const model *net, const vocabulary *words,
                     const dp_tensor *prompt) {
    /* The model never reads the last token, which therefore needs no place in the context. */
    const int64_t room = net->shape.context - dp_numel(prompt) + 1;
    const int64_t most = chosen->tokens < room ? chosen->tokens : room;
    decoder state = decoder_start(chosen, net, prompt, most);
    const record steps = new_record(net, chosen->logits_path ? most : 0);
    utf8_printer printer = {0};
    utf8_print(&printer, chosen->prompt);

    const double start = seconds_now();
    double after_prompt = start;
    int64_t count = 0;
    bool has_ended = false;
    for (; count < most && !has_ended; count++) {
        DP_SCOPE;
        decoder_step(&state);
        const int64_t id = read_choice(state.logits, state.ids);
        if (count == 0) after_prompt = seconds_now();
        if (chosen->logits_path) record_step(steps, count, (record){state.ids, state.logits});
        has_ended = id == net->shape.end_of_text;
        if (!has_ended) utf8_print(&printer, words->spellings[id]);
        flush_output();
    }
    utf8_finish(&printer);
    putchar('\n');
    flush_output();

    report_speed(chosen, dp_numel(prompt), after_prompt - start, count - 1,
                 seconds_now() - after_prompt);
    if (!has_ended && count < chosen->tokens)
        warnx("stopped early: the model's context of %" PRId64 " tokens is full",
              net->shape.context);
    if (chosen->logits_path) save_record(chosen->logits_path, prompt, steps, count);
    decoder_free(&state);
}

int main(int argc, char **argv) {
    const settings chosen = settings_parse(argc, argv);
    const config shape = config_read(chosen.folder);
    vocabulary words = vocabulary_read(chosen.folder, shape.vocabulary);
    const tokens prompt = tokenize(&words, chosen.prompt);
    if (prompt.count > shape.context)
        FAIL("the prompt has %" PRId64 " tokens, but the model's context holds %" PRId64,
             prompt.count, shape.context);

    DP_SCOPE;
    model net = model_read(chosen.folder, shape, chosen.options);
    dp_manual_seed((uint64_t)chosen.seed);
    generate(&chosen, &net, &words, dp_from_data(prompt.ids, DP_I64, DP_INTS(prompt.count)));

    model_free(&net);
    free(prompt.ids);
    vocabulary_free(&words);
}
