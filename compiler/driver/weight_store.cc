#include "compiler/driver/weight_store.h"

#include <array>
#include <set>

#include "support/basics.h"

namespace tunefarm {

std::int64_t WeightStore::append(std::string_view tensor) {
  static constexpr std::array<char, kWeightAlignment> kZeros{};
  const std::int64_t padded = round_up(std::ssize(tensor), kWeightAlignment);
  pieces_.push_back(tensor);
  pieces_.emplace_back(kZeros.data(), padded - tensor.size());
  bytes_ += padded;
  return bytes_ - padded;
}

std::int64_t WeightStore::place_weight(std::string_view weight) {
  if (!weights_.contains(weight.data())) {
    weights_.emplace(weight.data(), append(weight));
  }
  return weights_.at(weight.data());
}

void WeightStore::take_weights(LinkedProgram& linked) {
  const auto place_weights_of = [&](runtime::Steps& steps) {
    for (runtime::Location* place : locations_in(steps)) {
      if (place->memory == runtime::Memory::weights) {
        place->offset = place_weight(linked.weights.at(place->offset));
      }
    }
  };
  // Those that runs read come first, so that a GPU can drop the rest once it has packed them.
  place_weights_of(linked.program.on_run);
  linked.program.kept_weight_bytes = bytes_;
  place_weights_of(linked.program.on_load);
}

void WeightStore::take_loaded(std::string_view constants, LinkedProgram& linked) {
  using runtime::Memory;
  runtime::Program& program = linked.program;
  const std::vector<runtime::Location*> places = locations_in(program.on_run);
  std::set<std::int64_t> starts{program.constant_bytes};  // Each constant ends at the next.
  for (const runtime::Location* place : places) {
    if (place->memory == Memory::constants) {
      starts.insert(place->offset);
    }
  }
  std::map<std::int64_t, std::int64_t> moved{{program.constant_bytes, 0}};
  for (auto start = starts.begin(); std::next(start) != starts.end(); ++start) {
    const std::string_view constant = constants.substr(*start, *std::next(start) - *start);
    const auto [known, is_new] = constants_.try_emplace(constant, bytes_);
    if (is_new) {
      append(constant);
    }
    moved.emplace(*start, known->second);
  }
  for (runtime::Location* place : places) {
    if (place->memory == Memory::weights) {
      place->offset = place_weight(linked.weights.at(place->offset));
    } else if (place->memory == Memory::constants) {
      *place = {Memory::weights, moved.at(place->offset)};
    }
  }
  program.on_load.clear();
  program.loading_bytes = 0;
  program.constant_bytes = 0;
}

}  // namespace tunefarm
