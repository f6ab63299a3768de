# The compiler's options for kernels, and dispatch_optimize_kernels(), which gives them to a
# target's written kernels. The host's other files keep its own options.
include_guard(DIRECTORY)

# Lets loops vectorise without giving up NaN or infinity, keeps results the same in every
# instruction set, and makes integers wrap.
set(DISPATCH_LOOP_OPTIONS
    -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off -fwrapv -fno-strict-aliasing
    CACHE INTERNAL "")

# Sets `result` to whether `source` includes a header for kernels, itself or through headers that
# are beside the including file or in `folders`.
function(dispatch_holds_kernels result source folders)
    set(${result} FALSE PARENT_SCOPE)
    set(pending "${source}")
    set(seen "${source}")
    while(pending)
        list(POP_FRONT pending file)
        cmake_path(GET file PARENT_PATH beside)
        file(STRINGS "${file}" lines REGEX "^[ \t]*#[ \t]*include" ENCODING UTF-8)
        string(REGEX MATCHALL "include[ \t]*[<\"][^>\";]+" headers "${lines}")
        list(TRANSFORM headers REPLACE "^include[ \t]*[<\"]" "")
        foreach(header IN LISTS headers)
            if(header MATCHES "^libdispatch/kernel[./]|(_|^libdispatch/)ops_(kernels|override)\\.h$")
                set(${result} TRUE PARENT_SCOPE)
                return()
            elseif(header MATCHES "^libdispatch/")
                continue()
            endif()
            foreach(folder IN LISTS beside folders)
                cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY "${folder}" NORMALIZE
                    OUTPUT_VARIABLE path)
                if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}" AND NOT path IN_LIST seen)
                    list(APPEND pending "${path}")
                    list(APPEND seen "${path}")
                endif()
            endforeach()
        endforeach()
    endwhile()
endfunction()

# Sets `result` to the options of a kernel in `language`. A level that the host states for the
# target or for all builds stands, and so do Debug and MinSizeRel.
function(dispatch_kernel_options result target language)
    get_target_property(folder ${target} SOURCE_DIR)
    get_directory_property(flags DIRECTORY "${folder}" DEFINITION CMAKE_${language}_FLAGS)
    get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
    get_property(more_flags TARGET ${target} PROPERTY COMPILE_FLAGS)
    string(REGEX MATCHALL "[ ;:=,]-O[0-9a-z]*" levels " ${flags};${options};${more_flags}")
    set(prefix "")
    if(language STREQUAL "CUDA")
        set(prefix -Xcompiler=) # nvcc optimises device code unless it is told not to
    endif()
    list(TRANSFORM DISPATCH_LOOP_OPTIONS PREPEND "${prefix}" OUTPUT_VARIABLE options)
    if(NOT levels)
        list(APPEND options "$<$<OR:$<CONFIG:>,$<CONFIG:RelWithDebInfo>>:${prefix}-O3>")
    elseif(levels MATCHES "-O2$")
        # GCC's -O2 vectorises only loops whose length it knows, unless it is asked by name.
        list(APPEND options "$<$<NOT:$<CONFIG:Debug,MinSizeRel>>:${prefix}-ftree-vectorize>")
    endif()
    set(${result} "${options}" PARENT_SCOPE)
endfunction()

function(dispatch_set_kernel_options target)
    get_target_property(folder ${target} SOURCE_DIR)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    get_property(generated TARGET ${target} PROPERTY DISPATCH_GENERATED_SOURCES)
    get_property(folders TARGET ${target} PROPERTY INCLUDE_DIRECTORIES)
    # A file or a folder in a generator expression counts, whatever its condition.
    foreach(paths sources folders)
        string(REGEX REPLACE "\\$<|>:?|BUILD_INTERFACE:" ";" ${paths} "${${paths}}")
    endforeach()
    list(REMOVE_ITEM sources "" ${generated})
    list(REMOVE_ITEM folders "")
    list(FILTER sources INCLUDE REGEX "\\.(c|cc|cpp|cxx|C|cu)$")
    foreach(source IN LISTS sources)
        cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}" NORMALIZE)
        if(NOT EXISTS "${source}")
            continue()
        endif()
        dispatch_holds_kernels(holds_kernels "${source}" "${folders}")
        if(NOT holds_kernels)
            continue()
        endif()
        # CMake knows the language of a file from target_sources only once it has some property.
        set_property(SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY DISPATCH_KERNELS TRUE)
        get_source_file_property(language "${source}" TARGET_DIRECTORY ${target} LANGUAGE)
        dispatch_kernel_options(options ${target} ${language})
        # The file's own options come last, and so win.
        get_property(own SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
        get_property(flags SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY COMPILE_FLAGS)
        if(flags MATCHES "(^| )-O")
            list(FILTER options EXCLUDE REGEX "-O3>$")
        endif()
        set_property(SOURCE "${source}" TARGET_DIRECTORY ${target}
            PROPERTY COMPILE_OPTIONS ${options} ${own})
    endforeach()
endfunction()

# dispatch_optimize_kernels(<target>)
#
# Compiles each of the target's files that includes a header for kernels as generated kernels are
# compiled. dispatch_add_ops calls it. It waits until every folder has added its sources.
function(dispatch_optimize_kernels target)
    get_property(is_due TARGET ${target} PROPERTY DISPATCH_OPTIMIZES_KERNELS)
    if(NOT is_due)
        set_property(TARGET ${target} PROPERTY DISPATCH_OPTIMIZES_KERNELS TRUE)
        cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
            CALL dispatch_set_kernel_options ${target})")
    endif()
endfunction()
