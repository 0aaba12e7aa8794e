// Region properties of a label image: sums of values, sizes, positions and bounding boxes.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "sna/hierarchy/levels.hpp"

namespace sna::hierarchy {

// The range [first, end) of the zero-based region indices in a set of pixels.
struct RegionRange {
  Label first = std::numeric_limits<Label>::max(), end = 0;
};

SNA_VECTORIZED inline RegionRange compute_region_range(std::span<const Label> labels) {
  RegionRange range;
  for (const Label label : labels) {
    range.first = std::min<Label>(range.first, label - 1);
    range.end = std::max(range.end, label);
  }
  return range;
}

// Calls body(region, pixel, zyx) for every labeled pixel, with `region` zero-based.
//
// Each job takes a range of regions, so a region's pixels are visited in raster order and its sums
// do not depend on the thread count. Labels in raster order are local, so a job skips most chunks
// that contain none of its regions.
template <class Body>
void for_each_region_pixel(Context& context, std::span<const Label> labels, Lattice::Extent extent,
                           std::size_t n_regions, Body&& body) {
  const Chunks chunks{labels.size(), 1 << 15};
  const auto ranges = context.map_chunks(chunks, [&](Chunk chunk) {
    const auto range = compute_region_range(labels.subspan(chunk.begin, chunk.end - chunk.begin));
    check_label(range.end, n_regions);
    return range;
  });
  const std::size_t n_jobs = std::clamp<std::size_t>(chunks.count(), 1, context.thread_count());
  context.for_each_job(n_jobs, [&](std::size_t job, Context& job_context) {
    const std::size_t first = n_regions * job / n_jobs, end = n_regions * (job + 1) / n_jobs;
    job_context.for_each_chunk(chunks, [&](Chunk chunk) {
      if (ranges[chunk.index].end <= first || ranges[chunk.index].first >= end) return;
      for (std::size_t pixel = chunk.begin; pixel < chunk.end;) {
        const std::size_t row = pixel / extent[2];
        const std::size_t row_end = std::min(chunk.end, (row + 1) * extent[2]);
        for (Lattice::Extent zyx{row / extent[1], row % extent[1], pixel % extent[2]};
             pixel < row_end; ++pixel, ++zyx[2]) {
          const std::size_t region = std::size_t(labels[pixel]) - 1;
          if (region - first < end - first) body(region, pixel, zyx);
        }
      }
    });
  });
}

// Returns one row of `channels` sums for each region.
template <class Value>
Buffer<double> compute_region_sums(Context& context, std::span<const Label> labels,
                                   std::size_t n_regions, const Value* values,
                                   std::size_t channels) {
  Buffer<double> sums(context, n_regions * channels, 0.0);
  const auto accumulate = [&](auto width) {
    for_each_region_pixel(
        context, labels, {1, 1, labels.size()}, n_regions,
        [=, out = sums.data()](std::size_t region, std::size_t pixel, Lattice::Extent) {
          for (std::size_t c = 0; c < width; ++c) {
            out[region * width + c] += double(values[pixel * width + c]);
          }
        });
  };
  // Common channel counts are compile-time constants, which unrolls the inner loop.
  if (channels == 1) {
    accumulate(std::integral_constant<std::size_t, 1>{});
  } else if (channels == 3) {
    accumulate(std::integral_constant<std::size_t, 3>{});
  } else {
    accumulate(channels);
  }
  return sums;
}

struct Geometry {
  static constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
  std::int64_t size = 0;
  std::array<std::int64_t, 3> position_sum{}, begin{kMax, kMax, kMax}, end{};

  // Adds `length` pixels along x, starting at the position `zyx`.
  void add_run(std::array<std::int64_t, 3> zyx, std::int64_t length) {
    size += length;
    position_sum[2] += length * (length - 1) / 2;
    for (int axis = 0; axis < 3; ++axis) {
      position_sum[axis] += length * zyx[axis];
      begin[axis] = std::min(begin[axis], zyx[axis]);
      end[axis] = std::max(end[axis], zyx[axis] + (axis == 2 ? length : 1));
    }
  }
};

inline Buffer<Geometry> compute_region_geometry(Context& context, std::span<const Label> labels,
                                                Lattice::Extent extent, std::size_t n_regions) {
  Buffer<Geometry> regions(context, n_regions, Geometry{});
  for_each_region_pixel(
      context, labels, extent, n_regions,
      [out = regions.data()](std::size_t region, std::size_t, Lattice::Extent zyx) {
        out[region].add_run({std::int64_t(zyx[0]), std::int64_t(zyx[1]), std::int64_t(zyx[2])}, 1);
      });
  return regions;
}

}  // namespace sna::hierarchy
