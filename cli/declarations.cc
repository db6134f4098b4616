#include "cli/declarations.h"

#include "cli/checks.h"
#include "compiler/codegen/clang.h"
#include "compiler/ir/text.h"
#include "compiler/space/step_writer.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

constexpr const char* kTile = "test_tile";
constexpr const char* kRound = "test_round";

/// The intrinsic's own stage on several tiles, with `rounds` times its terms. The rows of a strided
/// operand lie further apart than they are long.
Task test_task(const std::shared_ptr<const Intrinsic>& intrinsic, std::int64_t rounds) {
  constexpr std::int64_t kSpareBytes = 64;
  const std::int64_t results = most_elements(intrinsic->output.shape, {});
  const std::int64_t tiles = std::clamp<std::int64_t>(1024 / results, 2, 32);
  Task task{.sizes = {},
            .inputs = {},
            .stages = {intrinsic->stage},
            .outputs = {intrinsic->stage.name},
            .intrinsics = {intrinsic}};
  for (const Intrinsic::Operand& operand : intrinsic->inputs) {
    std::vector<Expr>& shape = task.inputs.emplace_back(Input{operand}).shape;
    if (operand.strided && !shape.empty()) {
      shape.back() = shape.back().integer() + kSpareBytes / bytes_of(operand.type);
    }
    shape.insert(shape.begin(), tiles * rounds);
  }
  Stage& stage = task.stages[0];
  stage.axes.insert(stage.axes.begin(), intrinsic->lanes.begin(), intrinsic->lanes.end());
  stage.axes.insert(stage.axes.begin(), {kTile, tiles});
  if (stage.reduces()) {
    stage.reduction_axes.insert(stage.reduction_axes.begin(), {kRound, rounds});
  }
  stage.body = replace_reads(stage.body, [&](const Expr& access) {
    std::vector<Expr> indices = access.operands();
    indices.insert(indices.begin(),
                   stage.reduces() ? variable(kTile) * rounds + variable(kRound) : variable(kTile));
    return read(access.name(), access.type(), indices);
  });
  return task;
}

Schedule test_schedule(const Intrinsic& intrinsic, const Target& target) {
  const std::string& stage = intrinsic.stage.name;
  const Loops tile{loop_name(stage, kTile)};
  const Loops lanes = loops_of(stage, intrinsic.lanes);
  const Loops own = loops_of(stage, intrinsic.stage.all_axes());
  StepWriter writer;
  writer.reorder(tile + lanes +
                 (intrinsic.stage.reduces() ? Loops{loop_name(stage, kRound)} : Loops()) + own);
  for (const Intrinsic::Operand& operand : intrinsic.inputs) {
    if (operand.scope != Intrinsic::Scope::anywhere || operand.alignment > 1) {
      writer.take(CacheRead{operand.name, stage, operand.name + "_test"});
      writer.take(ComputeAt{operand.name + "_test", tile[0]});
    }
  }
  writer.bind(target.gpu ? tile : Loops(), LoopKind::blocks);
  writer.bind(lanes, LoopKind::threads);
  writer.take(Tensorize{own[0], intrinsic.name, false, true});
  return writer.written();
}

/// A worker sees the source without its spacing. This has clang's complaints point into the file.
void compile_as_written(const Intrinsic& intrinsic, const SourceFile& file, const Target& target) {
  std::string name = file.path.string();
  std::ranges::replace_if(name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '_');
  about(fmt::format("{}: the intrinsic {}", file.path.string(), intrinsic.name), [&] {
    compile_c(
        fmt::format("#line {} \"{}\"\n{}", intrinsic.source_line, name, intrinsic.written_source),
        target.instructions);
  });
}

}  // namespace

void test_declaration(const Model& model, const std::shared_ptr<const Intrinsic>& intrinsic,
                      const Target& target, Client* farm) {
  const auto has = [&](Intrinsic::Form form) { return intrinsic->forms.contains(form); };
  wire::Check request;
  request.set_target(target.gpu ? target.text() : Target{target.instructions, 1}.text());
  std::vector<std::string> forms;
  const auto add_case = [&](std::int64_t rounds, std::string name) {
    wire::Check::Case& added = *request.add_cases();
    added.set_task(to_text(test_task(intrinsic, rounds)));
    added.set_schedule(to_text(test_schedule(*intrinsic, target)));
    added.set_default_schedule(added.schedule());
    forms.push_back(std::move(name));
  };
  if (has(Intrinsic::Form::compute)) {
    add_case(1, "compute");
  }
  if (has(Intrinsic::Form::update) || has(Intrinsic::Form::reset)) {
    add_case(3, has(Intrinsic::Form::reset) ? "reset and update" : "update");
  }
  const Verdicts verdicts = check_anywhere(request, target, farm);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (verdicts.objections.at(i).empty()) {
      continue;
    }
    const SourceFile* file = model.source_of(*intrinsic);
    if (file != nullptr && !intrinsic->source.empty() && find_clang()) {
      compile_as_written(*intrinsic, *file, target);
    }
    const std::string complaint =
        verdicts.where.empty()
            ? fmt::format("{} must be tested before it is used\n  {}", intrinsic->name,
                          verdicts.objections[i])
            : fmt::format("{} fails the test of its {} against its own description\n  {}",
                          intrinsic->name, forms[i], verdicts.objections[i]);
    throw file != nullptr ? TextError("intrinsic", intrinsic->position, complaint)
                                .in_file(file->path.string(), file->text)
                          : InputError("{}", complaint);
  }
}

}  // namespace tunefarm::cli
