// The image is read twice, and all else is done on single planes. One pass finds the mean and the variance over the
// maps at each position; since mean(v^2) = variance + (mean - local mean)^2, v need not be formed before the output.
#include "gibbsflow/kernels/cpu/contrast_norm.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/contrast_norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gibbsflow/kernels/cpu/span-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

using hn::Add;
using hn::Mul;
using hn::MulAdd;
using hn::Sub;

// to[i] = sum over k of weights[k] * from[i + k * stride], in whole vectors.
template <class T>
void weighted_sum(const std::vector<T>& weights, const T* from, int64_t stride, int64_t count, T* to) {
  const AllLanes<T> all;
  const std::span<const T> taps(weights);
  for (int64_t i = 0; i < count; i += lanes_of<T>) {
    auto sum = splat(T(0));
    for (size_t k = 0; k < taps.size(); ++k) sum = MulAdd(splat(taps[k]), all.load(from + i + k * stride), sum);
    all.store(sum, to + i);
  }
}

// The sum of term(index, lanes) over a plane. Short runs are added in float64, so the error does not grow with it.
template <class T, class Term>
double total(int64_t area, const Term& term) {
  constexpr int64_t run = 32 * lanes_of<T>;
  double result = 0;
  for (int64_t first = 0; first < area; first += run) {
    const hn::ScalableTag<T> d;
    const int64_t count = std::min(run, area - first);
    auto sum = hn::Zero(d);
    for_each_vector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR {
      sum = Add(sum, hn::IfThenElseZero(hn::FirstN(d, std::min(count - i, lanes_of<T>)), term(first + i, lanes)));
    });
    result += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  return result;
}

// Calls body(first, end, lanes, position) so that first, first + area, ... short of end cover each vector of an image.
// A few maps at a time share the loads from the planes, and are still few enough streams for the prefetcher.
template <class T, class Body>
HWY_INLINE void sweep(int64_t maps, int64_t area, const Body& body) {
  constexpr int64_t together = 8;
  for (int64_t map = 0; map < maps; map += together) {
    const int64_t end = std::min(maps, map + together) * area;
    for_each_vector<T>(area, [&](int64_t i, auto lanes) HWY_ATTR { body(map * area + i, end, lanes, i); });
  }
}

// The statistics of one image. Planes are padded, so whole vectors may be moved.
template <class T>
struct Planes {
  const ContrastNorm<T>& norm;
  int64_t area;
  int64_t stride;  // of a row with its margin
  int64_t margin_rows;
  int64_t margin_columns;
  T* margined;  // the two stages of a blur, with zeros around them
  T* blurred_rows;
  T* mean;        // over the maps, less `level`
  T* local_mean;  // less `level`
  T* deviation;
  T* scale;  // 1 / max(deviation, floor)
  T* by_variance;
  T* by_mean;
  size_t scratch_bytes;
  T level = 0;  // taken from x before anything is summed: a large mean costs no digits, and a constant gives zeros
  T floor = 0;

  Planes(const ContrastNorm<T>& norm, std::byte* scratch)
      : norm(norm),
        area(norm.extent.area()),
        margin_rows(norm.row_weights.size() / 2),
        margin_columns(norm.column_weights.size() / 2) {
    stride = norm.extent.columns + margin_columns;
    ScratchLayout layout(scratch);
    margined = layout.take<T>(norm.extent.rows * stride + 2 * margin_columns);
    blurred_rows = layout.take<T>((norm.extent.rows + 2 * margin_rows) * stride);
    for (T** plane : {&mean, &local_mean, &deviation, &scale, &by_variance, &by_mean}) *plane = layout.take<T>(area);
    scratch_bytes = layout.bytes();
  }

  // Sums under the window, with zeros outside the image. This map is symmetric.
  void spread(const T* from, T* to) const {
    const auto [rows, columns] = norm.extent;
    std::fill_n(margined, rows * stride + 2 * margin_columns, T(0));
    for (int64_t row = 0; row < rows; ++row) {
      copy_to_padded(from + row * columns, columns, margined + margin_columns + row * stride);
    }
    T* const inside = blurred_rows + margin_rows * stride;
    weighted_sum(norm.column_weights, margined, 1, rows * stride, inside);
    std::fill(blurred_rows, inside, T(0));
    std::fill_n(inside + rows * stride, margin_rows * stride, T(0));
    for (int64_t row = 0; row < rows; ++row) {
      weighted_sum(norm.row_weights, blurred_rows + row * stride, stride, columns, to + row * columns);
    }
  }

  void divide_by_mass(T* plane) const {
    const T* const inverse_mass = norm.inverse_mass.data();
    for_each_vector<T>(area, [=](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(Mul(lanes.load(plane + i), lanes.load(inverse_mass + i)), plane + i);
    });
  }

  void blur(const T* from, T* to) const {
    spread(from, to);
    divide_by_mass(to);
  }

  void blur_transposed(T* plane) const {
    divide_by_mass(plane);
    spread(plane, plane);
  }

