// Flat arrays of uninitialized values, on huge pages where the system allows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "sna/core/parallel.hpp"
#include "sna/core/vectorize.hpp"

namespace sna {

void* allocate_bytes(std::size_t bytes);
void free_bytes(void* memory, std::size_t bytes) noexcept;

// Pages that are never written use no memory, so `size` may be a loose upper bound.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() : data_(nullptr, Deleter{0}) {}
  explicit Buffer(std::size_t size)
      : data_(static_cast<T*>(allocate_bytes(size * sizeof(T))), Deleter{size * sizeof(T)}),
        size_(size) {}
  Buffer(Context& context, std::size_t size, T value) : Buffer(size) {
    context.for_each_chunk({size, 1 << 17}, [&](Chunk chunk) {
      std::fill(data() + chunk.begin, data() + chunk.end, value);
    });
  }
  Buffer(Context& context, std::span<const T> values) : Buffer(values.size()) {
    context.for_each_chunk({size_, 1 << 17}, [&](Chunk chunk) {
      std::copy(values.data() + chunk.begin, values.data() + chunk.end, data() + chunk.begin);
    });
  }
  Buffer(Buffer&& other) noexcept : Buffer() { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }

 private:
  struct Deleter {
    std::size_t bytes;
    void operator()(T* memory) const noexcept { free_bytes(memory, bytes); }
  };
  std::unique_ptr<T, Deleter> data_;
  std::size_t size_ = 0;
};

}  // namespace sna
