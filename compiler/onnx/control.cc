#include "compiler/onnx/control.h"

#include "compiler/onnx/fitting.h"
#include "runtime/steps.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// `value` as a literal, if it is one.
Expr settled(const Node& node, const Expr& value) {
  const Expr known = node.simplified(node.builder().folder().fold_if_quick(value).value_or(value));
  return known.constant() ? known : value;
}

/// `x` in the type that `variable` holds.
Operand held_like(const Node& node, const Operand& x, const Operand& variable) {
  return x.type == variable.type ? x : node.define("cast", x.shape, [&](const Point& p) {
    return cast(variable.type, x.at(p));
  });
}

/// A variable for the likes of `x`. Arithmetic on a half gives float32, so it holds that.
Operand variable_for(const Node& node, Operand like, const Shape& shape) {
  if (is_half(like.type)) {
    like.stands_for = std::exchange(like.type, Type::float32);
  }
  return node.builder().add_variable(like, shape);
}

bool are_alike(const Operand& a, const Operand& b) {
  return a.declared_type() == b.declared_type() && a.rank() == b.rank() && !a.sequence &&
         !b.sequence;
}

/// Has `assign` put `value` into `variable`, whose `open` axes are sizes of its own.
void put(const Node& node, const Operand& variable, const Operand& value, const Integers& open,
         action::Assign& assign) {
  if (!variable.is_empty() && !value.is_empty()) {
    assign.copies.push_back(
        {variable.tensor, node.builder().hold(held_like(node, value, variable))});
  }
  for (const std::int64_t axis : open) {
    assign.sizes.emplace(variable.shape[axis].name(), value.shape[axis]);
  }
}

struct Arm {
  Script script;
  std::optional<Outputs> results;
};

Arm failing_arm(const Node& node, const std::string& reason) {
  return {{{action::Require{0, 1, node.label() + ": " + split_text(reason, "\n").at(0)}}}, {}};
}

std::vector<Arm> arms_of(const Node& node, const std::vector<Case>& cases) {
  std::vector<Arm> arms;
  std::optional<Outputs> first;
  std::exception_ptr first_error;
  for (const Case& one : cases) {
    try {
      Outputs results;
      Script script = node.builder().record([&] { results = one(); });
      if (!std::ranges::equal(results, first.value_or(results), are_alike)) {
        throw InputError(
            "the branch that the run takes gives a sequence, or tensors of other types or numbers "
            "of axes than the library has");
      }
      first = first.value_or(results);
      arms.push_back({std::move(script), std::move(results)});
    } catch (const InputError& error) {
      first_error = first_error ? first_error : std::current_exception();
      arms.push_back(failing_arm(node, error.what()));
    }
  }
  if (!first) {
    std::rethrow_exception(first_error);
  }
  return arms;
}

/// A variable that each arm which has results assigns its own of that number to.
Operand merged(const Node& node, const std::vector<Arm*>& arms, std::size_t number,
               std::size_t older_sizes) {
  SizeTable& table = node.builder().table();
  const Operand& first = (*arms[0]->results)[number];
  Shape shape = first.shape;
  Integers open;
  for (const std::int64_t axis : axes_between(0, first.rank())) {
    Shape extents;
    std::ranges::transform(arms, std::back_inserter(extents),
                           [&](const Arm* arm) { return (*arm->results)[number].shape[axis]; });
    if (std::ranges::count(extents, extents[0]) < std::ssize(extents) ||
        table.is_newer(extents[0], older_sizes)) {
      shape[open.emplace_back(axis)] =
          table.add_computed("size", node.label() + ": an extent of its result", extents);
    }
  }
  Operand variable = variable_for(node, first, shape);
  for (Arm* arm : arms) {
    put(node, variable, (*arm->results)[number], open,
        std::get<action::Assign>(arm->script.back().kind));
  }
  return variable;
}

class Loop {
 public:
  Loop(const Node& node, const Expr& count, const Outputs& initial)
      : node_(node),
        table_(node.builder().table()),
        count_(count),
        initial_(initial),
        open_(initial.size()) {}

