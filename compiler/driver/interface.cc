#include "compiler/driver/interface.h"

#include "compiler/driver/extents.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"

namespace tunefarm {
namespace {

std::string formula_of(const Expr& extent, const Module& module) {
  const Expr plain = uses_variable(extent, module.all_rows)
                         ? simplify(substitute(extent, {{module.all_rows, 1}}),
                                    ranges_of(module.function.body.sizes))
                         : extent;
  return to_text(substitute(plain, module.size_names));
}

runtime::Port port_of(const Port& port, const Module& module) {
  const std::vector<Size>& sizes = module.function.body.sizes;
  const Type type = port.tensor.type;
  runtime::Port result{port.name, dlpack_code(type), static_cast<std::uint8_t>(8 * bytes_of(type))};
  for (const Expr& extent : port.tensor.shape) {
    const std::vector<Size> used = sizes_in(extent, sizes);
    const auto [low, high] = range_of(extent, ranges_of(used));
    const std::string formula = formula_of(extent, module);
    const auto name = port.axis_names.find(result.axes.size());
    result.axes.push_back({extent_of(extent, sizes),
                           name == port.axis_names.end() ? formula : name->second, formula, low,
                           high});
    result.is_computed |= std::ranges::any_of(
        used, [&](const Size& size) { return module.size_origins.contains(size.name); });
  }
  if (port.cache) {
    result.cache = {static_cast<std::int64_t>(port.cache->past),
                    static_cast<std::int64_t>(port.cache->axis),
                    number_of(port.cache->spare, sizes)};
  }
  return result;
}

/// For each size, the first axis that has it most plainly.
std::vector<runtime::Source> sources_in(const Module& module) {
  std::map<std::int64_t, runtime::Source> best;
  for (std::int64_t input = 0; input < std::ssize(module.inputs); ++input) {
    const std::vector<Expr>& shape = module.inputs[input].tensor.shape;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const Affine form = affine_form(shape[axis], {});
      if (form.terms.size() != 1 || form.terms.begin()->first.op() != Op::variable ||
          form.terms.begin()->second < 1) {
        continue;
      }
      const auto& [size, step] = *form.terms.begin();
      const runtime::Source source{number_of(size.name(), module.function.body.sizes), input, axis,
                                   step, form.constant};
      runtime::Source& known = best.try_emplace(source.size, source).first->second;
      if (std::pair(step, std::abs(source.offset)) <
          std::pair(known.step, std::abs(known.offset))) {
        known = source;
      }
    }
  }
  std::vector<runtime::Source> sources;
  std::ranges::transform(best, std::back_inserter(sources),
                         [](const auto& one) { return one.second; });
  return sources;
}

}  // namespace

void describe_interface(const Module& module, runtime::Program& program) {
  const std::vector<Size>& sizes = module.function.body.sizes;
  for (const Size& size : sizes) {
    const auto origin = module.size_origins.find(size.name);
    program.sizes.push_back({origin == module.size_origins.end()
                                 ? formula_of(variable(size.name), module)
                                 : origin->second,
                             size.range.low, size.range.high, size.mostly().high});
  }
  for (const auto& [size, zero] : module.zeros) {
    program.sizes[number_of(size, sizes)].zeros.push_back(extent_of(zero, sizes));
  }
  program.all_rows = module.all_rows.empty() ? -1 : number_of(module.all_rows, sizes);
  program.sources = sources_in(module);
  for (const Port& input : module.inputs) {
    program.inputs.push_back(port_of(input, module));
  }
  for (const Port& output : module.outputs) {
    program.outputs.push_back(port_of(output, module));
  }
}

}  // namespace tunefarm
