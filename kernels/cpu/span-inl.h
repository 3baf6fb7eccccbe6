// Vector loops over memory that is neither aligned nor padded. Compiled once for each instruction set.
#if defined(GIBBSFLOW_KERNELS_CPU_SPAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_SPAN_INL_H
#undef GIBBSFLOW_KERNELS_CPU_SPAN_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_SPAN_INL_H
#endif

#include <hwy/highway.h>
#include <hwy/targets.h>

#include <cstdint>

#include "gibbsflow/kernels/cpu/lanes-inl.h"

// HWY_DYNAMIC_DISPATCH for an instance of a function template, which HWY_EXPORT cannot name.
#define GIBBSFLOW_DISPATCH(function)                                                                                \
  [] {                                                                                                              \
    static constexpr decltype(&HWY_STATIC_DISPATCH(function)) table[] = {nullptr, HWY_CHOOSE_TARGET_LIST(function), \
                                                                         HWY_CHOOSE_FALLBACK(function)};            \
    if (!hwy::GetChosenTarget().IsInitialized()) hwy::GetChosenTarget().Update(hwy::SupportedTargets());            \
    return table[hwy::GetChosenTarget().GetIndex()];                                                                \
  }()

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

template <class T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;

template <class T>
HWY_INLINE VectorOf<T> splat(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}

template <class T>
struct AllLanes {
  HWY_INLINE VectorOf<T> load(const T* from) const { return hn::LoadU(hn::ScalableTag<T>(), from); }
  HWY_INLINE void store(VectorOf<T> v, T* to) const { hn::StoreU(v, hn::ScalableTag<T>(), to); }
};

template <class T>
struct FirstLanes {
  int64_t count;

  HWY_INLINE VectorOf<T> load(const T* from) const { return load_first(hn::ScalableTag<T>(), from, count); }
  HWY_INLINE void store(VectorOf<T> v, T* to) const { store_first(v, hn::ScalableTag<T>(), to, count); }
};

// Calls body(index, lanes) for each vector of [0, count), where `lanes` is AllLanes or, at the end, FirstLanes.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + lanes_of<T> <= count; index += lanes_of<T>) body(index, AllLanes<T>());
  if (index < count) body(index, FirstLanes<T>{count - index});
}

// Copies `count` elements, and fills the rest of the last vector of `to` with zeros.
template <class T>
HWY_INLINE void copy_to_padded(const T* from, int64_t count, T* to) {
  for_each_vector<T>(count, [=](int64_t i, auto lanes) HWY_ATTR { AllLanes<T>().store(lanes.load(from + i), to + i); });
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
