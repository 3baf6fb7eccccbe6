// A runner's variables, in the device's memory.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "gibbsflow/graph/schedule/device.h"

namespace gibbsflow {

class VariableStore {
 public:
  // A step writes `next` and then swaps, so it reads the values from its start, and a failed step changes nothing.
  struct Slot {
    Tensor current;
    Tensor next;
    Tensor spare;  // for the step after, on a device that runs ahead
    uint64_t version = 0;
    bool in_use = false;  // a plan relies on its type
  };

  explicit VariableStore(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }
  bool contains(const std::string& name) const { return slots_.contains(name); }
  bool is_in_use(const std::string& name) const { return slots_.at(name).in_use; }
  std::map<std::string, Type> types() const;

  // An unknown name is an Error.
  Tensor get(const std::string& name) const;
  // Once a variable is in use, another shape is an Error, and another dtype is converted.
  void set(const std::string& name, const Tensor& value);
  // Fixes the variable's dtype. The slot stays where it is until it is erased.
  Slot& use(const std::string& name, DType dtype);
  void erase_all(std::string_view prefix);

 private:
  std::shared_ptr<Device> device_;
  std::map<std::string, Slot> slots_;
};

}  // namespace gibbsflow
