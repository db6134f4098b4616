// Any bytes are refused with InputError, or give tasks that read back from their text and that have
// a default schedule.

#include <onnx.pb.h>

#include <random>

#include "compiler/graph/extract.h"
#include "compiler/ir/text.h"
#include "compiler/onnx/import.h"
#include "compiler/plan/fit.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"

namespace tunefarm {
namespace {

/// Most changes to raw bytes only break the file. These keep it readable, and reach the operators.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void mutate(onnx::ModelProto& model) {
    onnx::GraphProto& graph = *model.mutable_graph();
    onnx::NodeProto& node = any(*graph.mutable_node());
    switch (random_() % 8) {
      case 0:
        any(*any(*graph.mutable_input())
                 .mutable_type()
                 ->mutable_tensor_type()
                 ->mutable_shape()
                 ->mutable_dim())
            .set_dim_value(number());
        break;
      case 1:
        any(*any(*graph.mutable_input())
                 .mutable_type()
                 ->mutable_tensor_type()
                 ->mutable_shape()
                 ->mutable_dim())
            .set_dim_param(random_() % 2 == 0 ? "n" : "m");
        break;
      case 2:
        any(*graph.mutable_input())
            .mutable_type()
            ->mutable_tensor_type()
            ->set_elem_type(static_cast<int>(random_() % 11));
        break;
      case 3:
        mutate(any(*node.mutable_attribute()));
        break;
      case 4:
        any(*node.mutable_input()) = std::string(any(*any(*graph.mutable_node()).mutable_input()));
        break;
      case 5:
        any(*model.mutable_opset_import()).set_version(static_cast<int>(random_() % 29));
        break;
      default:
        mutate(any(*graph.mutable_initializer()));
    }
  }

 private:
  template <typename Item>
  Item& any(google::protobuf::RepeatedPtrField<Item>& items) {
    return items.empty() || random_() % 32 == 0 ? *items.Add()
                                                : items[static_cast<int>(random_() % items.size())];
  }

  std::int64_t number() {
    const auto small = static_cast<std::int64_t>(random_() % 12) - 3;
    const std::uint64_t large = (std::uint64_t{1} << (random_() % 64)) - random_() % 2;
    return random_() % 3 != 0 ? small
                              : static_cast<std::int64_t>(random_() % 2 == 0 ? large : -large);
  }

  void mutate(onnx::AttributeProto& attribute) {
    attribute.set_i(number());
    if (attribute.ints_size() > 0) {
      attribute.set_ints(static_cast<int>(random_() % attribute.ints_size()), number());
    }
    if (attribute.has_t()) {
      mutate(*attribute.mutable_t());
    }
  }

  void mutate(onnx::TensorProto& tensor) {
    const std::int64_t value = number();
    if (std::string& bytes = *tensor.mutable_raw_data(); bytes.size() >= sizeof value) {
      std::memcpy(&bytes[random_() % (bytes.size() / sizeof value) * sizeof value], &value,
                  sizeof value);
    }
  }

  std::mt19937 random_;
};

Dimensions ranges_for(const std::string& bytes) {
  onnx::ModelProto model;
  Dimensions dimensions;
  model.ParseFromString(bytes);
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    for (const auto& axis : input.type().tensor_type().shape().dim()) {
      if (!axis.dim_param().empty()) {
        dimensions[axis.dim_param()] = axis.dim_param() == "n" ? Range{1, 9} : Range{3, 40};
      }
    }
  }
  return dimensions;
}

void import_and_lower(const std::string& bytes) {
  Function function;
  Partition partition;
  try {
    function = parse_onnx(bytes, "/nonexistent", ranges_for(bytes)).function;
    partition = extract_tasks(function);
  } catch (const InputError&) {
    return;
  }
  check_fit(partition, function);
  const Target target{instruction_set_named("x86-64-v3"), 2};
  for (const Phase* phase : {&partition.on_load, &partition.on_run}) {
    for (const ExtractedTask& task : phase->tasks) {
      ensure(key_of(parse_task(to_text(task.task))) == task.key, "a task reads back");
    }
    if (!phase->tasks.empty()) {  // One is enough for each input, since this part is slow.
      const Task& task = phase->tasks[bytes.size() % phase->tasks.size()].task;
      lower(plan_loops(task, default_schedule(task, target)));
    }
  }
}

}  // namespace
}  // namespace tunefarm

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  tunefarm::onnx::ModelProto model;
  if (seed % 3 != 0 && model.ParseFromArray(data, static_cast<int>(size))) {
    tunefarm::Mutator(seed).mutate(model);
    if (model.SerializeToArray(data, static_cast<int>(most))) {
      return model.ByteSizeLong();
    }
  }
  return LLVMFuzzerMutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  tunefarm::import_and_lower({data, size});
  return 0;
}
