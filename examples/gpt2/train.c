/* Fine-tunes GPT-2 on a text file. */
#include "corpus.h"
#include "model.h"
#include "output.h"
#include "train_settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const double MAX_GRADIENT_NORM = 1;

/* Weight decay is for the matrices, and not for the biases and the norms' gains. */
static dp_optimizer *new_optimizer(const parameter_list *all, double lr) {
    const dp_tensor **tensors = allocate((size_t)all->count, sizeof(dp_tensor *));
    const char **names = allocate((size_t)all->count, sizeof(char *));
    int matrices = 0;
    for (int i = 0, last = all->count; i < all->count; i++) {
        const int place = dp_dim(all->tensors[i]) == 2 ? matrices++ : --last;
        tensors[place] = dp_require_grad(all->tensors[i]);
        names[place] = all->names[i];
    }
    dp_optimizer_options options = dp_adamw_options(lr);
    dp_optimizer *optimizer =
        dp_optimizer_create(dp_tensor_list(tensors, matrices), names, options);
    options.weight_decay = 0;
    check(dp_optimizer_add_group(optimizer,
                                 dp_tensor_list(tensors + matrices, all->count - matrices),
                                 names + matrices, options));
    free(tensors);
    free(names);
    return optimizer;
}

static dp_tensor *loss_of(const train_settings *chosen, const model *net, const dp_tensor *ids) {
    DP_AUTOCAST(chosen->device.type, chosen->autocast);
    return model_loss(net, dp_to(ids, (dp_options){.device = chosen->device}), chosen->dropout);
}

static void take_step(const train_settings *chosen, const model *net, dp_optimizer *optimizer,
                      const dp_tensor *corpus, int64_t step) {
    DP_SCOPE;
    const double start = seconds_now();
    dp_manual_seed((uint64_t)step); /* so that a resumed run drops the same */
    const dp_tensor *loss =
        loss_of(chosen, net, corpus_batch(corpus, step, chosen->batch, chosen->context + 1));
    check(dp_backward(loss));
    const dp_tensor *norm =
        dp_clip_grad_norm(parameter_tensors(&net->parameters), MAX_GRADIENT_NORM);
    if (!norm) FAIL("%s", dp_error_message());
    check(dp_optimizer_step(optimizer));
    check(dp_optimizer_zero_grad(optimizer));

    double loss_value, norm_value;
    check(dp_item(loss, &loss_value));
    check(dp_item(norm, &norm_value));
    if (!isfinite(norm_value))
        FAIL("step %" PRId64 ": the gradients are not finite, so nothing more is saved; try a "
             "smaller --lr",
             step + 1);
    printf("step %" PRId64 "/%" PRId64 ": loss %.6f, gradient norm %.3f, %.0f tokens/s\n", step + 1,
           chosen->steps, loss_value, norm_value,
           (double)(chosen->batch * chosen->context) / (seconds_now() - start));
    flush_output();
}

static int64_t choose_context(const train_settings *chosen, const config *shape, int64_t count) {
    if (chosen->context > shape->context)
        FAIL("--context is %" PRId64 ", but the model's context holds %" PRId64 " tokens",
             chosen->context, shape->context);
    const int64_t least = chosen->context ? chosen->context + 1 : 2;
    if (count < least)
        FAIL("%s: it has %" PRId64 " tokens, and training needs at least %" PRId64,
             chosen->text_path, count, least);
    if (chosen->context) return chosen->context;
    const int64_t fits = count <= shape->context ? count - 1 : shape->context;
    return fits < USUAL_CONTEXT ? fits : USUAL_CONTEXT;
}

int main(int argc, char **argv) {
    train_settings chosen = train_settings_parse(argc, argv);
    const config shape = config_read(chosen.folder);
    DP_SCOPE;
    vocabulary words = vocabulary_read(chosen.folder, shape.vocabulary);
    const dp_tensor *corpus = corpus_read(chosen.text_path, &words);
    vocabulary_free(&words);
    chosen.context = choose_context(&chosen, &shape, dp_numel(corpus));

    model net =
        model_read(chosen.folder, shape, (dp_options){.dtype = DP_F32, .device = chosen.device});
    dp_optimizer *optimizer = new_optimizer(&net.parameters, chosen.lr);
    if (!chosen.resumes) output_create(chosen.output);
    int64_t step = chosen.resumes ? output_resume(chosen.output, optimizer) : 0;
    if (chosen.has_lr) check(dp_optimizer_set_lr(optimizer, DP_ALL_GROUPS, chosen.lr));
    for (; step < chosen.steps; step++) {
        take_step(&chosen, &net, optimizer, corpus, step);
        if ((step + 1) % chosen.save_every == 0 && step + 1 < chosen.steps)
            output_save(chosen.output, chosen.folder, &net, optimizer, step + 1);
    }
    output_save(chosen.output, chosen.folder, &net, optimizer, step);
    printf("saved %s after %" PRId64 " steps; tensors took at most %.2f GB\n", chosen.output, step,
           (double)dp_memory_statistic(chosen.device, DP_PEAK_BYTES_IN_USE) / 1e9);
    flush_output();
    dp_optimizer_destroy(optimizer);
    model_free(&net);
}
