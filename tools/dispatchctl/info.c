/* `info`: what the library has chosen on this machine. */
#include "commands.h"
#include "json.h"
#include <inttypes.h>
#include <stdio.h>

static void put_fact(request asked, const char *key, const char *label, const char *text) {
    if (asked.wants_json) json_text(key, text);
    else printf("%-16s %s\n", label, text);
}

static void put_count(request asked, const char *key, int count) {
    if (asked.wants_json) json_number(key, count);
    else printf("%-16s %d\n", key, count);
}

static void put_device(request asked, dp_device device) {
    const char *name = dp_device_name(device);
    const int64_t memory = dp_device_property(device, DP_TOTAL_MEMORY);
    const int64_t processors = dp_device_property(device, DP_PROCESSOR_COUNT);
    if (asked.wants_json) {
        json_open(NULL, '{');
        json_text("device", dp_device_text(device).text);
        json_text("name", name);
        json_number("memory", memory);
        json_number("processors", processors);
        json_close('}');
        return;
    }
    printf("%-16s %s", dp_device_text(device).text, name ? name : "no name");
    if (processors >= 0) printf(", %" PRId64 " processors", processors);
    if (memory >= 0) printf(", %.1f GiB", (double)memory / (1 << 30));
    putchar('\n');
}

static void put_cuda_convolution(request asked) {
    const int64_t cudnn = dp_device_property(dp_cuda(0), DP_CUDNN_VERSION);
    char text[64] = "im2col and cuBLAS, without cuDNN";
    if (cudnn > 0)
        snprintf(text, sizeof text, "cuDNN %" PRId64 ".%" PRId64 ".%" PRId64, cudnn / 10000,
                 cudnn / 100 % 100, cudnn % 100);
    put_fact(asked, "cuda_convolution", "CUDA convolution", text);
}

dp_status describe_machine(request asked) {
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", DP_VERSION_MAJOR, DP_VERSION_MINOR,
             DP_VERSION_PATCH);
    int operator_count = 0;
    while (dp_op_at(operator_count)) operator_count++;

    if (asked.wants_json) json_open(NULL, '{');
    put_fact(asked, "version", "version", version);
    put_count(asked, "operators", operator_count);
    put_fact(asked, "instruction_set", "instruction set", dp_isa_name(dp_cpu_isa()));
    put_fact(asked, "blas", "BLAS", dp_blas_name());
    put_count(asked, "threads", dp_num_threads());
    put_fact(asked, "cuda", "CUDA", dp_device_count(DP_CUDA) ? "available" : dp_error_message());
    if (dp_device_count(DP_CUDA)) put_cuda_convolution(asked);
    if (asked.wants_json) json_open("devices", '[');
    static const dp_device_type types[] = {DP_CPU, DP_CUDA, DP_PRIVATE_USE_1};
    for (int i = 0; i < DP_COUNT(types); i++)
        for (int index = 0; index < dp_device_count(types[i]); index++)
            put_device(asked, (dp_device){types[i], index});
    if (asked.wants_json) {
        json_close(']');
        json_close('}');
    }
    return DP_OK;
}
