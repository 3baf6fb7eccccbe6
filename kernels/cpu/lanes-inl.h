// Moving data through vectors without touching a byte beyond an array's end. Include this after hwy/foreach_target.h.
#if defined(GIBBSFLOW_KERNELS_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_LANES_INL_H
#undef GIBBSFLOW_KERNELS_CPU_LANES_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Targets whose width is unknown at compile time are not built.
template <class T>
constexpr int64_t lanes_of = hn::MaxLanes(hn::ScalableTag<T>());

// The first `count` lanes, at most a vector's; the rest are zero.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_first(D d, const T* from, int64_t count) {
#if HWY_TARGET <= HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#else
  HWY_ALIGN T padded[lanes_of<T>] = {};
  std::memcpy(padded, from, count * sizeof(T));
  return hn::Load(d, padded);
#endif
}

template <class D, class T>
HWY_INLINE void store_first(hn::Vec<D> value, D d, T* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
#else
  HWY_ALIGN T padded[lanes_of<T>];
  hn::Store(value, d, padded);
  std::memcpy(to, padded, count * sizeof(T));
#endif
}

// For short runs, where a call to memcpy would cost more than the copy.
template <class T>
HWY_INLINE void copy_run(const T* from, int64_t count, T* to) {
#if HWY_TARGET <= HWY_AVX3
  const hn::ScalableTag<T> d;
  int64_t i = 0;
  for (; i + lanes_of<T> <= count; i += lanes_of<T>) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  if (i < count) store_first(load_first(d, from + i, count - i), d, to + i, count - i);
#else
  std::memcpy(to, from, count * sizeof(T));
#endif
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
