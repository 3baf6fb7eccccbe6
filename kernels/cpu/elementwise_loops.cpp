#include "gibbsflow/kernels/cpu/elementwise_loops.h"

#include <algorithm>
#include <tuple>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/elementwise_loops.cpp"
#include <hwy/foreach_target.h>

#include "gibbsflow/kernels/cpu/lanes-inl.h"
#include "gibbsflow/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

// A plain loop for each entry of the table, which the compiler vectorises.
#define GIBBSFLOW_LOOP(name, operands, expression)                                                        \
  template <class T>                                                                                      \
  void name##_loop(const T* first, const T* second, const T* third, T* HWY_RESTRICT out, int64_t count) { \
    for (int64_t i = 0; i < count; ++i) {                                                                 \
      const T a = first[i];                                                                               \
      [[maybe_unused]] const T b = (operands) > 1 ? second[i] : T();                                      \
      [[maybe_unused]] const T c = (operands) > 2 ? third[i] : T();                                       \
      out[i] = T(expression);                                                                             \
    }                                                                                                     \
  }
GIBBSFLOW_FUNCTIONS(GIBBSFLOW_LOOP)
#undef GIBBSFLOW_LOOP

// In float32 these come from math-inl.h. The last, partial vector takes the same arithmetic as the rest.
#define GIBBSFLOW_VECTOR_LOOP(name)                                                                                  \
  template <>                                                                                                        \
  void name##_loop<float>(const float* a, const float*, const float*, float* HWY_RESTRICT out, int64_t count) {      \
    const hn::ScalableTag<float> d;                                                                                  \
    int64_t i = 0;                                                                                                   \
    for (; i + lanes_of<float> <= count; i += lanes_of<float>) hn::StoreU(name(d, hn::LoadU(d, a + i)), d, out + i); \
    if (i < count) store_first(name(d, load_first(d, a + i, count - i)), d, out + i, count - i);                     \
  }
GIBBSFLOW_VECTOR_LOOP(exp)
GIBBSFLOW_VECTOR_LOOP(log)
GIBBSFLOW_VECTOR_LOOP(log1p)
GIBBSFLOW_VECTOR_LOOP(sigmoid)
GIBBSFLOW_VECTOR_LOOP(softplus)
GIBBSFLOW_VECTOR_LOOP(tanh)
#undef GIBBSFLOW_VECTOR_LOOP

template <class T>
typename ElementwiseLoops<T>::Loop loop_of(Function function) {
#define GIBBSFLOW_MATCH(name, operands, expression) \
  if (function == Function::name) return name##_loop<T>;
  GIBBSFLOW_NUMBER_FUNCTIONS(GIBBSFLOW_MATCH)
  if constexpr (std::is_integral_v<T>) {
    GIBBSFLOW_INTEGER_FUNCTIONS(GIBBSFLOW_MATCH)
  } else {
    GIBBSFLOW_REAL_FUNCTIONS(GIBBSFLOW_MATCH)
  }
#undef GIBBSFLOW_MATCH
  return nullptr;
}

// Divides once for each plane of the two innermost axes. A repeated value is stored in whole vectors, each run
// overwriting the last one's excess, so a narrow row costs one store.
template <class T>
void gather(std::span<const BroadcastAxis> axes, const T* input, int64_t first, int64_t count, T* out) {
  const hn::ScalableTag<T> d;
  const BroadcastAxis inner = axes[0];
  const BroadcastAxis middle = axes[1];
  int64_t row = first / inner.length;
  int64_t column = first % inner.length;
  while (count > 0) {
    int64_t offset = 0;
    int64_t rest = row;
    for (const BroadcastAxis& axis : axes.subspan(1)) {
      offset += rest % axis.length * axis.stride;
      rest /= axis.length;
    }
    const int64_t plane_end = row - row % middle.length + middle.length;
    for (; row < plane_end && count > 0; ++row, offset += middle.stride, column = 0) {
      const int64_t run = std::min(inner.length - column, count);
      if (inner.stride == 0) {
        const auto value = hn::Set(d, input[offset]);
        for (int64_t i = 0; i < run; i += lanes_of<T>) hn::StoreU(value, d, out + i);
      } else {
        copy_run(input + offset + column, run, out);
      }
      out += run;
      count -= run;
    }
  }
}

template <class T>
int64_t find_outside(const T* values, int64_t count, T low, T high) {
  int64_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const hn::ScalableTag<T> d;
    for (; i + lanes_of<T> <= count; i += lanes_of<T>) {
      const auto value = hn::LoadU(d, values + i);
      if (!hn::AllTrue(d, hn::And(hn::Ge(value, hn::Set(d, low)), hn::Le(value, hn::Set(d, high))))) break;
    }
  }
  for (; i < count; ++i) {
    if (!(values[i] >= low && values[i] <= high)) return i;
  }
  return -1;
}

template <class T>
int64_t threshold(const T* p, int64_t count, T* HWY_RESTRICT draws) {
  for (int64_t i = 0; i < count; ++i) draws[i] = draws[i] < p[i] ? T(1) : T(0);
  return find_outside<T>(p, count, 0, 1);
}

template <class T>
constexpr ElementwiseLoops<T> loops_for = {loop_of<T>, gather<T>, find_outside<T>, threshold<T>};

const auto& all_loops() {
  static constexpr std::tuple loops = {loops_for<float>, loops_for<double>, loops_for<int64_t>};
  return loops;
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

HWY_EXPORT(all_loops);

template <class T>
const ElementwiseLoops<T>& elementwise_loops() {
  return std::get<ElementwiseLoops<T>>(HWY_DYNAMIC_DISPATCH(all_loops)());
}

template const ElementwiseLoops<float>& elementwise_loops();
template const ElementwiseLoops<double>& elementwise_loops();
template const ElementwiseLoops<int64_t>& elementwise_loops();

}  // namespace gibbsflow::kernels::cpu
#endif
