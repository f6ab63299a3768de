# Operators outside the tree. With libdispatch installed under PREFIX:
#
#     cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#     ctest --test-dir build && build/time_vector_add
cmake_minimum_required(VERSION 3.22)
project(custom_op C)
find_package(libdispatch REQUIRED)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

# A library for programs that call the operators, and a plugin for those that know nothing of them.
add_library(my_ops SHARED)
add_library(my_plugin MODULE)
foreach(target my_ops my_plugin)
    dispatch_add_ops(${target} YAML my_ops.yaml NAMESPACE my)
    target_sources(${target} PRIVATE vector_add.c distance.c tiled_mm.c)
    if(DISPATCH_OPS_HAVE_CUDA)
        target_sources(${target} PRIVATE vector_add.cu tiled_mm.cu)
    endif()
endforeach()
configure_file(use_tiled_mm.yaml use_tiled_mm.yaml COPYONLY)

add_executable(test_my_ops test_my_ops.c)
add_executable(time_vector_add time_vector_add.c)
target_link_libraries(test_my_ops PRIVATE my_ops m)
target_link_libraries(time_vector_add PRIVATE my_ops)

enable_testing()
add_test(NAME my_ops COMMAND test_my_ops)
