// The products that cuBLAS cannot give us: inside a block's own loop, or with element-wise work before the store.
// Each hands its results to emit(flat index, value).
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

// A few rows of a times all of b, by one block. A thread takes `width` columns and every `splits`-th term. If `sparse`,
// only the rows of b that meet a non-zero are read, which for binary samples is a small share.
template <class T, int rows, int depth, int columns, int width, int groups, int splits, bool sparse>
struct BlockProduct {
  static constexpr int chunks = (depth + warp_size - 1) / warp_size;
  static constexpr int in_flight = 8;  // loads that a thread starts before it waits for one
  using Columns = Vector<T, width>;

  struct Shared {
    Columns partial[splits][rows][columns / width];
    T factors[depth][rows];
    int places[depth];
    unsigned masks[chunks];
  };

  __device__ static bool is_active(const Work& work, const T* a, int k) {
    bool active = false;
#pragma unroll
    for (int row = 0; row < rows; ++row) active |= k < depth && row < work.rows && a[row * depth + k] != 0;
    return active;
  }

  __device__ static void list_term(const Work& work, const T* a, int k, int term, Shared& shared) {
    shared.places[term] = k;
#pragma unroll
    for (int row = 0; row < rows; ++row) shared.factors[term][row] = row < work.rows ? a[row * depth + k] : T(0);
  }

  // Returns the number of terms.
  __device__ static int list_terms(const Work& work, const T* a, Shared& shared) {
    if (!sparse) {
      for (int k = threadIdx.x; k < depth; k += blockDim.x) list_term(work, a, k, k, shared);
      return depth;
    }
    const auto count_before = [&](int end) {
      int count = 0;
      for (int chunk = lane(); chunk < end; chunk += warp_size) count += __popc(shared.masks[chunk]);
      return __reduce_add_sync(all_lanes, count);
    };
    for (int k = threadIdx.x; k < chunks * warp_size; k += blockDim.x) {
      const unsigned mask = __ballot_sync(all_lanes, is_active(work, a, k));
      if (lane() == 0) shared.masks[k / warp_size] = mask;
    }
    __syncthreads();
    for (int k = threadIdx.x; k < chunks * warp_size; k += blockDim.x) {
      const unsigned mask = shared.masks[k / warp_size];
      const int term = count_before(k / warp_size) + __popc(mask & ((1u << lane()) - 1));
      if ((mask >> lane() & 1) != 0) list_term(work, a, k, term, shared);
    }
    return count_before(chunks);
  }

  __device__ static void add_terms(const T* b, int group, int split, int terms, Shared& shared) {
    Columns sums[rows] = {};
#pragma unroll 1
    for (int first = split; first < terms; first += splits * in_flight) {
      Columns loaded[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int term = first + i * splits;
        if (term < terms)
          loaded[i] = reinterpret_cast<const Columns*>(b + (sparse ? shared.places[term] : term) * columns)[group];
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const int term = first + i * splits;
        if (term >= terms) continue;
#pragma unroll
        for (int row = 0; row < rows; ++row) {
#pragma unroll
          for (int j = 0; j < width; ++j)
            sums[row].at[j] = std::fma(shared.factors[term][row], loaded[i].at[j], sums[row].at[j]);
        }
      }
    }
#pragma unroll
    for (int row = 0; row < rows; ++row) shared.partial[split][row][group] = sums[row];
  }

  template <class Emit>
  __device__ __forceinline__ static void run(const Work& work, const T* a, const T* b, Emit emit) {
    Shared& shared = *reinterpret_cast<Shared*>(work.shared);
    const int terms = list_terms(work, a, shared);
    __syncthreads();
    if (const int split = threadIdx.x / groups; split < splits) {
      for (int group = threadIdx.x % groups; group < columns / width; group += groups)
        add_terms(b, group, split, terms, shared);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < work.rows * columns; i += blockDim.x) {
      T sum = 0;
#pragma unroll
      for (int split = 0; split < splits; ++split) sum += reinterpret_cast<const T*>(shared.partial[split])[i];
      emit(i, sum);
    }
  }
};

