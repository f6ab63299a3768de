/* A two-layer graph convolution, which learns the communities of a random graph from a few labelled
 * nodes. Its adjacency matrix is sparse, and so dp_mm runs the SparseCPU kernel.
 *
 *     gcn           prints the loss as it trains, and then the accuracy on the other nodes
 *     gcn FILE      first saves the graph and the starting weights, as safetensors
 *
 * A failed call returns NULL, and so does each call that is given that NULL. */
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>

enum { NODES = 4000, LABELLED = 200, EDGES = 20000, COMMUNITIES = 4, FEATURES = 16, HIDDEN = 32 };
enum { STEPS = 100, STEPS_PER_REPORT = 10, EXIT_USAGE = 2 };
static const double SHARE_WITHIN = 0.8, LEARNING_RATE = 1;

typedef struct graph {
    dp_tensor *edges; /* a column for each, with the nodes at its ends */
    dp_tensor *features, *labels;
} graph;

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

static dp_tensor *community_of(const dp_tensor *nodes) {
    return dp_remainder(nodes, dp_full(DP_INTS(), dp_int(COMMUNITIES)));
}

/* Most edges stay within a community. A node's own features say little about which that is. */
static graph draw_graph(void) {
    dp_tensor *from = dp_randint(0, NODES, DP_INTS(EDGES));
    dp_tensor *anywhere = dp_randint(0, NODES, DP_INTS(EDGES));
    dp_tensor *nearby = dp_add(dp_sub(anywhere, community_of(anywhere)), community_of(from));
    dp_tensor *stays = dp_lt_scalar(dp_rand(DP_INTS(EDGES)), dp_float(SHARE_WITHIN));

    dp_tensor *labels = community_of(dp_arange(dp_int(NODES)));
    dp_tensor *traits = dp_index_select(dp_randn(DP_INTS(COMMUNITIES, FEATURES)), 0, labels);
    return (graph){.edges = dp_stack(DP_TENSORS(from, dp_where(stays, nearby, anywhere)), 0),
                   .features = dp_add_ex(dp_randn(DP_INTS(NODES, FEATURES)), traits, dp_float(0.3)),
                   .labels = labels};
}

static dp_tensor *ones_at(const dp_tensor *indices) {
    return dp_sparse_coo_tensor(indices, dp_ones(DP_INTS(dp_size(indices, 1))),
                                DP_INTS(NODES, NODES));
}

/* Edges go both ways, and each node has one to itself. An edge between nodes of degrees a and b
 * weighs 1 / sqrt(a * b). */
static dp_tensor *adjacency_of(const dp_tensor *edges) {
    DP_SCOPE;
    dp_tensor *links = ones_at(edges);
    dp_tensor *loops = ones_at(dp_expand(dp_arange(dp_int(NODES)), DP_INTS(2, NODES)));
    dp_tensor *all = dp_coalesce(dp_add(dp_add(links, dp_t(links)), loops));
    dp_tensor *scale = dp_rsqrt(dp_mm(all, dp_ones(DP_INTS(NODES, 1))));
    return dp_escape(dp_mul(dp_mul(all, scale), dp_t(scale)));
}

static dp_tensor *new_weight(int64_t inputs, int64_t outputs) {
    return dp_require_grad(dp_mul_scalar(dp_randn(DP_INTS(inputs, outputs)), dp_float(0.2)));
}

static dp_tensor *forward(const dp_tensor *adjacency, const graph *data,
                          dp_tensor *const *weights) {
    dp_tensor *hidden = dp_relu(dp_mm(adjacency, dp_mm(data->features, weights[0])));
    return dp_mm(adjacency, dp_mm(hidden, weights[1]));
}

/* Returns the loss from before the step. */
static double train_step(const dp_tensor *adjacency, const graph *data, dp_tensor *const *weights) {
    DP_SCOPE;
    dp_tensor *scores = dp_narrow(forward(adjacency, data, weights), 0, 0, LABELLED);
    dp_tensor *loss = dp_cross_entropy_loss(scores, dp_narrow(data->labels, 0, 0, LABELLED));
    check(dp_backward(loss));
    DP_NO_GRAD;
    for (int i = 0; i < 2; i++)
        check(dp_zero_grad(dp_sub_ex_(weights[i], dp_grad(weights[i]), dp_float(LEARNING_RATE))));
    double value;
    check(dp_item(loss, &value));
    return value;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && *argv[1] == '-')) errx(EXIT_USAGE, "usage: gcn [FILE]");
    DP_SCOPE;
    const graph data = draw_graph();
    dp_tensor *first = new_weight(FEATURES, HIDDEN), *second = new_weight(HIDDEN, COMMUNITIES);
    dp_tensor *const weights[] = {first, second};
    if (argc == 2) {
        const char *names[] = {"edges", "features", "labels", "first", "second"};
        const dp_tensors saved = DP_TENSORS(data.edges, data.features, data.labels, first, second);
        check(dp_safetensors_save(argv[1], names, saved, NULL, 0));
    }

    const dp_tensor *adjacency = adjacency_of(data.edges);
    for (int step = 1; step <= STEPS; step++) {
        const double loss = train_step(adjacency, &data, weights);
        if (step % STEPS_PER_REPORT == 0) printf("step %3d  loss %.6f\n", step, loss);
    }

    dp_tensor *guesses = dp_argmax_ex(forward(adjacency, &data, weights), dp_int(1), false);
    dp_tensor *is_right = dp_narrow(dp_eq(guesses, data.labels), 0, LABELLED, NODES - LABELLED);
    double accuracy;
    check(dp_item(dp_mean_ex(is_right, DP_F64), &accuracy));
    printf("test accuracy: %.1f%%\n", 100 * accuracy);
}
