/* Stands in for this folder in a build that has not found cuDNN. */
#include "cuda/convolution/passes.h"

dp_status dp_cudnn_convolution(DP_UNUSED const dp_convolution_job *job, bool *is_done) {
    *is_done = false;
    return DP_OK;
}

int64_t dp_cudnn_version(void) {
    return 0;
}
