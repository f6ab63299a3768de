#include "conversation.h"

#include "tokenizer.h"
#include "utf8.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

struct conversation {
    dp_program *model;
    dp_options on_device;
    vocabulary words;

    json_t *settings; /* which owns the template's three parts */
    const char *opening, *before_reply, *after_reply;
    int context, end; /* the tokens that the KV cache can hold, and the one that ends a reply */

    FILE *transcript; /* writes to the next two */
    char *bytes;
    size_t length;
    tokens cached; /* those that the KV cache does hold */
};

conversation *conversation_start(const char *path, dp_device device) {
    conversation *talk = allocate(1, sizeof *talk);
    talk->on_device = (dp_options){.device = device};
    talk->model = dp_program_load(path, talk->on_device);
    if (!talk->model) FAIL("%s", dp_error_message());

    const char *settings = dp_program_extra_file(talk->model, "chat.json", NULL);
    const char *tokenizer = dp_program_extra_file(talk->model, "tokenizer.json", NULL);
    const dp_program_value *logits = dp_program_output_at(talk->model, 0);
    talk->settings = json_loads(settings, 0, NULL);
    if (!tokenizer || !logits || logits->sizes.count != 1 ||
        json_unpack(talk->settings, "{s:s, s:s, s:s, s:i, s:i}", "opening", &talk->opening,
                    "before_reply", &talk->before_reply, "after_reply", &talk->after_reply,
                    "context", &talk->context, "end", &talk->end) != 0)
        FAIL("%s: it is not a model that examples/chat/export.py wrote", path);
    talk->words = vocabulary_parse(tokenizer, logits->sizes.ints[0]);
    talk->cached.ids = allocate((size_t)talk->context, sizeof(int64_t));
    talk->transcript = open_memstream(&talk->bytes, &talk->length);
    if (!talk->transcript) FAIL("out of memory");
    fputs(talk->opening, talk->transcript);
    return talk;
}

void conversation_free(conversation *talk) {
    fclose(talk->transcript);
    free(talk->bytes);
    free(talk->cached.ids);
    json_decref(talk->settings);
    vocabulary_free(&talk->words);
    dp_program_destroy(talk->model);
    free(talk);
}

/* Adds tokens to the KV cache, and gives the likeliest next one, or -1 if they do not fit. */
static int64_t step(conversation *talk, const int64_t *ids, int64_t count) {
    if (talk->cached.count + count > talk->context) return -1;
    DP_SCOPE;
    const dp_tensor *input = dp_to(dp_from_data(ids, DP_I64, DP_INTS(1, count)), talk->on_device);
    const dp_tensor *start = dp_from_data(&talk->cached.count, DP_I64, DP_INTS());
    const dp_tensors outputs = dp_program_run(talk->model, DP_TENSORS(input, start));
    if (outputs.count < 0) FAIL("%s", dp_error_message());
    memcpy(talk->cached.ids + talk->cached.count, ids, (size_t)count * sizeof *ids);
    talk->cached.count += count;

    const dp_max_dim_result best = dp_max_dim(outputs.tensors[0], 0);
    double logit;
    int64_t next;
    check(dp_item(best.values, &logit));
    check(dp_to_data(best.indices, &next, DP_I64, 1));
    if (!isfinite(logit)) FAIL("the model's logits are not finite, so its weights must be damaged");
    return next;
}

/* The text of a reply may be cut into other tokens than those that wrote it. So the whole
 * transcript is cut again, and the cache is kept as far as it agrees. */
static int64_t read_transcript(conversation *talk) {
    if (fflush(talk->transcript) != 0 || ferror(talk->transcript)) FAIL("out of memory");
    const tokens all = tokenize(&talk->words, (text){talk->bytes, talk->length});
    int64_t same = 0;
    while (same < talk->cached.count && same < all.count - 1 &&
           talk->cached.ids[same] == all.ids[same])
        same++;
    talk->cached.count = same;
    const int64_t next = step(talk, all.ids + same, all.count - same);
    free(all.ids);
    return next;
}

void conversation_reply(conversation *talk, text message, int64_t most) {
    (void)fwrite(message.bytes, 1, message.length, talk->transcript); /* a failure shows later */
    fputs(talk->before_reply, talk->transcript);
    const double start = seconds_now();
    int64_t next = read_transcript(talk);
    const double after_prompt = seconds_now();
    const int64_t prompt_count = talk->cached.count;

    utf8_printer printer = {.copy = talk->transcript};
    for (int64_t count = 1; next >= 0 && next != talk->end; count++) {
        utf8_print(&printer, talk->words.spellings[next]);
        flush_output();
        if (count == most) break;
        next = step(talk, &next, 1);
    }
    utf8_finish(&printer);
    fputs(talk->after_reply, talk->transcript);
    putchar('\n');
    flush_output();

    if (next < 0)
        FAIL("the context of %d tokens is full; start again, or export with a larger --context",
             talk->context);
    if (next != talk->end) warnx("the reply was cut short by --tokens %" PRId64, most);
    const int64_t steps = talk->cached.count - prompt_count;
    fprintf(stderr, "[first token in %.0f ms", 1000 * (after_prompt - start));
    if (steps)
        fprintf(stderr, ", then %.1f tokens/s", (double)steps / (seconds_now() - after_prompt));
    fprintf(stderr, "; context %" PRId64 "/%d]\n", talk->cached.count, talk->context);
}
