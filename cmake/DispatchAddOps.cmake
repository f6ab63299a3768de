# dispatch_add_ops(), and the steps that it shares with the built-in operators.
include_guard(DIRECTORY)
include(CheckLanguage)
include(${CMAKE_CURRENT_LIST_DIR}/DispatchKernelFlags.cmake)

# Enables CUDA if there is a compiler for it, and sets `found`.
macro(dispatch_enable_cuda found)
    if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
        find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
    endif()
    check_language(CUDA)
    set(${found} OFF)
    if(CMAKE_CUDA_COMPILER)
        if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
            # Code for Hopper, and PTX that the driver compiles: Turing's for the GPUs before
            # Hopper, and Hopper's, which is made on the way to its code, for those after it.
            set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90 CACHE STRING "The GPUs to compile for")
        endif()
        enable_language(CUDA)
        set(${found} ON)
    endif()
endmacro()

function(dispatch_python_has_yaml result candidate)
    execute_process(COMMAND ${candidate} -c "import sys, yaml; assert sys.version_info >= (3, 10)"
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
        set(${result} FALSE PARENT_SCOPE)
    else()
        set(${result} TRUE PARENT_SCOPE)
    endif()
endfunction()

# Sets DISPATCH_PYTHON. The first python3 on the path may be one that lacks the system's PyYAML.
function(dispatch_find_python)
    if(DISPATCH_PYTHON)
        return()
    endif()
    string(REPLACE : ";" folders "$ENV{PATH}:/usr/bin")
    foreach(folder IN LISTS folders)
        dispatch_python_has_yaml(is_usable ${folder}/python3)
        if(is_usable)
            # Past any wrapper script, which can take longer to start than the generator to run.
            execute_process(COMMAND ${folder}/python3 -c "import sys; print(sys.executable, end='')"
                OUTPUT_VARIABLE python)
            set(DISPATCH_PYTHON ${python} CACHE FILEPATH "The Python that runs dispatch-gen" FORCE)
            return()
        endif()
    endforeach()
    message(FATAL_ERROR "dispatch-gen needs Python 3.10 or later with PyYAML (Debian: "
                        "python3-yaml). Install them, or set DISPATCH_PYTHON.")
endfunction()

# Adds the target `step`, which runs the generator. Sets <prefix>_HOST and <prefix>_CUDA to the
# sources that it writes. OBJECTS are object libraries, which a selective build reads.
function(dispatch_generate step prefix)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "YAML;OUTPUT" "ARGUMENTS;OBJECTS")
    dispatch_find_python()
    get_property(root GLOBAL PROPERTY DISPATCH_GENERATOR_ROOT)
    file(GLOB_RECURSE generator ${root}/codegen/*.py)
    set(inputs ${arg_YAML} ${root}/ops.yaml ${generator})
    set(command ${DISPATCH_PYTHON} ${root}/codegen/dispatch-gen ${arg_YAML} ${arg_ARGUMENTS})
    if(DISPATCH_UNITY)
        list(APPEND command --unity ${DISPATCH_UNITY})
    endif()

    # The build system has to know the names of the files before they are written.
    execute_process(COMMAND ${command} --list
        OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "dispatch-gen could not read ${arg_YAML}")
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
    string(REPLACE "\n" ";" files "${files}")
    set(host ${files})
    set(cuda ${files})
    list(FILTER host EXCLUDE REGEX "^cuda/|\\.h$")
    list(FILTER cuda INCLUDE REGEX "^cuda/")
    foreach(paths files host cuda)
        list(TRANSFORM ${paths} PREPEND ${arg_OUTPUT}/)
    endforeach()

    if(arg_OBJECTS)
        list(TRANSFORM arg_OBJECTS REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
        set(command ${CMAKE_COMMAND} -E env OBJDUMP=${CMAKE_OBJDUMP} ${command} --objects ${objects})
        list(APPEND inputs ${arg_OBJECTS} ${objects})
    endif()
    add_custom_command(OUTPUT ${arg_OUTPUT}/stamp BYPRODUCTS ${files}
        COMMAND ${command} --output ${arg_OUTPUT}
        COMMAND ${CMAKE_COMMAND} -E touch ${arg_OUTPUT}/stamp
        DEPENDS ${inputs} COMMENT "Generating operators from ${arg_YAML}" VERBATIM
        COMMAND_EXPAND_LISTS)
    add_custom_target(${step} DEPENDS ${arg_OUTPUT}/stamp)
    set(${prefix}_HOST ${host} PARENT_SCOPE)
    set(${prefix}_CUDA ${cuda} PARENT_SCOPE)
endfunction()

# Compiles the generated sources that follow `folder` as part of `target`.
function(dispatch_use_generated target step folder)
    add_dependencies(${target} ${step})
    target_sources(${target} PRIVATE ${ARGN})
    set_property(TARGET ${target} APPEND PROPERTY DISPATCH_GENERATED_SOURCES ${ARGN})
    target_include_directories(${target} PRIVATE ${folder}/private
        PUBLIC $<BUILD_INTERFACE:${folder}/include>)
    # So that scopes and guards end when a C++ exception passes through a kernel, written or not.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:C>:-fexceptions>)
    # A host's build may have no type, and a kernel that is not optimised is many times slower.
    set(options ${DISPATCH_LOOP_OPTIONS} $<$<CONFIG:>:-O3>)
    foreach(source IN LISTS ARGN)
        if(source MATCHES "\\.cu$")
            target_compile_features(${target} PRIVATE cuda_std_17)
            set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                PROPERTIES COMPILE_OPTIONS $<$<CONFIG:>:-Xcompiler=-O3>)
        else()
            set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                PROPERTIES COMPILE_OPTIONS "${options}")
        endif()
    endforeach()
endfunction()

# A language lasts only as long as the function or the folder that enabled it.
function(dispatch_require_language target language)
    get_target_property(folder ${target} SOURCE_DIR)
    get_directory_property(is_enabled DIRECTORY ${folder}
        DEFINITION CMAKE_${language}_COMPILER_LOADED)
    if(NOT is_enabled)
        message(FATAL_ERROR "dispatch_add_ops: ${target} needs ${language}, which cannot be "
            "enabled from a function or another folder. Call enable_language(${language}) in "
            "${folder}/CMakeLists.txt${ARGN}")
    endif()
endfunction()

# Runs at the end of the caller's directory, when it is known whether the target links statically.
function(dispatch_link_ops target with_cuda)
    dispatch_require_language(${target} C)
    get_target_property(type ${target} TYPE)
    get_target_property(linked ${target} LINK_LIBRARIES)
    set(suffix "")
    if(linked MATCHES "libdispatch::(dispatch|cuda)_static")
        set(suffix _static)
    endif()
    set(libraries libdispatch::dispatch${suffix} m)
    if(with_cuda)
        dispatch_require_language(${target} CUDA ", or give CPU_ONLY")
        list(APPEND libraries libdispatch::cuda${suffix})
    endif()
    if(with_cuda AND type STREQUAL "STATIC_LIBRARY")
        # What links the archive may be in a folder that knows nothing of CUDA.
        find_package(CUDAToolkit REQUIRED QUIET)
        list(APPEND libraries CUDA::cudart_static stdc++)
    endif()
    # As properties, since target_link_libraries would dictate how the caller may call it.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
endfunction()

function(dispatch_add_ops_to target yaml namespace with_cuda without_nvcc)
    get_target_property(type ${target} TYPE)
    get_property(namespaces TARGET ${target} PROPERTY DISPATCH_NAMESPACES)
    if(type MATCHES "INTERFACE_LIBRARY|UTILITY")
        message(FATAL_ERROR "dispatch_add_ops: ${target} compiles nothing, so holds no operators")
    elseif(namespace IN_LIST namespaces)
        message(FATAL_ERROR "dispatch_add_ops: ${target} has the namespace ${namespace} already; "
                            "join the two files, or give each a namespace")
    elseif(namespaces AND type STREQUAL "MODULE_LIBRARY")
        message(FATAL_ERROR "dispatch_add_ops: ${target} is a plugin, which holds one YAML file")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY DISPATCH_NAMESPACES ${namespace})

    set(arguments --namespace ${namespace})
    if(with_cuda)
        list(APPEND arguments --cuda linked)
        target_include_directories(${target} SYSTEM PRIVATE
            ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
        target_compile_features(${target} PRIVATE cuda_std_17)
        # A target that was made before CUDA was enabled has not taken the default.
        get_property(has_architectures TARGET ${target} PROPERTY CUDA_ARCHITECTURES SET)
        if(NOT has_architectures)
            set_property(TARGET ${target} PROPERTY CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})
        endif()
    elseif(without_nvcc)
        list(APPEND arguments --cuda written)
    endif()
    if(type STREQUAL "MODULE_LIBRARY")
        list(APPEND arguments --plugin)
    endif()
    get_filename_component(yaml ${yaml} ABSOLUTE)
    set(step ${target}_${namespace}_operators)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${step})
    dispatch_generate(${step} generated YAML ${yaml} OUTPUT ${folder} ARGUMENTS ${arguments})
    dispatch_use_generated(${target} ${step} ${folder} ${generated_HOST} ${generated_CUDA})
    dispatch_optimize_kernels(${target})
    cmake_language(EVAL CODE "cmake_language(DEFER CALL dispatch_link_ops ${target} ${with_cuda})")
endfunction()

# dispatch_add_ops(<target> YAML <file> NAMESPACE <name> [CPU_ONLY | WITHOUT_NVCC])
#
# Adds the operators of a YAML file to an executable, a library or a plugin (a MODULE library), and
# links libdispatch. Sets DISPATCH_OPS_HAVE_CUDA to whether their CUDA kernels are built. It is a
# macro because a language cannot be enabled from within a function.
macro(dispatch_add_ops target)
    cmake_parse_arguments(_dispatch "CPU_ONLY;WITHOUT_NVCC" "YAML;NAMESPACE" "" ${ARGN})
    if(NOT TARGET ${target} OR NOT DEFINED _dispatch_YAML OR NOT DEFINED _dispatch_NAMESPACE
       OR DEFINED _dispatch_UNPARSED_ARGUMENTS OR (_dispatch_CPU_ONLY AND _dispatch_WITHOUT_NVCC))
        message(FATAL_ERROR "usage: dispatch_add_ops(<target> YAML <file> NAMESPACE <name> "
                            "[CPU_ONLY | WITHOUT_NVCC])")
    endif()
    if(NOT CMAKE_C_COMPILER_LOADED)
        enable_language(C)
    endif()
    set(DISPATCH_OPS_HAVE_CUDA OFF)
    if(TARGET libdispatch::cuda AND NOT _dispatch_CPU_ONLY AND NOT _dispatch_WITHOUT_NVCC)
        dispatch_enable_cuda(DISPATCH_OPS_HAVE_CUDA)
    endif()
    dispatch_add_ops_to(${target} ${_dispatch_YAML} ${_dispatch_NAMESPACE}
        ${DISPATCH_OPS_HAVE_CUDA} ${_dispatch_WITHOUT_NVCC})
endmacro()
