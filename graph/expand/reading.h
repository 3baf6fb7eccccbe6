// The op that brings data into a graph: it gathers cases and converts them, a tile at a time.
#pragma once

#include <memory>

#include "gibbsflow/graph/core/registry.h"
#include "gibbsflow/graph/data/source.h"

namespace gibbsflow {

// Lets a compiled plan read another source of the same shape.
struct SourceSlot {
  std::shared_ptr<Source> source;
};

struct Feed {
  Type type;  // as given, cases first, with no dimension that varies
  std::shared_ptr<SourceSlot> slot;
  bool varies = false;  // if so, `type` is that of one case among many
};

// The payload of a `read` node.
struct Reading {
  Feed feed;
  Type type;
};

// The rows of `type` are the cases that `cases` lists, or all of them in order if it is unset.
Value read(Graph& graph, const Feed& feed, Type type, Value cases);

}  // namespace gibbsflow
