// Dense row-major arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gibbsflow {

enum class DType { float32, float64, int64 };

template <class T>
constexpr DType dtype_of = std::is_same_v<T, float>    ? DType::float32
                           : std::is_same_v<T, double> ? DType::float64
                                                       : DType::int64;

// Calls `function` with a zero of the C++ type that `dtype` names.
template <class Function>
decltype(auto) dispatch(DType dtype, Function&& function) {
  if (dtype == DType::float32) return function(float{});
  if (dtype == DType::float64) return function(double{});
  return function(int64_t{});
}

// The same, where the type is known to be float32 or float64.
template <class Function>
decltype(auto) dispatch_real(DType dtype, Function&& function) {
  return dtype == DType::float32 ? function(float{}) : function(double{});
}

constexpr size_t size_of(DType dtype) { return dtype == DType::float32 ? 4 : 8; }
std::string to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

using Shape = std::vector<int64_t>;

constexpr size_t max_rank = 16;
constexpr int64_t max_elements = int64_t{1} << 40;

// The number of elements. A negative dimension, or a shape past the limits above, is an Error.
int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);  // "[100, 784]"

struct Type {
  DType dtype = DType::float32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  size_t bytes() const { return size() * size_of(dtype); }
  int64_t rows() const { return shape.empty() ? 1 : shape[0]; }
  int64_t row_size() const { return rows() == 0 ? 0 : size() / rows(); }
  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);  // "float32 [100, 784]"

// More bytes than the machine has are an Error about `what`.
void require_memory(size_t bytes, const std::string& what);

// A handle: copies share their elements.
class Tensor {
 public:
  static constexpr size_t alignment = 64;

  Tensor() = default;
  explicit Tensor(Type type);  // zeros
  // Elements that `storage` points to and keeps alive.
  Tensor(Type type, std::shared_ptr<void> storage) : type_(std::move(type)), storage_(std::move(storage)) {}

  static Tensor uninitialized(Type type);

  template <class T>
  static Tensor from(Shape shape, const std::vector<T>& values) {
    return view(std::move(shape), std::span<const T>(values)).clone();
  }

  // The caller's elements, not copied: they must outlive the tensor and its copies.
  template <class T>
  static Tensor view(Shape shape, std::span<T> values) {
    using Element = std::remove_const_t<T>;
    static_assert(std::is_same_v<Element, float> || std::is_same_v<Element, double> ||
                  std::is_same_v<Element, int64_t>);
    return borrow({dtype_of<Element>, std::move(shape)}, values.data(), values.size());
  }

  explicit operator bool() const { return storage_ != nullptr; }
  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t size() const { return type_.size(); }
  void* data() const { return storage_.get(); }

  // Asking for another type than the tensor's is an Error.
  template <class T>
  std::span<T> values() const {
    require(dtype_of<T>);
    return {static_cast<T*>(data()), static_cast<size_t>(size())};
  }

  double at(int64_t flat_index) const;
  Tensor clone() const;
  Tensor as(DType dtype) const;        // converted; itself if the type is already right
  Tensor reshaped(Shape shape) const;  // sharing the elements

 private:
  static Tensor borrow(Type type, const void* data, size_t count);
  void require(DType dtype) const;

  Type type_;
  std::shared_ptr<void> storage_;
};

using Tensors = std::map<std::string, Tensor>;

// Converts `count` elements. Floats become integers by truncation, saturating, with NaN as 0.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace gibbsflow
