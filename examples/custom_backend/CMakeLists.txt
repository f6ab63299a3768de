# A device outside the library, as a plugin. With libdispatch installed under PREFIX:
#
#     cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#     DISPATCH_OPS=build/toy.yaml build/mlp --device privateuseone
cmake_minimum_required(VERSION 3.22)
project(custom_backend C)
find_package(libdispatch REQUIRED)
find_package(ZLIB REQUIRED)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

add_library(toy MODULE plugin.c device.c kernels.c fallback.c)
set_target_properties(toy PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(toy PRIVATE libdispatch::dispatch)
configure_file(toy.yaml toy.yaml COPYONLY)

# The ordinary example, which knows nothing of this backend.
file(GLOB mlp_sources ../mlp/*.c)
add_executable(mlp ${mlp_sources})
target_compile_definitions(mlp PRIVATE _GNU_SOURCE)
target_link_libraries(mlp PRIVATE libdispatch::dispatch ZLIB::ZLIB m)
