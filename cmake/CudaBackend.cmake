# libdispatch::cuda, which the shared library opens on first use, and libdispatch::cuda_static.

find_package(CUDAToolkit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cuda/*.c src/cuda/*.cu)
list(FILTER sources EXCLUDE REGEX /cudnn/[^/]*$)
set(tensor_core_sources src/cuda/attention/forward.cu src/cuda/attention/backward.cu)
list(FILTER sources EXCLUDE REGEX "/attention/(forward|backward)\\.cu$")
add_library(dispatch_cuda_objects OBJECT ${sources})
add_library(dispatch_cuda_tensor_core_objects OBJECT ${tensor_core_sources})
add_library(dispatch_cuda_generated_objects OBJECT)
dispatch_use_generated(dispatch_cuda_objects dispatch_operators ${DISPATCH_GENERATED_DIR})
dispatch_use_generated(dispatch_cuda_tensor_core_objects dispatch_operators ${DISPATCH_GENERATED_DIR})
dispatch_use_generated(dispatch_cuda_generated_objects ${generating_step} ${DISPATCH_GENERATED_DIR}
    ${generated_CUDA})
set(objects "")
foreach(target dispatch_cuda_objects dispatch_cuda_tensor_core_objects dispatch_cuda_generated_objects)
    dispatch_configure_objects(${target})
    target_compile_features(${target} PRIVATE cuda_std_17)
    target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    # Machine code shrinks to a third, and the driver unpacks only the files that a program uses.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
    list(APPEND objects $<TARGET_OBJECTS:${target}>)
endforeach()
target_compile_options(dispatch_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:C>:${written_options}>")

# These kernels need sm_80 or later, and Hopper's own instructions need the target 90a. One PTX, for
# sm_80, serves whichever later GPUs the list leaves to PTX.
set(listed ${CMAKE_CUDA_ARCHITECTURES})
list(TRANSFORM listed REPLACE "^native$" "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
list(TRANSFORM listed REPLACE "^all(-major)?$" "80;90")
set(architectures "")
foreach(architecture ${listed})
    string(REGEX MATCH "^[0-9]*" number "${architecture}")
    if(NOT architecture MATCHES "-real$" OR NOT number GREATER_EQUAL 80)
        list(APPEND architectures 80-virtual)
    endif()
    if(NOT architecture MATCHES "-virtual$" AND number GREATER_EQUAL 80)
        string(REGEX REPLACE "^90$" 90a number ${number})
        list(APPEND architectures ${number}-real)
    endif()
endforeach()
list(REMOVE_DUPLICATES architectures)
set_property(TARGET dispatch_cuda_tensor_core_objects PROPERTY CUDA_ARCHITECTURES ${architectures})

set(places ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI)
find_path(DISPATCH_CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${places} PATH_SUFFIXES include)
find_library(DISPATCH_CUPTI_LIBRARY NAMES libcupti.so.${CUDAToolkit_VERSION_MAJOR}
    HINTS ${places} PATH_SUFFIXES lib64)
if(DISPATCH_CUPTI_INCLUDE_DIR AND DISPATCH_CUPTI_LIBRARY)
    target_include_directories(dispatch_cuda_objects SYSTEM PRIVATE ${DISPATCH_CUPTI_INCLUDE_DIR})
    set_property(SOURCE src/cuda/runtime/cupti.c
        PROPERTY COMPILE_DEFINITIONS DP_CUPTI_LIBRARY="${DISPATCH_CUPTI_LIBRARY}")
else()
    message(STATUS "libdispatch: without CUPTI, and so without rows for kernels in a profile")
endif()

find_path(DISPATCH_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${places} PATH_SUFFIXES include)
find_library(DISPATCH_CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${places} PATH_SUFFIXES lib64)
set(cudnn src/cuda/convolution/cudnn)
if(DISPATCH_CUDNN_INCLUDE_DIR AND DISPATCH_CUDNN_LIBRARY)
    target_sources(dispatch_cuda_objects PRIVATE ${cudnn}/api.c ${cudnn}/execute.c ${cudnn}/plan.c)
    target_include_directories(dispatch_cuda_objects SYSTEM PRIVATE ${DISPATCH_CUDNN_INCLUDE_DIR})
    set_property(SOURCE ${cudnn}/api.c
        PROPERTY COMPILE_DEFINITIONS DP_CUDNN_LIBRARY="${DISPATCH_CUDNN_LIBRARY}")
else()
    message(STATUS "libdispatch: without cuDNN 9, and so with slower convolutions on CUDA")
    target_sources(dispatch_cuda_objects PRIVATE ${cudnn}/absent.c)
endif()

set_property(SOURCE src/cuda/sparse/cusparse.c
    PROPERTY COMPILE_DEFINITIONS DP_CUSPARSE_LIBRARY="${CUDA_cusparse_LIBRARY}")

set(libraries CUDA::cudart_static CUDA::cublas CUDA::cublasLt)
add_library(dispatch_cuda SHARED ${objects})
target_link_libraries(dispatch_cuda PUBLIC dispatch PRIVATE ${libraries})
target_link_options(dispatch_cuda PRIVATE ${DISPATCH_SHARED_LINK_OPTIONS})
set_target_properties(dispatch_cuda PROPERTIES
    EXPORT_NAME cuda LINKER_LANGUAGE CUDA INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
add_library(libdispatch::cuda ALIAS dispatch_cuda)

add_library(dispatch_cuda_static STATIC ${objects})
target_link_libraries(dispatch_cuda_static
    PUBLIC dispatch_static PRIVATE ${libraries} stdc++)
# The library's reference to the backend is weak, and so takes nothing out of an archive.
target_link_options(dispatch_cuda_static INTERFACE LINKER:-u,dp_cuda_register)
set_target_properties(dispatch_cuda_static PROPERTIES
    EXPORT_NAME cuda_static OUTPUT_NAME dispatch_cuda)
add_library(libdispatch::cuda_static ALIAS dispatch_cuda_static)