  /// Whether each carried tensor came back in a shape that its variable can have.
  bool try_body(const Body& body) {
    older_sizes_ = table_.count();
    step_ = table_.add_computed("step", node_.label() + ": its step",
                                count_ == endless() ? Shape{} : Shape{0, count_});
    variables_.clear();
    for (const Operand& first : initial_) {
      Shape shape = first.shape;
      for (const std::int64_t axis : open_[variables_.size()]) {
        shape[axis] =
            table_.add_computed("size", node_.label() + ": an extent that it carries", {});
      }
      variables_.push_back(variable_for(node_, first, shape));
    }
    script_ = node_.builder().record([&] { round_ = body(step_, variables_); });
    bool is_stable = true;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const Operand& next = round_.carried.at(i);
      if (!are_alike(next, variables_[i])) {
        throw InputError(
            "the value number {} that it carries changes its type or its number of axes", i + 1);
      }
      for (const std::int64_t axis : axes_between(0, next.rank())) {
        if (node_.simplified(next.shape[axis] - variables_[i].shape[axis]) != 0 &&
            !contains(open_[i], axis)) {
          open_[i].push_back(axis);
          is_stable = false;
        }
      }
    }
    return is_stable;
  }

  Round finish(const Expr& starts) {
    const Expr goes_on = settled(node_, round_.goes_on);
    const bool is_counted = starts == Round::always() && goes_on == Round::always();
    action::Assign before{.sizes = {{step_.name(), 0}}};
    action::Assign after{.sizes = {{step_.name(), step_ + 1}}};
    Expr condition = maximum(count_ - step_, 0);
    Round results{variables_};
    if (!is_counted) {
      const Expr go = table_.add_computed("go", node_.label() + ": its condition", {0, 1});
      assign(node_, go, select(starts, 1, 0));
      extend([&] { assign(node_, go, select(goes_on, 1, 0)); });
      condition = minimum(condition, go);
    }
    extend([&] {
      for (const Operand& x : round_.stacked) {
        const Expr elements = node_.product(x.shape);
        results.stacked.push_back(
            gather(x, joined({is_counted ? count_ : step_}, steady(x.shape, after)),
                   step_ * elements, after));
      }
      for (const Operand& x : round_.joined) {
        const Expr length =
            table_.add_computed("size", node_.label() + ": the length that it joins", {});
        const Shape rest = part(x.shape, 1, x.rank());
        before.sizes.emplace(length.name(), 0);
        after.sizes.emplace(length.name(), length + x.shape.at(0));
        results.joined.push_back(
            gather(x, joined({length}, steady(rest, after)), length * node_.product(rest), after));
      }
    });
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      put(node_, variables_[i], initial_[i], open_[i], before);
      put(node_, variables_[i], round_.carried[i], open_[i], after);
    }
    script_.push_back({std::move(after)});
    node_.builder().act({std::move(before)});
    node_.builder().act({action::Repeat{condition, std::move(script_), node_.label()}});
    return results;
  }

 private:
  void extend(const std::function<void()>& work) {
    std::ranges::move(node_.builder().record(work), std::back_inserter(script_));
  }

  /// `shape` in sizes that hold after the loop. Each round must have the same.
  Shape steady(Shape shape, action::Assign& after) const {
    for (Expr& extent : shape) {
      if (table_.is_newer(extent, older_sizes_)) {
        const Expr kept =
            table_.add_computed("size", node_.label() + ": an extent that it gathers", {extent});
        node_.builder().act({action::Require{
            kept * minimum(step_, 1), extent * minimum(step_, 1),
            node_.label() + ": what it gathers needs the same extents at each step", true}});
        after.sizes.emplace(kept.name(), std::exchange(extent, kept));
      }
    }
    return shape;
  }

  Operand gather(const Operand& x, const Shape& shape, const Expr& offset,
                 action::Assign& after) const {
    Operand all = node_.builder().add_variable(x, shape);
    if (!all.is_empty()) {
      after.copies.push_back({all.tensor, node_.builder().hold(x), offset});
    }
    return all;
  }

  const Node& node_;
  SizeTable& table_;
  Expr count_;
  const Outputs& initial_;
  std::vector<Integers> open_;  ///< The axes of each carried tensor that change.

  std::size_t older_sizes_ = 0;
  Expr step_;
  Outputs variables_;
  Script script_;
  Round round_;
};

}  // namespace

Outputs choose(const Node& node, const Expr& which, const std::vector<Case>& cases) {
  if (const auto known = settled(node, which).constant()) {
    return cases.at(*known)();
  }
  const Expr number = node.extent(which, std::ssize(cases) - 1);
  const std::size_t older_sizes = node.builder().table().count();
  std::vector<Arm> arms = arms_of(node, cases);
  std::vector<Arm*> working;
  for (Arm& arm : arms) {
    if (arm.results) {
      working.emplace_back(&arm)->script.push_back({action::Assign()});
    }
  }
  Outputs results;
  while (results.size() < working[0]->results->size()) {
    results.push_back(merged(node, working, results.size(), older_sizes));
  }
  Script rest = std::move(arms.back().script);
  for (std::int64_t i = std::ssize(arms) - 1; i-- > 0;) {
    Action branch{action::Branch{number - i, std::move(rest), std::move(arms[i].script)}};
    rest = {std::move(branch)};
  }
  for (Action& one : rest) {
    node.builder().act(std::move(one));
  }
  return results;
}

Round repeat(const Node& node, const Expr& count, const Outputs& initial, const Body& body,
             const Expr& starts) {
  Loop loop(node, count, initial);
  while (!loop.try_body(body)) {
  }
  return loop.finish(settled(node, starts));
}

Expr endless() {
  return runtime::kMaxRounds + 1;
}

}  // namespace tunefarm::importer
