# libdispatch::dispatch and libdispatch::dispatch_static, which share all but one of their objects.

find_package(Threads REQUIRED)
set(dispatch_dependencies m pthread ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/(cuda/|yaml/|program/|io/(json|safetensors/)|base/load_|cpu/matmul/cblas)")
add_library(dispatch_objects OBJECT ${sources})
dispatch_configure_objects(dispatch_objects)
# A host that builds this as a part of itself may have no build type.
target_compile_options(dispatch_objects PRIVATE ${DISPATCH_LOOP_OPTIONS} $<$<CONFIG:>:-O2>)
# These do the work of libm, which fuses multiplications and additions too.
set_source_files_properties(src/cpu/softmax/softmax.c src/cpu/softmax/cross_entropy.c
    src/cpu/attention/loops.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

find_path(DISPATCH_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
    HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} PATHS /usr/local/cuda/include)
if(DISPATCH_NVTX_INCLUDE_DIR)
    set_source_files_properties(src/profile/nvtx.c PROPERTIES
        COMPILE_DEFINITIONS DP_HAS_NVTX COMPILE_OPTIONS "-idirafter;${DISPATCH_NVTX_INCLUDE_DIR}")
endif()

if(DISPATCH_CBLAS)
    find_library(DISPATCH_CBLAS_LIBRARY NAMES openblas mkl_rt blis cblas blas)
    find_path(DISPATCH_CBLAS_INCLUDE_DIR NAMES cblas.h mkl_cblas.h PATH_SUFFIXES openblas blis mkl)
    if(NOT DISPATCH_CBLAS_INCLUDE_DIR OR NOT DISPATCH_CBLAS_LIBRARY)
        message(FATAL_ERROR "DISPATCH_CBLAS is ${DISPATCH_CBLAS}, but no CBLAS is found: install one, "
                            "or set DISPATCH_CBLAS_INCLUDE_DIR and DISPATCH_CBLAS_LIBRARY.")
    endif()
    set(header cblas.h)
    if(EXISTS ${DISPATCH_CBLAS_INCLUDE_DIR}/mkl_cblas.h)
        set(header mkl_cblas.h)
    endif()
    get_filename_component(name ${DISPATCH_CBLAS_LIBRARY} NAME)
    target_sources(dispatch_objects PRIVATE src/cpu/matmul/cblas.c)
    set_source_files_properties(src/cpu/matmul/cblas.c src/cpu/matmul/mm.c PROPERTIES
        COMPILE_DEFINITIONS "DP_CBLAS_HEADER=<${header}>;DP_CBLAS_NAME=\"${name}\""
        COMPILE_OPTIONS "-isystem;${DISPATCH_CBLAS_INCLUDE_DIR}")
    list(PREPEND dispatch_dependencies ${DISPATCH_CBLAS_LIBRARY})
endif()

# A folder of sources that needs a library, under the option DISPATCH_<name>. Without the library,
# or without another part that it NEEDS, the folder's absent.c stands in. Sets DISPATCH_HAS_<name>.
function(dispatch_optional_part name)
    cmake_parse_arguments(PARSE_ARGV 1 part "" "FOLDER;HEADER;LIBRARY;PACKAGE;NEEDS;GIVES" "")
    set(option DISPATCH_${name})
    find_path(${option}_INCLUDE_DIR ${part_HEADER})
    find_library(${option}_LIBRARY ${part_LIBRARY})
    set(lacking "")
    if(NOT ${option}_INCLUDE_DIR OR NOT ${option}_LIBRARY)
        set(lacking "lib${part_LIBRARY} is not found (Debian: ${part_PACKAGE})")
    elseif(part_NEEDS AND NOT DISPATCH_HAS_${part_NEEDS})
        set(lacking "it needs DISPATCH_${part_NEEDS}")
    endif()
    set(DISPATCH_HAS_${name} OFF PARENT_SCOPE)
    if(${option} AND NOT lacking)
        set(DISPATCH_HAS_${name} ON PARENT_SCOPE)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part_FOLDER}/*.c)
        list(FILTER sources EXCLUDE REGEX "/absent\\.c$")
        target_sources(dispatch_objects PRIVATE ${sources})
        target_include_directories(dispatch_objects SYSTEM PRIVATE ${${option}_INCLUDE_DIR})
        set(dispatch_dependencies ${${option}_LIBRARY} ${dispatch_dependencies} PARENT_SCOPE)
    elseif(${option} AND NOT ${option} STREQUAL AUTO)
        message(FATAL_ERROR "${option} is ${${option}}, but ${lacking}.")
    else()
        message(STATUS "libdispatch: without lib${part_LIBRARY}, and so without ${part_GIVES}")
        target_sources(dispatch_objects PRIVATE ${part_FOLDER}/absent.c)
    endif()
endfunction()

dispatch_optional_part(YAML FOLDER src/yaml HEADER yaml.h LIBRARY yaml PACKAGE libyaml-dev
    GIVES "dp_load_ops and DISPATCH_OPS")
dispatch_optional_part(JSON FOLDER src/io/safetensors HEADER jansson.h LIBRARY jansson
    PACKAGE libjansson-dev GIVES "safetensors and exported programs")
dispatch_optional_part(ZIP FOLDER src/program HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev NEEDS JSON
    GIVES "exported programs")
if(DISPATCH_HAS_JSON)
    target_sources(dispatch_objects PRIVATE src/io/json.c)
endif()

dispatch_use_generated(dispatch_objects dispatch_operators ${DISPATCH_GENERATED_DIR})
add_library(dispatch_generated_objects OBJECT)
dispatch_configure_objects(dispatch_generated_objects)
dispatch_use_generated(dispatch_generated_objects ${generating_step} ${DISPATCH_GENERATED_DIR}
    ${generated_HOST})
target_compile_options(dispatch_objects PRIVATE ${written_options})

set(objects $<TARGET_OBJECTS:dispatch_objects> $<TARGET_OBJECTS:dispatch_generated_objects>)
foreach(kind shared static)
    add_library(dispatch_load_${kind} OBJECT src/base/load_${kind}.c)
    dispatch_configure_objects(dispatch_load_${kind})
    if(NOT DISPATCH_HAS_CUDA)
        target_compile_definitions(dispatch_load_${kind} PRIVATE DP_WITHOUT_CUDA)
    endif()
endforeach()
add_library(dispatch SHARED ${objects} $<TARGET_OBJECTS:dispatch_load_shared>)
add_library(dispatch_static STATIC ${objects} $<TARGET_OBJECTS:dispatch_load_static>)
set_target_properties(dispatch PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(dispatch_static PROPERTIES OUTPUT_NAME dispatch)
target_link_options(dispatch PRIVATE ${DISPATCH_SHARED_LINK_OPTIONS})
if(chosen_operators)
    # The kernels of the other operators are in the archive, and call what is not.
    target_link_options(dispatch_static INTERFACE LINKER:--gc-sections)
endif()

foreach(target dispatch dispatch_static)
    add_library(libdispatch::${target} ALIAS ${target})
    target_link_libraries(${target} PRIVATE ${dispatch_dependencies})
    target_compile_features(${target} INTERFACE c_std_11)
    target_include_directories(${target} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${DISPATCH_GENERATED_DIR}/include>"
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
