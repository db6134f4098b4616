#pragma once

#include <string>
#include <vector>

#include "cli/farm.h"
#include "cli/source_file.h"
#include "compiler/graph/extract.h"
#include "compiler/graph/module.h"

namespace tunefarm::cli {

/// The model that a command was given, split into tasks.
struct Model {
  struct Hand {
    HandSchedule schedule;
    SharedSourceFile file;
  };

  /// Throws InputError.
  explicit Model(const Options& options);

  /// `options`, with what the model adds to them.
  Options adapt(Options options) const;

  /// Throws InputError if the target has no use for the precision that was asked for.
  void check_target(const Target& target) const;

  /// The one task whose key starts so. Throws InputError, about `subject`.
  std::size_t task_starting(const std::string& key, std::string_view subject) const;

  const Hand* hand_for(std::size_t task) const;
  /// Nothing for one that came with an export.
  const SourceFile* source_of(const Intrinsic& intrinsic) const;

  const std::vector<ExtractedTask>& tasks() const { return extraction.on_run.tasks; }
  std::vector<std::string> keys() const;

  std::string summary(const ExtractedTask& task) const;

  Module graph;
  Partition extraction;
  std::vector<Hand> hands;

 private:
  void read_task_file(const Options& options);
  SharedSourceFile add_file(const Path& path, bool takes_schedules);
  void add_hand_schedule(const std::string& flag);
  void allow_intrinsics(const Options& options);
  void require_intrinsic(const std::string& name);

  std::vector<SharedSourceFile> files_;
};

}  // namespace tunefarm::cli
