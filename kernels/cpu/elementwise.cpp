#include "gibbsflow/kernels/cpu/elementwise.h"

#include <algorithm>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "gibbsflow/kernels/cpu/elementwise_loops.h"
#include "gibbsflow/kernels/cpu/random.h"

namespace gibbsflow::kernels::cpu {
namespace {

constexpr int64_t cache_line = 64;
constexpr int64_t largest_block_bytes = 4096;
constexpr int64_t all_registers_bytes = 24 * 1024;  // leaves part of L1 to the inputs and outputs

// Blocks end at multiples of this flat index, so that they cut no batch of random numbers and no cache line.
constexpr int64_t block_grain = 128;

bool is_draw(Function function) {
  return function == Function::uniform || function == Function::normal || function == Function::bernoulli;
}

// The operands that are read as arrays of T: all but a draw's key.
std::span<const int> array_operands(const FusedProgram::Instruction& instruction) {
  const auto& operands = instruction.operands;
  return {operands.begin() + is_draw(instruction.function), std::find(operands.begin(), operands.end(), -1)};
}

// Innermost first, with axes of length 1 dropped and like neighbours merged: strides alternate between 0 and not.
std::vector<BroadcastAxis> merged_axes(const std::vector<int64_t>& shape, const std::vector<int64_t>& input_shape) {
  std::vector<BroadcastAxis> axes;
  int64_t size = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t length = shape[shape.size() - back];
    if (length == 1) continue;
    const bool broadcast = back > input_shape.size() || input_shape[input_shape.size() - back] == 1;
    if (!axes.empty() && (axes.back().stride == 0) == broadcast) {
      axes.back().length *= length;
    } else {
      axes.push_back({length, broadcast ? 0 : size});
    }
    if (!broadcast) size *= length;
  }
  return axes;
}

// An input that is broadcast, and so is spread out in scratch.
struct Broadcast {
  int value;
  std::vector<BroadcastAxis> axes;
  int64_t period = 0;  // of a scalar or a short row vector, which is tiled once a call; 0 if gathered for each block
  int64_t offset = 0;  // in scratch, in bytes
};

struct Registers {
  std::vector<int> of_instruction;  // -1 for an output, which is written in place
  int count = 0;
};

// A register is free again after its value's last use, but never serves as both operand and result.
Registers allocate_registers(const FusedProgram& program, const std::vector<int>& last_use) {
  const int inputs = int(program.input_shapes.size());
  Registers registers;
  std::vector<int> free;
  std::vector<std::vector<int>> freed_after(program.instructions.size());
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    int chosen = -1;
    if (std::find(program.outputs.begin(), program.outputs.end(), inputs + i) == program.outputs.end()) {
      if (free.empty()) free.push_back(registers.count++);
      chosen = free.back();
      free.pop_back();
      freed_after[std::max(i, last_use[inputs + i])].push_back(chosen);
    }
    registers.of_instruction.push_back(chosen);
    free.insert(free.end(), freed_after[i].begin(), freed_after[i].end());
  }
  return registers;
}

}  // namespace

// Scratch holds a pointer for each value, to its part of the current block; then the broadcasts and the registers.
// Positions count from the call's first row, which serves every input: those that start elsewhere repeat on each row.
template <class T>
struct Interpreter<T>::Plan {
  struct Step {
    Function function;
    typename ElementwiseLoops<T>::Loop loop;  // null for a draw
    std::array<int, 3> operands;              // all valid
    uint64_t site;
    int64_t offset;  // of the result's register in scratch, in bytes
  };

