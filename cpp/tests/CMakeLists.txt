# C++ tests of the `sna` library. SNA_BUILD_TESTS enables this directory.
find_package(doctest REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest sna)
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS) # Compiles faster.

# graph/test_grid.cpp tests sna/graph/grid.hpp, and is the executable and CTest test `test_grid`.
foreach(
  source
  core/test_parallel.cpp
  graph/test_aggregate.cpp
  graph/test_components.cpp
  graph/test_contract.cpp
  graph/test_edge_list.cpp
  graph/test_grid.cpp
  graph/test_queue.cpp
  unwrapping/test_fourier.cpp
  unwrapping/test_maxflow.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
