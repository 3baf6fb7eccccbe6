// The products that cuBLAS cannot give us: inside a block's own loop, or with element-wise work before the store.
// Each hands its results to emit(flat index, value).
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

// A few rows of a times all of b, by one block; or the rows of a cluster of blocks together, each block reading only
// its own slice of b's columns. A thread takes `width` columns and every `splits`-th term. If `sparse`, only the rows
// of b that meet a non-zero are read, which for binary samples is a small share.
template <class T, int own_rows, int cluster, int rows, int depth, int columns, int width, int groups, int splits,
          bool sparse>
struct BlockProduct {
  static constexpr int chunks = (depth + warp_size - 1) / warp_size;
  static constexpr int slice = (columns / width + cluster - 1) / cluster;
  static constexpr int in_flight = rows <= 2 ? 4 : 8;  // loads that a thread starts before it waits for one
  using Columns = Vector<T, width>;

  struct alignas(rows * sizeof(T) % 16 == 0 ? 16 : sizeof(T)) Factors {
    T at[rows];
  };

  struct Shared {
    Columns partial[splits][rows][slice];
    Factors factors[depth];
    T offered[cluster > 1 ? own_rows* depth : 1];      // this block's rows of a
    T delivered[cluster > 1 ? own_rows* columns : 1];  // and of the result
    int places[depth];
    unsigned masks[chunks];
  };

  __device__ static T factor(const Work& work, const T* a, Shared& shared, int row, int k) {
    if constexpr (cluster > 1) return in_block_of_cluster(shared.offered, row / own_rows)[row % own_rows * depth + k];
    return row < work.rows ? a[row * depth + k] : T(0);
  }

  // Returns the number of terms.
  __device__ static int list_terms(const Work& work, const T* a, Shared& shared) {
    for (int k = threadIdx.x; k < chunks * warp_size; k += blockDim.x) {
      Factors factors;
      bool active = false;
#pragma unroll
      for (int row = 0; row < rows; ++row)
        active |= (factors.at[row] = k < depth ? factor(work, a, shared, row, k) : T(0)) != 0;
      if (k < depth) shared.factors[k] = factors;
      const unsigned mask = sparse ? __ballot_sync(all_lanes, active) : 0;
      if (sparse && lane() == 0) shared.masks[k / warp_size] = mask;
    }
    __syncthreads();
    if (!sparse) return depth;
    const auto count_before = [&](int end) {
      int count = 0;
#pragma unroll
      for (int first = 0; first < chunks; first += warp_size)
        count += first + lane() < end ? __popc(shared.masks[first + lane()]) : 0;
      return __reduce_add_sync(all_lanes, count);
    };
    for (int k = threadIdx.x; k < chunks * warp_size; k += blockDim.x) {
      const unsigned mask = shared.masks[k / warp_size];
      const int term = count_before(k / warp_size) + __popc(mask & ((1u << lane()) - 1));
      if ((mask >> lane() & 1) != 0) shared.places[term] = k;
    }
    const int terms = count_before(chunks);
    __syncthreads();
    return terms;
  }

  __device__ static void add_terms(const Columns* b, int group, int split, int terms, Shared& shared) {
    Columns sums[rows] = {};
#pragma unroll 1
    for (int first = split; first < terms; first += splits * in_flight) {
      Columns loaded[in_flight];
      int places[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int term = first + i * splits;
        if (term < terms) loaded[i] = b[(places[i] = sparse ? shared.places[term] : term) * (columns / width)];
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * splits >= terms) break;
        const Factors factors = shared.factors[places[i]];
#pragma unroll
        for (int j = 0; j < rows * width; ++j) {
          sums[j / width].at[j % width] =
              std::fma(factors.at[j / width], loaded[i].at[j % width], sums[j / width].at[j % width]);
        }
      }
    }
#pragma unroll
    for (int row = 0; row < rows; ++row) shared.partial[split][row][group] = sums[row];
  }

  __device__ static T total(const Shared& shared, int i) {
    T sum = 0;
#pragma unroll
    for (int split = 0; split < splits; ++split) sum += reinterpret_cast<const T*>(shared.partial[split])[i];
    return sum;
  }

  // Blocks read each other's rows between the two meetings, and write to each other only then.
  template <class Emit>
  __device__ __forceinline__ static void run(const Work& work, const T* a, const T* b, Emit emit) {
    Shared& shared = *reinterpret_cast<Shared*>(work.shared);
    if constexpr (cluster > 1) {
      for_each(work, own_rows * depth, [&](Index i) { shared.offered[i] = i < work.rows * depth ? a[i] : T(0); });
      meet_cluster();
    }
    const int terms = list_terms(work, a, shared), first_group = blockIdx.x % cluster * slice;
    const int split = threadIdx.x / groups, own_groups = least(slice, columns / width - first_group);
    for (int group = threadIdx.x % groups; split < splits && group < own_groups; group += groups) {
      add_terms(reinterpret_cast<const Columns*>(b) + first_group + group, group, split, terms, shared);
    }
    __syncthreads();
    if constexpr (cluster > 1) {
      for_each(work, rows * slice * width, [&](Index i) {
        const int row = i / (slice * width), column = first_group * width + i % (slice * width);
        if (column < columns)
          in_block_of_cluster(shared.delivered, row / own_rows)[row % own_rows * columns + column] = total(shared, i);
      });
      meet_cluster();
    }
    for_each(work, work.rows * columns,
             [&](Index i) { emit(i, cluster > 1 ? shared.delivered[i] : total(shared, i)); });
  }
};

