// Function multiversioning for AVX2.
#pragma once

#include <utility>

// Also compiles a function for AVX2; the version is selected at load time. A function that may
// throw, because it allocates or can be canceled, must be called through `call_throwing`.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define SNA_VECTORIZED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define SNA_VECTORIZED
#endif

namespace sna {

// GCC assumes that a direct call to a multiversioned function cannot throw, so an exception would
// terminate the process. A volatile pointer prevents that assumption.
template <class Function, class... Arguments>
void call_throwing(Function* function, Arguments&&... arguments) {
  Function* const volatile opaque_function = function;
  opaque_function(std::forward<Arguments>(arguments)...);
}

}  // namespace sna
