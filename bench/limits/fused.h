/* Hand-written CPU kernels for the operators of libdispatch/fused.yaml, and their reports. */
#ifndef BENCH_LIMITS_FUSED_H
#define BENCH_LIMITS_FUSED_H

#include "kernels.h"

typedef void job_function(const job *work);

job_function add_rms_norm, add_rms_norm_backward, rope, rope_backward, softcap_log_softmax,
    softcap_log_softmax_backward, quantize_rows, adamw;

job_function report_output, report_add_rms_norm, report_add_rms_norm_gradients, report_quantized,
    report_adamw;

#endif
