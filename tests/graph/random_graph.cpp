#include "tests/graph/random_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "gibbsflow/graph/core/json.h"
#include "tests/support/tensors.h"

namespace gibbsflow::testing {
namespace {

// One graph while it is written.
struct Scope {
  struct Name {
    std::string text;
    Shape shape;
  };
  std::vector<Name> names;  // those of the enclosing graphs first
  size_t first_own = 0;
  int nesting = 0;
  Json nodes = Json::Object{};
  Json graphs = Json::Object{};
};

// Writes formulas top down, for a wanted shape. Each form keeps values near 1, so that rounding errors stay small.
class Writer {
 public:
  explicit Writer(const RandomGraphOptions& options) : options_(options), random_(options.seed) {
    rows_ = options.large ? pick<int64_t>({67, 300, 1031}) : pick<int64_t>({0, 1, 2, 3, 5, 5, 7, 17});
    widths_ = options.large ? Shape{pick<int64_t>({16, 33, 67}), pick<int64_t>({5, 67, 130})}
                            : Shape{pick<int64_t>({1, 3, 5}), pick<int64_t>({2, 5, 17})};
    const int64_t n = rows_, a = widths_[0], b = widths_[1];
    shapes = {{n, a}, {n, b}, {n, 1}, {a, n}, {b, n}, {a, a}, {a, b}, {b, a}, {b, b}, {n}, {a}, {b}, {}};
  }

  void add_nodes(Scope& scope, int count) {
    for (int i = 0; i < count; ++i) {
      if (scope.nesting < 2 && chance(scope.nesting == 0 ? 0.3 : 0.15)) {
        add_loop(scope);
      } else {
        const Shape shape = any_shape();
        add_node(scope, formula(scope, shape, 3), shape);
      }
    }
  }

  // Any visible name, the later the likelier.
  const Scope::Name& recent(const std::vector<Scope::Name>& names) {
    size_t index = names.size() - 1;
    while (index > 0 && chance(0.55)) --index;
    return names[index];
  }

  std::vector<Shape> shapes;

