// Operators that hold graphs.

#include "compiler/onnx/control.h"
#include "compiler/onnx/operators.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

Expr truth_of(const Node& node, const Operand& condition) {
  if (condition.type != Type::boolean || condition.sequence) {
    throw InputError("its condition must be one bool");
  }
  const Node alone = node.with_inputs({{0, condition}});
  const Expr element = alone.scalar(0);
  const Expr value = alone.with_input(0, reshaped(node, alone.input(0), {})).values(0)[0];
  return value.constant() ? value : element;
}

/// Where the branches differ in rank, as they do around a Squeeze, the library has the first
/// case's.
Outputs if_else(const Node& node) {
  const auto branch = [&](const char* name) -> Case {
    return [&node, name] {
      try {
        return node.call(name, {});
      } catch (const InputError& error) {
        node.builder().warn(fmt::format("a run that takes the {} of {} will fail: {}", name,
                                        node.label(), error.what()));
        throw;
      }
    };
  };
  return choose(node, select(truth_of(node, node.input(0)), 1, 0),
                {branch("else_branch"), branch("then_branch")});
}

/// A Loop's values: tensors are carried, and a sequence that the body adds to is gathered.
class Looping {
 public:
  explicit Looping(const Node& node) : node_(node) {
    for (std::size_t i = kFirstValue; i < node.input_count(); ++i) {
      values_.push_back(node.input_or_sequence(i));
    }
  }

  Outputs outputs() {
    Outputs tensors;
    std::ranges::copy_if(values_, std::back_inserter(tensors),
                         [](const Operand& x) { return !x.sequence; });
    const Expr most = node_.has_input(kCount) ? clamp(count(), 0, endless()) : endless();
    older_sizes_ = node_.builder().table().count();
    const Round all = repeat(
        node_, node_.extent(most), tensors, std::bind_front(&Looping::round, this),
        node_.has_input(kCondition) ? truth_of(node_, node_.input(kCondition)) : Round::always());
    Outputs results;
    auto carried = all.carried.begin();
    auto stacked = all.stacked.begin();
    auto joined = all.joined.begin();
    for (const Operand& value : values_) {
      if (value.sequence) {
        const bool joins = joins_[results.size()];
        results.push_back(
            {.tensor = "",
             .sequence = std::make_shared<Sequence>(
                 Sequence{false, value.sequence->items, joins ? *joined++ : *stacked++, joins})});
      } else {
        results.push_back(*carried++);
      }
    }
    results.insert(results.end(), stacked, all.stacked.end());
    return results;
  }

 private:
  enum : std::uint8_t { kCount, kCondition, kFirstValue };

  Expr count() const {
    node_.scalar(kCount);
    return node_.indices(kCount)[0];
  }

  Round round(const Expr& step, const Outputs& carried) {
    const auto shape_of = [&](std::size_t index) {
      return node_.has_input(index) ? node_.input(index).shape : Shape{};
    };
    Outputs inputs{node_.define({"step", axes_for(shape_of(kCount)), step}),
                   node_.define({"fill", axes_for(shape_of(kCondition)), Round::always()})};
    auto tensor = carried.begin();
    for (const Operand& value : values_) {
      inputs.push_back(value.sequence ? Operand{.tensor = "",
                                                .sequence = std::make_shared<Sequence>(
                                                    Sequence{.continues = true})}
                                      : *tensor++);
    }
    const Outputs results = node_.call("body", inputs);
    if (results.size() <= values_.size()) {
      throw InputError("its body must give a condition and {}",
                       counted(std::ssize(values_), "value"));
    }
    Round round{{}};
    if (node_.has_input(kCondition) || !node_.has_input(kCount)) {
      round.goes_on = truth_of(node_, results[0]);
    }
    for (std::size_t i = 0; i + 1 < results.size(); ++i) {
      if (i < values_.size() && values_[i].sequence) {
        const Operand& item = added_to(*values_[i].sequence, results[i + 1]);
        joins_[i] =
            item.rank() > 0 && node_.builder().table().is_newer(item.shape[0], older_sizes_);
        (joins_[i] ? round.joined : round.stacked).push_back(item);
      } else {
        (i < values_.size() ? round.carried : round.stacked).push_back(results[i + 1]);
      }
    }
    return round;
  }

