#include "compiler/space/decoder.h"

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/ir/codes.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/window.h"
#include "support/basics.h"

namespace tunefarm {

std::optional<Decoder> decoder_of(const Task& task, const Unit& unit) {
  constexpr double kMostOperations = 5;
  if (unit.dots) {  // They may take bytes as int16.
    const Expr& codes = unit.panel->access;
    const std::int64_t growth = bytes_of(unit.dots->panel_type) / bytes_of(codes.type());
    return growth > 1 && growth * unit.panel->bytes >= kLeastDecodedBytes
               ? std::optional(Decoder{{codes}})
               : std::nullopt;
  }
  const Stage* stage = find_stage(task, unit.panel->access.name());
  if (stage == nullptr || !unit.panel->constant || readers_of(task).at(stage->name).size() > 1 ||
      contains(task.outputs, stage->name) || !codes_of(*stage) ||
      suits_winograd(task, *unit.reduction)) {
    return std::nullopt;
  }
  const Stage& sum = *unit.reduction;
  const auto in_sum = [&](const Expr& expr) {
    return simplify(Stage{"", stage->axes, expr}.at(unit.panel->access.operands()),
                    ranges_of(task.sizes, sum));
  };
  Decoder decoder{{in_sum(*codes_of(*stage))}, 1, 0};
  visit(in_sum(stage->body), [&](const Expr& node) {
    if (node.op() != Op::read) {
      decoder.operations = std::min(decoder.operations + node.reads_memory(), kMostOperations);
    } else if (std::ranges::count(decoder.reads, node.name(), &Expr::name) == 0) {
      decoder.reads.push_back(node);
    }
  });
  const Expr& codes = decoder.reads[0];
  decoder.codes_in_byte =
      group_size(codes, sum.reduction_axes[unit.depth.back().position]).value_or(1);
  const bool has_columns =
      contains(codes.operands(), variable(sum.axes[unit.columns->position].name));
  const auto can_be_packed = [](const Expr& access) {
    return access.operands().size() < kMaxRank &&
           std::ranges::none_of(access.operands(), &Expr::reads_memory);
  };
  return has_columns && decoder.codes_in_byte <= 8 &&
                 std::ranges::all_of(decoder.reads, can_be_packed)
             ? std::optional(decoder)
             : std::nullopt;
}

}  // namespace tunefarm
