# A toolchain file: compiles for AArch64 with Debian's cross GCC, and runs tests under qemu-user.
# DISPATCH_SYSROOT holds the target's libraries, as scripts/test-aarch64 unpacks them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES DISPATCH_SYSROOT)
if(NOT IS_DIRECTORY "${DISPATCH_SYSROOT}")
    message(FATAL_ERROR "DISPATCH_SYSROOT is '${DISPATCH_SYSROOT}', which is not a folder. It must "
                        "hold AArch64's libraries; scripts/test-aarch64 makes one.")
endif()
set(CMAKE_SYSROOT ${DISPATCH_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# Not qemu's default processor, whose pointer authentication and SVE are slow to emulate. These
# are variables so that a test can start another program in the same way.
set(CMAKE_CROSSCOMPILING_EMULATOR env QEMU_CPU=neoverse-n1 QEMU_LD_PREFIX=${DISPATCH_SYSROOT}
    DISPATCH_TEST_EMULATOR=qemu-aarch64 qemu-aarch64)
