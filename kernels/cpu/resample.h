// Separable linear maps of an image plane: resizing, cropping and padding, and their transposes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gibbsflow::kernels::cpu {

// A sparse matrix from the positions along one axis to new ones.
class AxisMap {
 public:
  struct Term {
    int64_t source;
    double weight;
  };

  // A triangle filter between pixel centres, widened when shrinking so that nothing aliases, as in Pillow's BILINEAR.
  static AxisMap bilinear(int64_t from, int64_t to);
  // Keeps the middle, or pads with zeros; the far end loses or gains the odd position.
  static AxisMap centred(int64_t from, int64_t to);

  AxisMap transposed() const;

  int64_t from() const { return from_; }
  int64_t to() const { return static_cast<int64_t>(terms_.size()); }
  const std::vector<Term>& terms(int64_t position) const { return terms_[position]; }

 private:
  AxisMap(int64_t from, int64_t to) : from_(from), terms_(to) {}

  int64_t from_;
  std::vector<std::vector<Term>> terms_;
};

struct Resampling {
  AxisMap rows;
  AxisMap columns;

  size_t scratch_bytes() const { return columns.from() * sizeof(double); }
};

// T is float or double. A plane is one map of one image.
template <class T>
void resample(const Resampling& resampling, int64_t planes, const T* x, T* y, std::byte* scratch);

}  // namespace gibbsflow::kernels::cpu
