#include "gibbsflow/kernels/cpu/resample.h"

#include <algorithm>
#include <cmath>

namespace gibbsflow::kernels::cpu {

AxisMap AxisMap::bilinear(int64_t from, int64_t to) {
  AxisMap map(from, to);
  const double scale = static_cast<double>(from) / to;
  const double radius = std::max(scale, 1.0);
  for (int64_t position = 0; position < to; ++position) {
    const double centre = (position + 0.5) * scale - 0.5;
    double mass = 0;
    for (int64_t source = std::max(0.0, centre - radius); source < from && source < centre + radius; ++source) {
      const double weight = 1 - std::abs(source - centre) / radius;
      if (weight <= 0) continue;
      map.terms_[position].push_back({source, weight});
      mass += weight;
    }
    for (Term& term : map.terms_[position]) term.weight /= mass;
  }
  return map;
}

AxisMap AxisMap::centred(int64_t from, int64_t to) {
  AxisMap map(from, to);
  for (int64_t position = 0; position < to; ++position) {
    const int64_t source = position + (from - to) / 2;
    if (source >= 0 && source < from) map.terms_[position].push_back({source, 1});
  }
  return map;
}

AxisMap AxisMap::transposed() const {
  AxisMap map(to(), from());
  for (int64_t position = 0; position < to(); ++position) {
    for (const Term& term : terms_[position]) map.terms_[term.source].push_back({position, term.weight});
  }
  return map;
}

template <class T>
void resample(const Resampling& resampling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  const auto& [rows, columns] = resampling;
  const int64_t width = columns.from();
  auto* const line = reinterpret_cast<double*>(scratch);
  for (; planes > 0; --planes, x += rows.from() * width) {
    for (int64_t row = 0; row < rows.to(); ++row) {
      std::fill_n(line, width, 0.0);
      for (const auto [source, weight] : rows.terms(row)) {
        for (int64_t i = 0; i < width; ++i) line[i] += weight * x[source * width + i];
      }
      for (int64_t column = 0; column < columns.to(); ++column) {
        double sum = 0;
        for (const auto [source, weight] : columns.terms(column)) sum += weight * line[source];
        *y++ = static_cast<T>(sum);
      }
    }
  }
}

template decltype(resample<float>) resample<float>;
template decltype(resample<double>) resample<double>;

}  // namespace gibbsflow::kernels::cpu
