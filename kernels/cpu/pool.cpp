// Windows are reduced down the columns first, which leaves only the output's rows. Those are reduced at every column,
// and the columns on the stride are picked out: cheaper than gathering, since all loads are whole vectors.
#include "gibbsflow/kernels/cpu/pool.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gibbsflow/kernels/cpu/span-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

// Small planes go through each step together, so that no load waits on a store just made.
template <class T>
struct Block {
  static constexpr int64_t elements = 2048;

  int64_t planes;
  int64_t size;
  T* narrow;  // [plane, output row, input column]
  T* spread;  // the same, after a margin of one window
  size_t scratch_bytes;

  Block(const Pooling& pooling, std::byte* scratch) {
    const int64_t plane_size = pooling.output().rows * pooling.input.columns;
    planes = divide_up(elements, plane_size);
    size = planes * plane_size + pooling.size.columns;
    ScratchLayout layout(scratch);
    narrow = layout.take<T>(size);
    spread = layout.take<T>(size);
    scratch_bytes = layout.bytes();
  }
};

// The sum or the maximum of `count` >= 1 vectors.
template <bool Max, class T, class Lanes>
HWY_INLINE VectorOf<T> reduce(Lanes lanes, const T* from, int64_t stride, int64_t count) {
  auto result = lanes.load(from);
  for (int64_t k = 1; k < count; ++k) {
    const auto next = lanes.load(from + k * stride);
    if constexpr (Max) {
      result = hn::IfThenElse(hn::Or(hn::Gt(next, result), hn::IsNaN(next)), next, result);
    } else {
      result = hn::Add(result, next);
    }
  }
  return result;
}

template <bool Max, class T>
void pool(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  const AllLanes<T> all;
  const Block<T> block(pooling, scratch);
  const Extent out = pooling.output();
  const Extent size = pooling.size;
  const Extent stride = pooling.stride;
  const int64_t columns = pooling.input.columns;
  const auto weight = splat(Max ? T(1) : T(1) / size.area());
  for (; planes > 0; planes -= block.planes) {
    const int64_t count = std::min(planes, block.planes);
    T* end = block.narrow;
    for (int64_t plane = 0; plane < count; ++plane, x += pooling.input.area()) {
      for (int64_t row = 0; row < out.rows; ++row, end += columns) {
        const T* const top = x + row * stride.rows * columns;
        for_each_vector<T>(columns, [=](int64_t i, auto lanes) HWY_ATTR {
          all.store(reduce<Max>(lanes, top + i, columns, size.rows), end + i);
        });
      }
    }
    for (T* at = block.narrow; at < end; at += lanes_of<T>) {
      all.store(hn::Mul(reduce<Max>(all, at, 1, size.columns), weight), at);
    }
    for (const T* row = block.narrow; row < end; row += columns) {
      for (int64_t column = 0; column < out.columns; ++column) *y++ = row[column * stride.columns];
    }
  }
}

template <class T>
void average(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  pool<false>(pooling, planes, x, y, scratch);
}

template <class T>
void maximum(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  pool<true>(pooling, planes, x, y, scratch);
}

// The same steps, transposed and in reverse.
template <class T>
void average_gradient(const Pooling& pooling, int64_t planes, const T* g, T* x, std::byte* scratch) {
  const AllLanes<T> all;
  const Block<T> block(pooling, scratch);
  const Extent out = pooling.output();
  const Extent size = pooling.size;
  const Extent stride = pooling.stride;
  const int64_t rows = pooling.input.rows;
  const int64_t columns = pooling.input.columns;
  const auto weight = splat(T(1) / size.area());
  std::fill_n(block.spread, block.size, T(0));
  for (; planes > 0; planes -= block.planes) {
    const int64_t count = std::min(planes, block.planes);
    for (int64_t row = 0; row < count * out.rows; ++row) {
      T* const to = block.spread + size.columns - 1 + row * columns;
      for (int64_t column = 0; column < out.columns; ++column) to[column * stride.columns] = *g++;
    }
    for (int64_t i = 0; i < count * out.rows * columns; i += lanes_of<T>) {
      all.store(hn::Mul(reduce<false>(all, block.spread + i, 1, size.columns), weight), block.narrow + i);
    }
    for (int64_t plane = 0; plane < count; ++plane) {
      // The windows from `first` to `end` cover the row.
      for (int64_t row = 0, first = 0, end = 0; row < rows; ++row, x += columns) {
        if (end < out.rows && end * stride.rows == row) ++end;
        if (first < end && first * stride.rows + size.rows == row) ++first;
        const T* const top = block.narrow + (plane * out.rows + first) * columns;
        for_each_vector<T>(columns, [=, windows = end - first](int64_t i, auto lanes) HWY_ATTR {
          lanes.store(windows == 0 ? splat(T(0)) : reduce<false>(all, top + i, columns, windows), x + i);
        });
      }
    }
  }
}

template <class T>
size_t scratch_bytes(const Pooling& pooling) {
  return Block<T>(pooling, nullptr).scratch_bytes;
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

template <class T>
size_t pooling_scratch_bytes(const Pooling& pooling) {
  return GIBBSFLOW_DISPATCH(scratch_bytes<T>)(pooling);
}

template <class T>
void average_pool(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  GIBBSFLOW_DISPATCH(average<T>)(pooling, planes, x, y, scratch);
}

template <class T>
void max_pool(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch) {
  GIBBSFLOW_DISPATCH(maximum<T>)(pooling, planes, x, y, scratch);
}

template <class T>
void average_pool_gradient(const Pooling& pooling, int64_t planes, const T* y_gradient, T* x_gradient,
                           std::byte* scratch) {
  GIBBSFLOW_DISPATCH(average_gradient<T>)(pooling, planes, y_gradient, x_gradient, scratch);
}

template <class T>
void max_pool_gradient(const Pooling& pooling, int64_t planes, const T* x, const T* y_gradient, T* x_gradient) {
  const auto [input, size, stride] = pooling;
  const Extent out = pooling.output();
  for (; planes > 0; --planes, x += input.area(), x_gradient += input.area()) {
    std::fill_n(x_gradient, input.area(), T(0));
    for (int64_t row = 0; row < out.rows; ++row) {
      for (int64_t column = 0; column < out.columns; ++column) {
        const int64_t corner = row * stride.rows * input.columns + column * stride.columns;
        int64_t best = corner;
        T most = x[corner];
        for (int64_t start = corner; start < corner + size.rows * input.columns; start += input.columns) {
          for (int64_t at = start; at < start + size.columns; ++at) {
            best += (at - best) * (x[at] > most);  // a branch here could not be predicted
            most = std::max(most, x[at]);
          }
        }
        x_gradient[best] += *y_gradient++;
      }
    }
  }
}

template size_t pooling_scratch_bytes<float>(const Pooling&);
template size_t pooling_scratch_bytes<double>(const Pooling&);
template decltype(average_pool<float>) average_pool<float>;
template decltype(average_pool<double>) average_pool<double>;
template decltype(max_pool<float>) max_pool<float>;
template decltype(max_pool<double>) max_pool<double>;
template decltype(average_pool_gradient<float>) average_pool_gradient<float>;
template decltype(average_pool_gradient<double>) average_pool_gradient<double>;
template decltype(max_pool_gradient<float>) max_pool_gradient<float>;
template decltype(max_pool_gradient<double>) max_pool_gradient<double>;

}  // namespace gibbsflow::kernels::cpu
#endif
