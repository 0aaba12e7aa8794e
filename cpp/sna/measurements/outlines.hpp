// Polygons along the pixel edges of objects.
#pragma once

#include "sna/measurements/runs.hpp"

namespace sna::measurements {

// A pixel corner. Pixel (y, x) spans [x, x + 1] × [y, y + 1].
struct Vertex {
  std::int32_t x, y;
};

struct Ring {
  std::int64_t object, z, is_hole, vertex_count;
};

// The rings' vertices are concatenated. A ring does not repeat its first vertex.
struct Outlines {
  std::vector<Ring> rings;
  std::vector<Vertex> vertices;
};

// Returns an exterior ring, followed by its holes, for each 4-connected component of each slice of
// each object. No ring touches itself, so the polygons are valid OGC simple features. The signed
// area in (x, y) is positive for an exterior ring and negative for a hole.
Outlines trace_outlines(Context& context, Objects objects);

}  // namespace sna::measurements
