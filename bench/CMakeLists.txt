# A project of its own, since only it needs libtorch. scripts/bench builds it against an installed copy.
cmake_minimum_required(VERSION 3.22)
project(libdispatch_bench C CXX)

find_package(libdispatch REQUIRED)
include(../cmake/Flags.cmake)

add_library(worker OBJECT worker.c)
target_compile_definitions(worker PUBLIC _GNU_SOURCE)
target_link_libraries(worker PRIVATE dispatch_warnings PUBLIC m)

add_executable(bench_libdispatch side_libdispatch.c)
target_link_libraries(bench_libdispatch
  PRIVATE worker libdispatch::dispatch dispatch_warnings ${CMAKE_DL_LIBS})

# find_package(Torch) would ask for the CUDA toolkit wherever torch was built with CUDA.
set(TORCH_PREFIX "" CACHE PATH "The folder that holds libtorch's include and lib")
add_executable(bench_libtorch side_libtorch.cpp)
target_compile_features(bench_libtorch PRIVATE cxx_std_20)
target_include_directories(bench_libtorch SYSTEM
  PRIVATE ${TORCH_PREFIX}/include ${TORCH_PREFIX}/include/torch/csrc/api/include)
target_link_directories(bench_libtorch PRIVATE ${TORCH_PREFIX}/lib)
target_link_libraries(bench_libtorch PRIVATE worker torch_cpu c10)
