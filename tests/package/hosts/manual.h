/* What the manual's fragments take for granted. test_manual.py includes it ahead of each. */
#include <inttypes.h>
#include <libdispatch/libdispatch.h>
#include <libdispatch/ops_override.h>
#include <stdio.h>

/* As DLPack's header has it, up to the last field that a fragment uses. */
typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *);
} DLManagedTensorVersioned;

enum { batch_count = 2 };

static dp_tensor *x, *y, *w, *out, *weight, *bias, *labels, *hidden, *loss, *batches[batch_count];
static DLManagedTensorVersioned *theirs;
static dp_stream *stream, *consumer_stream;
static dp_device gpu;
static dp_options on_gpu;

static inline dp_tensor *model(const dp_tensor *input) {
    return dp_tanh(input);
}

static inline dp_tensor *loss_of(const dp_tensor *parameter) {
    return dp_sum(model(parameter));
}

static inline dp_tensor *my_tiled_mm(const dp_tensor *self, const dp_tensor *mat2) {
    return dp_matmul(self, mat2);
}

static inline void use(const dp_tensor *result) {
    (void)result;
}

static inline void set_the_scene(dp_device device, bool x_is_leaf) {
    gpu = on_gpu.device = device;
    x = dp_rand_ex(DP_INTS(2, 2), on_gpu);
    y = dp_clone(x);
    w = dp_clone(x);
    out = dp_clone(x);
    theirs = dp_to_dlpack(y, NULL);
    weight = dp_require_grad(dp_clone(x));
    bias = dp_ones_ex(DP_INTS(2), on_gpu);
    labels = dp_to(bias, (dp_options){.dtype = DP_I64});
    if (x_is_leaf) x = dp_require_grad(x), w = dp_require_grad(w);
    hidden = dp_mm(x, w);
    loss = dp_sum(hidden);
    for (int i = 0; i < batch_count; i++) batches[i] = dp_ones_ex(DP_INTS(64, 784), on_gpu);
    if (device.type == DP_CUDA) stream = dp_current_stream(device);
    const char *names[] = {"weight", "bias"};
    if (dp_safetensors_save("model.safetensors", names, DP_TENSORS(y, bias), NULL, 0) != DP_OK)
        puts(dp_error_message());
}
