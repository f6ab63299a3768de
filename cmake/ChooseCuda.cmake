# Sets DISPATCH_HAS_CUDA, as DISPATCH_CUDA says and as the machine allows.

# Sets `obstacle` to why the backend cannot be built, or to nothing.
function(dispatch_examine_nvcc obstacle)
    set(oldest 12.0) # the first with cuBLAS's 64-bit interface
    if(CMAKE_CUDA_COMPILER)
        set(nvcc ${CMAKE_CUDA_COMPILER})
    else()
        # An earlier failure would be remembered, and CUDACXX never read again.
        unset(CMAKE_CUDA_COMPILER CACHE)
        if(NOT DEFINED ENV{CUDACXX})
            find_program(found nvcc PATHS /usr/local/cuda/bin NO_CACHE)
            if(NOT found)
                set(${obstacle} "no nvcc was found" PARENT_SCOPE)
                return()
            endif()
            # check_language tries out a compiler that is named here, but trusts one in the cache.
            set(ENV{CUDACXX} "\"${found}\"")
        endif()
        separate_arguments(nvcc UNIX_COMMAND "$ENV{CUDACXX}")
    endif()

    execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
    set(${obstacle} "" PARENT_SCOPE)
    if(NOT banner MATCHES "release ([0-9.]+)")
        set(${obstacle} "${nvcc} is not nvcc" PARENT_SCOPE)
    elseif(CMAKE_MATCH_1 VERSION_LESS oldest)
        set(${obstacle} "${nvcc} is of CUDA ${CMAKE_MATCH_1}, and the backend needs ${oldest} or later"
            PARENT_SCOPE)
    endif()
endfunction()

string(TOUPPER "${DISPATCH_CUDA}" wanted)
if(NOT wanted MATCHES "^(AUTO|ON|OFF|TRUE|FALSE|YES|NO|1|0)$")
    message(FATAL_ERROR "DISPATCH_CUDA is '${DISPATCH_CUDA}'; it must be AUTO, ON or OFF")
endif()

set(DISPATCH_HAS_CUDA OFF)
set(obstacle "DISPATCH_CUDA is ${DISPATCH_CUDA}")
if(wanted)
    dispatch_examine_nvcc(obstacle)
    if(NOT obstacle)
        dispatch_enable_cuda(DISPATCH_HAS_CUDA)
        set(obstacle "nvcc cannot compile a program here; CUDAHOSTCXX chooses its host compiler")
    endif()
endif()

if(DISPATCH_HAS_CUDA)
    message(STATUS "libdispatch: with the CUDA backend")
elseif(wanted AND NOT wanted STREQUAL AUTO)
    message(FATAL_ERROR "DISPATCH_CUDA is ON, but ${obstacle}. CUDACXX names the nvcc to use.")
else()
    message(STATUS "libdispatch: for the CPU only, since ${obstacle}")
endif()