  void measure(const T* x) {
    const AllLanes<T> all;
    const auto zero = splat(T(0));
    // Moments about the first map, so that the variance cancels by no more than the number of maps.
    std::fill_n(mean, area, T(0));
    std::fill_n(deviation, area, T(0));
    sweep<T>(norm.maps, area, [*this, x, all](int64_t first, int64_t end, auto lanes, int64_t i) HWY_ATTR {
      const auto origin = lanes.load(x + i);
      auto sum = all.load(mean + i);
      auto squares = all.load(deviation + i);
      for (int64_t j = first; j < end; j += area) {
        const auto difference = Sub(lanes.load(x + j), origin);
        sum = Add(sum, difference);
        squares = MulAdd(difference, difference, squares);
      }
      all.store(sum, mean + i);
      all.store(squares, deviation + i);
    });
    level =
        x[0] +
        T(total<T>(area, [x](int64_t i, auto lanes) HWY_ATTR { return Sub(lanes.load(x + i), splat(x[0])); }) / area);
    if (!std::isfinite(level)) level = 0;  // or one bad pixel would reach past its windows

    const auto share = splat(T(1) / norm.maps);
    for_each_vector<T>(area, [&](int64_t i, auto lanes) HWY_ATTR {
      const auto shift = Mul(all.load(mean + i), share);
      const auto variance = Sub(Mul(all.load(deviation + i), share), Mul(shift, shift));
      all.store(hn::IfThenZeroElse(hn::Lt(variance, zero), variance), deviation + i);
      all.store(Add(Sub(lanes.load(x + i), splat(level)), shift), mean + i);
    });
    blur(mean, local_mean);
    for (int64_t i = 0; i < area; i += lanes_of<T>) {
      const auto gap = Sub(all.load(mean + i), all.load(local_mean + i));
      all.store(MulAdd(gap, gap, all.load(deviation + i)), deviation + i);
    }
    blur(deviation, deviation);
    for (int64_t i = 0; i < area; i += lanes_of<T>) all.store(hn::Sqrt(all.load(deviation + i)), deviation + i);

    const auto deviation_at = [this](int64_t i, auto lanes) HWY_ATTR { return lanes.load(deviation + i); };
    floor = T(norm.floor ? *norm.floor : total<T>(area, deviation_at) / area);
    if (std::isnan(floor)) std::fill_n(deviation, area, floor);  // the maximum below would drop it
    for (int64_t i = 0; i < area; i += lanes_of<T>) {
      const auto s = all.load(deviation + i);
      const auto divisor = hn::IfThenElse(hn::Lt(s, splat(floor)), splat(floor), s);
      all.store(divide_or_zero(splat(T(1)), divisor), scale + i);
    }
  }

  static HWY_INLINE VectorOf<T> divide_or_zero(VectorOf<T> a, VectorOf<T> b) {
    return hn::IfThenZeroElse(hn::Lt(b, splat(std::numeric_limits<T>::min())), hn::Div(a, b));
  }

  // With g the gradient by y, that by x is g * scale + v * by_variance + by_mean. Finds these two planes.
  void differentiate(const T* x, const T* g) {
    const AllLanes<T> all;
    std::fill_n(by_variance, area, T(0));
    std::fill_n(by_mean, area, T(0));
    sweep<T>(norm.maps, area, [*this, x, g, all](int64_t first, int64_t end, auto lanes, int64_t i) HWY_ATTR {
      const auto centre = all.load(local_mean + i);
      auto product = all.load(by_variance + i);
      auto sum = all.load(by_mean + i);
      for (int64_t j = first; j < end; j += area) {
        const auto slope = lanes.load(g + j);
        product = MulAdd(slope, Sub(Sub(lanes.load(x + j), splat(level)), centre), product);
        sum = Add(sum, slope);
      }
      all.store(product, by_variance + i);
      all.store(sum, by_mean + i);
    });

    // The gradient by the divisor is -sum(g v) / divisor^2. It passes to s, or through the default floor to every s.
    const auto by_divisor = [&](int64_t i) HWY_ATTR {
      return hn::Neg(Mul(Mul(all.load(by_variance + i), all.load(scale + i)), all.load(scale + i)));
    };
    const auto floored = [&](int64_t i) HWY_ATTR { return hn::Lt(all.load(deviation + i), splat(floor)); };
    const auto by_floor_at = [&](int64_t i, auto) HWY_ATTR { return hn::IfThenElseZero(floored(i), by_divisor(i)); };
    const auto through_floor = splat(T(norm.floor ? 0 : total<T>(area, by_floor_at) / area));
    const auto share = splat(T(1) / norm.maps);
    for (int64_t i = 0; i < area; i += lanes_of<T>) {
      const auto by_deviation = Add(hn::IfThenZeroElse(floored(i), by_divisor(i)), through_floor);
      // The 1/2 of the root's derivative and the 2 of the square's cancel.
      all.store(divide_or_zero(Mul(by_deviation, share), all.load(deviation + i)), by_variance + i);
    }
    blur_transposed(by_variance);

    // The local mean takes from every v at its position.
    for (int64_t i = 0; i < area; i += lanes_of<T>) {
      const auto mean_of_v = Sub(all.load(mean + i), all.load(local_mean + i));
      const auto direct = Mul(Mul(all.load(by_mean + i), share), all.load(scale + i));
      all.store(hn::Neg(MulAdd(mean_of_v, all.load(by_variance + i), direct)), by_mean + i);
    }
    blur_transposed(by_mean);
  }
};

