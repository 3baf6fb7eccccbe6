// Transcendental functions on float32 vectors, within 4 ulp over the whole range, infinities and NaN included.
// Highway 1.0.3's own Exp and Log are silently wrong out of range. Include this after hwy/foreach_target.h.
#if defined(GIBBSFLOW_KERNELS_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_MATH_INL_H
#undef GIBBSFLOW_KERNELS_CPU_MATH_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
template <class D, class V, class... Rest>
HWY_INLINE V polynomial(D d, [[maybe_unused]] V x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return hn::Set(d, c0);
  } else {
    return hn::MulAdd(polynomial(d, x, rest...), x, hn::Set(d, c0));
  }
}

namespace math_detail {

// ln 2 in two parts; the first is short, so that its product with an exponent is exact.
constexpr float ln2_high = 0.693359375f;
constexpr float ln2_low = -2.12194440e-4f;

// Adding this rounds to an integer, and leaves that integer in the low bits.
constexpr float rounder = 0x1.8p23f;

// Keeps NaN, which hn::Max does on some targets only.
template <class D, class V>
HWY_INLINE V at_least(D d, V x, float low) {
  return hn::IfThenElse(hn::Lt(x, hn::Set(d, low)), hn::Set(d, low), x);
}

// x 2^n, for a whole number |n| < 250.
template <class D, class V>
HWY_INLINE V scale([[maybe_unused]] D d, V x, V n) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (sizeof(V) == 64) return V{_mm512_maskz_scalef_ps(0xFFFF, x.raw, n.raw)};
#endif
  // Two factors, since 2^n itself may be out of range.
  const hn::RebindToUnsigned<D> bits;
  const V biased = hn::Set(d, rounder + 127);
  const V first = hn::MulAdd(n, hn::Set(d, 0.5f), biased);
  const V second = hn::Add(hn::Sub(n, hn::Sub(first, biased)), biased);
  return hn::Mul(hn::Mul(x, hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, first)))),
                 hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, second))));
}

// Splits x = n ln 2 + r with |r| <= ln 2 / 2. Returns (e^r - 1) / r, by Taylor's series.
template <class D, class V>
HWY_INLINE V reduce_exp(D d, V x, V& n, V& r) {
  n = hn::Sub(hn::MulAdd(x, hn::Set(d, 1.44269504f), hn::Set(d, rounder)), hn::Set(d, rounder));
  r = hn::NegMulAdd(n, hn::Set(d, ln2_low), hn::NegMulAdd(n, hn::Set(d, ln2_high), x));
  return polynomial(d, r, 1.f, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
}

// e^x for x <= 89.
template <class D, class V>
HWY_INLINE V exp_bounded_above(D d, V x) {
  V n, r;
  const V series = reduce_exp(d, at_least(d, x, -105), n, r);
  return scale(d, hn::MulAdd(series, r, hn::Set(d, 1)), n);
}

// ln(1 + f) = 2 atanh s = f - s (f - s^2 (2/3 + 2/5 s^2 + ...)), where s = f / (2 + f).
template <class D, class V, class... Coefficients>
HWY_INLINE V log1p_series(D d, V f, Coefficients... coefficients) {
  const V s = hn::Div(f, hn::Add(f, hn::Set(d, 2)));
  const V square = hn::Mul(s, s);
  return hn::NegMulAdd(s, hn::NegMulAdd(square, polynomial(d, square, coefficients...), f), f);
}

}  // namespace math_detail

template <class D, class V>
HWY_INLINE V exp(D d, V x) {
  const V overflows = hn::Set(d, 89);
  return math_detail::exp_bounded_above(d, hn::IfThenElse(hn::Gt(x, overflows), overflows, x));
}

// ln x = n ln 2 + ln m, where x = m 2^n and m is in [sqrt(1/2), sqrt 2).
template <class D, class V>
HWY_INLINE V log(D d, V x) {
  using Limits = std::numeric_limits<float>;
  const hn::RebindToUnsigned<D> du;
  const hn::RebindToSigned<D> di;
  const auto subnormal = hn::Lt(x, hn::Set(d, Limits::min()));
  const V normal = hn::IfThenElse(subnormal, hn::Mul(x, hn::Set(d, 0x1p23f)), x);
  const auto root_half = hn::BitCast(du, hn::Set(d, 0.70710678f));
  const auto above = hn::Sub(hn::BitCast(du, normal), root_half);
  const V m = hn::BitCast(d, hn::Add(hn::And(above, hn::Set(du, 0x7FFFFF)), root_half));
  const V n = hn::Sub(hn::ConvertTo(d, hn::ShiftRight<23>(hn::BitCast(di, above))),
                      hn::IfThenElseZero(subnormal, hn::Set(d, 23)));

  V y = math_detail::log1p_series(d, hn::Sub(m, hn::Set(d, 1)), 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
  y = hn::MulAdd(n, hn::Set(d, math_detail::ln2_high), hn::MulAdd(n, hn::Set(d, math_detail::ln2_low), y));
  y = hn::IfThenElse(hn::Lt(x, hn::Set(d, Limits::infinity())), y, x);
  y = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, -Limits::infinity()), y);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, Limits::quiet_NaN()), y);
}

// ln u for the rounded u = 1 + x, plus the first-order term of what the rounding lost.
template <class D, class V>
HWY_INLINE V log1p(D d, V x) {
  const V one = hn::Set(d, 1);
  const V u = hn::Add(one, x);
  const V lost = hn::Div(hn::Sub(x, hn::Sub(u, one)), u);
  return hn::Add(log(d, u), hn::IfThenElseZero(hn::Eq(lost, lost), lost));
}

// 1 / (1 + e^-x), or e^x / (1 + e^x) for x < 0.
template <class D, class V>
HWY_INLINE V sigmoid(D d, V x) {
  const V one = hn::Set(d, 1);
  const V small = math_detail::exp_bounded_above(d, hn::Or(x, hn::SignBit(d)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small));
}

// ln(1 + e^x) = max(x, 0) + ln(1 + e^-|x|).
template <class D, class V>
HWY_INLINE V softplus(D d, V x) {
  const V small = math_detail::exp_bounded_above(d, hn::Or(x, hn::SignBit(d)));
  return hn::Add(hn::Max(x, hn::Zero(d)),
                 math_detail::log1p_series(d, small, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9, 2.f / 11, 2.f / 13));
}

// tanh |x| = -t / (2 + t), where t = e^(-2|x|) - 1 is formed without cancellation.
template <class D, class V>
HWY_INLINE V tanh(D d, V x) {
  const V one = hn::Set(d, 1);
  V n, r;
  const V series = math_detail::reduce_exp(d, math_detail::at_least(d, hn::Mul(hn::Abs(x), hn::Set(d, -2)), -40), n, r);
  const V power = math_detail::scale(d, one, n);
  const V t = hn::MulAdd(hn::Mul(series, r), power, hn::Sub(power, one));
  return hn::CopySign(hn::Div(t, hn::Add(t, hn::Set(d, 2))), x);
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
