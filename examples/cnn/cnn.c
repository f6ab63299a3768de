/* Trains a small convolutional network with batch norm on Fashion-MNIST, on the CPU or on a GPU. It
 * reads the images and shows its progress as ../mlp does, which is the simpler example. */
#include "../mlp/dataset.h"
#include "../mlp/progress.h"
#include "settings.h"

#include <err.h>
#include <inttypes.h>
#include <libdispatch/libdispatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCKS = 2, HIDDEN = 128, BATCH = 64, TEST_BATCH = 500, STEPS_PER_REPORT = 50 };
enum { MOST_PARAMETERS = 16 };
static const int64_t CHANNELS[BLOCKS + 1] = {1, 16, 32};
static const double FIRST_LEARNING_RATE = 0.03; /* it falls in a straight line to 0 */
static const double MOMENTUM = 0.9;

/* A 3x3 convolution, batch norm, max pooling and ReLU. */
typedef struct block {
    dp_tensor *filters, *scale, *shift;
    dp_tensor *mean, *variance; /* which training keeps for the test */
} block;

typedef struct layer {
    dp_tensor *weight, *bias;
} layer;

typedef struct model {
    dp_options options;
    block blocks[BLOCKS];
    layer hidden, output;
    dp_tensor *parameters[MOST_PARAMETERS], *velocities[MOST_PARAMETERS];
    int count;
} model;

typedef struct examples {
    dp_tensor *images, *labels;
} examples;

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

static dp_tensor *add_parameter(model *net, dp_tensor *tensor) {
    net->velocities[net->count] = dp_zeros_like(tensor);
    return net->parameters[net->count++] = dp_require_grad(tensor);
}

/* Weights start as PyTorch's do: uniform, within 1 / sqrt(inputs) of zero. */
static dp_tensor *add_weight(model *net, dp_ints sizes, dp_memory_format format) {
    dp_tensor *weight = dp_empty_ex(sizes, net->options, format);
    const double bound = sqrt((double)sizes.ints[0] / (double)dp_numel(weight));
    return add_parameter(net, dp_uniform_ex_(weight, -bound, bound, DP_DEFAULT_GENERATOR));
}

/* Channels-last filters make every image after them channels-last, which is the faster format. */
static block add_block(model *net, int64_t inputs, int64_t outputs) {
    const dp_ints channels = DP_INTS(outputs);
    block made = {.mean = dp_zeros_ex(channels, net->options),
                  .variance = dp_ones_ex(channels, net->options)};
    made.filters = add_weight(net, DP_INTS(outputs, inputs, 3, 3), DP_CHANNELS_LAST);
    made.scale = add_parameter(net, dp_ones_ex(channels, net->options));
    made.shift = add_parameter(net, dp_zeros_ex(channels, net->options));
    return made;
}

static layer add_layer(model *net, int64_t inputs, int64_t outputs) {
    dp_tensor *weight = add_weight(net, DP_INTS(outputs, inputs), DP_CONTIGUOUS_FORMAT);
    return (layer){weight, add_parameter(net, dp_zeros_ex(DP_INTS(outputs), net->options))};
}

/* From images, as bytes, to a score for each class. */
static dp_tensor *forward(const model *net, const dp_tensor *images, bool is_training) {
    DP_SCOPE;
    dp_tensor *x = dp_div_scalar(images, dp_float(255));
    for (const block *each = net->blocks; each < net->blocks + BLOCKS; each++) {
        x = dp_conv2d(x, each->filters, DP_NONE, DP_INTS(1), DP_INTS(1));
        x = dp_batch_norm(x, each->scale, each->shift, each->mean, each->variance, is_training, 0.1,
                          1e-5, true);
        x = dp_relu(dp_max_pool2d(x, DP_INTS(2)));
    }
    x = dp_relu(dp_linear(dp_flatten_ex(x, 1, -1), net->hidden.weight, net->hidden.bias));
    return dp_escape(dp_linear(x, net->output.weight, net->output.bias));
}