 private:
  size_t below(size_t count) { return random_() % count; }
  bool chance(double probability) { return static_cast<double>(below(1000)) < 1000 * probability; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  std::string fill(const std::vector<const char*>& forms, const std::string& a, const std::string& b = "") {
    return fmt::format(fmt::runtime(pick(forms)), a, b);
  }
  Shape any_shape() { return chance(0.6) ? shapes[below(2)] : pick(shapes); }
  bool known(const Shape& shape) const { return std::ranges::count(shapes, shape) > 0; }
  std::string new_name(const char* prefix) { return prefix + std::to_string(names_made_++); }

  void add_node(Scope& scope, const std::string& text, const Shape& shape) {
    scope.names.push_back({new_name("n"), shape});
    scope.nodes.set(scope.names.back().text, text);
  }

  // Empty if there is none from `first` on.
  std::string name_of_shape(const Scope& scope, const Shape& shape, size_t first = 0) {
    std::vector<Scope::Name> fitting;
    for (size_t i = first; i < scope.names.size(); ++i) {
      if (scope.names[i].shape == shape) fitting.push_back(scope.names[i]);
    }
    return fitting.empty() ? "" : recent(fitting).text;
  }

  Shape narrower(const Shape& shape) {
    if (shape.empty() || chance(0.5)) return shape;
    const auto choice = pick<Shape>({{}, {shape.back()}, shape.size() == 2 ? Shape{shape[0], 1} : shape});
    return known(choice) ? choice : shape;
  }

  std::string formula(const Scope& scope, const Shape& shape, int depth) {
    std::string text;
    for (int tries = 0; depth > 0 && text.empty() && tries < 3; ++tries) {
      const size_t kind = below(12);
      text = kind < 5    ? elementwise(scope, shape, depth - 1)
             : kind < 7  ? product(scope, shape, depth - 1)
             : kind < 8  ? reduction(scope, shape, depth - 1)
             : kind < 9  ? rearrangement(scope, shape, depth - 1)
             : kind < 10 ? gradient(scope, shape, depth - 1)
             : kind < 11 ? draw(scope, shape, depth - 1)
                         : name_of_shape(scope, shape);
    }
    return text.empty() ? name_of_shape(scope, shape) : text;
  }

  std::string elementwise(const Scope& scope, const Shape& shape, int depth) {
    const std::string a = formula(scope, shape, depth);
    if (chance(0.35)) {
      if (!options_.smooth && chance(0.2)) return fill({"abs({0})", "stop_gradient({0})", "within({0})"}, a);
      if (scope.nesting > 0 && chance(0.3)) return fill({"({0} / (1 + time))", "({0} * cos(cast_like(time, x0)))"}, a);
      return fill({"tanh({0})", "(-{0})", "sigmoid({0})", "softplus({0})", "sin({0})", "(1 * {0} + 0)", "(-1 * {0})",
                   "(tanh({0}) ** 2)", "(tanh({0}) ** 3)", "({0} / 2)"},
                  a);
    }
    const std::string b = formula(scope, narrower(shape), depth);
    if (!options_.smooth && chance(0.15))
      return fill({"maximum({0}, {1} + 0.123)", "where({1} > 0.123, {0}, 0.5)"}, a, b);
    return fill({"({0} + {1})", "({1} - {0})", "({0} - -{1})", "({0} * tanh({1}))", "(sin({1}) * {0})",
                 "({0} / (2 + sin({1})))"},
                a, b);
  }

  std::string product(const Scope& scope, const Shape& shape, int depth) {
    const int64_t inner = chance(0.3) ? rows_ : pick(widths_);
    if (shape.empty() || !known({shape[0], inner})) return "";
    const auto factor = [&](const Shape& wanted) {
      const bool transposed = wanted.size() == 2 && known({wanted[1], wanted[0]}) && chance(0.4);
      return transposed ? formula(scope, {wanted[1], wanted[0]}, depth) + ".T" : formula(scope, wanted, depth);
    };
    const Shape right = shape.size() == 1 ? Shape{inner} : Shape{inner, shape[1]};
    if (!known(right)) return "";
    const std::string a = factor({shape[0], inner}), b = factor(right);
    return fmt::format("({} @ {} / {})", a, b, 1 + inner / 2);
  }

  std::string reduction(const Scope& scope, const Shape& shape, int depth) {
    const Shape from = any_shape();
    std::string axis;
    if (from.size() == 2 && shape == Shape{from[1]}) axis = ", axis=0";
    if (from.size() == 2 && shape == Shape{from[0]}) axis = ", axis=1";
    if (from.size() == 2 && shape == Shape{from[0], 1}) axis = ", axis=1, keepdims=true";
    const std::string a = formula(scope, from, depth);
    const int64_t count = std::max<int64_t>(1, element_count(from) / (axis.empty() ? 1 : 1 + element_count(shape)));
    const std::string text = element_count(from) == 0 || chance(0.6) ? fmt::format("(sum({}{}) / {})", a, axis, count)
                             : options_.smooth
                                 ? fmt::format("sin(logsumexp({}{}))", a, axis)
                                 : fill({"stop_gradient(max({0}{1}))", "stop_gradient(min({0}{1}))"}, a, axis);
    return axis.empty() && !shape.empty() ? fmt::format("broadcast_to({}, {})", text, to_string(shape)) : text;
  }

  std::string rearrangement(const Scope& scope, const Shape& shape, int depth) {
    if (shape.empty()) return formula(scope, {widths_[0]}, depth) + "[-1]";
    const Shape other(shape.rbegin(), shape.rend());
    if (known(other) && chance(0.4)) {
      return fill({"{0}.T", "reshape({0}, {1})"}, formula(scope, other, depth), to_string(shape));
    }
    if (chance(0.2))
      return fmt::format("broadcast_to({}, {})", formula(scope, narrower(shape), depth), to_string(shape));
    const std::string a = formula(scope, shape, depth), b = name_of_shape(scope, shape);
    return fill({"{0}[::-1]", "{0}[..., ::-1]", "concatenate([{0}[1:], {1}[:1]])", "reshape(ravel({0}), shape({1}))",
                 "concatenate([{0}[..., 1::2], {1}[..., ::2]], axis=-1)", "{0}[arange(len({1})) // 2]",
                 "softmax({0} / 4) if size({1}) else {1}"},
                a, b)
        .insert(0, "(")
        .append(")");
  }

  // By a value of this graph, since a repeated graph cannot see how its inputs depend on those around it.
  std::string gradient(const Scope& scope, const Shape& shape, int depth) {
    const std::string x = name_of_shape(scope, shape, scope.first_own);
    if (x.empty() || ++gradients_ > 4) return "";
    const std::string y = formula(scope, shape, depth), z = recent(scope.names).text;
    return fmt::format("tanh(gradient(sum(sin({} + {})) + sum({}) / (1 + size({}) / (1 + size({}))), {}))", y, x, z, z,
                       x, x);
  }

  std::string draw(const Scope& scope, const Shape& shape, int depth) {
    if (!options_.draws) return "";
    const std::string a = formula(scope, shape, depth);
    if (!options_.smooth && chance(0.5)) return fmt::format("bernoulli(sigmoid({}))", a);
    return fill({"({0} * uniform({1}))", "({0} + normal({1}) / 2)"}, a, to_string(shape));
  }

  // A carried value may come back changed, unchanged, swapped with another, or as something from outside.
  void add_loop(Scope& scope) {
    Scope body{scope.names, scope.names.size(), scope.nesting + 1};
    const std::string graph = new_name("g");
    Json ports = Json::Object{}, given = Json::Object{}, results = Json::Object{};
    const Shape usual = any_shape();
    std::vector<Scope::Name> outputs(1 + below(3));
    for (Scope::Name& carried : outputs) {
      body.names.push_back(carried = {new_name("c"), chance(0.75) ? usual : any_shape()});
      ports.set(carried.text, Json::Object{});
      given.set(carried.text, formula(scope, carried.shape, 1));
    }
    body.nodes.set("time", "iteration if $time == null else $time");
    add_nodes(body, static_cast<int>(below(3)));
    for (const Scope::Name& carried : outputs) {
      const std::string next = formula(body, carried.shape, static_cast<int>(below(3)));
      results.set(carried.text, chance(0.4) ? next : fmt::format("tanh({} + {})", next, carried.text));
    }
    const auto count = pick<int64_t>({0, 1, 2, 2, 3, 3, 4});
    // The same work before and after an update is what the compiler carries over.
    if (const Shape& shape = outputs[0].shape; shape.size() == 2 && known({shape[1], shape[1]}) && chance(0.5)) {
      const std::string w = name_of_shape(scope, {shape[1], shape[1]});
      const auto work = [&](const std::string& x) { return fmt::format("sin({} @ {} / {})", x, w, shape[1]); };
      body.nodes.set("moved", fmt::format("{} - {}", results[outputs[0].text].string(), work(outputs[0].text)));
      results.set(outputs[0].text, "moved");
      const Scope::Name& last = outputs.back();
      if (outputs.size() > 1 && last.shape == shape) results.set(last.text, last.text + " / 2 + " + work("moved"));
    }
    if (count > 0 && chance(0.5)) {
      outputs.push_back({"extra", any_shape()});
      results.set("extra", formula(body, outputs.back().shape, 1));
    }
    scope.graphs.set(graph, Json::Object{{"params", Json::Object{{"time", Json()}}},
                                         {"inputs", ports},
                                         {"graphs", body.graphs},
                                         {"nodes", body.nodes},
                                         {"outputs", results}});
    const std::string node = call(scope, graph, given, count);
    for (const Scope::Name& output : outputs) add_node(scope, node + "." + output.text, output.shape);
  }

  // Returns the node that has the results.
  std::string call(Scope& scope, const std::string& graph, Json given, int64_t count) const {
    std::string node = graph + "_repeated";
    if (!options_.unrolled || count == 0) {
      scope.nodes.set(node, Json::Object{{"op", graph}, {"in", given}, {"repeat", count}});
      return node;
    }
    for (int64_t time = 0; time < count; ++time) {
      node = graph + "_" + std::to_string(time);
      scope.nodes.set(node, Json::Object{{"op", graph}, {"in", given}, {"time", time}});
      for (const auto& port : Json::Object(given.object())) given.set(port.first, node + "." + port.first);
    }
    return node;
  }

  RandomGraphOptions options_;
  std::mt19937_64 random_;
  int64_t rows_;
  Shape widths_;
  int names_made_ = 0;
  int gradients_ = 0;
};

}  // namespace

RandomGraph::RandomGraph(const RandomGraphOptions& options) {
  Writer writer(options);
  std::mt19937_64 random(options.seed);
  Scope root;
  for (const Shape& shape : writer.shapes) {
    root.names.push_back({"x" + std::to_string(root.names.size()), shape});
    (root.names.size() == 1 || random() % 2 == 0 ? inputs : variables)[root.names.back().text] =
        random_tensor(random, shape);
  }
  writer.add_nodes(root, 2 + static_cast<int>(random() % 6));
  last_node = root.names.back().text;
  Json results;
  for (uint64_t left = 1 + random() % 4; left > 0; --left) {
    results.set(outputs.emplace_back("y" + std::to_string(left)), writer.recent(root.names).text);
  }
  body_ = fmt::format("\"graphs\": {},\n\"nodes\": {},\n\"outputs\": {}", root.graphs.dump(), root.nodes.dump(1),
                      results.dump());
}

std::string RandomGraph::keys(DType dtype) const {
  const auto declare = [&](const Tensors& tensors) {
    Json all = Json::Object{};
    for (const auto& [name, tensor] : tensors) {
      all.set(name, Json::Object{{"shape", tensor.shape()}, {"dtype", to_string(dtype)}});
    }
    return all.dump();
  };
  return fmt::format("\"inputs\": {},\n\"variables\": {},\n{}", declare(inputs), declare(variables), body_);
}

}  // namespace gibbsflow::testing
