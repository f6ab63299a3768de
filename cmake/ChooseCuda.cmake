# Sets DISPATCH_HAS_CUDA, as DISPATCH_CUDA says and as the machine allows.

string(TOUPPER "${DISPATCH_CUDA}" wanted)
if(NOT wanted MATCHES "^(AUTO|ON|OFF|TRUE|FALSE|YES|NO|1|0)$")
    message(FATAL_ERROR "DISPATCH_CUDA is '${DISPATCH_CUDA}'; it must be AUTO, ON or OFF")
endif()

set(DISPATCH_HAS_CUDA OFF)
if(wanted)
    dispatch_enable_cuda(DISPATCH_HAS_CUDA)
    if(NOT DISPATCH_HAS_CUDA AND NOT wanted STREQUAL AUTO)
        message(FATAL_ERROR "DISPATCH_CUDA is ON, but no nvcc was found. Set CUDACXX to its path.")
    endif()
endif()
message(STATUS "libdispatch: the CUDA backend is ${DISPATCH_HAS_CUDA}")
