/* CUDA graphs: all of this side that needs a libtorch with CUDA in order to build. */
#ifndef BENCH_LIBTORCH_GRAPH_H
#define BENCH_LIBTORCH_GRAPH_H

#include "job.h"
#include <cstdlib>
#include <err.h>

#ifdef BENCH_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>

inline void capture(job &work) {
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool());
    graph->capture_begin();
    work.replayed = work.function(work);
    graph->capture_end();
    c10::cuda::setCurrentCUDAStream(c10::cuda::getDefaultCUDAStream());
    work.replay = [graph] { graph->replay(); };
}
#else
inline void capture(job & /*work*/) {
    errx(EXIT_FAILURE, "a graph needs CUDA");
}
#endif

#endif
