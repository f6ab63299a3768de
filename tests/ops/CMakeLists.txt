# The operators, by family. ../conformance compares them with PyTorch's. A family with several files
# has a folder: matmul/batched.c is the test ops_matmul_batched, and matmul/matmul.c is ops_matmul.
set(with_vector_loops attention attention_kernels cross_entropy
    convolution_kernels copy distance extremes factory loss matmul matmul_batched
    matmul_kernels matmul_packed norm_channel_norm norm_layer_norm pointwise pointwise_corners
    pointwise_vector_math pooling random recurrent reduce reduce_norms resample_upsample scan softmax
    sort sparse)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
foreach(source IN LISTS sources)
    string(REGEX MATCHALL "[^/.]+" words ${source})
    list(POP_BACK words)
    list(REMOVE_DUPLICATES words)
    list(JOIN words _ name)
    set(options EVERY_DEVICE)
    if(name STREQUAL rowwise)
        set(options EVERY_ISA)
    elseif(name STREQUAL matmul_engine)
        set(options EVERY_ISA STATIC)
    elseif(name IN_LIST with_vector_loops)
        list(APPEND options EVERY_ISA)
    endif()
    dispatch_add_test(ops_${name} ${options} SOURCES ${source})
endforeach()
target_include_directories(test_ops_matmul_engine PRIVATE ${PROJECT_SOURCE_DIR}/src)
if(DISPATCH_SANITIZE) # Its reference loops would take most of the time, and are not under test.
    target_compile_options(test_ops_attention_kernels PRIVATE -fno-sanitize=all -O2)
endif()
foreach(name convolution convolution_kernels)
    dispatch_add_run(ops_${name}.cuda.without_cudnn test_ops_${name} cuda DISPATCH_CUDNN=0)
endforeach()
