#include <algorithm>
#include <ranges>

#include "compiler/graph/rewrites.h"
#include "compiler/graph/views.h"
#include "compiler/ir/affine.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

class Delayer {
 public:
  explicit Delayer(Task& program)
      : program_(program), readers_(readers_of(program)), constants_(constants_of(program)) {
    for (Stage& stage : program.stages) {
      stages_.emplace(stage.name, &stage);
    }
  }

  /// Gives the activation after `reshape` the shape of `owner`, and returns the stage that its last
  /// one now reshapes.
  std::optional<std::pair<std::string, Stage>> delay(const Stage& reshape, const Stage& owner) {
    if (constants_.contains(owner.name) || !alone_reads(reshape, owner) ||
        !ends_a_reduction(owner)) {
      return std::nullopt;
    }
    const std::vector<Stage*> activation = activation_after(reshape);
    if (activation.empty()) {
      return std::nullopt;
    }
    const std::vector<Expr> point = variables_of(owner.axes);
    for (Stage* stage : activation) {
      stage->body = replace_reads(stage->body, [&](const Expr& access) {
        const std::string& source = access.name() == reshape.name ? owner.name : access.name();
        return constants_.contains(source) ? access : read(source, access.type(), point);
      });
      stage->axes = owner.axes;
    }
    Stage& last = *activation.back();
    Stage result = last;
    result.name += "d";
    const Expr position = row_major(variables_of(reshape.axes), extents_of(reshape.axes));
    last.axes = reshape.axes;
    last.body = simplify(
        read(result.name, result.body.type(), indices_at(position, extents_of(owner.axes))),
        ranges_of(program_.sizes, last));
    return std::pair(last.name, std::move(result));
  }

 private:
  bool is_private(const std::string& name) const {
    return readers_.at(name).size() == 1 && !contains(program_.outputs, name);
  }

  bool alone_reads(const Stage& view, const Stage& owner) const {
    const std::string& source = view.body.name();
    return is_private(source) && (source == owner.name || alone_reads(*stages_.at(source), owner));
  }

  /// Whether it is one, or follows one by a few steps, such as a bias and a requantisation.
  bool ends_a_reduction(const Stage& stage, int steps = 4) const {
    return stage.reduces() || std::ranges::any_of(sources_of(stage), [&](const std::string& name) {
             return steps > 0 && stages_.contains(name) && is_private(name) &&
                    reads_pointwise(stage, *stages_.at(name)) &&
                    ends_a_reduction(*stages_.at(name), steps - 1);
           });
  }

  /// Whether each result of `stage` follows from scalar weights, and the same point of `sources`.
  bool is_function_of(const Stage& stage, const std::set<std::string>& sources) const {
    bool fits = !stage.reduces();
    const Expr rest = replace_reads(stage.body, [&](const Expr& access) {
      const bool is_source = sources.contains(access.name());
      fits &= is_source ? reads_pointwise(stage, *stages_.at(access.name()))
                        : constants_.contains(access.name());
      return is_source ? access.with({}) : access;
    });
    return fits && std::ranges::none_of(stage.axes, [&](const Axis& axis) {
             return uses_variable(rest, axis.name);
           });
  }

  /// The most such stages after `reshape` of which only the last is needed elsewhere.
  std::vector<Stage*> activation_after(const Stage& reshape) const {
    std::vector<Stage*> found;
    std::size_t closed = 0;
    std::set<std::string> sources{reshape.name};
    std::set<Stage*> waiting;  // In the program's order.
    for (const Stage* last = &reshape; !contains(program_.outputs, last->name);) {
      for (const std::string& reader : readers_.at(last->name)) {
        waiting.insert(stages_.at(reader));
      }
      Stage* next = waiting.extract(waiting.begin()).value();
      if (!is_function_of(*next, sources)) {
        break;
      }
      last = found.emplace_back(next);
      sources.insert(next->name);
      closed = waiting.empty() && !moves_data(*next) ? found.size() : closed;
    }
    found.resize(closed);
    return found;
  }

  Task& program_;
  std::map<std::string, std::vector<std::string>> readers_;
  std::set<std::string> constants_;
  std::map<std::string, Stage*> stages_;
};

}  // namespace

Task delay_reshapes(Task program) {
  program = remove_unused(std::move(program));
  const Aliases aliases = find_aliases(program);
  Delayer delayer(program);
  std::map<std::string, Stage> results;  // By the stage that they go before.
  std::map<std::string, const Stage*> earlier;
  for (const Stage& stage : program.stages) {
    earlier.emplace(stage.name, &stage);
    if (const auto alias = aliases.find(stage.name); alias != aliases.end() &&
                                                     earlier.contains(alias->second) &&
                                                     !results.contains(alias->second)) {
      if (auto result = delayer.delay(stage, *earlier.at(alias->second))) {
        results.insert(std::move(*result));
      }
    }
  }
  std::vector<Stage> stages;
  for (Stage& stage : program.stages) {
    if (results.contains(stage.name)) {
      stages.push_back(std::move(results.at(stage.name)));
    }
    stages.push_back(std::move(stage));
  }
  program.stages = std::move(stages);
  return remove_unused(std::move(program));
}

}  // namespace tunefarm
