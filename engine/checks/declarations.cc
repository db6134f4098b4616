#include "engine/checks/declarations.h"

#include "compiler/codegen/clang.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/text.h"
#include "compiler/space/space.h"
#include "compiler/space/step_writer.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

constexpr const char* kTile = "test_tile";
constexpr const char* kRound = "test_round";
constexpr Seconds kTimeForTest(8);

/// The intrinsic's own stage on several tiles, with `rounds` times its terms. No two strided
/// operands have the same stride, and inputs are no better aligned than they are declared to be.
Task test_task(const std::shared_ptr<const Intrinsic>& intrinsic, std::int64_t rounds) {
  constexpr std::int64_t kSpareBytes = 64;
  const std::int64_t results = most_elements(intrinsic->output.shape, {});
  const std::int64_t tiles = std::clamp<std::int64_t>(1024 / results, 2, 32);
  Task task{.sizes = {},
            .inputs = {},
            .stages = {intrinsic->stage},
            .outputs = {intrinsic->stage.name},
            .intrinsics = {intrinsic}};
  Stage& stage = task.stages[0];
  const bool side_by_side =
      intrinsic->output.strided && intrinsic->lanes.empty() && stage.axes.size() > 1;
  stage.axes.insert(stage.axes.begin(), intrinsic->lanes.begin(), intrinsic->lanes.end());
  stage.axes.insert(side_by_side ? stage.axes.end() - 1 : stage.axes.begin(), {kTile, tiles});
  if (stage.reduces()) {
    stage.reduction_axes.insert(stage.reduction_axes.begin(), {kRound, rounds});
  }
  const Expr call = stage.reduces() ? variable(kTile) * rounds + variable(kRound) : variable(kTile);
  stage.body = replace_reads(stage.body, [&](const Expr& access) {
    const Intrinsic::Operand& operand = *intrinsic->find_operand(access.name());
    const std::int64_t bytes = bytes_of(operand.type);
    std::vector<Expr> shape = operand.shape;
    if (operand.strided && !shape.empty()) {
      const std::int64_t number = &operand - intrinsic->inputs.data();
      shape.back() = shape.back().integer() + (number + 1) * kSpareBytes / bytes;
    }
    const std::int64_t pitch =
        round_up(most_elements(shape, {}), kSpareBytes) + ceil_div(operand.alignment, bytes);
    if (std::ranges::count(task.inputs, operand.name, &Input::name) == 0) {
      task.inputs.push_back({{operand.name, operand.type, {tiles * rounds * pitch}}});
    }
    return read(operand.name, operand.type, {call * pitch + row_major(access.operands(), shape)});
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

/// An objection, and what to look for if it is a crash, which says little by itself.
std::string with_advice(const std::string& objection) {
  return objection +
         (objection.starts_with("crashed")
              ? "\n  its arguments may be in another order, or it may need an 'align', reach past "
                "an operand, write to an input, or fail on the zeros that fill a short tile up"
              : "");
}

bool calls(const Schedule& schedule, const Intrinsic& intrinsic) {
  return std::ranges::any_of(schedule, [&](const Step& step) {
    const auto* tile = std::get_if<Tensorize>(&step);
    return tile != nullptr && tile->intrinsic == intrinsic.name;
  });
}

/// A routine can pass its own test, and still fail on the operands that a schedule hands it.
void test_use(const Imported& model, const ExtractedTask& used_in, const Selection& selection,
              const Target& target, const Checker& checker) {
  Task plain = used_in.task;
  plain.required.clear();
  wire::Check request;
  request.set_target(target.text());
  request.set_at_any_speed(true);
  request.set_seconds(kTimeForTest.count() + flops_of(plain) / Interpreter::kFlopsPerSecond);
  wire::Check::Case& only = *request.add_cases();
  only.set_task(to_text(plain));
  only.set_schedule(to_text(selection.schedule));
  only.set_default_schedule(to_text(default_schedule(plain, target)));
  if (const std::string objection = checker.check(request).cases.at(0).objection;
      !objection.empty()) {
    throw InputError("the {} schedule of {} calls a declared intrinsic, and fails its check\n  {}",
                     name_of(selection.source), model.summary(used_in), with_advice(objection));
  }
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

void test_declaration(const Imported& model, const std::shared_ptr<const Intrinsic>& intrinsic,
                      const Target& target, const Checker& checker) {
  const auto has = [&](Intrinsic::Form form) { return intrinsic->forms.contains(form); };
  wire::Check request;
  request.set_target(target.gpu ? target.text() : Target{target.instructions, 1}.text());
  request.set_seconds(kTimeForTest.count());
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
  const Verdicts verdicts = checker.check(request);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (verdicts.cases.at(i).objection.empty()) {
      continue;
    }
    const SourceFile* file = model.source_of(*intrinsic);
    if (file != nullptr && !intrinsic->source.empty() && find_clang()) {
      compile_as_written(*intrinsic, *file, target);
    }
    const std::string complaint =
        verdicts.where.empty()
            ? fmt::format("{} must be tested before it is used\n  {}", intrinsic->name,
                          verdicts.cases[i].objection)
            : fmt::format("{} fails the test of its {} against its own description\n  {}",
                          intrinsic->name, forms[i], with_advice(verdicts.cases[i].objection));
    throw file != nullptr ? TextError("intrinsic", intrinsic->position, complaint)
                                .in_file(file->path.string(), file->text)
                          : InputError("{}", complaint);
  }
}

void test_untried_intrinsics(const Imported& model, const Target& target, const Checker& checker,
                             std::vector<Selection>& selections) {
  std::set<std::string> tested;
  for (std::size_t task = 0; task < selections.size(); ++task) {
    Intrinsics called;
    std::ranges::copy_if(model.program().intrinsics, std::back_inserter(called),
                         [&](const auto& own) { return calls(selections[task].schedule, *own); });
    if (called.empty() || selections[task].winner) {
      continue;
    }
    for (const auto& intrinsic : called) {
      if (tested.insert(intrinsic->name).second) {
        test_declaration(model, intrinsic, target, checker);
      }
    }
    test_use(model, model.tasks()[task], selections[task], target, checker);
    selections[task].checked = true;
  }
}

}  // namespace tunefarm::engine
