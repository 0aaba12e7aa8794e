cmake_minimum_required(VERSION 3.20...4.0)
project(napari_sna LANGUAGES CXX)

option(SNA_BUILD_PYTHON "Build the _core extension module" ON)
option(SNA_BUILD_TESTS "Build the C++ tests" OFF)
option(SNA_WERROR "Treat compiler warnings as errors" OFF)
set(SNA_SANITIZE "" CACHE STRING "Value of -fsanitize, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${SNA_WERROR})
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # The hot code is in headers, so it would gain nothing.

find_package(Threads REQUIRED)
add_subdirectory(cpp/sna)

if(SNA_BUILD_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(
    _core
    cpp/bindings/affinities.cpp
    cpp/bindings/appearance.cpp
    cpp/bindings/blocks.cpp
    cpp/bindings/color.cpp
    cpp/bindings/correction.cpp
    cpp/bindings/hierarchy.cpp
    cpp/bindings/measurements.cpp
    cpp/bindings/module.cpp
    cpp/bindings/multicut.cpp
    cpp/bindings/pixels.cpp
    cpp/bindings/potts.cpp
    cpp/bindings/segmentation.cpp
    cpp/bindings/tree.cpp
    cpp/bindings/unwrapping.cpp)
  target_link_libraries(_core PRIVATE sna)
  install(TARGETS _core DESTINATION napari_sna)
endif()

if(SNA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