// Each block of 256 threads takes tiles of 32 x 64 results. Edge tiles repeat the last row and column, so nothing
// branches; the repeats emit equal values.
template <class T, Index depth, Index columns, bool transpose_a, bool transpose_b>
struct TiledProduct {
  static constexpr int threads = 256, tile_rows = 32, tile_columns = 64, step = 32;

  struct Shared {
    Vector<T, 2> a[step][tile_rows / 2 + 1];
    Vector<T, 4> b[step][tile_columns / 4 + 1];
  };

  // Holds a thread's share of a `step` x `side` slab of a matrix, from its load until it is stored.
  template <int side, bool depth_first>
  struct Slab {
    T held[step * side / threads];

    __device__ static int along(int i) { return depth_first ? (threadIdx.x + i * threads) / side : threadIdx.x % step; }
    __device__ static int across(int i) {
      return depth_first ? threadIdx.x % side : (threadIdx.x + i * threads) / step;
    }

    __device__ void load(const T* matrix, Index length, Index first, Index first_k) {
#pragma unroll
      for (int i = 0; i < step * side / threads; ++i) {
        const Index k = first_k + along(i), line = least<Index>(first + across(i), length - 1);
        held[i] = k < depth ? matrix[depth_first ? k * length + line : line * depth + k] : T(0);
      }
    }

    template <class Rows>
    __device__ void store(Rows& rows) const {
#pragma unroll
      for (int i = 0; i < step * side / threads; ++i) reinterpret_cast<T*>(rows[along(i)])[across(i)] = held[i];
    }
  };

  template <class Emit>
  __device__ __forceinline__ static void run(const Work& work, Index rows, const T* a, const T* b, Emit emit) {
    Shared& shared = *reinterpret_cast<Shared*>(work.shared);
    constexpr Index tiles_across = (columns + tile_columns - 1) / tile_columns;
    const int warp = threadIdx.x / warp_size, y = warp / 2 * 4 + lane() / 8, x = warp % 2 * 8 + lane() % 8;
    for (Index tile = work.block; tile < (rows + tile_rows - 1) / tile_rows * tiles_across; tile += work.blocks) {
      const Index first_row = tile / tiles_across * tile_rows, first_column = tile % tiles_across * tile_columns;
      Slab<tile_rows, transpose_a> left;
      Slab<tile_columns, !transpose_b> right;
      left.load(a, rows, first_row, 0);
      right.load(b, columns, first_column, 0);
      T sums[2][4] = {};
      for (Index first_k = 0; first_k < depth; first_k += step) {
        __syncthreads();
        left.store(shared.a);
        right.store(shared.b);
        __syncthreads();
        left.load(a, rows, first_row, first_k + step);
        right.load(b, columns, first_column, first_k + step);
#pragma unroll 4
        for (int k = 0; k < least<Index>(step, depth - first_k); ++k) {
          const Vector<T, 2> factors = shared.a[k][y];
          const Vector<T, 4> others = shared.b[k][x];
#pragma unroll
          for (int i = 0; i < 8; ++i)
            sums[i / 4][i % 4] = std::fma(factors.at[i / 4], others.at[i % 4], sums[i / 4][i % 4]);
        }
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        emit(least<Index>(first_row + 2 * y + i / 4, rows - 1) * columns +
                 least<Index>(first_column + 4 * x + i % 4, columns - 1),
             sums[i / 4][i % 4]);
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

  // Writes a line for each column of b.
  template <Index columns, bool transposed>
  __device__ static void split(const Work& work, const float* b, float* out) {
    const auto top = [](float x) { return __uint_as_float(__float_as_uint(x) & 0xffff0000); };
    for_each(work, columns * depth, [&](Index at) {
      const float whole = b[transposed ? at : at % depth * columns + at / depth], rest = whole - top(whole);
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
