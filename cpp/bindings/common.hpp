// Shared by all bindings: array types, shape validation, and running the engine without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "sna/graph/grid.hpp"

namespace sna::bindings {

namespace py = pybind11;
using namespace py::literals;

inline constexpr int kAligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast | kAligned>;
using Shape = std::vector<py::ssize_t>;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw py::value_error(message);
}

inline Shape get_shape(const py::array& array) {
  return {array.shape(), array.shape() + array.ndim()};
}

inline Shape get_shape(const Lattice& lattice) {
  return {lattice.extent().begin(), lattice.extent().end()};
}

enum class Axes { zyx = 3, zyx_channel = 4 };

// Returns the lattice of the pixels of `array`. Throws unless there are 1 to kMaxNodes pixels.
inline Lattice make_lattice(const py::array& array, Axes axes,
                            std::array<double, 3> spacing = {1, 1, 1}, int connectivity = 1) {
  require(array.ndim() == int(axes), axes == Axes::zyx ? "array must have axes (z, y, x)"
                                                       : "image must have axes (z, y, x, channel)");
  return {{std::size_t(array.shape(0)), std::size_t(array.shape(1)), std::size_t(array.shape(2))},
          spacing,
          connectivity};
}

// For arrays that are not converted to Array, which guarantees alignment.
inline void check_aligned(const py::array& array) {
  require(array.flags() & kAligned, "array must be aligned");
}

inline void check_node_count(std::size_t count) {
  require(count <= kMaxNodes, "node or region count must be at most 2**30");
}

template <class T>
std::span<const T> view_array(const Array<T>& array) {
  if constexpr (std::is_same_v<T, bool>) {
    // NumPy treats any nonzero byte as True, but the engine uses bools as counts and indices.
    const auto* const bytes = reinterpret_cast<const unsigned char*>(array.data());
    unsigned char all_bits = 0;
    std::for_each_n(bytes, array.size(), [&](unsigned char byte) { all_bits |= byte; });
    require(all_bits <= 1, "a mask holds bytes other than 0 and 1");
  }
  return {array.data(), std::size_t(array.size())};
}

// Returns a span of `size` values, or an empty span if `array` is None.
template <class T>
std::span<const T> view_array(const std::optional<Array<T>>& array, std::size_t size,
                              const char* name) {
  if (!array) return {};
  require(std::size_t(array->size()) == size, std::string(name) + " has the wrong size");
  return view_array(*array);
}

// Transfers a Buffer or a vector to NumPy without a copy, as an array of T.
template <class T, class Values>
Array<T> move_to_numpy(Values values, const Shape& shape) {
  auto storage = std::make_unique<Values>(std::move(values));
  const py::capsule owner(storage.get(), [](void* p) { delete static_cast<Values*>(p); });
  const Array<T> base_array(shape, reinterpret_cast<const T*>(storage.release()->data()), owner);
  // Return a view: SciPy's sparse indexing sets the writeable flag, which NumPy rejects for an
  // array whose base is a capsule.
  return Array<T>(shape, base_array.data(), base_array);
}

template <class Values>
auto to_numpy(Values values, const std::optional<Shape>& shape = {}) {
  const Shape flat_shape{py::ssize_t(values.size())};
  using T = std::remove_reference_t<decltype(*values.data())>;
  return move_to_numpy<T>(std::move(values), shape.value_or(flat_shape));
}

// Runs work(Context&) with the GIL released. Ctrl-C, or an exception from progress(fraction),
// cancels the work and propagates to the caller.
template <class Work>
auto run_without_gil(unsigned threads, const py::object& progress, Work&& work) {
  const py::gil_scoped_release release;
  Context context(threads, [&](double fraction) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(fraction);
  });
  return work(context);
}

}  // namespace sna::bindings

// Names arrays of records in signatures, and so in the generated stub.
template <class T>
  requires std::is_aggregate_v<T>
struct pybind11::detail::handle_type_name<sna::bindings::Array<T>> {
  static constexpr auto name = const_name("numpy.typing.NDArray[numpy.void]");
};