  explicit Plan(const FusedProgram& program) : inputs(int(program.input_shapes.size())), outputs(program.outputs) {
    for (size_t axis = 1; axis < program.shape.size(); ++axis) row_size *= program.shape[axis];
    streams = !program.shape.empty() && program.shape[0] * row_size * sizeof(T) >= (size_t{1} << 20);

    const size_t values = inputs + program.instructions.size();
    std::vector<int> last_use(values, -1);
    for (int i = 0; i < std::ssize(program.instructions); ++i) {
      for (const int operand : array_operands(program.instructions[i])) last_use[operand] = i;
    }
    for (int input = 0; input < inputs; ++input) {
      if (last_use[input] < 0) continue;
      auto axes = merged_axes(program.shape, program.input_shapes[input]);
      if (axes.empty() || (axes.size() == 1 && axes[0].stride == 1)) {
        whole_inputs.push_back(input);
      } else {
        broadcasts.push_back({input, std::move(axes)});
      }
    }

    const Registers registers = allocate_registers(program, last_use);
    const int64_t share = all_registers_bytes / std::max<int64_t>(1, registers.count + std::ssize(broadcasts));
    block =
        std::max(block_grain, std::min(share, largest_block_bytes) / int64_t{sizeof(T)} / block_grain * block_grain);

    reserve(values * sizeof(T*));
    for (Broadcast& broadcast : broadcasts) place(broadcast);
    std::vector<int64_t> offsets(registers.count);
    for (int64_t& offset : offsets) offset = reserve(block * sizeof(T));
    for (size_t i = 0; i < program.instructions.size(); ++i) {
      add_step(program.instructions[i], registers.of_instruction[i] < 0 ? 0 : offsets[registers.of_instruction[i]]);
    }
  }

  // Adds a cache line, for the waste that gather writes.
  int64_t reserve(int64_t bytes) {
    const int64_t offset = scratch_bytes;
    scratch_bytes += (bytes + 2 * cache_line - 1) / cache_line * cache_line;
    return offset;
  }

  void place(Broadcast& broadcast) {
    auto& axes = broadcast.axes;
    if (axes.size() == 1) {
      broadcast.period = 1;
      axes.push_back({1, 0});
    } else if (axes.size() == 2 && axes[0].stride == 1 && axes[0].length <= block) {
      broadcast.period = axes[0].length;
    }
    broadcast.offset = reserve((block + broadcast.period) * sizeof(T));
  }

  void add_step(const FusedProgram::Instruction& instruction, int64_t offset) {
    Step step{instruction.function, loops.loop_of(instruction.function), instruction.operands, instruction.site,
              offset};
    if (!step.loop && !(is_draw(step.function) && std::is_floating_point_v<T>)) {
      throw std::invalid_argument("a fused program holds a function that does not apply to its type");
    }
    for (int& operand : step.operands) operand = std::max(operand, 0);
    steps.push_back(step);
  }

  // Where to read `count` elements of a broadcast input, from position `first` of a call's `total`.
  const T* spread(const Broadcast& broadcast, const T* input, int64_t first, int64_t count, int64_t total,
                  std::byte* scratch) const {
    T* spread_out = reinterpret_cast<T*>(scratch + broadcast.offset);
    const BroadcastAxis inner = broadcast.axes[0];
    if (inner.stride == 1 && total <= inner.length) return input + first;
    if (broadcast.period == 0) {
      loops.gather(broadcast.axes, input, first, count, spread_out);
      return spread_out;
    }
    if (first != 0) return spread_out + first % broadcast.period;
    loops.gather(broadcast.axes, input, 0, std::min(total, block + broadcast.period - 1), spread_out);
    return spread_out;
  }

  // Arrays too large for the cache are fetched a block ahead, a little before each instruction, so that waiting for
  // memory overlaps the arithmetic.
  void prefetch(const void* const* input_arrays, void* const* output_arrays, int64_t first, int64_t end) const {
    for (; first < end; first += cache_line / sizeof(T)) {
      for (const int value : whole_inputs) __builtin_prefetch(static_cast<const T*>(input_arrays[value]) + first, 0);
      for (size_t i = 0; i < outputs.size(); ++i) __builtin_prefetch(static_cast<T*>(output_arrays[i]) + first, 1);
    }
  }

