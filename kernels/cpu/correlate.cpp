// All three kernels are, for each input map, one small product between its patches and the filters that read it.
//
// The patch matrix is never built. A map is copied once for each filter column, shifted by that column and cut to the
// output's width; a filter row is then just an offset, and the output positions of a whole band lie side by side, so
// narrow maps fill their vectors. That is a filter's height less copying than im2col, and small enough to stay in L1.
#include "gibbsflow/kernels/cpu/correlate.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/correlate.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gibbsflow/kernels/cpu/indirect_product-inl.h"
#include "gibbsflow/kernels/cpu/span-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t band_positions = 2048;  // output positions in one product
constexpr int64_t group_taps = 128;       // fully connected input maps share a product, up to this many weights

// How a correlation is cut into bands of output rows and groups of input maps, and its scratch.
template <class T>
struct Plan : Correlation {
  Extent out;
  int64_t band_rows;
  int64_t group_maps;
  int64_t shifted_size;   // of one shifted copy of a band
  int64_t gradient_size;  // of one map of `band_gradient`
  int64_t* reader_ends;   // by input map
  Offsets* readers;
  Offsets* offsets;  // of the taps of a group, or of the positions of a band
  T* shifted;        // [map, filter column, row, output column]
  T* band_gradient;  // [output map, position]
  size_t scratch_bytes;

  Plan(const Correlation& correlation, std::byte* scratch) : Correlation(correlation), out(output()) {
    const int64_t most_maps = std::max<int64_t>(1, std::min(group_taps / filter.area(), input_maps));
    group_maps = table == nullptr ? most_maps : 1;
    band_rows = divide_up(out.rows, divide_up(out.area(), band_positions));
    shifted_size = (band_rows + filter.rows - 1) * out.columns;
    gradient_size = divide_up(band_rows * out.columns, lanes_of<T>) * lanes_of<T>;
    ScratchLayout layout(scratch);
    reader_ends = layout.take<int64_t>(input_maps + 1);
    readers = layout.take<Offsets>(output_maps * fan_in);
    offsets = layout.take<Offsets>(std::max(most_maps * filter.area(), band_rows * out.columns));
    shifted = layout.take<T>(most_maps * filter.columns * shifted_size + filter.columns);
    band_gradient = layout.take<T>(output_maps * gradient_size);
    scratch_bytes = layout.bytes();
  }

  // Lists make(offset of the filter, output map) for each connection into `maps`, by input map: a counting sort.
  template <class Make>
  void list_readers(MapRange maps, const Make& make) const {
    if (table == nullptr) {
      for (int64_t i = 0; i < maps.count; ++i)
        readers[i] = make((maps.first + i) * fan_in * filter.area(), maps.first + i);
      reader_ends[0] = maps.count;
      return;
    }
    std::fill_n(reader_ends, input_maps + 1, 0);
    for (const int64_t map : std::span(table + maps.first * fan_in, maps.count * fan_in)) ++reader_ends[map + 1];
    std::partial_sum(reader_ends, reader_ends + input_maps, reader_ends);
    for (int64_t map = maps.first; map < maps.first + maps.count; ++map) {
      for (int64_t k = map * fan_in; k < (map + 1) * fan_in; ++k) {
        readers[reader_ends[table[k]]++] = make(k * filter.area(), map);
      }
    }
  }

  // Without a table all groups share one list, and differ in where their filters start.
  std::span<const Offsets> readers_of(int64_t map) const {
    if (table == nullptr || map == 0) return {readers, readers + reader_ends[0]};
    return {readers + reader_ends[map - 1], readers + reader_ends[map]};
  }
  int64_t filter_start(int64_t map) const { return table == nullptr ? map * filter.area() : 0; }

  // Pairs each weight of a group with the place in `shifted` of the pixels that it multiplies.
  void list_taps() const {
    int64_t tap = 0;
    for (int64_t map = 0; map < group_maps; ++map) {
      for (int64_t p = 0; p < filter.rows; ++p) {
        for (int64_t q = 0; q < filter.columns; ++q, ++tap) {
          offsets[tap] = {tap, (map * filter.columns + q) * shifted_size + p * out.columns};
        }
      }
    }
  }
  std::span<const Offsets> taps(int64_t maps) const { return {offsets, offsets + maps * filter.area()}; }
};

template <class T>
void shift(const Plan<T>& plan, const T* x, int64_t maps, int64_t rows) {
  const int64_t width = plan.out.columns;
  const int64_t stride = plan.input.columns;
  T* to = plan.shifted;
  for (int64_t map = 0; map < maps; ++map, x += plan.input.area()) {
    for (int64_t q = 0; q < plan.filter.columns; ++q, to += plan.shifted_size) {
      for (int64_t row = 0; row < rows; ++row) copy_to_padded(x + row * stride + q, width, to + row * width);
    }
  }
}

