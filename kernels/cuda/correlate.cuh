// Cross-correlation through a connection table, and its gradients; kernels/cpu/correlate.h gives the equation.
#pragma once

#include "gibbsflow/kernels/correlation_tile.h"
#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

template <class T, Index input_maps, Index output_maps, Index fan_in, Index input_rows, Index input_columns,
          int filter_rows, int filter_columns>
struct Correlation {
  static constexpr Index output_rows = input_rows - filter_rows + 1,
                         output_columns = input_columns - filter_columns + 1;
  static constexpr Index links = output_maps * fan_in;

  // A bad entry is reported by check_table, and is not followed.
  __device__ static Index input_of(const int64_t* table, Index link) {
    return table == nullptr ? link % fan_in : uint64_t(table[link]) < input_maps ? Index(table[link]) : 0;
  }

  __device__ static void check_table(const Work& work, const int64_t* table) {
    for_each(work, table == nullptr ? 0 : links, [&](Index link) {
      if (uint64_t(table[link]) >= input_maps) work.fail(-1, double(table[link]), link);
    });
  }

  // A warp makes one tile of one map, each lane a small block of it in registers. For each link it copies the patch
  // that the tile sees, and the filter, to shared memory. The gradient by x is the same sum with the filter turned
  // round, over the gradient by y padded with zeros.
  template <CorrelationTile tile, bool backward>
  struct Sweep {
    static constexpr Index from_rows = backward ? output_rows : input_rows,
                           from_columns = backward ? output_columns : input_columns;
    static constexpr Index to_rows = backward ? input_rows : output_rows,
                           to_columns = backward ? input_columns : output_columns;
    static constexpr Index from_maps = backward ? output_maps : input_maps,
                           to_maps = backward ? input_maps : output_maps;
    static constexpr bool whole_chunks = filter_rows % tile.chunk_rows == 0 && filter_columns % tile.chunk_columns == 0;

    T* weights;
    T* patch;
    Index top, left;
    T sums[tile.rows][tile.columns];

    __device__ __forceinline__ void stage(const T* plane, const T* filter, int first_p, int first_q) const {
      const Index row = top + first_p - (backward ? filter_rows - 1 : 0),
                  column = left + first_q - (backward ? filter_columns - 1 : 0);
      __syncwarp();
#pragma unroll
      for (int first = 0; first < tile.chunk_rows * tile.chunk_columns; first += warp_size) {
        const int i = first + lane(), p = first_p + i / tile.chunk_columns, q = first_q + i % tile.chunk_columns,
                  tap = p * filter_columns + q;
        if (i < tile.chunk_rows * tile.chunk_columns && p < filter_rows && q < filter_columns) {
          weights[i] = __ldg(filter + (backward ? filter_rows * filter_columns - 1 - tap : tap));
        }
      }
#pragma unroll
      for (int first = 0; first < tile.patch_columns(); first += warp_size) {
        const int x = first + lane();
        if (x >= tile.patch_columns()) continue;
        const bool inside = Place(column + x) < from_columns;
        const T* source = plane + (row * from_columns + column + x);
#pragma unroll
        for (int y = 0; y < tile.patch_rows(); ++y) {
          patch[y * tile.stride + x] = inside && Place(row + y) < from_rows ? __ldg(source + y * from_columns) : T(0);
        }
      }
      __syncwarp();
    }

    __device__ bool has_block() const { return lane() < tile.lanes_down * tile.lanes_across; }
    __device__ T* own_corner() const {
      return patch + lane() / tile.lanes_across * tile.rows * tile.stride + lane() % tile.lanes_across * tile.columns;
    }

    __device__ __forceinline__ void add_chunk(int first_p, int first_q) {
      const T* corner = own_corner();
#pragma unroll
      for (int y = 0; y < tile.rows + tile.chunk_rows - 1; ++y) {
        T line[tile.columns + tile.chunk_columns - 1];
#pragma unroll
        for (int x = 0; x < tile.columns + tile.chunk_columns - 1; ++x) line[x] = corner[y * tile.stride + x];
#pragma unroll
        for (int i = 0; i < tile.rows * tile.chunk_columns; ++i) {
          const int r = i / tile.chunk_columns, p = y - r, q = i % tile.chunk_columns;
          if (p < 0 || p >= tile.chunk_rows) continue;
          if (!whole_chunks && (first_p + p >= filter_rows || first_q + q >= filter_columns)) continue;
#pragma unroll
          for (int c = 0; c < tile.columns; ++c)
            sums[r][c] = std::fma(weights[p * tile.chunk_columns + q], line[c + q], sums[r][c]);
        }
      }
    }

