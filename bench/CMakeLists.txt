# A project of its own, since only it needs libtorch. scripts/build-bench builds it. It needs the
# library only to be configured, so that the other sides can be built while the library is.
cmake_minimum_required(VERSION 3.22)
project(libdispatch_bench C CXX)

set(LIBRARY_BUILD "" CACHE PATH "The folder in which libdispatch is built")
set(TORCH_PREFIX "" CACHE PATH "The folder that holds libtorch's include and lib")
option(BENCH_CUDA "Build the sides for a GPU, rather than for the CPU" OFF)

if(BENCH_CUDA)
    foreach(setting CMAKE_CUDA_COMPILER CMAKE_CUDA_ARCHITECTURES)
        load_cache(${LIBRARY_BUILD} READ_WITH_PREFIX library_ ${setting})
        set(${setting} "${library_${setting}}" CACHE STRING "As the library's")
    endforeach()
    enable_language(CUDA)
endif()
include(../cmake/Flags.cmake)
find_package(Threads REQUIRED)

add_library(worker OBJECT worker/memory.c worker/operand.c worker/worker.c)
target_compile_definitions(worker PUBLIC _GNU_SOURCE)
target_link_libraries(worker PRIVATE dispatch_warnings PUBLIC m Threads::Threads)

# What find_package(libdispatch) would give, for a library that is not installed.
include(../cmake/DispatchAddOps.cmake)
set_property(GLOBAL PROPERTY DISPATCH_GENERATOR_ROOT ${PROJECT_SOURCE_DIR}/..)
add_library(libdispatch::dispatch SHARED IMPORTED)
set_target_properties(libdispatch::dispatch
    PROPERTIES IMPORTED_LOCATION ${LIBRARY_BUILD}/lib/libdispatch.so)
if(BENCH_CUDA)
    add_library(libdispatch::cuda SHARED IMPORTED)
    set_target_properties(libdispatch::cuda
        PROPERTIES IMPORTED_LOCATION ${LIBRARY_BUILD}/lib/libdispatch_cuda.so)
endif()

add_executable(bench_libdispatch libdispatch/calls.c libdispatch/fused.c libdispatch/gpt2.c
    libdispatch/layers.c libdispatch/side.c ../examples/gpt2/model.c)
target_include_directories(bench_libdispatch PRIVATE ../include ${LIBRARY_BUILD}/generated/include)
target_link_libraries(bench_libdispatch PRIVATE worker dispatch_warnings)
dispatch_add_ops(bench_libdispatch YAML libdispatch/fused.yaml NAMESPACE fused)

# find_package(Torch) would ask for the CUDA toolkit wherever torch was built with CUDA.
add_executable(bench_libtorch libtorch/side.cpp)
target_compile_features(bench_libtorch PRIVATE cxx_std_20)
target_include_directories(bench_libtorch SYSTEM
    PRIVATE ${TORCH_PREFIX}/include ${TORCH_PREFIX}/include/torch/csrc/api/include)
target_link_directories(bench_libtorch PRIVATE ${TORCH_PREFIX}/lib)
target_link_libraries(bench_libtorch PRIVATE worker torch_cpu c10)

# The programs that scripts/bench-startup compares, and the one that starts them.
add_executable(startup startup/compare.c)
target_compile_definitions(startup PRIVATE _GNU_SOURCE)
target_link_libraries(startup PRIVATE dispatch_warnings)
add_executable(startup_libdispatch startup/add.c)
target_include_directories(startup_libdispatch PRIVATE ../include ${LIBRARY_BUILD}/generated/include)
target_link_libraries(startup_libdispatch PRIVATE ${LIBRARY_BUILD}/lib/libdispatch.so dispatch_warnings)
add_executable(startup_libtorch startup/add.cpp)
target_compile_features(startup_libtorch PRIVATE cxx_std_20)
target_include_directories(startup_libtorch SYSTEM PRIVATE ${TORCH_PREFIX}/include)
target_link_directories(startup_libtorch PRIVATE ${TORCH_PREFIX}/lib)
target_link_libraries(startup_libtorch PRIVATE torch_cpu c10)

add_executable(bench_limits limits/side.c)
target_link_libraries(bench_limits PRIVATE worker dispatch_warnings)

# The workers that do not need the library to be built.
add_custom_target(other_sides)
add_dependencies(other_sides bench_libtorch bench_limits)

if(BENCH_CUDA)
    target_sources(bench_limits PRIVATE limits/cuda.cu)

    target_compile_definitions(bench_libtorch PRIVATE BENCH_CUDA)
    target_include_directories(bench_libtorch SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
    target_link_libraries(bench_libtorch PRIVATE torch_cuda c10_cuda)
    # libtorch finds NVIDIA's libraries when it is loaded.
    target_link_options(bench_libtorch PRIVATE LINKER:--allow-shlib-undefined)
else()
    target_sources(bench_limits PRIVATE limits/cpu.c limits/fused.c)
    find_package(OpenMP REQUIRED COMPONENTS C)
    target_link_libraries(bench_limits PRIVATE OpenMP::OpenMP_C)
    set(options -march=native -ffast-math)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
        list(APPEND options -mprefer-vector-width=512)
    endif()
    set_source_files_properties(limits/cpu.c limits/fused.c PROPERTIES COMPILE_OPTIONS "${options}")

    find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas)
    find_library(OPENBLAS_LIBRARY openblas)
    if(OPENBLAS_INCLUDE_DIR AND OPENBLAS_LIBRARY)
        add_executable(bench_openblas openblas/side.c)
        target_include_directories(bench_openblas SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
        target_link_libraries(bench_openblas PRIVATE worker dispatch_warnings ${OPENBLAS_LIBRARY})
        add_dependencies(other_sides bench_openblas)
    endif()
endif()