// The transpose of `shift`, for one map. The first `written_rows` rows hold the share of the band above.
template <class T>
void unshift(const Plan<T>& plan, const T* shifted, int64_t rows, int64_t written_rows, T* x) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> index;
  const int64_t width = plan.out.columns;
  const int64_t shifts = plan.filter.columns;
  const int64_t shifted_size = plan.shifted_size;
  for (int64_t row = 0; row < rows; ++row, x += plan.input.columns, shifted += width) {
    for_each_vector<T>(plan.input.columns, [=](int64_t column, auto lanes) HWY_ATTR {
      auto sum = row < written_rows ? lanes.load(x + column) : hn::Zero(d);
      auto source = hn::Iota(index, column);
      for (int64_t q = 0; q < shifts; ++q, source = hn::Sub(source, hn::Set(index, 1))) {
        const auto inside =
            hn::RebindMask(d, hn::AndNot(hn::Lt(source, hn::Zero(index)), hn::Lt(source, hn::Set(index, width))));
        sum = hn::Add(sum, hn::IfThenElseZero(inside, hn::LoadU(d, shifted + q * shifted_size + column - q)));
      }
      lanes.store(sum, x + column);
    });
  }
}

// The filter gradient runs its vectors along the taps, so it wants the copies as [output column, row, map, filter
// column], where each patch is contiguous.
template <class T>
void shift_patchwise(const Plan<T>& plan, const T* x, int64_t maps, int64_t rows) {
  const int64_t width = plan.filter.columns;
  const Extent input = plan.input;
  T* to = plan.shifted;
  for (int64_t column = 0; column < plan.out.columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = x + row * input.columns + column;
      for (int64_t map = 0; map < maps; ++map, to += width) copy_to_padded(from + map * input.area(), width, to);
    }
  }
}

// From the order of those patches, [filter row, map, filter column], to that of the filters.
template <class T>
void reorder_group(Extent filter, int64_t maps, T* weights) {
  std::array<T, group_taps> patch;
  std::copy_n(weights, maps * filter.area(), patch.begin());
  for (int64_t map = 0; map < maps; ++map) {
    for (int64_t p = 0; p < filter.rows; ++p) {
      weights = std::copy_n(&patch[(p * maps + map) * filter.columns], filter.columns, weights);
    }
  }
}

template <class T>
void forward(const Correlation& correlation, int64_t images, const T* x, const T* filters, MapRange maps, T* y,
             std::byte* scratch) {
  const Plan<T> plan(correlation, scratch);
  const Extent out = plan.out;
  plan.list_readers(maps, [=](int64_t filter, int64_t map) { return Offsets{filter, map * out.area()}; });
  plan.list_taps();
  const bool scattered = plan.table != nullptr && plan.fan_in > 1;  // no one product is the first to write each map
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t row = 0; row < out.rows; row += plan.band_rows) {
      const int64_t rows = std::min(plan.band_rows, out.rows - row);
      T* const band = y + image * plan.output_maps * out.area() + row * out.columns;
      for (int64_t map = maps.first; scattered && map < maps.first + maps.count; ++map) {
        std::fill_n(band + map * out.area(), rows * out.columns, T(0));
      }
      for (int64_t map = 0; map < plan.input_maps; map += plan.group_maps) {
        const int64_t group = std::min(plan.group_maps, plan.input_maps - map);
        if (plan.readers_of(map).empty()) continue;
        shift(plan, x + (image * plan.input_maps + map) * plan.input.area() + row * plan.input.columns, group,
              rows + plan.filter.rows - 1);
        IndirectProduct<T>{.rows = plan.readers_of(map),
                           .steps = plan.taps(group),
                           .a = filters + plan.filter_start(map),
                           .b = plan.shifted,
                           .c = band,
                           .width = rows * out.columns,
                           .overwrite = !scattered && plan.filter_start(map) == 0}
            .run();
      }
    }
  }
}

template <class T>
void input_gradient(const Correlation& correlation, int64_t images, const T* y_gradient, const T* filters,
                    MapRange maps, T* x_gradient, std::byte* scratch) {
  const Plan<T> plan(correlation, scratch);
  const Extent out = plan.out;
  const int64_t shifted_map_size = plan.filter.columns * plan.shifted_size;
  plan.list_readers({0, plan.output_maps},
                    [&](int64_t filter, int64_t map) { return Offsets{filter, map * plan.gradient_size}; });
  plan.list_taps();
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t row = 0; row < out.rows; row += plan.band_rows) {
      const int64_t rows = std::min(plan.band_rows, out.rows - row);
      for (int64_t map = 0; map < plan.output_maps; ++map) {
        copy_to_padded(y_gradient + (image * plan.output_maps + map) * out.area() + row * out.columns,
                       rows * out.columns, plan.band_gradient + map * plan.gradient_size);
      }
      for (int64_t map = maps.first; map < maps.first + maps.count; map += plan.group_maps) {
        const int64_t group = std::min(plan.group_maps, maps.first + maps.count - map);
        std::fill_n(plan.shifted, group * shifted_map_size, T(0));
        IndirectProduct<T>{.rows = plan.taps(group),
                           .steps = plan.readers_of(map),
                           .a = filters + plan.filter_start(map),
                           .b = plan.band_gradient,
                           .c = plan.shifted,
                           .width = rows * out.columns,
                           .overwrite = false}
            .run();
        T* const band = x_gradient + (image * plan.input_maps + map) * plan.input.area() + row * plan.input.columns;
        const int64_t halo = plan.filter.rows - 1;
        for (int64_t i = 0; i < group; ++i) {
          unshift(plan, plan.shifted + i * shifted_map_size, rows + halo, row == 0 ? 0 : halo,
                  band + i * plan.input.area());
        }
      }
    }
  }
}

