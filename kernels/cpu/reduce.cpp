#include "gibbsflow/kernels/cpu/reduce.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "gibbsflow/kernels/scalar.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

// Plain loops over arrays of independent totals, which the compiler turns into each target's vectors.
template <Reduction kind, class T>
struct Reducer {
  static constexpr bool extreme = kind == Reduction::max || kind == Reduction::min;
  using Total = std::conditional_t<extreme, T, std::conditional_t<std::is_integral_v<T>, uint64_t, double>>;

  static HWY_INLINE Total join(Total total, Total x) {
    if constexpr (kind == Reduction::sum) return total + x;
    if constexpr (kind == Reduction::prod) return total * x;
    return ((kind == Reduction::max ? x > total : x < total) | scalar::is_nan(x)) ? x : total;
  }

  static HWY_INLINE Total start(const T* x) { return extreme ? Total(*x) : Total(kind == Reduction::prod ? 1 : 0); }

  static T along_row(const T* x, int64_t length) {
    constexpr int64_t lanes = 32;
    Total total = start(x);
    int64_t i = 0;
    if (length >= lanes) {
      std::array<Total, lanes> totals;
      totals.fill(total);
      for (; i + lanes <= length; i += lanes) {
#pragma GCC unroll 1
        for (int64_t lane = 0; lane < lanes; ++lane) totals[lane] = join(totals[lane], x[i + lane]);
      }
      for (int64_t half = lanes / 2; half > 0; half /= 2) {
        for (int64_t lane = 0; lane < half; ++lane) totals[lane] = join(totals[lane], totals[lane + half]);
      }
      total = totals[0];
    }
    for (; i < length; ++i) total = join(total, x[i]);
    return static_cast<T>(total);
  }

  static void down_columns(const T* x, int64_t length, int64_t inner, T* out) {
    constexpr int64_t block = 1024;
    std::array<Total, block> totals;
    for (int64_t first = 0; first < inner; first += block) {
      const int64_t count = std::min(block, inner - first);
      for (int64_t j = 0; j < count; ++j) totals[j] = start(x + first + j);
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t j = 0; j < count; ++j) totals[j] = join(totals[j], x[i * inner + first + j]);
      }
      for (int64_t j = 0; j < count; ++j) out[first + j] = static_cast<T>(totals[j]);
    }
  }

  static void run(const AxisView& view, const T* x, T* out) {
    for (int64_t i = 0; i < view.outer; ++i, x += view.length * view.inner, out += view.inner) {
      view.inner == 1 ? void(*out = along_row(x, view.length)) : down_columns(x, view.length, view.inner, out);
    }
  }
};

template <class T>
void reduce_as(Reduction kind, const AxisView& view, const T* x, T* out) {
  if (kind == Reduction::sum) Reducer<Reduction::sum, T>::run(view, x, out);
  if (kind == Reduction::prod) Reducer<Reduction::prod, T>::run(view, x, out);
  if (kind == Reduction::max) Reducer<Reduction::max, T>::run(view, x, out);
  if (kind == Reduction::min) Reducer<Reduction::min, T>::run(view, x, out);
}

void reduce_any(Reduction kind, const AxisView& view, const void* x, void* out, size_t bytes, bool whole) {
  if (whole) return reduce_as(kind, view, static_cast<const int64_t*>(x), static_cast<int64_t*>(out));
  if (bytes == sizeof(float)) return reduce_as(kind, view, static_cast<const float*>(x), static_cast<float*>(out));
  reduce_as(kind, view, static_cast<const double*>(x), static_cast<double*>(out));
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {
namespace {

HWY_EXPORT(reduce_any);

// Calls line(first element, index of the line) for each line along the axis.
template <class Line>
void for_each_line(const AxisView& view, const Line& line) {
  for (int64_t i = 0; i < view.outer; ++i) {
    for (int64_t j = 0; j < view.inner; ++j) line(i * view.length * view.inner + j, i * view.inner + j);
  }
}

}  // namespace

template <class T>
void reduce(Reduction kind, const AxisView& view, const T* x, T* out) {
  HWY_DYNAMIC_DISPATCH(reduce_any)(kind, view, x, out, sizeof(T), std::is_integral_v<T>);
}

template <class T>
void find_extreme(Reduction kind, const AxisView& view, const T* x, int64_t* out) {
  for_each_line(view, [&](int64_t first, int64_t line) {
    out[line] = place_of_extreme(kind, x + first, view.length, view.inner);
  });
}

template <class T>
void cumulative_sum(const AxisView& view, const T* x, T* out) {
  for_each_line(view, [&](int64_t first, int64_t) { running_sums(x + first, view.length, view.inner, out + first); });
}

template <class T>
void sorting_order(const AxisView& view, const T* x, int64_t* out, int64_t* order) {
  for_each_line(view, [&](int64_t first, int64_t) {
    std::iota(order, order + view.length, 0);
    std::sort(order, order + view.length, [&](int64_t i, int64_t j) {
      return sorts_before(x[first + i * view.inner], i, x[first + j * view.inner], j);
    });
    for (int64_t i = 0; i < view.length; ++i) out[first + i * view.inner] = order[i];
  });
}

#define GIBBSFLOW_INSTANTIATE(T)                                                     \
  template void reduce(Reduction, const AxisView&, const T*, std::add_pointer_t<T>); \
  template void find_extreme(Reduction, const AxisView&, const T*, int64_t*);        \
  template void cumulative_sum(const AxisView&, const T*, std::add_pointer_t<T>);    \
  template void sorting_order(const AxisView&, const T*, int64_t*, int64_t*);
GIBBSFLOW_INSTANTIATE(float)
GIBBSFLOW_INSTANTIATE(double)
GIBBSFLOW_INSTANTIATE(int64_t)
#undef GIBBSFLOW_INSTANTIATE

}  // namespace gibbsflow::kernels::cpu
#endif
