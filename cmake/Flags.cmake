# Warnings and sanitizers, for the project's own code.

add_library(dispatch_warnings INTERFACE)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion)
set(c_warnings -Wpedantic -Wmissing-prototypes -Wstrict-prototypes -Wvla)
set(cuda_warnings -Xcompiler=-Wall,-Wextra)
if(DISPATCH_WERROR)
    list(APPEND warnings -Werror $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-error=pass-failed>)
    list(APPEND cuda_warnings --Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(dispatch_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
    "$<$<COMPILE_LANGUAGE:C>:${c_warnings}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_warnings}>")

if(DISPATCH_SANITIZE)
    set(sanitize -fsanitize=${DISPATCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # GCC tests a thread-local address for NULL by the flags of an `add`, which a static link turns
    # into a `lea` that sets none. AddressSanitizer reports a real NULL access all the same.
    list(APPEND sanitize -fno-sanitize=null)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitize}>")
    add_link_options(${sanitize})
    # Checked loops do not vectorise, and Clang would say so of each.
    target_compile_options(dispatch_warnings INTERFACE $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)
endif()

# What the objects of the library and of its CUDA backend have in common.
function(dispatch_configure_objects target)
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_include_directories(${target} PRIVATE include src)
    target_link_libraries(${target} PRIVATE dispatch_warnings)
    set(flags -fno-semantic-interposition -fno-plt -ffunction-sections -fdata-sections
        -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
    list(JOIN flags , joined)
    # With -fexceptions, cleanups run when a C++ exception leaves a hook or a kernel of the host's.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:-fexceptions>"
        "$<$<COMPILE_LANGUAGE:C>:${flags}>" "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${joined}>")
endfunction()

# A library that starts threads and hands out function pointers can never be unloaded.
set(DISPATCH_SHARED_LINK_OPTIONS LINKER:-z,nodelete LINKER:-Bsymbolic-functions LINKER:--gc-sections
    LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