    __device__ __forceinline__ void add_link(const T* plane, const T* filter) {
#pragma unroll 1
      for (int p = 0; p < filter_rows; p += tile.chunk_rows) {
#pragma unroll 1
        for (int q = 0; q < filter_columns; q += tile.chunk_columns) {
          stage(plane, filter, p, q);
          if (has_block()) add_chunk(p, q);
        }
      }
    }

    __device__ __forceinline__ void add_links(const T* image, const T* filters, const int64_t* table, Index map) {
      constexpr Index plane = from_rows * from_columns, taps = filter_rows * filter_columns;
      if constexpr (backward) {
        for (Index first = 0; first < links; first += warp_size) {
          unsigned found = __ballot_sync(all_lanes, first + lane() < links && input_of(table, first + lane()) == map);
          for (; found != 0; found &= found - 1) {
            const Index link = first + __ffs(found) - 1;
            add_link(image + link / fan_in * plane, filters + link * taps);
          }
        }
      } else {
#pragma unroll 1
        for (Index link = map * fan_in; link < (map + 1) * fan_in; ++link)
          add_link(image + input_of(table, link) * plane, filters + link * taps);
      }
    }

    // Through the patch, so that neighbouring lanes emit neighbouring elements.
    template <class Emit>
    __device__ __forceinline__ void emit_tile(Index first, Emit& emit) const {
      __syncwarp();
#pragma unroll
      for (int i = 0; i < tile.rows * tile.columns; ++i) {
        if (has_block())
          own_corner()[i / tile.columns * tile.stride + i % tile.columns] = sums[i / tile.columns][i % tile.columns];
      }
      __syncwarp();
#pragma unroll 4
      for (int i = lane(); i < tile.height() * tile.width(); i += warp_size) {
        const int y = i / tile.width(), x = i % tile.width();
        if (top + y < to_rows && left + x < to_columns)
          emit(first + (top + y) * to_columns + left + x, patch[y * tile.stride + x]);
      }
    }

    template <class Emit>
    __device__ __forceinline__ static void run(const Work& work, const T* from, const T* filters, const int64_t* table,
                                               Emit emit) {
      constexpr Index across = (to_columns + tile.width() - 1) / tile.width(),
                      tiles = (to_rows + tile.height() - 1) / tile.height() * across;
      check_table(work, table);
      T* own = reinterpret_cast<T*>(work.shared) + threadIdx.x / warp_size * tile.shared_elements();
      // Neighbouring warps take the same tile of different maps, and so share what they read.
      for_each_by_warps(work, work.rows * tiles * to_maps, [&](Index item) {
        const Index map = item % to_maps, place = item / to_maps % tiles, image = item / to_maps / tiles;
        Sweep sweep{
            own, own + tile.weight_elements(), place / across * tile.height(), place % across * tile.width(), {}};
        sweep.add_links(from + image * from_maps * from_rows * from_columns, filters, table, map);
        sweep.emit_tile((image * to_maps + map) * to_rows * to_columns, emit);
      });
    }
  };

  // A warp sums up to `width` taps of one row of one filter, over every `parts`-th image. out is [parts, filters].
  template <int width, Index parts>
  __device__ static void filter_gradient(const Work& work, const T* x, const T* y_gradient, const int64_t* table,
                                         T* out) {
    constexpr Index runs = (filter_columns + width - 1) / width, plane = output_rows * output_columns;
    check_table(work, table);
    for_each_by_warps(work, parts * links * filter_rows * runs, [&](Index item) {
      const Index first_q = item % runs * width, line = item / runs, link = line / filter_rows % links,
                  map = input_of(table, link);
      T sums[width] = {};
      for (Index image = line / filter_rows / links; image < work.rows; image += parts) {
        const T* input = x + ((image * input_maps + map) * input_rows + line % filter_rows) * input_columns + first_q;
        const T* gradient = y_gradient + (image * output_maps + link / fan_in) * plane;
        for (Index at = lane(); at < plane; at += warp_size) {
#pragma unroll
          for (int q = 0; q < width; ++q) {
            if (first_q + q < filter_columns)
              sums[q] = std::fma(gradient[at], input[at + at / output_columns * (filter_columns - 1) + q], sums[q]);
          }
        }
      }
#pragma unroll
      for (int q = 0; q < width; ++q) {
        const T sum = sum_lanes(sums[q]);
        if (lane() == 0 && first_q + q < filter_columns) out[line * filter_columns + first_q + q] = sum;
      }
    });
  }
};

}  // namespace gibbsflow::kernels::cuda
