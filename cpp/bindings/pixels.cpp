#include "bindings/pixels.hpp"

namespace sna::bindings {
namespace {

// A single pass, since deinterleaving the channels takes most of the time.
template <class T>
void read_three_channels(const T* __restrict in, std::size_t count, float white,
                         float* __restrict first, float* __restrict second,
                         float* __restrict third) {
  for (std::size_t i = 0; i < count; ++i) {
    first[i] = float(in[3 * i]) / white;
    second[i] = float(in[3 * i + 1]) / white;
    third[i] = float(in[3 * i + 2]) / white;
  }
}

// Division, unlike a reciprocal, gives the same floats for every dtype that encodes an image.
template <class T>
SNA_VECTORIZED void read_pixels(const T* in, std::size_t count, float white, Planes<float> out) {
  const auto deinterleave = [&](auto channels) {
    for (std::size_t c = 0; c < channels; ++c) {
      float* __restrict const plane = out[c];
      for (std::size_t i = 0; i < count; ++i) plane[i] = float(in[i * channels + c]) / white;
    }
  };
  // A compile-time stride lets the loads vectorize.
  if (out.channels == 1) return deinterleave(std::integral_constant<std::size_t, 1>{});
  if (out.channels == 3) return read_three_channels(in, count, white, out[0], out[1], out[2]);
  deinterleave(out.channels);
}

template <class T>
bool try_bind_reader(const py::array& image, float white, Pixels& pixels) {
  if (!py::isinstance<py::array_t<T, py::array::c_style>>(image)) return false;
  check_aligned(image);
  pixels.read = [data = static_cast<const T*>(image.data()), white](
                    std::size_t first, std::size_t count, Planes<float> out) {
    read_pixels(data + first * out.channels, count, white, out);
  };
  return true;
}

}  // namespace

Pixels make_pixels(const py::array& image, double data_range) {
  require(image.ndim() >= 1 && image.size() > 0, "image is empty");
  const float white = float(data_range);
  require(white > 0 && std::isfinite(white), "data_range must be positive");
  const auto channels = std::size_t(image.shape(image.ndim() - 1));
  Pixels pixels{std::size_t(image.size()) / channels, channels, {}};
  require(pixels.size <= kMaxNodes, "image must have at most 2**30 pixels");
  require(try_bind_reader<std::uint8_t>(image, white, pixels) ||
              try_bind_reader<std::uint16_t>(image, white, pixels) ||
              try_bind_reader<float>(image, white, pixels),
          "image must be uint8, uint16 or float32, in C order");
  return pixels;
}

}  // namespace sna::bindings
