// Operators on sequences and optional values. Neither is left by the time that a model runs.

#include "compiler/onnx/operators.h"
#include "compiler/onnx/operators/lookup.h"

namespace tunefarm::importer {
namespace {

Operand as_operand(Sequence sequence) {
  return {.tensor = "", .sequence = std::make_shared<Sequence>(std::move(sequence))};
}

const Sequence& sequence_in(const Node& node) {
  if (!node.input_or_sequence(0).sequence) {
    throw InputError("its input {}, but must be a sequence", node.describe(0));
  }
  return *node.input_or_sequence(0).sequence;
}

const Sequence& whole_sequence(const Node& node) {
  if (sequence_in(node).continues) {
    throw InputError("a loop can only add to the end of a sequence that it carries");
  }
  return sequence_in(node);
}

/// The place that input `index` gives, or else the end. The last `spare` places hold no tensor.
std::int64_t known_place(const Node& node, std::size_t index, std::int64_t spare) {
  const Sequence& sequence = whole_sequence(node);
  const std::int64_t count = std::ssize(sequence.items);
  if (sequence.pile) {
    throw InputError("only a run knows the length of its sequence");
  }
  const std::int64_t given =
      node.has_input(index) ? node.known_integers(index).at(0) : count - 1 + spare;
  if (given < -count || given >= count + spare) {
    throw InputError("its sequence of {} has no place {}", count, given);
  }
  return given < 0 ? given + count : given;
}

Outputs construct(const Node& node) {
  Sequence sequence;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    sequence.items.push_back(node.input_like(i));
  }
  return as_operand(sequence);
}

Outputs insert(const Node& node) {
  Sequence sequence = sequence_in(node);
  const bool appends = !node.has_input(2) && !sequence.pile;
  sequence.items.insert(
      appends ? sequence.items.end() : sequence.items.begin() + known_place(node, 2, 1),
      node.input(1));
  return as_operand(sequence);
}

Outputs erase(const Node& node) {
  Sequence sequence = sequence_in(node);
  sequence.items.erase(sequence.items.begin() + known_place(node, 1, 0));
  return as_operand(sequence);
}

/// The sequence's tensors along `axis`, which is new unless `joins`.
Operand all_along(const Node& node, std::int64_t given, bool joins) {
  const Sequence& sequence = whole_sequence(node);
  if (sequence.items.empty() && !sequence.pile) {
    throw InputError("its sequence is empty");
  }
  const std::int64_t rank = sequence.pile ? sequence.pile->rank() - (sequence.is_joined ? 0 : 1)
                                          : sequence.items[0].rank();
  const std::int64_t axis = given < 0 ? given + rank + (joins ? 0 : 1) : given;
  if (axis < 0 || axis >= rank + (joins ? 0 : 1) || (sequence.is_joined && (axis != 0 || !joins))) {
    throw InputError("it cannot put the tensors of its sequence along axis {}", given);
  }
  std::vector<Node::StandIn> parts;
  const auto add = [&](const Operand& x, const Shape& shape) {
    Operand wide = node.define("part", x.shape, [&](const Point& p) {
      return is_half(x.type) ? cast(Type::float32, x.at(p)) : x.at(p);
    });
    parts.push_back({0, reshaped(node, wide, shape)});
  };
  for (const Operand& x : sequence.items) {
    add(x, joins || x.rank() != rank
               ? x.shape
               : joined(joined(part(x.shape, 0, axis), {1}), part(x.shape, axis, rank)));
  }
  if (sequence.pile) {
    const Operand x = moved(node, *sequence.pile, 0, axis);
    add(x,
        !joins || sequence.is_joined
            ? x.shape
            : joined(joined(part(x.shape, 0, axis), {node.product(part(x.shape, axis, axis + 2))}),
                     part(x.shape, axis + 2, rank + 1)));
  }
  Operand all = joined_inputs(node.with_inputs(parts), axis);
  const Type declared = (sequence.pile ? *sequence.pile : sequence.items[0]).declared_type();
  all.stands_for = is_half(declared) ? std::optional(declared) : std::nullopt;
  return all;
}

Outputs concat_from(const Node& node) {
  return all_along(node, node.integer("axis"), !node.flag("new_axis"));
}

Outputs item_at(const Node& node) {
  node.scalar(1);
  if (!whole_sequence(node).pile && node.indices(1)[0].constant()) {
    return sequence_in(node).items[known_place(node, 1, 0)];
  }
  const Operand all = all_along(node, 0, false);
  Operand item =
      gathered(node.with_input(0, all).with_input(1, reshaped(node, node.input(1), {})), 0);
  item.stands_for = all.stands_for;
  return item;
}

Outputs length(const Node& node) {
  const Sequence& sequence = whole_sequence(node);
  if (sequence.is_joined) {
    throw InputError(
        "the tensors that a loop has added differ in shape, so they can only be joined");
  }
  return node.define(
      {"size", {}, std::ssize(sequence.items) + (sequence.pile ? sequence.pile->shape[0] : 0)});
}

Outputs split_to(const Node& node) {
  const Operand& x = node.input(0);
  const auto axis = static_cast<std::int64_t>(node.axis(node.integer("axis", 0), x.rank()));
  const bool is_listed = node.has_input(1) && node.input(1).rank() > 0;
  Shape sizes = is_listed ? node.sizes(1) : Shape{};
  if (!is_listed) {
    const std::int64_t each = node.has_input(1) ? node.known_integers(1)[0] : 1;
    if (each < 1) {
      throw InputError("its split is {}, but must be at least 1", each);
    }
    if (each == 1 && x.shape[axis].constant().value_or(kMaxNodeOperands) >= kMaxNodeOperands) {
      const bool keeps = node.has_input(1) || node.integer("keepdims", 1) != 0;
      const Operand pile = moved(node, x, axis, 0);
      return as_operand(
          {.pile = keeps
                       ? reshaped(node, pile, joined({x.shape[axis]}, with_axis(x.shape, axis, 1)))
                       : pile});
    }
    for (std::int64_t left = node.fixed(x.shape[axis], "the axis that it splits");
         left > 0 && sizes.size() <= kMaxNodeOperands; left -= each) {
      sizes.emplace_back(std::min(left, each));
    }
  }
  Sequence sequence{.items = split_input(node, axis, sizes)};
  for (Operand& item : sequence.items) {
    if (!node.has_input(1) && node.integer("keepdims", 1) == 0) {
      item = reshaped(node, item,
                      joined(part(item.shape, 0, axis), part(item.shape, axis + 1, x.rank())));
    }
    item.stands_for = x.stands_for;
  }
  return as_operand(sequence);
}

Outputs has_element(const Node& node) {
  return node.define({"fill", {}, integer_literal(Type::boolean, node.has_input(0) ? 1 : 0)});
}

Outputs element(const Node& node) {
  return node.input_or_sequence(0);
}

}  // namespace

Operators sequence_operators() {
  using enum Takes;
  return {
      {"ConcatFromSequence", {concat_from, 11, 1, convertibles, "axis new_axis"}},
      {"Optional", {element, 15, 1, convertibles, "type", "It must hold something."}},
      {"OptionalGetElement", {element, 15, 1, convertibles}},
      {"OptionalHasElement", {has_element, 15, 1, convertibles}},
      {"SequenceAt",
       {item_at, 11, 2, convertibles, "",
        "Where only a run knows the place, all the tensors have one shape."}},
      {"SequenceConstruct", {construct, 11, kMaxNodeOperands, convertibles}},
      {"SequenceEmpty", {construct, 11, 0, convertibles, "dtype"}},
      {"SequenceErase", {erase, 11, 2, convertibles, "", "The place is a constant."}},
      {"SequenceInsert", {insert, 11, 3, convertibles, "", "The place is a constant."}},
      {"SequenceLength", {length, 11, 1, convertibles}},
      {"SplitToSequence",
       {split_to, 11, 2, convertibles, "axis keepdims",
        "An open axis splits into single steps, or by a list."}},
  };
}

}  // namespace tunefarm::importer
