#include "compiler/space/chain_sketch.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/ir/sizes.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/row_sketch.h"
#include "compiler/space/step_writer.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// One way to cut a chain.
struct Cut {
  std::int64_t lines = 1;  ///< Of the result, in a strip.
  std::int64_t strips = 1;
  std::vector<double> shares = {};  ///< How much of each link's result a strip needs.
  double bytes = 0;                 ///< Of what passes between the links in a strip.
  double cycles = 0;
};

std::string strip_loop(const Unit& last) {
  const bool has_batch = last.root.axes.size() > last.rows.size() + 1;
  return loop_name(last.root.name, has_batch ? "strip" : outer_of(last.root.axes[0].name));
}

Schedule cut_steps(const Unit& last, std::int64_t lines) {
  StepWriter writer;
  const Stage& root = last.root;
  const SizedAxis& line = last.rows[0];
  const bool is_fixed = root.axes[line.position].extent.constant().has_value();
  Loops outer;
  Loops inner;
  for (std::size_t i = 0; i < root.axes.size(); ++i) {
    const std::string loop = loop_name(root.name, root.axes[i].name);
    const bool is_row = std::ranges::count(last.rows, i, &SizedAxis::position) > 0;
    (is_row || i == last.columns->position ? inner : outer).push_back(loop);
  }
  const std::string line_loop = loop_name(root.name, root.axes[line.position].name);
  const Halves halves = writer.split(line_loop, lines, is_fixed ? Tail::peel : Tail::mask);
  std::ranges::replace(inner, line_loop, halves.inner[0]);
  outer = outer + halves.outer;
  writer.reorder(outer + inner);
  writer.bind(writer.fuse(outer, "strip"), LoopKind::parallel);
  return writer.written();
}

/// Finds what a strip needs by lowering the chain with plain loops, at its typical sizes.
Cut measure_cut(const std::vector<Task>& links, const Task& whole, const Unit& last,
                std::int64_t lines) {
  const Task task = at_sizes(whole, typical_sizes(whole));
  const Ranges sizes = ranges_of(task.sizes);
  Schedule steps = cut_steps(last, lines);
  for (const Stage& stage : task.stages | std::views::reverse | std::views::drop(1)) {
    steps.emplace_back(ComputeAt{stage.name, strip_loop(last)});
  }
  std::map<std::string, std::int64_t> needed;
  visit(build_loops(plan_loops(task, steps)).run, [&](const Statement& statement) {
    if (const auto* allocation = std::get_if<Allocate>(&statement)) {
      needed[allocation->buffer.name] =
          std::max(needed[allocation->buffer.name], allocation->bytes);
    }
  });
  const std::int64_t extent = last.rows[0].extent;
  Cut cut{lines, last.batches * ceil_div(extent, lines)};
  const double own_share = real(std::min(lines, extent)) / real(last.batches * extent);
  for (const Task& link : links | std::views::take(links.size() - 1)) {
    const double bytes = real(needed[link.outputs[0]]);
    cut.shares.push_back(bytes / real(most_bytes(link.stages.back().tensor(), sizes)));
    cut.bytes += bytes;
  }
  cut.shares.push_back(own_share);
  return cut;
}

double cut_cycles(const Cut& cut, const std::vector<Task>& links, const Target& target) {
  constexpr double kStripOverhead = 500;
  constexpr double kFromL3 = 1.0 / 12;  // Cycles a byte, to write it out and read it back.
  constexpr double kFromL2 = 1.0 / 16;  // The same to bring in, or copy, what every strip reads.
  const double flops_a_cycle = target.instructions.vector_bytes / 2.0;
  const double room = 0.6 * real(target.instructions.l2_bytes);
  double strip = kStripOverhead + std::max(cut.bytes - room, 0.0) * 2 * kFromL3;
  for (std::size_t i = 0; i < links.size(); ++i) {
    const double work = typical_flops(links[i]) * cut.shares[i];
    const double rows =
        cut.shares[i] *
        real(most_points(links[i].stages.back().axes, typical_ranges(links[i])) /
             most_points({links[i].stages.back().axes.back()}, typical_ranges(links[i])));
    strip += work / flops_a_cycle + 2 * work / std::max(rows, 1.0) * kFromL2;
  }
  const double full = real(cut.strips) * std::min(1.0, 1 / (cut.shares.back() * real(cut.strips)));
  const double threads = target.threads;
  return strip * (threads == 1 ? full : std::max(full / threads + 0.25, std::ceil(full / threads)));
}

/// The cuts that repeat less work than they do, cheapest first.
std::vector<Cut> cuts_of(const std::vector<Task>& links, const Task& whole, const Unit& last,
                         const Target& target) {
  std::set<std::int64_t> heights;
  const SizedAxis& line = last.rows[0];
  const std::int64_t fewest = last.rows.size() == 1 ? 12 : 1;  // Enough for a register tile.
  for (std::int64_t parts = 1; parts <= line.most; parts += std::max<std::int64_t>(parts / 2, 1)) {
    const std::int64_t height = ceil_div(line.most, parts);
    heights.insert(parts == 1 ? height : std::min(round_up(height, fewest), line.most));
  }
  std::vector<Cut> cuts;
  for (const std::int64_t height : heights) {
    Cut cut = measure_cut(links, whole, last, height);
    if (std::ranges::max(cut.shares) <= 2 * cut.shares.back()) {
      cut.cycles = cut_cycles(cut, links, target);
      cuts.push_back(std::move(cut));
    }
    if (!cuts.empty() && cuts.back().bytes > 2 * real(target.instructions.l2_bytes)) {
      break;
    }
  }
  std::ranges::stable_sort(cuts, {}, &Cut::cycles);
  return cuts;
}

