add_library(
  sna STATIC
  color/classes.cpp
  color/distance.cpp
  color/growing.cpp
  color/kmeans.cpp
  color/maps.cpp
  color/mrf.cpp
  color/prototypes.cpp
  core/buffer.cpp
  core/parallel.cpp
  correction/connect.cpp
  correction/correct.cpp
  correction/divide.cpp
  correction/impose.cpp
  correction/matching.cpp
  correction/replay.cpp
  graph/contract.cpp
  graph/grid.cpp
  hierarchy/tree.cpp
  measurements/convex_hull.cpp
  measurements/outlines.cpp
  measurements/shape.cpp
  multicut/affinities/fragments.cpp
  multicut/affinities/regions.cpp
  multicut/affinities/segment.cpp
  multicut/constraints.cpp
  multicut/lower_bound.cpp
  multicut/multicut.cpp
  multicut/region_graph.cpp
  multicut/solve_lifted.cpp
  multicut/solve_ordinary.cpp
  multicut/tabu.cpp
  potts/lifted.cpp
  segmentation/appearance/basins.cpp
  segmentation/appearance/codebook.cpp
  segmentation/appearance/contours.cpp
  segmentation/appearance/despeckle.cpp
  segmentation/appearance/gradient.cpp
  segmentation/appearance/merging.cpp
  segmentation/appearance/significance.cpp
  segmentation/appearance/superpixels.cpp
  segmentation/edge_model.cpp
  segmentation/minimize.cpp
  segmentation/models/histogram.cpp
  segmentation/models/mean.cpp
  segmentation/models/pooled.cpp
  segmentation/models/region_model.cpp
  segmentation/models/segmenter.cpp
  segmentation/models/superpixels.cpp
  segmentation/segment.cpp
  unwrapping/block.cpp
  unwrapping/bridges.cpp
  unwrapping/components.cpp
  unwrapping/correlated_noise.cpp
  unwrapping/edges.cpp
  unwrapping/filter.cpp
  unwrapping/fourier.cpp
  unwrapping/graph_cuts.cpp
  unwrapping/interferogram.cpp
  unwrapping/maxflow.cpp
  unwrapping/offsets.cpp
  unwrapping/orientation.cpp
  unwrapping/potts/gaps.cpp
  unwrapping/potts/residual.cpp
  unwrapping/potts/seams.cpp
  unwrapping/potts/signal.cpp
  unwrapping/potts/unwrap.cpp
  unwrapping/residues.cpp
  unwrapping/surface.cpp
  unwrapping/unwrap.cpp)
target_include_directories(sna PUBLIC ${PROJECT_SOURCE_DIR}/cpp)
target_link_libraries(sna PUBLIC Threads::Threads)
set_target_properties(sna PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# These options are PUBLIC because most of the engine is in headers.
if(MSVC)
  target_compile_options(sna PUBLIC /W3 /utf-8)
else()
  # -ffp-contract=off gives every vector width the same rounding. The -fno flags allow vectorization.
  target_compile_options(sna PUBLIC -Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno
                                    -fno-trapping-math)
endif()
if(SNA_SANITIZE)
  target_compile_options(sna PUBLIC -fsanitize=${SNA_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_compile_definitions(sna PUBLIC _GLIBCXX_ASSERTIONS) # Bounds checks in spans and vectors.
  target_link_options(sna PUBLIC -fsanitize=${SNA_SANITIZE})
endif()
