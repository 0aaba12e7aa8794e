#include "sna/core/buffer.hpp"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace sna {

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)

// A huge page fault costs about as much as a few dozen small ones. Arrays below kMinMappedBytes are
// faster on the heap, which reuses its pages.
constexpr std::size_t kHugePageBytes = std::size_t{1} << 21, kMinMappedBytes = 4 * kHugePageBytes;

static std::size_t round_up_to_pages(std::size_t bytes) {
  return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

void* allocate_bytes(std::size_t bytes) {
  if (bytes < kMinMappedBytes) return ::operator new(bytes);
  void* memory = mmap(nullptr, round_up_to_pages(bytes), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, round_up_to_pages(bytes), MADV_HUGEPAGE);
  return memory;
}

void free_bytes(void* memory, std::size_t bytes) noexcept {
  if (bytes < kMinMappedBytes) return ::operator delete(memory);
  munmap(memory, round_up_to_pages(bytes));
}

#else

void* allocate_bytes(std::size_t bytes) { return ::operator new(bytes); }
void free_bytes(void* memory, std::size_t) noexcept { ::operator delete(memory); }

#endif

}  // namespace sna
