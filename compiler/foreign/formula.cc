#include "compiler/foreign/formula.h"

#include <cmath>
#include <ranges>

#include "support/text.h"

namespace tunefarm::foreign {
namespace {

class Evaluator {
 public:
  using Node = Formula::Node;
  using Kind = Node::Kind;

  explicit Evaluator(std::span<const Datum> values) : values_(values) { stack_.reserve(16); }

  std::int64_t steps() const { return steps_; }

  Datum value_of(const Node& node) {
    spend(1);
    const auto operand = [&](std::size_t number) { return value_of(*node.operands[number]); };
    switch (node.kind) {
      case Kind::literal:
        return node.literal;
      case Kind::variable:
        return node.slot < kMostNames ? values_[node.slot] : locals_[node.slot - kMostNames];
      case Kind::operation:
        return applied(node);
      case Kind::conjunction:
      case Kind::disjunction: {
        const Datum first = operand(0);
        return first.truth() == (node.kind == Kind::conjunction) ? operand(1) : first;
      }
      case Kind::conditional:
        return operand(operand(0).truth() ? 1 : 2);
      case Kind::table:
        return value_of(row_of(node));
      default:
        return gathered(node);
    }
  }

  /// Only the names that are `known` have values.
  Span span_of(const Node& node, Names known, std::span<const Span> spans) {
    const auto is_known = [&](const Node& part) { return (part.reads & ~known) == 0; };
    const auto operand = [&](std::size_t number) {
      return span_of(*node.operands[number], known, spans);
    };
    if (is_known(node)) {
      return Span::of(value_of(node));
    }
    spend(1);
    if (node.kind == Kind::variable) {
      return spans[node.slot];
    }
    if (node.kind == Kind::table) {
      return is_known(*node.operands[0]) ? span_of(row_of(node), known, spans) : Span();
    }
    if (node.kind == Kind::conjunction || node.kind == Kind::disjunction) {
      const bool is_and = node.kind == Kind::conjunction;
      const Span first = operand(0);
      const bool may_go_on = is_and ? first.may_be_true() : first.may_be_false();
      const bool may_stop = is_and ? first.may_be_false() : first.may_be_true();
      return may_go_on ? (may_stop ? operand(1).with(is_and ? Span{0, 0} : first) : operand(1))
                       : first;
    }
    if (node.kind == Kind::conditional) {
      const Span test = operand(0);
      return test.may_be_true() && test.may_be_false() ? operand(1).with(operand(2))
                                                       : operand(test.may_be_true() ? 1 : 2);
    }
    if (node.kind != Kind::operation || node.operation->bound == nullptr ||
        node.operands.size() > 2) {
      return {};
    }
    const Span a = operand(0);
    const Span b = node.operands.size() == 2 ? operand(1) : a;
    return is_exact(a) && is_exact(b) ? node.operation->bound(a, b) : Span();
  }

 private:
  /// Whether a double tells its whole numbers apart.
  static bool is_exact(const Span& span) { return span.low > -0x1p53 && span.high < 0x1p53; }

  void spend(std::int64_t steps) {
    steps_ += steps;
    if (steps_ > 8 * kMostSteps) {
      throw InputError("it takes too long to work out");
    }
  }

  Datum applied(const Node& node) {
    const std::size_t base = stack_.size();
    for (const auto& operand : node.operands) {
      spend(stack_.emplace_back(value_of(*operand)).bulk() - 1);
    }
    Datum result = node.operation->apply(std::span(stack_).subspan(base));
    spend(result.bulk() - 1);
    stack_.resize(base);
    return result;
  }

  const Node& row_of(const Node& table) {
    const Datum subject = value_of(*table.operands[0]);
    for (std::size_t key = 1; key < table.operands.size(); key += 2) {
      if (value_of(*table.operands[key]) == subject) {
        return *table.operands[key + 1];
      }
    }
    throw InputError("its table has no {}", printable(subject.literal()));
  }

  Datum gathered(const Node& node) {
    const std::size_t local = node.slot - kMostNames;
    locals_.resize(std::max(locals_.size(), local + 1));
    const Datum items = value_of(*node.operands[0]);
    Datum::List all;
    for (const Datum& item : items.list()) {
      locals_[local] = item;
      const Datum more = value_of(*node.operands[1]);
      all.insert(all.end(), more.list().begin(), more.list().end());
    }
    return all;
  }

  std::span<const Datum> values_;
  std::vector<Datum> stack_;
  std::vector<Datum> locals_;
  std::int64_t steps_ = 0;
};

}  // namespace

Formula::Formula(std::string text, const std::vector<std::string>& names)
    : text_(std::make_shared<const std::string>(std::move(text))) {
  root_ = about(quoted(), [&] { return parse_formula(*text_, names); });
}

std::string Formula::quoted() const {
  constexpr std::size_t kLongest = 200;
  return fmt::format("'{}{}'", printable(text_->substr(0, kLongest)),
                     text_->size() > kLongest ? "..." : "");
}

Datum Formula::evaluate(std::span<const Datum> values) const try {
  return Evaluator(values).value_of(*root_);
} catch (const InputError& error) {
  throw InputError("{}: {}", quoted(), error.what());
}

bool Formula::may_hold(std::span<const Datum> values, Names known, std::span<const Span> spans,
                       std::int64_t& steps) const {
  constexpr std::int64_t kStepsOfThrow = 200;
  const bool is_settled = (reads() & ~known) == 0;
  try {
    Evaluator evaluator(values);
    const bool may = is_settled ? evaluator.value_of(*root_).truth()
                                : evaluator.span_of(*root_, known, spans).may_be_true();
    steps += evaluator.steps();
    return may;
  } catch (const InputError& error) {
    if (is_settled && dynamic_cast<const Undefined*>(&error) == nullptr) {
      throw InputError("{}: {}", quoted(), error.what());
    }
    steps += dynamic_cast<const Undefined*>(&error) == nullptr ? kMostSteps / 64 : kStepsOfThrow;
    return !is_settled;  // The part at fault may never be reached.
  }
}

}  // namespace tunefarm::foreign