/* One step of gradient descent with momentum. Returns the batch's loss. */
static dp_tensor *train_step(const model *net, examples batch, double rate) {
    DP_RANGE("train_step"); /* a row of its own under DISPATCH_PROFILE=1 */
    dp_tensor *loss = dp_cross_entropy_loss(forward(net, batch.images, true), batch.labels);
    check(dp_backward(loss));
    DP_NO_GRAD;
    for (int i = 0; i < net->count; i++) {
        const dp_tensor *velocity = dp_add_(dp_mul_scalar_(net->velocities[i], dp_float(MOMENTUM)),
                                            dp_grad(net->parameters[i]));
        check(dp_zero_grad(dp_sub_ex_(net->parameters[i], velocity, dp_float(rate))));
    }
    return dp_detach(loss);
}

static examples to_device(const dataset *data, dp_device device) {
    dp_tensor *images =
        dp_wrap(data->images, DP_U8, DP_INTS(data->count, 1, IMAGE_SIDE, IMAGE_SIDE), DP_ABSENT,
                dp_cpu(), NULL, NULL);
    dp_tensor *labels = dp_from_data(data->labels, DP_U8, DP_INTS(data->count));
    return (examples){dp_to(images, (dp_options){.device = device}),
                      dp_to(labels, (dp_options){.device = device, .dtype = DP_I64})};
}

static examples batch_of(examples all, int64_t first, int64_t count) {
    const dp_scalar start = dp_int(first), end = dp_int(first + count);
    return (examples){dp_slice(all.images, 0, start, end), dp_slice(all.labels, 0, start, end)};
}

static void train_epoch(const model *net, dataset *data, int epoch, int epochs) {
    DP_SCOPE;
    const progress line = progress_start(epoch, epochs);
    dataset_shuffle(data);
    const examples all = to_device(data, net->options.device);
    dp_tensor *total_loss = dp_zeros_ex(DP_INTS(), net->options);
    const int64_t steps = (data->count + BATCH - 1) / BATCH;
    for (int64_t step = 1; step <= steps; step++) {
        DP_SCOPE;
        const double trained = (epoch + (double)(step - 1) / (double)steps) / epochs;
        const examples batch = batch_of(all, (step - 1) * BATCH, BATCH);
        total_loss =
            dp_add_(total_loss, train_step(net, batch, FIRST_LEARNING_RATE * (1 - trained)));
        if (step % STEPS_PER_REPORT != 0 && step != steps) continue;
        double total;
        check(dp_item(total_loss, &total));
        progress_show(&line, (double)step / (double)steps, total / (double)step);
    }
}

/* The fraction of the images whose best score is their label's. */
static double accuracy(const model *net, const dataset *data) {
    DP_SCOPE;
    DP_NO_GRAD;
    const examples all = to_device(data, net->options.device);
    dp_tensor *correct = dp_zeros_ex(DP_INTS(), net->options);
    for (int64_t first = 0; first < data->count; first += TEST_BATCH) {
        DP_SCOPE;
        const examples batch = batch_of(all, first, TEST_BATCH);
        const dp_tensor *guesses =
            dp_argmax_ex(forward(net, batch.images, false), dp_int(1), false);
        correct = dp_add_(correct, dp_sum(dp_eq(guesses, batch.labels)));
    }
    double count;
    check(dp_item(correct, &count));
    return count / (double)data->count;
}

int main(int argc, char **argv) {
    const cnn_settings chosen = cnn_settings_parse(argc, argv);
    dataset train = dataset_read(chosen.folder, "train");
    dataset test = dataset_read(chosen.folder, "t10k");
    printf("training a convolutional network on %" PRId64 " images, on the %s\n", train.count,
           chosen.device.type == DP_CPU ? "CPU" : "GPU");

    DP_SCOPE;
    srand48(1); /* every run draws the same order, and the library's generator the same weights */
    model net = {.options = {.device = chosen.device}};
    for (int i = 0; i < BLOCKS; i++) net.blocks[i] = add_block(&net, CHANNELS[i], CHANNELS[i + 1]);
    const int64_t side = IMAGE_SIDE >> BLOCKS;
    net.hidden = add_layer(&net, CHANNELS[BLOCKS] * side * side, HIDDEN);
    net.output = add_layer(&net, HIDDEN, CLASSES);

    for (int epoch = 0; epoch < chosen.epochs; epoch++)
        train_epoch(&net, &train, epoch, chosen.epochs);
    printf("test accuracy: %.1f%%\n", 100 * accuracy(&net, &test));
    dataset_free(&train);
    dataset_free(&test);
}