// A float32 product of little depth. A block of 1,024 threads loads all that a tile of 64 x 64 results needs at once;
// each quarter of it sums a quarter of the terms, and all of it emits.
template <Index depth, Index columns, bool transpose_a, bool transpose_b>
struct TiledProduct {
  static constexpr int threads = 1024, side = 64, splits = 4;
  using Four = Vector<float, 4>;
  using Slab = Four[depth][side / 4 + 1];

  union Shared {
    Slab factors[2];
    Four partial[splits][side][side / 4];
  };

  template <bool depth_first>
  __device__ __forceinline__ static void load(const float* matrix, Index length, Index first, Slab& slab) {
#pragma unroll
    for (int start = 0; start < depth * side; start += threads) {
      const int i = start + threadIdx.x, k = depth_first ? i / side : i % depth,
                line = depth_first ? i % side : i / depth;
      const Index at = least<Index>(first + line, length - 1);
      if (i < depth * side)
        reinterpret_cast<float*>(slab[k])[line] = __ldg(matrix + (depth_first ? k * length + at : at * depth + k));
    }
  }

  template <class Emit>
  __device__ __forceinline__ static void run(const Work& work, Index rows, const float* a, const float* b, Emit emit) {
    Shared& shared = *reinterpret_cast<Shared*>(work.shared);
    constexpr Index across = (columns + side - 1) / side;
    const int warp = threadIdx.x / warp_size, split = warp / 8, y = warp / 2 % 4 * 4 + lane() / 8,
              x = warp % 2 * 8 + lane() % 8;
    for (Index tile = work.block; tile < (rows + side - 1) / side * across; tile += work.blocks) {
      const Index first_row = tile / across * side, first_column = tile % across * side;
      __syncthreads();
      load<transpose_a>(a, rows, first_row, shared.factors[0]);
      load<!transpose_b>(b, columns, first_column, shared.factors[1]);
      __syncthreads();
      Four sums[4] = {};
#pragma unroll 5
      for (int k = split; k < depth; k += splits) {
        const Four left = shared.factors[0][k][y], right = shared.factors[1][k][x];
#pragma unroll
        for (int i = 0; i < 16; ++i)
          sums[i / 4].at[i % 4] = std::fma(left.at[i / 4], right.at[i % 4], sums[i / 4].at[i % 4]);
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 4; ++i) shared.partial[split][4 * y + i][x] = sums[i];
      __syncthreads();
#pragma unroll
      for (int start = 0; start < side * side; start += threads) {
        const int i = start + threadIdx.x;
        float sum = 0;
#pragma unroll
        for (int part = 0; part < splits; ++part) sum += reinterpret_cast<const float*>(shared.partial[part])[i];
        if (first_row + i / side < rows && first_column + i % side < columns)
          emit((first_row + i / side) * columns + first_column + i % side, sum);
      }
    }
  }
};

// A float32 is exactly the sum of three bfloat16 numbers, and a bit is exactly one. So tensor cores give a product with
// bits to float32 accuracy: [bits, bits, bits] times [low; middle; high]. Lines are `padded` long, with zeros at the
// end.
template <Index depth, Index padded>
struct Thirds {
  __device__ static void store(float* out, Index at, float low, float middle, float high) {
    uint16_t* line = reinterpret_cast<uint16_t*>(out) + at / depth * padded;
    const Index k = at % depth;
    line[k] = __float_as_uint(low) >> 16;
    line[depth + k] = __float_as_uint(middle) >> 16;
    line[2 * depth + k] = __float_as_uint(high) >> 16;
    if (k < padded - 3 * depth) line[3 * depth + k] = 0;
  }

  // Writes a line for each column of b, and then lines of zeros.
  template <Index columns, Index lines, bool transposed>
  __device__ static void split(const Work& work, const float* b, float* out) {
    const auto top = [](float x) { return __uint_as_float(__float_as_uint(x) & 0xffff0000); };
    for_each(work, lines * depth, [&](Index at) {
      const float whole = at >= columns * depth ? 0 : b[transposed ? at : at % depth * columns + at / depth];
      const float rest = std::isfinite(whole) ? whole - top(whole) : 0;
      store(out, at, rest - top(rest), rest, whole);
    });
  }
};

// Through tiles in shared memory, so that both the loads and the stores are of whole lines.
template <class T, Index rows, Index columns>
__device__ void transpose(const Work& work, const T* x, T* out) {
  constexpr Index side = warp_size, across = (columns + side - 1) / side;
  auto* tile = reinterpret_cast<T(*)[side + 1]>(work.shared);
  for (Index at = work.block; at < (rows + side - 1) / side * across; at += work.blocks) {
    const Index row = at / across * side, column = at % across * side;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x / side; i < side; i += blockDim.x / side) {
      if (row + i < rows && column + lane() < columns) tile[i][lane()] = x[(row + i) * columns + column + lane()];
    }
    __syncthreads();
    for (int i = threadIdx.x / side; i < side; i += blockDim.x / side) {
      if (column + i < columns && row + lane() < rows) out[(column + i) * rows + row + lane()] = tile[lane()][i];
    }
  }
}

}  // namespace gibbsflow::kernels::cuda
