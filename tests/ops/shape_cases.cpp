#include <algorithm>

#include "tests/ops/conformance.h"

namespace gibbsflow::testing {
namespace {

using Shapes = std::vector<std::vector<Shape>>;

// The length of an axis of the first operand, and that operand's element.
#define N(axis) in[0].shape()[axis]
#define X(...) element(in[0], {__VA_ARGS__})
#define SHAPE(...) (Shape{__VA_ARGS__})

int64_t place(double index, int64_t length) { return (static_cast<int64_t>(index) + length) % length; }

Case made(const std::string& op, const std::string& formula, const Tensor& wanted) {
  return {op, formula, {}, {{}}, REFERENCE(wanted.as(DType::float64)), Gradient::zero, wanted.dtype()};
}

Cases moving_cases() {
  const Operand x{"x"};
  const Shapes boxes{{{1, 1, 1}}, {{3, 5, 17}}, {{2, 16, 1}}, {{0, 2, 3}}, {{2, 0, 3}}, {{1031, 7, 11}}};
  const Shapes matrices{{{1, 1}}, {{5, 5}}, {{3, 17}}, {{33, 2}}, {{0, 3}}, {{409, 131}}};
  return {
      {"reshape",
       "reshape(x, [len(x), size(x[:1])]) if len(x) else x",
       {x},
       boxes,
       REFERENCE(N(0) == 0 ? in[0] : in[0].reshaped({N(0), N(1) * N(2)}))},
      {"reshape", "reshape(2 * x, [-1, 1]) * 3", {x}, boxes, TABLE(SHAPE(in[0].size(), 1), 6 * in[0].at(i[0]))},
      {"ravel", "ravel(x)", {x}, boxes, REFERENCE(in[0].reshaped({in[0].size()}))},
      {"expand_dims", "expand_dims(x, -2)", {x}, matrices, REFERENCE(in[0].reshaped({N(0), 1, N(1)}))},
      {"squeeze", "squeeze(x)", {x}, {{{1, 3, 1, 5}}}, REFERENCE(in[0].reshaped({3, 5}))},
      {"squeeze", "squeeze(x, axis=2)", {x}, {{{1, 3, 1, 5}}}, REFERENCE(in[0].reshaped({1, 3, 5}))},
      {"transpose", "transpose(x)", {x}, boxes, TABLE(SHAPE(N(2), N(1), N(0)), X(i[2], i[1], i[0]))},
      {"transpose", "transpose(x, [1, 2, 0])", {x}, boxes, TABLE(SHAPE(N(1), N(2), N(0)), X(i[2], i[0], i[1]))},
      {"transpose", "transpose(x.T, [1, 2, 0])", {x}, boxes, TABLE(SHAPE(N(1), N(0), N(2)), X(i[1], i[0], i[2]))},
      {"swapaxes", "swapaxes(x, 1, -1)", {x}, boxes, TABLE(SHAPE(N(0), N(2), N(1)), X(i[0], i[2], i[1]))},
      {"flip", "flip(x)", {x}, matrices, TABLE(in[0].shape(), X(N(0) - 1 - i[0], N(1) - 1 - i[1]))},
      {"flip", "flip(x, axis=1)", {x}, boxes, TABLE(in[0].shape(), X(i[0], N(1) - 1 - i[1], i[2]))},
      {"reshape",
       "x[1::2, ::-1, None, -1]",
       {x},
       boxes,
       TABLE(SHAPE(N(0) / 2, N(1), 1), X(1 + 2 * i[0], N(1) - 1 - i[1], N(2) - 1))},
      {"reshape", "x[..., 1:]", {x}, boxes, TABLE(SHAPE(N(0), N(1), N(2) - 1), X(i[0], i[1], i[2] + 1))},
      {"broadcast_to",
       "broadcast_to(x, [523, 3, 17])",
       {x},
       {{{}}, {{17}}, {{3, 1}}, {{523, 1, 17}}},
       TABLE(SHAPE(523, 3, 17), element(in[0], i))},
      {"tile", "tile(x, [2, 1, 3])", {x}, matrices, TABLE(SHAPE(2, N(0), 3 * N(1)), X(i[1], i[2] % N(1)))},
      {"tril", "tril(x)", {x}, matrices, TABLE(in[0].shape(), i[1] <= i[0] ? element(in[0], i) : 0)},
      {"triu", "triu(x, k=1)", {x}, boxes, TABLE(in[0].shape(), i[2] > i[1] ? element(in[0], i) : 0)},
      {"diag", "diag(x)", {x}, matrices, TABLE(SHAPE(std::min(N(0), N(1))), X(i[0], i[0]))},
      {"diag", "diag(x)", {x}, {{{1}}, {{17}}}, TABLE(SHAPE(N(0), N(0)), i[0] == i[1] ? X(i[0]) : 0)},
      {"zeros_like", "zeros_like(x)", {x}, boxes, TABLE(in[0].shape(), 0), Gradient::zero},
      {"ones_like", "ones_like(x)", {x}, boxes, TABLE(in[0].shape(), 1), Gradient::zero},
      {"shape", "shape(x)", {x}, boxes, TABLE(SHAPE(3), N(i[0])), Gradient::zero, DType::int64},
      {"size", "size(x)", {x}, boxes, TABLE(Shape{}, in[0].size()), Gradient::zero, DType::int64},
      {"ndim", "ndim(x)", {x}, boxes, TABLE(Shape{}, 3), Gradient::zero, DType::int64},
  };
}

Cases joining_cases() {
  const Operand x{"x"}, z{"z"}, picks{"picks", -5, 5, Operand::index};
  return {
      {"concatenate",
       "concatenate([x, z])",
       {x, z},
       {{{1}, {2}}, {{3, 17}, {0, 17}}, {{523, 31}, {401, 31}}},
       TABLE(with(in[0].shape(), 0, N(0) + in[1].shape()[0]),
             i[0] < N(0) ? element(in[0], i) : element(in[1], with(i, 0, i[0] - N(0))))},
      {"concatenate",
       "concatenate([x, z], axis=1)",
       {x, z},
       {{{3, 0}, {3, 5}}, {{2, 3, 5}, {2, 1, 5}}, {{0, 1}, {0, 2}}, {{2053, 31}, {2053, 2}}},
       TABLE(with(in[0].shape(), 1, N(1) + in[1].shape()[1]),
             i[1] < N(1) ? element(in[0], i) : element(in[1], with(i, 1, i[1] - N(1))))},
      {"stack",
       "stack([x, z, x], axis=-1)",
       {x, z},
       {{{1}, {1}}, {{17}, {17}}, {{20011}, {20011}}},
       TABLE(SHAPE(N(0), 3), in[i[1] % 2].at(i[0]))},
      {"take",
       "take(x, picks)",
       {x, picks},
       {{{2, 3}, {}}, {{5}, {3, 4}}, {{5}, {0}}},
       TABLE(in[1].shape(), in[0].at(place(element(in[1], i), in[0].size())))},
      {"take",
       "x[picks]",
       {x, picks},
       {{{5, 1}, {1}}, {{7, 17}, {33}}, {{5, 67}, {4099}}},
       TABLE(SHAPE(in[1].size(), N(1)), X(place(in[1].at(i[0]), N(0)), i[1]))},
      {"take",
       "take(x, picks, axis=1)",
       {x, picks},
       {{{3, 5, 2}, {7}}, {{0, 5, 2}, {3}}, {{2053, 6, 5}, {4}}},
       TABLE(SHAPE(N(0), in[1].size(), N(2)), X(i[0], place(in[1].at(i[1]), N(1)), i[2]))},
      {"take_along_axis",
       "take_along_axis(x, picks)",
       {x, picks},
       {{{3, 5}, {3, 1}}, {{3, 5}, {1, 7}}, {{1, 5}, {4, 2}}, {{8209, 10}, {8209, 1}}},
       TABLE(broadcast({N(0), 1}, in[1].shape()), X(i[0], place(element(in[1], i), N(1))))},
      {"take_along_axis",
       "take_along_axis(x, picks, axis=0)",
       {x, picks},
       {{{5, 3}, {2, 3}}, {{7, 33}, {4099, 33}}},
       TABLE(in[1].shape(), X(place(element(in[1], i), N(0)), i[1]))},
      {"one_hot",
       "one_hot(labels, 10)",
       {{"labels", 0, 10, Operand::whole}},
       {{{1}}, {{0}}, {{17}}, {{8209}}},
       TABLE(SHAPE(N(0), 10), X(i[0]) == static_cast<double>(i[1])),
       Gradient::zero,
       DType::float32},
  };
}

}  // namespace

Cases shape_cases() {
  Cases cases{
      made("zeros", "zeros([2, 1])", floats({2, 1}, {0, 0})),
      made("ones", "ones(3, dtype='int64')", integers({3}, {1, 1, 1})),
      made("full", "full([2], 0.1, 'float64')", doubles({2}, {0.1, 0.1})),
      made("eye", "eye(2)", floats({2, 2}, {1, 0, 0, 1})),
      made("arange", "arange(100)", counting({100}).as(DType::int64)),
      made("arange", "arange(5, -2, -3)", integers({3}, {5, 2, -1})),
      made("arange", "arange(0, 1, 0.25)", floats({4}, {0, 0.25, 0.5, 0.75})),
      made("arange", "arange(0.0)", floats({0}, {})),
      made("linspace", "linspace(0, 49)", counting({50})),
      made("linspace", "float64(linspace(0.1, 0.3, 3))", doubles({3}, {0.1, 0.2, 0.3})),
  };
  for (const Cases& more : {moving_cases(), joining_cases()}) cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

}  // namespace gibbsflow::testing
