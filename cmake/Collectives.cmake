# libdispatch::collectives and libdispatch::collectives_static, if there is an MPI. Sets
# DISPATCH_HAS_MPI. The operators are added as an application's are; the core does not know them.

set(DISPATCH_HAS_MPI OFF)
if(DISPATCH_MPI)
    find_package(MPI 3.0 QUIET COMPONENTS C)
endif()
if(NOT DISPATCH_MPI OR NOT MPI_C_FOUND)
    if(DISPATCH_MPI AND NOT DISPATCH_MPI STREQUAL AUTO)
        message(FATAL_ERROR "DISPATCH_MPI is ${DISPATCH_MPI}, but MPI is not found "
                            "(Debian: libopenmpi-dev).")
    endif()
    message(STATUS "libdispatch: without MPI, and so without the collectives")
    foreach(target dispatch dispatch_static)
        target_include_directories(${target} INTERFACE
            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/collectives/absent>)
    endforeach()
    return()
endif()
set(DISPATCH_HAS_MPI ON)

# NCCL is loaded on first use, so a job on the CPU loads no CUDA library.
set(DISPATCH_HAS_NCCL OFF)
if(DISPATCH_HAS_CUDA)
    find_path(DISPATCH_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    find_library(DISPATCH_NCCL_LIBRARY NAMES libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})
    if(DISPATCH_NCCL_INCLUDE_DIR AND DISPATCH_NCCL_LIBRARY)
        set(DISPATCH_HAS_NCCL ON)
    else()
        message(STATUS "libdispatch: without NCCL, and so with collectives for the CPU alone")
    endif()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS collectives/src/*.c)
if(DISPATCH_HAS_NCCL)
    list(FILTER sources EXCLUDE REGEX "nccl/api_absent\\.c$")
    set_source_files_properties(collectives/src/nccl/api.c PROPERTIES
        COMPILE_DEFINITIONS DP_NCCL_LIBRARY="${DISPATCH_NCCL_LIBRARY}")
else()
    list(FILTER sources EXCLUDE REGEX "nccl/api\\.c$")
endif()
add_library(dispatch_collectives_objects OBJECT ${sources})
dispatch_add_ops(dispatch_collectives_objects YAML collectives/ops.yaml NAMESPACE dp_comm
    WITHOUT_NVCC)
dispatch_configure_objects(dispatch_collectives_objects)
target_link_libraries(dispatch_collectives_objects PRIVATE MPI::MPI_C)
if(DISPATCH_HAS_NCCL)
    target_include_directories(dispatch_collectives_objects
        SYSTEM PRIVATE ${DISPATCH_NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
endif()

# A symbolic link lets the build include the generated headers as <libdispatch/...>, as users do.
set(DISPATCH_COLLECTIVES_HEADERS
    ${PROJECT_BINARY_DIR}/dispatch_collectives_objects_dp_comm_operators/include)
set(includes ${PROJECT_SOURCE_DIR}/collectives/include ${PROJECT_BINARY_DIR}/collectives/include)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/collectives/include)
file(CREATE_LINK ${DISPATCH_COLLECTIVES_HEADERS} ${PROJECT_BINARY_DIR}/collectives/include/libdispatch
    SYMBOLIC)
target_include_directories(dispatch_collectives_objects PRIVATE collectives/src ${includes})

add_library(dispatch_collectives SHARED $<TARGET_OBJECTS:dispatch_collectives_objects>)
add_library(dispatch_collectives_static STATIC $<TARGET_OBJECTS:dispatch_collectives_objects>)
set_target_properties(dispatch_collectives PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN)
target_link_options(dispatch_collectives PRIVATE ${DISPATCH_SHARED_LINK_OPTIONS})

foreach(suffix "" _static)
    set(target dispatch_collectives${suffix})
    add_library(libdispatch::collectives${suffix} ALIAS ${target})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME dispatch_collectives EXPORT_NAME collectives${suffix})
    # MPI's libraries are linked by path, so that find_package(libdispatch) need not look for MPI.
    target_link_libraries(${target} PUBLIC dispatch${suffix} PRIVATE ${MPI_C_LIBRARIES} pthread
        ${CMAKE_DL_LIBS})
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${includes}>")
endforeach()
