/* What the parts of libtorch's side share. They are headers of one source, side.cpp, and name each
 * operator's own header, because libtorch's headers take most of the time to build and to lint. */
#ifndef BENCH_LIBTORCH_JOB_H
#define BENCH_LIBTORCH_JOB_H

#include "../worker/side.h"
#include <ATen/core/Tensor.h>
#include <functional>
#include <vector>

using at::Tensor;

/* One call. Returns its result, which is undefined if it has none. */
using job_function = Tensor(job &t);

struct job {
    job_function *function = nullptr;
    std::vector<Tensor> operands;
    std::vector<Tensor> further; /* the results after the first, which the caller clears */
    Tensor matrix;               /* sparse, flattened or a mask, and made once */
    Tensor cache, position;      /* of GPT-2 */
    int64_t length = 0;
    bool is_reporting = false;
    std::function<void()> replay;
    Tensor replayed; /* the result that the graph writes */

    Tensor &operator[](size_t index) {
        return operands[index];
    }
};

#endif