Sketch cut_sketch(const Unit& last, const std::vector<Cut>& cuts) {
  Sketch sketch{"strip",
                {{.name = "lines", .labels = {}, .shares_work = true}},
                [=](Sketch::Picks picks) { return cut_steps(last, cuts[picks[0]].lines); },
                [=](Sketch::Picks picks) { return cuts[picks[0]].cycles - cuts[0].cycles; }};
  for (const Cut& cut : cuts) {
    sketch.decisions[0].labels.push_back(std::to_string(cut.lines));
  }
  return sketch;
}

/// Tiles what a strip needs of one link.
class LinkSketch {
 public:
  using Settings = Tiling;

  /// The estimate is for `strips` strips, each of which needs that `share` of the link.
  LinkSketch(Unit unit, Strip strip, double share, std::int64_t strips, const Target& target)
      : unit_(std::move(unit)),
        part_(unit_),
        strip_(std::move(strip)),
        target_{target.instructions, 1},
        rounds_(real(strips) / target.threads) {
    SizedAxis& line = part_.rows[0];
    line.extent = std::clamp<std::int64_t>(std::llround(share * real(part_.batches * line.extent)),
                                           1, line.extent);
    part_.streamed_bytes = std::llround(share * real(part_.streamed_bytes));
    if (part_.panel && !part_.panel->constant) {
      part_.panel->bytes /= part_.batches;
      part_.panel->sharers = std::max(real(strips) / real(part_.batches), 1.0);
    }
    part_.batches = 1;
  }

  std::vector<Choice<Tiling>> choices() const {
    static const std::set<std::string> of_blocks{"row_blocks",   "column_blocks", "group",
                                                 "outer_blocks", "flatten",       "chunk"};
    std::vector<Choice<Tiling>> choices = tiling_choices(unit_, target_);
    std::erase_if(choices, [&](const Choice<Tiling>& choice) {
      return of_blocks.contains(choice.name) || (choice.name == "fetch_tile" && !strip_.is_own);
    });
    for (Choice<Tiling>& choice : choices) {
      std::erase_if(choice.options, [](const auto& option) { return option.label == "whole"; });
    }
    return choices;
  }

  Schedule steps(const Tiling& tiling) const {
    return strip_steps(unit_, by_lines(tiling), strip_, target_);
  }
  double cycles(const Tiling& tiling) const {
    return rounds_ * tiling_cycles(part_, by_lines(tiling), target_);
  }

 private:
  static Tiling by_lines(Tiling tiling) {
    tiling.flatten = false;
    return tiling;
  }

  Unit unit_;
  Unit part_;
  Strip strip_;
  Target target_;
  double rounds_;
};

/// Whether the link is one batch of matrices, whose panel does not come from the link before.
bool is_tileable(const Anatomy& link, const std::string& earlier_result) {
  const Unit& unit = link.units[0];
  if (link.units.size() > 1 || !unit.reduction || unit.rows.empty()) {
    return false;
  }
  const std::string panel = unit.panel ? unit.panel->access.name() : "";
  return !unit.panel || (panel != earlier_result && find_stage(link.task, panel) == nullptr);
}

}  // namespace

std::optional<Sketches> chain_sketches(const std::vector<Task>& links, const Target& target) {
  std::vector<Anatomy> anatomies;
  Task whole{links[0].sizes, links[0].inputs, {}, links.back().outputs};
  for (std::size_t i = 0; i < links.size(); ++i) {
    const Anatomy& link = anatomies.emplace_back(dissect(links[i], target));
    const bool goes_by_rows = i + 1 < links.size() && row_axes_of(links[i]).value_or(0) > 0;
    if (!goes_by_rows && !is_tileable(link, i > 0 ? links[i - 1].outputs[0] : "")) {
      return std::nullopt;
    }
    whole.stages.insert(whole.stages.end(), link.task.stages.begin(), link.task.stages.end());
  }
  const Unit& last = anatomies.back().units[0];
  const std::vector<Cut> cuts = cuts_of(links, whole, last, target);
  if (cuts.empty()) {
    return std::nullopt;
  }
  Sketches sketches{{}, {cut_sketch(last, cuts)}};
  for (std::size_t i = links.size(); i-- > 0;) {
    const Strip strip{strip_loop(last), i + 1 == links.size()};
    if (!strip.is_own && row_axes_of(links[i]).value_or(0) > 0) {
      sketches.append(*row_sketch(links[i], target, strip.loop));
      continue;
    }
    const Unit& unit = anatomies[i].units[0];
    const LinkSketch design(unit, strip, cuts[0].shares[i], cuts[0].strips, target);
    sketches.append({anatomies[i].prelude, {make_sketch(unit.root.name, design)}});
  }
  return sketches;
}

}  // namespace tunefarm
