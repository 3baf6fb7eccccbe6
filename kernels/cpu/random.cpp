#include "gibbsflow/kernels/cpu/random.h"

#include <algorithm>

#include "gibbsflow/kernels/philox.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/random.cpp"
#include <hwy/foreach_target.h>

#include "gibbsflow/kernels/cpu/lanes-inl.h"
#include "gibbsflow/kernels/cpu/math-inl.h"
#include "gibbsflow/kernels/cpu/span-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

using philox::group_counters;
using Group = uint32_t[4][group_counters];  // [word][counter]

// Philox is bound by latency, so AVX-512, which has the registers, runs two groups side by side.
constexpr int batch_groups = HWY_MAX_BYTES == 64 ? 2 : 1;

#if HWY_TARGET == HWY_SCALAR

void generate_batch(uint64_t stream, uint64_t first_group, Group* groups) {
  for (int i = 0; i < group_counters; ++i) {
    const philox::Block block = philox::block_at(stream, first_group * group_counters + i);
    for (int word = 0; word < 4; ++word) groups[0][word][i] = block.words[word];
  }
}

#else

// Each word rides in the low half of a 64-bit lane, where MulEven reads it; what collects in the high half is ignored.
// So a vector of counters takes two sets of registers: one for the even counters and one for the odd.
HWY_INLINE void generate_batch(uint64_t stream, uint64_t first_group, Group* groups) {
  const hn::ScalableTag<uint32_t> d32;
  const hn::ScalableTag<uint64_t> d64;
  constexpr int sets = 2 * batch_groups;
  const auto evens = hn::Add(hn::Iota(d64, 0), hn::Iota(d64, 0));

  for (int lane = 0; lane < group_counters; lane += lanes_of<uint32_t>) {
    hn::Vec<decltype(d64)> words[sets][4];
    for (int set = 0; set < sets; ++set) {
      words[set][0] = hn::Add(evens, hn::Set(d64, (first_group + set / 2) * group_counters + lane + set % 2));
      words[set][1] = hn::ShiftRight<32>(words[set][0]);
      words[set][2] = words[set][3] = hn::Zero(d64);
    }
#pragma GCC unroll 10
    for (uint32_t round = 0; round < philox::rounds; ++round) {
      const auto key0 = hn::BitCast(d64, hn::Set(d32, uint32_t(stream) + round * philox::key_step0));
      const auto key1 = hn::BitCast(d64, hn::Set(d32, uint32_t(stream >> 32) + round * philox::key_step1));
      for (auto& word : words) {
        const auto product0 = hn::MulEven(hn::BitCast(d32, word[0]), hn::Set(d32, philox::multiplier0));
        const auto product1 = hn::MulEven(hn::BitCast(d32, word[2]), hn::Set(d32, philox::multiplier1));
        word[0] = hn::Xor3(hn::ShiftRight<32>(product1), word[1], key0);
        word[2] = hn::Xor3(hn::ShiftRight<32>(product0), word[3], key1);
        word[1] = product1;
        word[3] = product0;
      }
    }
    for (int set = 0; set < sets; set += 2) {
      for (int word = 0; word < 4; ++word) {
        const auto odd = hn::BitCast(d32, hn::ShiftLeft<32>(words[set + 1][word]));
        hn::Store(hn::OddEven(odd, hn::BitCast(d32, words[set][word])), d32, groups[set / 2][word] + lane);
      }
    }
  }
}

#endif

HWY_INLINE void to_uniform(const Group& group, float* HWY_RESTRICT out) {
  const hn::ScalableTag<uint32_t> du;
  const hn::ScalableTag<int32_t> di;
  const hn::ScalableTag<float> d;
  for (int word = 0; word < 4; ++word) {
    for (int i = 0; i < group_counters; i += lanes_of<float>) {
      const auto top = hn::BitCast(di, hn::ShiftRight<8>(hn::Load(du, group[word] + i)));
      hn::StoreU(hn::Mul(hn::ConvertTo(d, top), hn::Set(d, 0x1p-24f)), d, out + word * group_counters + i);
    }
  }
}

