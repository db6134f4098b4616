#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/task.h"
#include "runtime/program.h"

namespace tunefarm {

/// All that `steps` name, in their order.
std::vector<runtime::Location*> locations_in(runtime::Steps& steps);

/// Finds each tensor its memory, once all the steps that use it are known. Until then a step holds
/// a location that only stands for the tensor.
class TensorPlaces {
 public:
  /// For a weight, an input or an output. The first location that a tensor is given holds.
  void fix(const std::string& tensor, runtime::Location location);

  /// Says how large a tensor is. One whose size is not `fixed` gets a slot.
  void add_tensor(const std::string& name, std::int64_t usual_bytes, bool fixed);

  /// An empty name is a buffer that the step leaves alone.
  runtime::Location of(const std::string& tensor);

  /// Settles the locations in the steps of `program`, and gives it its memory needs.
  void settle(runtime::Program& program);

 private:
  struct Entry {
    std::string name;
    std::int64_t bytes = 0;
    bool is_fixed = true;
    std::optional<runtime::Location> place = {};
  };
  class Uses;
  friend std::vector<runtime::Location*> locations_in(runtime::Steps& steps);

  Entry& entry(const std::string& name);
  void keep_constants(const Uses& in_load, const Uses& in_run, runtime::Program& program);
  std::int64_t share(const Uses& uses, runtime::Memory memory);

  std::vector<Entry> entries_;
  std::map<std::string, std::int64_t> numbers_;
};

}  // namespace tunefarm