  static const Operand& added_to(const Sequence& before, const Operand& after) {
    if (before.pile || before.continues || !after.sequence || !after.sequence->continues ||
        after.sequence->pile || after.sequence->items.size() != 1) {
      throw InputError(
          "a sequence that it carries must start with known tensors, and get one more at its end "
          "in each step");
    }
    return after.sequence->items[0];
  }

  const Node& node_;
  Outputs values_;
  std::map<std::size_t, bool> joins_;
  std::size_t older_sizes_ = 0;
};

Outputs loop(const Node& node) {
  return Looping(node).outputs();
}

/// The entry of an attribute that has one for each of a Scan's inputs or outputs.
std::int64_t entry_of(const Node& node, const std::string& attribute, std::size_t number) {
  const Integers all = node.integers(attribute, Integers(number + 1, 0));
  if (number >= all.size()) {
    throw InputError("{} has only {}", attribute, counted(std::ssize(all), "value"));
  }
  return all[number];
}

Outputs scan(const Node& node) {
  const std::int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned, node.input_count())) {
    throw InputError("num_scan_inputs is {}, but it has {} inputs", scanned, node.input_count());
  }
  const std::size_t first = node.input_count() - scanned;
  const auto axis_of = [&](std::size_t i) {
    return node.axis(entry_of(node, "scan_input_axes", i - first), node.input(i).rank());
  };
  const Expr length = node.input(first).shape[axis_of(first)];
  Outputs states;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (i < first) {
      states.push_back(node.input(i));
    } else if (!node.fit_axis(i, axis_of(i), length)) {
      throw InputError("the inputs that it scans differ in length: {}, and {}",
                       node.describe(first), node.describe(i));
    }
  }
  const Round all = repeat(node, length, states, [&](const Expr& step, Outputs inputs) {
    for (std::size_t i = first; i < node.input_count(); ++i) {
      const Operand& x = node.input(i);
      const auto axis = static_cast<std::int64_t>(axis_of(i));
      const Expr place = clamped(
          entry_of(node, "scan_input_directions", i - first) != 0 ? length - 1 - step : step,
          length);
      inputs
          .emplace_back(node.define(
              "slice", joined(part(x.shape, 0, axis), part(x.shape, axis + 1, x.rank())),
              [&](Point p) {
                p.insert(p.begin() + axis, place);
                return x.at(p);
              }))
          .stands_for = x.stands_for;
    }
    const Outputs results = node.call("body", inputs);
    if (results.size() < first) {
      throw InputError("its body must give its {} states", first);
    }
    const auto middle = results.begin() + std::ssize(states);
    return Round{{results.begin(), middle}, {middle, results.end()}};
  });
  Outputs outputs = all.carried;
  for (const Operand& x : all.stacked) {
    const std::size_t number = outputs.size() - first;
    const bool is_reversed = entry_of(node, "scan_output_directions", number) != 0;
    Operand ordered = node.define("order", x.shape, [&](const Point& p) {
      return x.at(with_axis(p, 0, is_reversed ? length - 1 - p[0] : p[0]));
    });
    ordered.stands_for = x.stands_for;
    outputs.push_back(moved(node, ordered, 0,
                            static_cast<std::int64_t>(
                                node.axis(entry_of(node, "scan_output_axes", number), x.rank()))));
  }
  return outputs;
}

}  // namespace

Operators control_operators() {
  using enum Takes;
  return {
      {"If",
       {if_else, 1, 1, convertibles, "then_branch else_branch",
        "Where only a run knows the condition, and the branches differ in rank, it must be "
        "false."}},
      {"Loop", {loop, 1, kMaxNodeOperands, convertibles, "body"}},
      {"Scan",
       {scan, 9, kMaxNodeOperands, convertibles,
        "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
        "scan_output_directions"}},
  };
}

}  // namespace tunefarm::importer
