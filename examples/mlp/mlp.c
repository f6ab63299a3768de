/* Trains a two-layer perceptron on Fashion-MNIST, the clothing images that Zalando Research
 * published. The same code runs on the CPU and on a GPU: each operator goes where its tensors are.
 *
 * A failed call returns NULL, and so does each call that is given that NULL. The calls that return
 * a status are therefore the only ones that need a check. */
#include "dataset.h"
#include "job.h"
#include "progress.h"
#include "settings.h"

#include <err.h>
#include <inttypes.h>
#include <libdispatch/libdispatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HIDDEN = 128, BATCH = 64, STEPS_PER_REPORT = 100 };
static const double FIRST_LEARNING_RATE = 0.2;       /* it falls in a straight line to 0 */
static const double PIXEL_MEAN = 73, PIXEL_STD = 90; /* of the training images */

typedef struct layer {
    dp_tensor *weight, *bias;
} layer;

typedef struct model {
    dp_device device;
    layer hidden, output;
    bool is_replica; /* one of several, under mpirun; see job.h */
} model;

typedef struct examples {
    dp_tensor *images, *labels;
} examples;

/* A graph would keep a number fixed, so there it is a tensor. */
typedef struct learning_rate {
    double number;
    const dp_tensor *tensor;
} learning_rate;

/* With --graph: one training step, and the tensors that each replay of it reads and writes. */
typedef struct captured_step {
    dp_graph *graph;
    examples batch;
    dp_tensor *rate, *loss;
} captured_step;

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

/* The weights start as PyTorch's do: uniform, within 1 / sqrt(inputs) of zero. */
static layer new_layer(int64_t inputs, int64_t outputs, dp_device device) {
    dp_tensor *weight = dp_empty(DP_INTS(outputs, inputs));
    float *values = dp_data(weight);
    for (int64_t i = 0; i < dp_numel(weight); i++)
        values[i] = (float)((2 * drand48() - 1) / sqrt((double)inputs));

    const dp_options on_device = {.device = device};
    return (layer){.weight = dp_require_grad(dp_to(weight, on_device)),
                   .bias = dp_require_grad(dp_zeros_ex(DP_INTS(outputs), on_device))};
}

/* From rows of pixels, as bytes, to a score for each class. */
static dp_tensor *forward(const model *net, const dp_tensor *images) {
    DP_SCOPE;
    dp_tensor *x = dp_to(images, (dp_options){.dtype = DP_F32});
    x = dp_div_scalar(dp_sub_scalar(x, dp_float(PIXEL_MEAN)), dp_float(PIXEL_STD));
    x = dp_relu(dp_linear(x, net->hidden.weight, net->hidden.bias));
    return dp_escape(dp_linear(x, net->output.weight, net->output.bias));
}

/* Gives each weight its gradient, and returns the batch's loss. */
static dp_tensor *find_gradients(const model *net, examples batch) {
    if (net->is_replica) return job_backward(forward(net, job_share(batch.images)), batch.labels);
    dp_tensor *loss = dp_cross_entropy_loss(forward(net, batch.images), batch.labels);
    check(dp_backward(loss));
    return loss;
}

/* parameter -= rate * gradient */
static void descend(dp_tensor *parameter, learning_rate rate) {
    DP_NO_GRAD;
    const dp_tensor *gradient = dp_grad(parameter);
    dp_tensor *updated = rate.tensor ? dp_addcmul_ex_(parameter, gradient, rate.tensor, dp_int(-1))
                                     : dp_sub_ex_(parameter, gradient, dp_float(rate.number));
    check(dp_zero_grad(updated));
}

/* One step of gradient descent. Returns the batch's loss. */
static dp_tensor *train_step(const model *net, examples batch, learning_rate rate) {
    DP_RANGE("train_step"); /* a row of its own under DISPATCH_PROFILE=1 */
    dp_tensor *loss = find_gradients(net, batch);
    descend(net->hidden.weight, rate);
    descend(net->hidden.bias, rate);
    descend(net->output.weight, rate);
    descend(net->output.bias, rate);
    return dp_detach(loss);
}

/* Nothing runs during a capture, so the weights stay as they are. */
static captured_step capture_step(const model *net) {
    const dp_device gpu = net->device;
    captured_step step = {
        .batch = {dp_zeros_ex(DP_INTS(BATCH, PIXELS), (dp_options){.dtype = DP_U8, .device = gpu}),
                  dp_zeros_ex(DP_INTS(BATCH), (dp_options){.dtype = DP_I64, .device = gpu})},
        .rate = dp_zeros_ex(DP_INTS(), (dp_options){.device = gpu})};
    step.graph = dp_graph_begin(gpu);
    if (!step.graph) check(dp_error_code());
    step.loss = train_step(net, step.batch, (learning_rate){.tensor = step.rate});
    check(dp_graph_end(step.graph));
    return step;
}

