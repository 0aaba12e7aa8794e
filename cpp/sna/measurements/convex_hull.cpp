#include "sna/measurements/convex_hull.hpp"

#include <limits>
#include <utility>

namespace sna::measurements {
namespace {

// (z, y, x) in half pixels, so that pixel centers are even and the midpoints of sides are integers.
using Point = std::array<std::int64_t, 3>;

Point subtract(Point a, Point b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }

// Returns the normal of the triangle (a, b, c), whose length is twice its area.
Point compute_normal(Point a, Point b, Point c) {
  const Point u = subtract(b, a), v = subtract(c, a);
  return {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
}

// `divisor` must be positive.
std::int64_t divide_floor(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0);
}

// Returns the vertices of the hull of points in one slice, by Andrew's monotone chain. `points`
// must be sorted. Edges along which y increases bound x from below.
std::vector<Point> find_planar_hull(std::span<const Point> points) {
  std::vector<Point> hull;
  const auto append = [&](Point point, std::size_t fixed_count) {
    while (hull.size() > fixed_count &&
           compute_normal(hull.end()[-2], hull.back(), point)[0] <= 0) {
      hull.pop_back();
    }
    hull.push_back(point);
  };
  for (const Point& point : points) append(point, 1);
  const std::size_t first_chain_size = hull.size();
  for (std::size_t i = points.size() - 1; i-- > 0;) append(points[i], first_chain_size);
  if (hull.size() > 1) hull.pop_back();
  return hull;
}

// Returns points whose hull is the object's: the side midpoints of each slice's extreme pixels.
std::vector<Point> list_hull_candidates(Runs runs, bool is_planar) {
  std::vector<Point> candidates, centers;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run run = runs[i];
    centers.push_back({2 * run.z, 2 * run.y, 2 * run.begin});
    if (run.end - run.begin > 1) centers.push_back({2 * run.z, 2 * run.y, 2 * (run.end - 1)});
    if (i + 1 < runs.size() && runs[i + 1].z == run.z) continue;
    for (const Point& center : find_planar_hull(centers)) {
      for (int axis = is_planar; axis < 3; ++axis) {
        for (const int step : {-1, 1}) candidates.emplace_back(center)[axis] += step;
      }
    }
    centers.clear();
  }
  std::ranges::sort(candidates);
  return candidates;
}

std::int64_t count_pixels_in_polygon(std::span<const Point> hull) {
  // A row has floor(right) + floor(-left) + 1 pixels. Each edge covers a half-open range of rows,
  // which is complete because the first and the last vertex along y lie between rows.
  std::int64_t count = 0;
  for (std::size_t i = 0; i < hull.size(); ++i) {
    Point a = hull[i], b = hull[(i + 1) % hull.size()];
    const bool is_left = a[1] < b[1];
    if (!is_left) std::swap(a, b);
    const std::int64_t height = b[1] - a[1];
    for (std::int64_t y = a[1] + (a[1] & 1); y < b[1]; y += 2) {
      const std::int64_t x = a[2] * height + (y - a[1]) * (b[2] - a[2]);
      count += divide_floor(is_left ? -x : x, 2 * height) + is_left;
    }
  }
  return count;
}

// A triangulated convex hull, by Quickhull (Barber, Dobkin and Huhdanpaa, 1996).
class Polyhedron {
 public:
  struct Face {
    std::array<Point, 3> vertices;
    Point normal;                          // It points outward.
    std::array<std::size_t, 3> neighbors;  // Neighbor i shares the edge from vertex i to i + 1.
    std::vector<Point> outside_points = {};
    bool is_removed = false;

    std::int64_t compute_height(Point point) const {
      const Point offset = subtract(point, vertices[0]);
      return normal[0] * offset[0] + normal[1] * offset[1] + normal[2] * offset[2];
    }
  };

  // `points` must be sorted, and must not be coplanar.
  explicit Polyhedron(std::span<const Point> points) {
    // The hull starts as a triangle with two sides.
    const Point a = points.front(), b = points.back();
    const Point c =
        *std::ranges::find_if(points, [&](Point p) { return compute_normal(a, b, p) != Point{}; });
    faces_.push_back({{a, b, c}, compute_normal(a, b, c), {1, 1, 1}});
    faces_.push_back({{a, c, b}, compute_normal(a, c, b), {0, 0, 0}});
    const auto farthest = std::ranges::max(
        points, {}, [&](Point point) { return std::abs(faces_[0].compute_height(point)); });
    add_vertex(faces_[0].compute_height(farthest) < 0, farthest);
    assign_points(points, 0);
    for (std::size_t index = 0; index < faces_.size(); ++index) {
      const Face& face = faces_[index];
      if (face.outside_points.empty()) continue;
      add_vertex(index, std::ranges::max(face.outside_points, {},
                                         [&](Point point) { return face.compute_height(point); }));
    }
    std::erase_if(faces_, [](const Face& face) { return face.is_removed; });
  }

