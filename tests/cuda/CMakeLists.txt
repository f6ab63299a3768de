# The tests that call CUDA themselves, or hold only for it.
if(NOT TARGET dispatch_cuda)
    return()
endif()

add_library(test_cuda_support STATIC
    support/expect.c support/gpu.c support/late_copy.cu support/spin.cu support/stack.cu)
target_link_libraries(test_cuda_support PUBLIC test_support CUDA::cudart_static)

function(add_support_for architecture stem)
    add_library(test_cuda_${stem} STATIC support/${stem}.cu)
    target_link_libraries(test_cuda_${stem} PUBLIC test_support CUDA::cudart_static)
    set_target_properties(test_cuda_${stem} PROPERTIES CUDA_ARCHITECTURES ${architecture})
    target_link_libraries(test_cuda_support PUBLIC test_cuda_${stem})
endfunction()
add_support_for(75-virtual sm75_ptx)
add_support_for(75-real sm75_cubin)

# Between them these have every branch on the architecture, whichever architectures are being built.
add_library(test_cuda_oldest OBJECT
    ${PROJECT_SOURCE_DIR}/src/cuda/copy.cu ${PROJECT_SOURCE_DIR}/src/cuda/matmul/gemm_small.cu)
target_include_directories(test_cuda_oldest
    PRIVATE $<TARGET_PROPERTY:dispatch_cuda_objects,INCLUDE_DIRECTORIES>)
target_link_libraries(test_cuda_oldest PRIVATE dispatch_warnings)
target_compile_features(test_cuda_oldest PRIVATE cuda_std_17)
set_target_properties(test_cuda_oldest PROPERTIES CUDA_ARCHITECTURES 75-virtual)
add_dependencies(test_cuda_oldest dispatch_operators)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
    get_filename_component(stem ${source} NAME_WE)
    set(name cuda_${stem})
    dispatch_add_test(${name} CUDA_ONLY SOURCES ${source} LIBRARIES test_cuda_support)
    if(stem MATCHES "^(full_device|matmul_long|profile)$") # they need all of the memory, or all of the time
        set_tests_properties(${name}.cuda PROPERTIES RUN_SERIAL ON)
        continue()
    elseif(NOT COMPUTE_SANITIZER)
        continue()
    endif()

    set(program test_${name})
    set(uncached DISPATCH_DEVICE_CACHE=0)
    dispatch_add_sanitized_run(${name}.memcheck ${program} memcheck ${uncached})
    # Under the stress test's threads, racecheck reports an internal error: it loses track of a launch.
    # It also reports hazards within cuBLAS's 16-bit gemms.
    if(NOT stem MATCHES "^(cublas|checks|faults|layouts|indexing|matmul|operators|pdl|stress)$")
        dispatch_add_sanitized_run(${name}.racecheck ${program} racecheck)
    endif()
    if(stem MATCHES "^(graphs|memory|stress)$") # where the cache is much of what is tested
        dispatch_add_sanitized_run(${name}.memcheck.cached ${program} memcheck)
    endif()
    if(stem MATCHES "^(faults|layouts|indexing|process|row_reduce)$") # see ../CMakeLists.txt on cuBLAS
        dispatch_add_sanitized_run(${name}.initcheck ${program} initcheck ${uncached})
    endif()
    if(stem STREQUAL "row_reduce")
        dispatch_add_sanitized_run(${name}.synccheck ${program} synccheck ${uncached})
    endif()
endforeach()

target_sources(test_cuda_contexts PRIVATE ${PROJECT_SOURCE_DIR}/src/cuda/runtime/context.c)
target_include_directories(test_cuda_contexts PRIVATE ${PROJECT_SOURCE_DIR}/src)
