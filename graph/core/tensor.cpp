#include "gibbsflow/graph/core/tensor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow {

std::string to_string(DType dtype) {
  return dtype == DType::float32 ? "float32" : dtype == DType::float64 ? "float64" : "int64";
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : {DType::float32, DType::float64, DType::int64}) {
    if (name == to_string(dtype)) return dtype;
  }
  return std::nullopt;
}

int64_t element_count(const Shape& shape) {
  if (shape.size() > max_rank)
    throw Error(fmt::format("{} axes are too many; the limit is {}", shape.size(), max_rank));
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dimension : shape) {
    if (dimension < 0) throw Error(fmt::format("the shape {} has a negative dimension", to_string(shape)));
    empty |= dimension == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(dimension, 1), &count) || count > max_elements) {
      throw Error(fmt::format("the shape {} is too large; the limit is 2^40 elements", to_string(shape)));
    }
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const Type& type) { return to_string(type.dtype) + " " + to_string(type.shape); }

void require_memory(size_t bytes, const std::string& what) {
  const auto installed = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes <= installed) return;
  throw Error(fmt::format("{} needs {:.1f} GB, and this machine has {:.1f} GB; use a smaller batch or model", what,
                          static_cast<double>(bytes) / 1e9, static_cast<double>(installed) / 1e9));
}

Tensor::Tensor(Type type) : Tensor(uninitialized(std::move(type))) { std::memset(data(), 0, type_.bytes()); }

Tensor Tensor::uninitialized(Type type) {
  static constexpr std::align_val_t aligned{alignment};
  if (type.bytes() > (size_t{1} << 28)) require_memory(type.bytes(), "a tensor of shape " + to_string(type.shape));
  void* memory = ::operator new(type.bytes(), aligned);
  return {std::move(type), std::shared_ptr<void>(memory, [](void* block) { ::operator delete(block, aligned); })};
}

Tensor Tensor::borrow(Type type, const void* data, size_t count) {
  if (static_cast<size_t>(type.size()) != count) {
    throw Error(fmt::format("{} values do not fill the shape {}", count, to_string(type.shape)));
  }
  if (count == 0) return Tensor(std::move(type));
  return {std::move(type), std::shared_ptr<void>(std::shared_ptr<void>(), const_cast<void*>(data))};
}

void Tensor::require(DType dtype) const {
  if (!storage_) throw Error("the tensor is unset");
  if (dtype != type_.dtype) {
    throw Error(fmt::format("the tensor holds {}, not {}", to_string(type_.dtype), to_string(dtype)));
  }
}

double Tensor::at(int64_t flat_index) const {
  return dispatch(dtype(), [&]<class T>(T) { return static_cast<double>(static_cast<const T*>(data())[flat_index]); });
}

Tensor Tensor::clone() const {
  require(dtype());
  Tensor copy = uninitialized(type_);
  std::memcpy(copy.data(), data(), type_.bytes());
  return copy;
}

Tensor Tensor::as(DType wanted) const {
  if (wanted == dtype()) return *this;
  Tensor converted = uninitialized({wanted, shape()});
  convert(data(), dtype(), converted.data(), wanted, size());
  return converted;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size()) {
    throw Error(fmt::format("cannot reshape {} to {}", to_string(type_.shape), to_string(shape)));
  }
  return {{dtype(), std::move(shape)}, storage_};
}

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  dispatch(from_type, [&]<class From>(From) {
    dispatch(to_type, [&]<class To>(To) {
      std::transform(static_cast<const From*>(from), static_cast<const From*>(from) + count, static_cast<To*>(to),
                     [](From value) { return kernels::scalar::convert<To>(value); });
    });
  });
}

}  // namespace gibbsflow
