#include "measure/circuit.h"

#include <cmath>

#include "compiler/ir/sizes.h"
#include "support/text.h"

namespace tunefarm::measure {

Circuit::Circuit(const Task& task, runtime::ThreadPool& pool, int threads)
    : task_(task), pool_(pool), threads_(threads) {
  const std::vector<SizeValues> points = timing_sizes(task);
  for (const SizeValues& sizes : points) {
    benches_.emplace_back(at_sizes(task, sizes), pool, threads,
                          Oracle::kTerms / std::ssize(points));
  }
}

Circuit::Entrant Circuit::check(const std::string& artifact) {
  Entrant entrant;
  for (Bench& bench : benches_) {
    entrant.push_back(bench.check(artifact));
  }
  return entrant;
}

Milliseconds Circuit::time(const Entrant& entrant, bool cold_weights) {
  double product = 1;
  for (std::size_t i = 0; i < benches_.size(); ++i) {
    product *= benches_[i].time(*entrant[i], cold_weights).count();
  }
  return Milliseconds(std::pow(product, 1 / static_cast<double>(benches_.size())));
}

void Circuit::check_timed_outputs() {
  std::ranges::for_each(benches_, &Bench::check_timed_outputs);
}

std::int64_t Circuit::bytes() const {
  std::int64_t bytes = 0;
  for (const Bench& bench : benches_) {
    bytes += bench.bytes();
  }
  return bytes;
}

void Circuit::check_across_sizes(const std::string& artifact, const std::string& reference,
                                 Seconds patience) {
  constexpr int kAlways = 4;
  const auto started = Clock::now();
  int checked = 0;
  for (const SizeValues& sizes : checking_sizes(task_)) {
    if (sizes.empty() || (checked++ >= kAlways && Clock::now() - started > patience)) {
      return;
    }
    try {
      Bench bench(at_sizes(task_, sizes), pool_, threads_, 0);
      if (!reference.empty()) {
        bench.check(reference);
      }
      bench.check(artifact);
    } catch (const WrongOutput& error) {
      throw WrongOutput("at the sizes {}, {}", bracketed(sizes), error.what());
    }
  }
}

}  // namespace tunefarm::measure