template <class T>
void normalize(const ContrastNorm<T>& norm, int64_t images, const T* x, T* y, std::byte* scratch) {
  const AllLanes<T> all;
  Planes<T> planes(norm, scratch);
  for (; images > 0; --images, x += norm.maps * planes.area, y += norm.maps * planes.area) {
    planes.measure(x);
    sweep<T>(norm.maps, planes.area, [=](int64_t first, int64_t end, auto lanes, int64_t i) HWY_ATTR {
      const auto centre = all.load(planes.local_mean + i);
      const auto scale = all.load(planes.scale + i);
      for (int64_t j = first; j < end; j += planes.area) {
        lanes.store(Mul(Sub(Sub(lanes.load(x + j), splat(planes.level)), centre), scale), y + j);
      }
    });
  }
}

template <class T>
void gradient(const ContrastNorm<T>& norm, int64_t images, const T* x, const T* g, T* out, std::byte* scratch) {
  const AllLanes<T> all;
  Planes<T> planes(norm, scratch);
  const int64_t size = norm.maps * planes.area;
  for (; images > 0; --images, x += size, g += size, out += size) {
    planes.measure(x);
    planes.differentiate(x, g);
    sweep<T>(norm.maps, planes.area, [=](int64_t first, int64_t end, auto lanes, int64_t i) HWY_ATTR {
      const auto centre = all.load(planes.local_mean + i);
      const auto scale = all.load(planes.scale + i);
      const auto by_variance = all.load(planes.by_variance + i);
      const auto by_mean = all.load(planes.by_mean + i);
      for (int64_t j = first; j < end; j += planes.area) {
        const auto v = Sub(Sub(lanes.load(x + j), splat(planes.level)), centre);
        lanes.store(MulAdd(lanes.load(g + j), scale, MulAdd(v, by_variance, by_mean)), out + j);
      }
    });
  }
}

template <class T>
size_t scratch_bytes(const ContrastNorm<T>& norm) {
  return Planes<T>(norm, nullptr).scratch_bytes;
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {
namespace {

template <class T>
std::vector<T> gaussian(int64_t window, double sigma, int64_t length) {
  const int64_t radius = std::min(window / 2, length - 1);
  std::vector<T> weights;
  for (int64_t i = -radius; i <= radius; ++i) weights.push_back(T(std::exp(-0.5 * (i / sigma) * (i / sigma))));
  return weights;
}

// For each position along an axis, the sum of the weights that fall inside it.
template <class T>
std::vector<double> mass_inside(const std::vector<T>& weights, int64_t length) {
  const int64_t radius = weights.size() / 2;
  std::vector<double> mass(length);
  for (int64_t i = 0; i < length; ++i) {
    const auto centre = weights.begin() + radius;
    mass[i] = std::accumulate(centre - std::min(radius, i), centre + std::min(radius + 1, length - i), 0.0);
  }
  return mass;
}

}  // namespace

template <class T>
ContrastNorm<T>::ContrastNorm(int64_t maps, Extent extent, int64_t window, double sigma, std::optional<double> floor)
    : maps(maps),
      extent(extent),
      floor(floor),
      row_weights(gaussian<T>(window, sigma, extent.rows)),
      column_weights(gaussian<T>(window, sigma, extent.columns)) {
  const std::vector<double> column_mass = mass_inside(column_weights, extent.columns);
  inverse_mass.reserve(extent.area());
  for (const double row : mass_inside(row_weights, extent.rows)) {
    for (const double column : column_mass) inverse_mass.push_back(T(1 / (row * column)));
  }
}

template <class T>
size_t ContrastNorm<T>::scratch_bytes() const {
  return GIBBSFLOW_DISPATCH(scratch_bytes<T>)(*this);
}

template <class T>
void ContrastNorm<T>::normalize(int64_t images, const T* x, T* y, std::byte* scratch) const {
  GIBBSFLOW_DISPATCH(normalize<T>)(*this, images, x, y, scratch);
}

template <class T>
void ContrastNorm<T>::gradient(int64_t images, const T* x, const T* y_gradient, T* x_gradient,
                               std::byte* scratch) const {
  GIBBSFLOW_DISPATCH(gradient<T>)(*this, images, x, y_gradient, x_gradient, scratch);
}

template struct ContrastNorm<float>;
template struct ContrastNorm<double>;

}  // namespace gibbsflow::kernels::cpu
#endif