  // The indices in `Face::neighbors` are no longer valid.
  std::span<const Face> faces() const { return faces_; }

 private:
  // Assigns each point to a face that it is above, from `first_face` on, and drops the others.
  void assign_points(std::span<const Point> points, std::size_t first_face) {
    for (const Point& point : points) {
      const auto face = std::find_if(faces_.begin() + first_face, faces_.end(), [&](const Face& f) {
        return !f.is_removed && f.compute_height(point) > 0;
      });
      if (face != faces_.end()) face->outside_points.push_back(point);
    }
  }

  // Replaces the faces that `apex` is above, which include `visible_face`, by a cone.
  void add_vertex(std::size_t visible_face, Point apex) {
    const std::size_t first_new = faces_.size();
    std::vector<std::size_t> removed{visible_face};
    faces_[visible_face].is_removed = true;
    for (std::size_t i = 0; i < removed.size(); ++i) {
      for (int edge = 0; edge < 3; ++edge) {
        const Face& face = faces_[removed[i]];
        const std::size_t index = face.neighbors[edge];
        Face& neighbor = faces_[index];
        if (neighbor.is_removed) continue;
        if (neighbor.compute_height(apex) > 0) {
          neighbor.is_removed = true;
          removed.push_back(index);
          continue;
        }
        const Point a = face.vertices[edge], b = face.vertices[(edge + 1) % 3];
        const auto shared_edge =
            std::ranges::find(neighbor.vertices, b) - neighbor.vertices.begin();
        neighbor.neighbors[shared_edge] = faces_.size();
        faces_.push_back({{a, b, apex}, compute_normal(a, b, apex), {index, 0, 0}});
      }
    }
    for (std::size_t i = first_new; i < faces_.size(); ++i) {
      std::size_t next = first_new;
      while (faces_[next].vertices[0] != faces_[i].vertices[1]) ++next;
      faces_[i].neighbors[1] = next;
      faces_[next].neighbors[2] = i;
    }
    for (const std::size_t index : removed) {
      assign_points(std::exchange(faces_[index].outside_points, {}), first_new);
    }
  }

  std::vector<Face> faces_;
};

std::int64_t count_pixels_in_polyhedron(std::span<const Point> points) {
  const auto [top, bottom] = std::ranges::minmax(points, {}, [](Point p) { return p[1]; });
  const std::int64_t z_origin = points.front()[0] + 1, y_origin = top[1] + 1;
  const std::int64_t depth = (points.back()[0] - points.front()[0]) / 2;
  const std::int64_t height = (bottom[1] - top[1]) / 2;
  // For each row, floor(right) and floor(-left). A row that misses the hull then has no pixels.
  std::vector<std::array<std::int32_t, 2>> bounds(depth * height, {-1, 0});
  const Polyhedron hull(points);
  for (const auto& [vertices, normal, neighbors, outside_points, is_removed] : hull.faces()) {
    if (normal[2] == 0) continue;
    const auto [a, b, c] = vertices;
    const std::int64_t sign = normal[2] > 0 ? 1 : -1;
    const auto [z_min, z_max] = std::minmax({a[0], b[0], c[0]});
    const auto [y_min, y_max] = std::minmax({a[1], b[1], c[1]});
    for (std::int64_t z = z_min + (z_min & 1); z <= z_max; z += 2) {
      for (std::int64_t y = y_min + (y_min & 1); y <= y_max; y += 2) {
        const auto is_inside = [&](Point p, Point q) {
          return sign * compute_normal(p, q, {z, y, 0})[2] >= 0;
        };
        if (!is_inside(a, b) || !is_inside(b, c) || !is_inside(c, a)) continue;
        const std::int64_t x = normal[0] * (a[0] - z) + normal[1] * (a[1] - y) + normal[2] * a[2];
        bounds[(z - z_origin) / 2 * height + (y - y_origin) / 2][sign < 0] =
            std::int32_t(divide_floor(x, 2 * sign * normal[2]));
      }
    }
  }
  std::int64_t count = 0;
  for (const auto& [right, negated_left] : bounds) count += right + negated_left + 1;
  return count;
}

}  // namespace

std::int64_t count_convex_pixels(Runs runs) {
  const bool is_planar = runs.front().z == runs.back().z;
  const auto points = list_hull_candidates(runs, is_planar);
  return is_planar ? count_pixels_in_polygon(find_planar_hull(points))
                   : count_pixels_in_polyhedron(points);
}

}  // namespace sna::measurements
