/* Decodes with the step that --graph captures, but eagerly and on the CPU, beside the usual step.
 * Prints the largest difference in a logit at each position after the prompt, to the context's end.
 *
 *     test_gpt2_fixed_shapes FOLDER PROMPT_LENGTH
 */
#include "common.h"
#include "model.h"

#include <math.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3) FAIL("it takes a model's folder, and the length of a prompt");
    DP_SCOPE;
    const config shape = config_read(argv[1]);
    model net = model_read(argv[1], shape, (dp_options){.dtype = DP_F32});
    const int64_t length = strtoll(argv[2], NULL, 10);
    const dp_tensor *ids = dp_arange(dp_int(shape.context));

    kv_cache growing = model_new_cache(&net, shape.context);
    kv_cache fixed = model_new_cache(&net, shape.context);
    if (!dp_fill_(fixed.entries, dp_float(NAN)) || /* as new memory may be */
        !model_next_logits(&net, &growing, dp_narrow(ids, 0, 0, length)) ||
        !model_next_logits(&net, &fixed, dp_narrow(ids, 0, 0, length)))
        FAIL("%s", dp_error_message());
    check(model_fix_shapes(&fixed));

    for (int64_t position = length; position < shape.context; position++) {
        DP_SCOPE;
        const dp_tensor *id = dp_narrow(ids, 0, position, 1);
        kv_cache as_captured = fixed; /* a replay changes nothing on the host */
        const dp_tensor *logits = model_next_logits(&net, &as_captured, id);
        const dp_tensor *expected = model_next_logits(&net, &growing, id);
        double difference;
        check(dp_item(dp_max(dp_abs(dp_sub(logits, expected))), &difference));
        printf("%g\n", difference);
    }
    model_free(&net);
}
