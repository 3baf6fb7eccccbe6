// Counted random numbers: number i of a 64-bit stream is a pure function of the two, on every device.
//
// The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the stream is its key. A counter gives four
// words. Sixteen counters make a group, whose numbers are laid out word by word, so that a vector of counters gives
// consecutive numbers with no shuffle:
//
//   float32: 64 numbers a group; number i is from word (i / 16) % 4 of counter 16 (i / 64) + i % 16
//   float64: 32 numbers a group; number i is from pair (i / 16) % 2 of counter 16 (i / 32) + i % 16
#pragma once

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GIBBSFLOW_ANY_DEVICE __host__ __device__
#else
#define GIBBSFLOW_ANY_DEVICE
#endif

namespace gibbsflow::kernels::philox {

constexpr int rounds = 10;
constexpr uint32_t multiplier0 = 0xD2511F53;
constexpr uint32_t multiplier1 = 0xCD9E8D57;
constexpr uint32_t key_step0 = 0x9E3779B9;
constexpr uint32_t key_step1 = 0xBB67AE85;

constexpr int group_counters = 16;

template <class T>
constexpr int group_numbers = group_counters * 16 / int{sizeof(T)};

struct Block {
  uint32_t words[4];
};

// The key's low half is Philox's first key word.
GIBBSFLOW_ANY_DEVICE constexpr Block generate(Block counter, uint64_t key) {
  auto key0 = uint32_t(key);
  auto key1 = uint32_t(key >> 32);
  for (int round = 0; round < rounds; ++round, key0 += key_step0, key1 += key_step1) {
    const uint64_t product0 = uint64_t{multiplier0} * counter.words[0];
    const uint64_t product1 = uint64_t{multiplier1} * counter.words[2];
    counter = {{uint32_t(product1 >> 32) ^ counter.words[1] ^ key0, uint32_t(product1),
                uint32_t(product0 >> 32) ^ counter.words[3] ^ key1, uint32_t(product0)}};
  }
  return counter;
}

GIBBSFLOW_ANY_DEVICE constexpr Block block_at(uint64_t stream, uint64_t counter) {
  return generate({{uint32_t(counter), uint32_t(counter >> 32), 0, 0}}, stream);
}

// The block that number i comes from.
template <class T>
GIBBSFLOW_ANY_DEVICE constexpr Block block_of(uint64_t stream, uint64_t i) {
  return block_at(stream, i / group_numbers<T> * group_counters + i % group_counters);
}

// Which of its block's numbers it is.
template <class T>
GIBBSFLOW_ANY_DEVICE constexpr int place_of(uint64_t i) {
  return int(i % group_numbers<T> / group_counters);
}

// The top 24 or 53 bits, as a number in [0, 1).
GIBBSFLOW_ANY_DEVICE constexpr float unit_interval(uint32_t word) { return float(int32_t(word >> 8)) * 0x1p-24f; }
GIBBSFLOW_ANY_DEVICE constexpr double unit_interval(uint32_t high, uint32_t low) {
  return double(int64_t((uint64_t{high} << 32 | low) >> 11)) * 0x1p-53;
}

// 31 bits, as a number in (0, 1] that is finely spaced near 0: the tails of a float32 normal reach 6.66.
GIBBSFLOW_ANY_DEVICE constexpr float above_zero(uint32_t word) { return (float(int32_t(word >> 1)) + 0.5f) * 0x1p-31f; }

template <class T>
GIBBSFLOW_ANY_DEVICE constexpr T uniform_in(const Block& block, int place) {
  if constexpr (sizeof(T) == 4) {
    return unit_interval(block.words[place]);
  } else {
    return unit_interval(block.words[2 * place], block.words[2 * place + 1]);
  }
}

// Number i of a stream, in [0, 1). Every device gives these very bits.
template <class T>
GIBBSFLOW_ANY_DEVICE constexpr T uniform(uint64_t stream, uint64_t i) {
  return uniform_in<T>(block_of<T>(stream, i), place_of<T>(i));
}

// Box and Muller's transform of u in (0, 1] and t in [0, 1): sqrt(-2 ln u) times cos 2 pi t, or sin 2 pi t.
GIBBSFLOW_ANY_DEVICE inline double box_muller(double u, double t, bool sine) {
  const double angle = 6.283185307179586 * t;
  return sqrt(-2 * log(u)) * (sine ? sin(angle) : cos(angle));
}

// Number i of a stream, from the standard normal distribution; always finite. Two neighbouring places of a block share
// u and t. Devices agree with this to within rounding.
template <class T>
GIBBSFLOW_ANY_DEVICE T normal(uint64_t stream, uint64_t i) {
  const Block block = block_of<T>(stream, i);
  const int place = place_of<T>(i);
  const double u = sizeof(T) == 4 ? above_zero(block.words[place & 2]) : 1 - uniform_in<double>(block, 0);
  return T(box_muller(u, uniform_in<T>(block, place | 1), place % 2 == 1));
}

}  // namespace gibbsflow::kernels::philox
