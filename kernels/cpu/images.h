// What the image kernels share. Images are planar, [images, maps, rows, columns], of float or double. Only a kernel's
// scratch is aligned (to 64 bytes), nothing is padded, and no output overlaps an input.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gibbsflow::kernels::cpu {

struct Extent {
  int64_t rows;
  int64_t columns;

  int64_t area() const { return rows * columns; }
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Lays arrays out in a kernel's scratch. Given no scratch it only counts, so one piece of code both sizes and divides.
class ScratchLayout {
 public:
  static constexpr int64_t widest_vector = 64;  // in bytes

  explicit ScratchLayout(std::byte* scratch) : scratch_(scratch) {}

  // Aligned, and with room for a vector to start at any element.
  template <class T>
  T* take(int64_t count) {
    T* const array = scratch_ == nullptr ? nullptr : reinterpret_cast<T*>(scratch_ + bytes_);
    bytes_ += (divide_up(count * sizeof(T), widest_vector) + 1) * widest_vector;
    return array;
  }

  size_t bytes() const { return bytes_; }

 private:
  std::byte* scratch_;
  size_t bytes_ = 0;
};

}  // namespace gibbsflow::kernels::cpu
