// The compiler's form of a computation: a flat graph of immutable nodes whose shapes are all known.
//
// Loops have no nested body. A `loop_value` node stands for what a loop carries, a `loop` node binds it, and any other
// node is inside the loop exactly when it depends on such a value. So whatever is invariant is already outside.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gibbsflow/graph/core/json.h"
#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

class Graph;
class Registry;
struct Node;
struct Op;

// One output of a node. An unset value stands for an optional input that was not given.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;
  const Type& type() const;
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int rank() const { return type().rank(); }
  Graph& graph() const;
};

using Values = std::vector<Value>;

struct ValueHash {
  size_t operator()(Value value) const { return std::hash<const Node*>()(value.node) + value.index; }
};

template <class T>
using ValueMap = std::unordered_map<Value, T, ValueHash>;

// Where the user wrote what a node computes.
struct Origin {
  Location location;
  std::string label;  // such as `node "fantasy"`

  Error error(const std::string& cause) const { return {location, label.empty() ? cause : label + ": " + cause}; }
};

struct Node {
  const Op* op = nullptr;
  Values inputs;                        // one a port
  Json attributes;                      // an object that holds every attribute of the op
  std::shared_ptr<const void> payload;  // what attributes cannot hold, such as a constant's tensor
  std::vector<Type> outputs;
  std::shared_ptr<const Origin> origin;
  std::vector<int> loops;  // those that this node is inside, outermost first
  Graph* graph = nullptr;
  int id = 0;  // greater than those of its inputs

  Value output(int index = 0) const { return {this, index}; }
  Values values() const {
    Values all;
    for (size_t i = 0; i < outputs.size(); ++i) all.push_back(output(static_cast<int>(i)));
    return all;
  }
  const Json& attribute(std::string_view name) const { return attributes[name]; }
  bool is(std::string_view op_name) const;
  bool has_no_elements() const;
  int innermost_loop() const { return loops.empty() ? -1 : loops.back(); }

  template <class T>
  const T& payload_as() const {
    return *static_cast<const T*>(payload.get());
  }
};

inline const Type& Value::type() const { return node->outputs[index]; }
inline Graph& Value::graph() const { return *node->graph; }

// Owns nodes. Passes add new nodes beside the old ones; what the results do not reach is ignored.
class Graph {
 public:
  static constexpr size_t max_nodes = 1'000'000;

  explicit Graph(const Registry& registry) : registry_(registry) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Applies an op: fills in default attributes, converts the inputs to the types that its ports ask for, and checks
  // their shapes. Trailing optional inputs may be left out. A fault is an Error that starts with the op's name.
  Values apply(const Op& op, Values inputs, const Json& attributes = {}, std::shared_ptr<const void> payload = {});

  // A node like `node`, and of its origin, on other inputs.
  Values reapply(const Node& node, Values inputs);

  // The first output of the op of that name.
  Value call(std::string_view op, Values inputs, Json::Object attributes = {});

  Value constant(Tensor tensor);
  Value scalar(double number, DType dtype);
  // A constant that takes the type of the values beside it.
  Value literal(Tensor tensor);
  Value literal(double number);
  // A literal as float32 or int64; any other value as it is.
  Value settle(Value value);
  Value cast(Value value, DType dtype);

  const std::deque<Node>& nodes() const { return nodes_; }
  const Registry& registry() const { return registry_; }
  int new_loop() { return loop_count_++; }

  // Given to each new node.
  std::shared_ptr<const Origin> origin = std::make_shared<Origin>();
  // If set, sees each node before it is added, and may return values to stand for its outputs.
  std::function<Values(const Node&)> interceptor;

 private:
  void convert_inputs(const Op& op, Values& inputs);
  Values add(Node node);

  const Registry& registry_;
  std::deque<Node> nodes_;
  int loop_count_ = 0;
};

// Gives new nodes an origin while it lives.
class OriginGuard {
 public:
  OriginGuard(Graph& graph, std::shared_ptr<const Origin> origin)
      : graph_(graph), previous_(std::exchange(graph.origin, std::move(origin))) {}
  ~OriginGuard() { graph_.origin = std::move(previous_); }
  OriginGuard(const OriginGuard&) = delete;
  OriginGuard& operator=(const OriginGuard&) = delete;

 private:
  Graph& graph_;
  std::shared_ptr<const Origin> previous_;
};

// The tensor of a constant or literal; nullptr for any other value.
const Tensor* constant_of(Value value);

// The nodes that `results` depend on, inputs before their users. The search does not pass a node that `stop` accepts,
// nor list it.
std::vector<const Node*> reachable(const Values& results, const std::function<bool(const Node&)>& stop = {});

}  // namespace gibbsflow
