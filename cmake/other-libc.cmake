# A toolchain file for scripts/test-libc: compiles for x86-64 with DISPATCH_LIBC, which is
# glibc-2.28 or musl. Programs name that library's own loader, so they run as they are.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES DISPATCH_LIBC)
get_filename_component(libc_folder ${CMAKE_CURRENT_LIST_DIR}/../build/libc ABSOLUTE)
set(CMAKE_C_COMPILER ${libc_folder}/gcc/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${libc_folder}/gcc/bin/x86_64-conda-linux-gnu-g++)

if(DISPATCH_LIBC STREQUAL musl)
    set(CMAKE_C_FLAGS_INIT -specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs)
    # Those specs leave out the table that the unwinder searches.
    foreach(kind EXE MODULE SHARED)
        set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,--eh-frame-hdr)
    endforeach()
else()
    set(glibc ${libc_folder}/gcc/x86_64-conda-linux-gnu/sysroot/lib64)
    # Unlike a RUNPATH, an RPATH also serves the libraries that the program loads.
    set(CMAKE_EXE_LINKER_FLAGS_INIT
        -Wl,--dynamic-linker=${glibc}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=${glibc})
endif()

# The system's libraries are for the system's libc.
set(CMAKE_FIND_ROOT_PATH ${libc_folder}/${DISPATCH_LIBC}/prefix)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