/* As train_step, for a full batch. The next replay overwrites the loss. */
static dp_tensor *replay_step(const captured_step *step, examples batch, double rate) {
    if (!dp_copy_(step->batch.images, batch.images) ||
        !dp_copy_(step->batch.labels, batch.labels) || !dp_fill_(step->rate, dp_float(rate)))
        return NULL;
    check(dp_graph_replay(step->graph));
    return step->loss;
}

/* On the CPU the images are not copied: the tensor reads the host's own array. */
static examples to_device(const dataset *data, dp_device device) {
    dp_tensor *images =
        dp_wrap(data->images, DP_U8, DP_INTS(data->count, PIXELS), DP_ABSENT, dp_cpu(), NULL, NULL);
    dp_tensor *labels = dp_from_data(data->labels, DP_U8, DP_INTS(data->count));
    return (examples){.images = dp_to(images, (dp_options){.device = device}),
                      .labels = dp_to(labels, (dp_options){.device = device, .dtype = DP_I64})};
}

/* Views, which cost no copy. A slice stops at the end, so the last batch may be short. */
static examples batch_of(examples all, int64_t index) {
    const dp_scalar start = dp_int(index * BATCH), end = dp_int((index + 1) * BATCH);
    return (examples){.images = dp_slice(all.images, 0, start, end),
                      .labels = dp_slice(all.labels, 0, start, end)};
}

static void train_epoch(const model *net, const captured_step *captured, dataset *data, int epoch,
                        int epochs) {
    DP_SCOPE;
    const progress line = progress_start(epoch, epochs);
    dataset_shuffle(data);
    const examples all = to_device(data, net->device);
    dp_tensor *total_loss = dp_zeros_ex(DP_INTS(), (dp_options){.device = net->device});

    const int64_t steps = (data->count + BATCH - 1) / BATCH;
    for (int64_t step = 1; step <= steps; step++) {
        DP_SCOPE; /* each step frees what it made */
        const examples batch = batch_of(all, step - 1);
        const double trained = (epoch + (double)(step - 1) / (double)steps) / epochs;
        const double rate = FIRST_LEARNING_RATE * (1 - trained);
        /* A graph's shapes are fixed, so a short last batch runs eagerly. */
        const bool can_replay = captured->graph && dp_numel(batch.labels) == BATCH;
        const dp_tensor *loss = can_replay
                                    ? replay_step(captured, batch, rate)
                                    : train_step(net, batch, (learning_rate){.number = rate});
        total_loss = dp_add_(total_loss, loss);

        /* Reading a value waits for the device. Between readings, the host runs ahead of it. */
        if (step % STEPS_PER_REPORT == 0 || step == steps) {
            double total;
            check(dp_item(total_loss, &total));
            progress_show(&line, (double)step / (double)steps, total / (double)step);
        }
    }
}

/* The fraction of the images whose best score is their label's. */
static double accuracy(const model *net, const dataset *data) {
    DP_SCOPE;
    DP_NO_GRAD;
    const examples all = to_device(data, net->device);
    dp_tensor *guesses = dp_argmax_ex(forward(net, all.images), dp_int(1), false);
    double correct;
    check(dp_item(dp_sum(dp_eq(guesses, all.labels)), &correct));
    return correct / (double)data->count;
}

int main(int argc, char **argv) {
    const settings chosen = settings_parse(argc, argv);
    dataset train = dataset_read(chosen.folder, "train");
    dataset test = dataset_read(chosen.folder, "t10k");
    if (chosen.is_in_job) job_join(chosen.timeout, &train);
    static const char *const places[] = {
        [DP_CPU] = "CPU", [DP_CUDA] = "GPU", [DP_PRIVATE_USE_1] = "PrivateUse1 device"};
    printf("training a %d-%d-%d perceptron on %" PRId64 " images, on the %s\n", PIXELS, HIDDEN,
           CLASSES, train.count, places[chosen.device.type]);

    DP_SCOPE;
    DP_AUTOCAST(chosen.device.type, chosen.products); /* the weights stay in float32 */
    srand48(1); /* every run draws the same weights and the same order */
    model net = {.device = chosen.device, .is_replica = chosen.is_in_job};
    net.hidden = new_layer(PIXELS, HIDDEN, net.device);
    net.output = new_layer(HIDDEN, CLASSES, net.device);
    if (net.is_replica)
        job_replicate(
            DP_TENSORS(net.hidden.weight, net.hidden.bias, net.output.weight, net.output.bias));

    const captured_step captured = chosen.uses_graph ? capture_step(&net) : (captured_step){0};
    for (int epoch = 0; epoch < chosen.epochs; epoch++)
        train_epoch(&net, &captured, &train, epoch, chosen.epochs);
    printf("test accuracy: %.1f%%\n", 100 * accuracy(&net, &test));

    if (chosen.is_in_job) job_leave();
    dp_graph_destroy(captured.graph);
    dataset_free(&train);
    dataset_free(&test);
}