template <class T>
void filter_gradient(const Correlation& correlation, int64_t images, const T* x, const T* y_gradient, MapRange maps,
                     T* gradient, std::byte* scratch) {
  const Plan<T> plan(correlation, scratch);
  const Extent out = plan.out;
  const int64_t map_weights = plan.fan_in * plan.filter.area();
  plan.list_readers(maps, [=](int64_t filter, int64_t map) { return Offsets{map * out.area(), filter}; });
  std::fill_n(gradient + maps.first * map_weights, maps.count * map_weights, T(0));
  std::pair<int64_t, int64_t> listed;  // the rows and the group that `offsets` are for
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t row = 0; row < out.rows; row += plan.band_rows) {
      const int64_t rows = std::min(plan.band_rows, out.rows - row);
      const int64_t input_rows = rows + plan.filter.rows - 1;
      for (int64_t map = 0; map < plan.input_maps; map += plan.group_maps) {
        const int64_t group = std::min(plan.group_maps, plan.input_maps - map);
        if (plan.readers_of(map).empty()) continue;
        if (listed != std::pair(rows, group)) {
          listed = {rows, group};
          // Down the columns, where each patch overlaps the last.
          for (int64_t c = 0; c < out.columns; ++c) {
            for (int64_t r = 0; r < rows; ++r) {
              plan.offsets[c * rows + r] = {r * out.columns + c, (c * input_rows + r) * group * plan.filter.columns};
            }
          }
        }
        shift_patchwise(plan, x + (image * plan.input_maps + map) * plan.input.area() + row * plan.input.columns, group,
                        input_rows);
        IndirectProduct<T>{.rows = plan.readers_of(map),
                           .steps = {plan.offsets, plan.offsets + rows * out.columns},
                           .a = y_gradient + image * plan.output_maps * out.area() + row * out.columns,
                           .b = plan.shifted,
                           .c = gradient + plan.filter_start(map),
                           .width = group * plan.filter.area(),
                           .overwrite = false}
            .run();
      }
    }
  }
  if (plan.group_maps == 1 || plan.filter.rows == 1) return;
  for (int64_t output = maps.first; output < maps.first + maps.count; ++output) {
    for (int64_t map = 0; map < plan.input_maps; map += plan.group_maps) {
      reorder_group(plan.filter, std::min(plan.group_maps, plan.input_maps - map),
                    gradient + output * map_weights + plan.filter_start(map));
    }
  }
}

template <class T>
size_t scratch_bytes(const Correlation& correlation) {
  return Plan<T>(correlation, nullptr).scratch_bytes;
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

template <class T>
size_t correlation_scratch_bytes(const Correlation& correlation) {
  return GIBBSFLOW_DISPATCH(scratch_bytes<T>)(correlation);
}

template <class T>
void correlate(const Correlation& correlation, int64_t images, const T* x, const T* filters, MapRange output_maps, T* y,
               std::byte* scratch) {
  GIBBSFLOW_DISPATCH(forward<T>)(correlation, images, x, filters, output_maps, y, scratch);
}

template <class T>
void correlate_input_gradient(const Correlation& correlation, int64_t images, const T* y_gradient, const T* filters,
                              MapRange input_maps, T* x_gradient, std::byte* scratch) {
  GIBBSFLOW_DISPATCH(input_gradient<T>)(correlation, images, y_gradient, filters, input_maps, x_gradient, scratch);
}

template <class T>
void correlate_filter_gradient(const Correlation& correlation, int64_t images, const T* x, const T* y_gradient,
                               MapRange output_maps, T* filter_gradient, std::byte* scratch) {
  GIBBSFLOW_DISPATCH(filter_gradient<T>)(correlation, images, x, y_gradient, output_maps, filter_gradient, scratch);
}

template size_t correlation_scratch_bytes<float>(const Correlation&);
template size_t correlation_scratch_bytes<double>(const Correlation&);
template decltype(correlate<float>) correlate<float>;
template decltype(correlate<double>) correlate<double>;
template decltype(correlate_input_gradient<float>) correlate_input_gradient<float>;
template decltype(correlate_input_gradient<double>) correlate_input_gradient<double>;
template decltype(correlate_filter_gradient<float>) correlate_filter_gradient<float>;
template decltype(correlate_filter_gradient<double>) correlate_filter_gradient<double>;

}  // namespace gibbsflow::kernels::cpu
#endif
