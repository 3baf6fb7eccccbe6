// NVRTC has no standard library. This is the little of it that the code shared with the host needs.
#pragma once

#ifdef __CUDACC_RTC__
using int32_t = int;
using int64_t = long long;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;

#define INT64_MAX 0x7fffffffffffffffLL
#define INT64_MIN (-INT64_MAX - 1)
#define NAN __int_as_float(0x7fc00000)

namespace std {
template <class T>
constexpr bool is_integral_v = T(0.5) == 0;

using ::abs, ::ceil, ::cos, ::erf, ::exp, ::expm1, ::floor, ::fma, ::fmod, ::isfinite, ::log, ::log1p, ::pow, ::rint;
using ::isnan, ::sin, ::sqrt, ::tan, ::tanh;
}  // namespace std

inline double lgamma_r(double x, int*) { return lgamma(x); }

#define GIBBSFLOW_SHARED_MEMORY(name) extern __shared__ __align__(16) char name[]
#endif