HWY_INLINE void to_uniform(const Group& group, double* HWY_RESTRICT out) {
  for (int word = 0; word < 4; word += 2, out += group_counters) {
    for (int i = 0; i < group_counters; ++i) out[i] = philox::unit_interval(group[word][i], group[word + 1][i]);
  }
}

HWY_INLINE void to_normal(const Group& group, float* HWY_RESTRICT out) {
  const hn::ScalableTag<float> d;
  to_uniform(group, out);
  for (int word = 0; word < 4; word += 2, out += 2 * group_counters) {
    for (int i = 0; i < group_counters; ++i) out[i] = philox::above_zero(group[word][i]);
    for (int i = 0; i < group_counters; i += lanes_of<float>) {
      const auto radius = hn::Sqrt(hn::Mul(hn::Set(d, -2), log(d, hn::LoadU(d, out + i))));

      // 2 pi t = r + k pi, with |r| <= pi / 2 for Taylor's series; k = 1 flips both signs.
      const auto half_turns = hn::Mul(hn::LoadU(d, out + group_counters + i), hn::Set(d, 2));
      const auto k = hn::Round(half_turns);
      const auto r = hn::Mul(hn::Sub(half_turns, k), hn::Set(d, 3.14159265f));
      const auto square = hn::Mul(r, r);
      const auto cosine =
          polynomial(d, square, 1.f, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320, -1.f / 3628800, 1.f / 479001600);
      const auto sine = polynomial(d, square, 1.f, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880, -1.f / 39916800);
      const auto length = hn::IfThenElse(hn::Eq(k, hn::Set(d, 1)), hn::Neg(radius), radius);
      hn::StoreU(hn::Mul(length, cosine), d, out + i);
      hn::StoreU(hn::Mul(length, hn::Mul(r, sine)), d, out + group_counters + i);
    }
  }
}

HWY_INLINE void to_normal(const Group& group, double* HWY_RESTRICT out) {
  to_uniform(group, out);
  for (int i = 0; i < group_counters; ++i) {
    const double u = 1 - out[i];
    const double t = out[group_counters + i];
    out[i] = philox::box_muller(u, t, false);
    out[group_counters + i] = philox::box_muller(u, t, true);
  }
}

// Whole groups go straight to `out`; those cut by either end go through a buffer.
template <class T, void (*convert)(const Group&, T*)>
void fill(uint64_t stream, int64_t first, int64_t count, T* out) {
  constexpr int64_t size = philox::group_numbers<T>;
  const int64_t end = first + count;
  alignas(64) Group groups[batch_groups];
  alignas(64) T buffer[size];
  for (int64_t start = first / size * size; count > 0 && start < end;) {
    generate_batch(stream, start / size, groups);
    for (int group = 0; group < batch_groups && start < end; ++group, start += size) {
      const int64_t from = std::max(start, first);
      const int64_t wanted = std::min(start + size, end) - from;
      convert(groups[group], wanted == size ? out + (from - first) : buffer);
      if (wanted != size) copy_run(buffer + (from - start), wanted, out + (from - first));
    }
  }
}

template <class T>
constexpr auto& uniform_numbers = fill<T, to_uniform>;
template <class T>
constexpr auto& normal_numbers = fill<T, to_normal>;

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

template <class T>
void fill_uniform(uint64_t stream, int64_t first, int64_t count, T* out) {
  GIBBSFLOW_DISPATCH(uniform_numbers<T>)(stream, first, count, out);
}

template <class T>
void fill_normal(uint64_t stream, int64_t first, int64_t count, T* out) {
  GIBBSFLOW_DISPATCH(normal_numbers<T>)(stream, first, count, out);
}

template void fill_uniform(uint64_t, int64_t, int64_t, float*);
template void fill_uniform(uint64_t, int64_t, int64_t, double*);
template void fill_normal(uint64_t, int64_t, int64_t, float*);
template void fill_normal(uint64_t, int64_t, int64_t, double*);

}  // namespace gibbsflow::kernels::cpu
#endif