  // Returns the place in the block of the first bad probability, or -1.
  int64_t draw(const Step& step, int64_t key, const T* p, int64_t first, int64_t count, T* out) const {
    if constexpr (std::is_floating_point_v<T>) {
      const uint64_t stream = scalar::mix(key, step.site);
      (step.function == Function::normal ? fill_normal<T> : fill_uniform<T>)(stream, first, count, out);
      if (step.function == Function::bernoulli) return loops.threshold(p, count, out);
    }
    return -1;
  }

  const ElementwiseLoops<T>& loops = elementwise_loops<T>();
  int inputs;
  std::vector<int> outputs;
  std::vector<int> whole_inputs;  // read in place
  std::vector<Broadcast> broadcasts;
  std::vector<Step> steps;
  int64_t row_size = 1;
  bool streams = false;
  int64_t block = 0;  // in elements
  int64_t scratch_bytes = 0;
};

template <class T>
Interpreter<T>::Interpreter(const FusedProgram& program) : plan_(std::make_shared<const Plan>(program)) {}

template <class T>
size_t Interpreter<T>::scratch_bytes() const {
  return plan_->scratch_bytes;
}

template <class T>
std::optional<BadProbability> Interpreter<T>::run(const void* const* inputs, void* const* outputs, int64_t first_row,
                                                  int64_t rows, std::byte* scratch) const {
  const Plan& plan = *plan_;
  const int steps = int(plan.steps.size());
  const auto input = [&](int value) { return static_cast<const T*>(inputs[value]); };
  const T** values = reinterpret_cast<const T**>(scratch);
  std::fill_n(values, plan.inputs, nullptr);
  for (int i = 0; i < steps; ++i) values[plan.inputs + i] = reinterpret_cast<T*>(scratch + plan.steps[i].offset);

  const int64_t origin = first_row * plan.row_size;
  const int64_t total = rows * plan.row_size;
  std::optional<BadProbability> bad;
  for (int64_t first = 0, count = 0; first < total && !bad; first += count) {
    count = total - first <= plan.block ? total - first : plan.block - (origin + first) % block_grain;
    for (const int value : plan.whole_inputs) values[value] = input(value) + first;
    for (const Broadcast& broadcast : plan.broadcasts) {
      values[broadcast.value] = plan.spread(broadcast, input(broadcast.value), first, count, total, scratch);
    }
    for (size_t i = 0; i < plan.outputs.size(); ++i) values[plan.outputs[i]] = static_cast<T*>(outputs[i]) + first;

    for (int i = 0; i < steps; ++i) {
      if (plan.streams) {
        const int64_t next = first + count, ahead = std::min(plan.block, total - next);
        plan.prefetch(inputs, outputs, next + ahead * i / steps, next + ahead * (i + 1) / steps);
      }
      const auto& step = plan.steps[i];
      const auto [a, b, c] = step.operands;
      T* result = const_cast<T*>(values[plan.inputs + i]);
      if (step.loop) {
        step.loop(values[a], values[b], values[c], result, count);
        continue;
      }
      const int64_t key = *static_cast<const int64_t*>(inputs[a]);
      const int64_t place = plan.draw(step, key, values[b], origin + first, count, result);
      if (place >= 0 && (!bad || origin + first + place < bad->index)) {
        bad = {i, origin + first + place, double(values[b][place])};
      }
    }
  }
  return bad;
}

template <class T>
int64_t find_outside(const T* values, int64_t count, T low, T high) {
  return elementwise_loops<T>().find_outside(values, count, low, high);
}

template class Interpreter<float>;
template class Interpreter<double>;
template class Interpreter<int64_t>;
template int64_t find_outside(const float*, int64_t, float, float);
template int64_t find_outside(const double*, int64_t, double, double);

}  // namespace gibbsflow::kernels::cpu
