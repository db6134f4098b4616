#include <algorithm>
#include <bit>

#include "compiler/ir/affine.h"
#include "compiler/ir/intrinsic.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using Form = Intrinsic::Form;
using Operand = Intrinsic::Operand;
using Term = Intrinsic::Term;

/// So that the same C is the same intrinsic, however an editor has saved it.
std::string without_spacing(std::string_view source) {
  std::string result;
  for (const std::string& line : split_text(source, "\r\n")) {
    char quote = '\0';
    bool is_escaped = false;
    const std::size_t start = result.size();
    for (const char c : trimmed(line)) {
      if (quote != '\0' || (c != ' ' && c != '\t')) {
        result += c;
      } else if (result.back() != ' ') {
        result += ' ';
      }
      if (!is_escaped && (quote == '\0' ? c == '"' || c == '\'' : c == quote)) {
        quote = quote == '\0' ? c : '\0';
      }
      is_escaped = !is_escaped && c == '\\';
    }
    result += result.size() > start ? "\n" : "";
  }
  return result;
}

bool is_fixed(const std::vector<Expr>& shape) {
  const auto is_positive = [](const Expr& extent) { return extent.constant() > 0; };
  return std::ranges::all_of(shape, is_positive) &&
         most_elements(shape, {}) <= Intrinsic::kMaxElements;
}

class IntrinsicReader : Parser {
 public:
  explicit IntrinsicReader(Tokens& tokens) : Parser(tokens), tokens_(tokens) {}

  Intrinsic read() {
    intrinsic_.position = tokens_.position();
    tokens_.begin_section("intrinsic", kIntrinsicFormatVersion);
    tokens_.expect("name");
    intrinsic_.name = plain_name();
    tokens_.end_line();
    read_target();
    while (is_keyword("input")) {
      read_input();
    }
    read_stage();
    read_forms();
    if (tokens_.peek() == "source") {
      read_source();
    }
    if (!tokens_.section_ends()) {
      tokens_.expected("compute, reset, update, source, or the next section");
    }
    if (c_call_ && intrinsic_.source.empty()) {
      tokens_.fail_at(*c_call_, "this is no LLVM intrinsic, and no 'source' follows to define it");
    }
    return std::move(intrinsic_);
  }

 private:
  /// Takes `word`, unless it is the name of the stage.
  bool is_keyword(std::string_view word) {
    Tokens ahead = tokens_;
    return ahead.accept(word) && ahead.peek() != "[" && tokens_.accept(word);
  }

  void read_target() {
    if (is_keyword("target")) {
      const Position position = tokens_.position();
      std::string name;
      while (!tokens_.line_ends()) {
        name += tokens_.take();
      }
      try {
        intrinsic_.target = parse_target(name + (names_gpu(name) ? "" : " threads=1")).name();
      } catch (const InputError& error) {
        tokens_.fail_at(position, error.what());
      }
      tokens_.end_line();
    }
    if (const Position position = tokens_.position(); is_keyword("lanes")) {
      do {
        intrinsic_.lanes.push_back(axis());
      } while (tokens_.accept(","));
      const std::vector<Expr> shape = extents_of(intrinsic_.lanes);
      if (!names_gpu(intrinsic_.target) || !is_fixed(shape) ||
          most_elements(shape, {}) != Gpu::kWarp) {
        tokens_.fail_at(position, "lanes need a GPU target, and number the 32 threads of a warp");
      }
      tokens_.end_line();
    }
  }

  void read_demands(Operand& operand, Position position) {
    constexpr std::int64_t kMostAlignment = 64;
    if (!is_fixed(operand.shape) || operand.type == Type::boolean) {
      tokens_.fail_at(position, fmt::format("an operand has from 1 to {} elements, and is no bool",
                                            Intrinsic::kMaxElements));
    }
    const bool on_gpu = names_gpu(intrinsic_.target);
    while (!tokens_.line_ends()) {
      if (tokens_.accept("strided")) {
        operand.strided = true;
      } else if (tokens_.accept(on_gpu ? "shared" : "scratch")) {
        operand.scope = on_gpu ? Intrinsic::Scope::shared : Intrinsic::Scope::scratch;
      } else if (tokens_.accept("align")) {
        const std::int64_t most = on_gpu ? Gpu::kVectorBytes : kMostAlignment;
        const std::int64_t bytes = parse_integer(tokens_.peek()).value_or(0);
        if (bytes < 1 || bytes > most || !std::has_single_bit<std::uint64_t>(bytes)) {
          tokens_.expected(fmt::format("a power of two up to {}", most));
        }
        operand.alignment = tokens_.integer();
      } else {
        tokens_.expected(on_gpu ? "strided, align or shared" : "strided, align or scratch");
      }
    }
    tokens_.end_line();
  }

  void read_input() {
    const Position position = tokens_.position();
    Operand input{tensor(plain_name())};
    read_demands(input, position);
    places.definitions[input.name] = position;
    intrinsic_.inputs.push_back(std::move(input));
  }

  void read_stage() {
    const Position position = tokens_.position();
    Stage& defined = intrinsic_.stage = stage(plain_name());
    tokens_.end_line();
    Task task{{}, {}, {defined}, {defined.name}};
    for (const Operand& input : intrinsic_.inputs) {
      task.inputs.push_back({input});
    }
    for (const Axis& lane : intrinsic_.lanes) {
      task.stages[0].axes.push_back(lane);
    }
    try {
      validate(task);
    } catch (const InputError& error) {
      tokens_.fail_at(position, error.what());
    }
    if (defined.all_axes().empty() || defined.all_axes().size() > Intrinsic::kMaxAxes ||
        !is_fixed(extents_of(defined.reduction_axes))) {
      tokens_.fail_at(position,
                      fmt::format("an intrinsic has from 1 to {} axes, and up to {} terms",
                                  Intrinsic::kMaxAxes, Intrinsic::kMaxElements));
    }
    for (Operand& input : intrinsic_.inputs) {
      input.indices = indices_of(input, task.stages[0]);
    }
    intrinsic_.output = {defined.tensor()};
    intrinsic_.output.indices = variables_of(defined.axes);
    tokens_.expect("output");
    tokens_.expect(defined.name);
    read_demands(intrinsic_.output, position);
  }

  /// Operands are told apart by their strides, so each is read at one evenly moving place.
  std::vector<Expr> indices_of(const Operand& input, const Stage& with_lanes) {
    std::set<Expr> accesses;
    std::ranges::copy_if(reads_in(with_lanes.body), std::inserter(accesses, accesses.end()),
                         [&](const Expr& access) { return access.name() == input.name; });
    if (accesses.size() != 1) {
      tokens_.fail_at(places.definitions.at(input.name),
                      "the stage must read each input, and always with the same indices");
    }
    const Expr& access = *accesses.begin();
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      const Range range = range_of(access[axis], ranges_of({}, with_lanes));
      const auto is_axis = [](const auto& term) { return term.first.op() == Op::variable; };
      if (!std::ranges::all_of(affine_form(access[axis], {}).terms, is_axis) || range.low < 0 ||
          range.high >= input.shape[axis].integer()) {
        tokens_.fail_at(places.reads.at({with_lanes.name, access}),
                        "each index must be a sum of multiples of axes, within the operand");
      }
    }
    return access.operands();
  }

  void read_forms() {
    std::map<Form, Term>& forms = intrinsic_.forms;
    define("lane");
    for (std::size_t before = 1; std::exchange(before, forms.size()) != forms.size();) {
      for (const Form form : {Form::compute, Form::reset, Form::update}) {
        if (forms.contains(form) || tokens_.peek() != name_of(form)) {
          continue;
        }
        if (form != Form::compute && !intrinsic_.stage.reduces()) {
          tokens_.fail("only a reduction has this form");
        }
        tokens_.take();
        const Position position = tokens_.position();
        forms[form] = term(form, 0);
        if (forms[form].kind != Term::Kind::call) {
          tokens_.fail_at(position, "expected a call, such as routine(c, a, b)");
        }
        tokens_.end_line();
      }
    }
    if (!forms.contains(Form::compute) && !forms.contains(Form::update)) {
      tokens_.expected(intrinsic_.stage.reduces() ? "'compute' or 'update'" : "'compute'");
    }
  }

  const Operand& operand_named(Form form) {
    const Operand* operand = intrinsic_.find_operand(std::string(tokens_.peek()));
    if (operand == nullptr || (form == Form::reset && operand != &intrinsic_.output)) {
      tokens_.expected(form == Form::reset ? "the output" : "an operand");
    }
    tokens_.take();
    return *operand;
  }

  Term stride(Form form) {
    const Operand& operand = operand_named(form);
    const Position position = tokens_.position();
    const std::int64_t axis = tokens_.accept(",") ? tokens_.integer() : 0;
    if (axis >= std::ssize(operand.shape)) {
      tokens_.fail_at(position, fmt::format("'{}' has no axis {}", operand.name, axis));
    }
    tokens_.expect(")");
    return {Term::Kind::stride, operand.name, axis};
  }

  Term element(Form form) {
    const Position position = tokens_.position();
    const Operand& operand = operand_named(form);
    Term found{Term::Kind::operand, operand.name};
    if (!tokens_.accept("[")) {
      return found;
    }
    found.indices = expressions("]");
    const auto is_within = [&](const Expr& index, const Expr& extent) {
      const Range range = range_of(index, {{"lane", {0, Gpu::kWarp - 1}}});
      return range.low >= 0 && range.high < extent.integer() && !index.reads_memory() &&
             (!intrinsic_.lanes.empty() || !uses_variable(index, "lane")) &&
             std::ranges::none_of(
                 intrinsic_.lanes,
                 [&](const Axis& axis) {
                   return axis.name != "lane" && uses_variable(index, axis.name);
                 });
    };
    if (!std::ranges::equal(found.indices, operand.shape, is_within)) {
      tokens_.fail_at(position, "this must be an element of the operand, whatever a warp's 'lane'");
    }
    return found;
  }

  Term term(Form form, int depth) {
    constexpr int kDeepest = 16;
    if (tokens_.kind() == Tokens::Kind::number || tokens_.peek() == "-") {
      const std::int64_t sign = tokens_.accept("-") ? -1 : 1;
      return {Term::Kind::number, "", sign * tokens_.integer()};
    }
    Tokens ahead = tokens_;
    Term call{Term::Kind::call, ahead.name()};
    if (!ahead.accept("(")) {
      return element(form);
    }
    if (depth > kDeepest) {
      tokens_.fail("the calls are nested too deeply");
    }
    const Position position = std::exchange(tokens_, ahead).position();
    if (call.name == "stride") {
      return stride(form);
    }
    c_call_ = call.name.starts_with("llvm.") ? c_call_ : position;
    while (!tokens_.accept(")")) {
      if (!call.arguments.empty()) {
        tokens_.expect(",");
      }
      call.arguments.push_back(term(form, depth + 1));
    }
    return call;
  }

  void read_source() {
    const Position position = tokens_.position();
    tokens_.take();
    const std::string_view written = tokens_.verbatim_until("end");
    tokens_.end_line();
    intrinsic_.source = without_spacing(written.substr(0, 4 * Intrinsic::kMaxSourceBytes));
    if (std::max(intrinsic_.source.size(), written.size() / 4) >= Intrinsic::kMaxSourceBytes) {
      tokens_.fail_at(position, "the source is over the limit of 64 KiB");
    }
    if (intrinsic_.source != printable(intrinsic_.source) || names_gpu(intrinsic_.target)) {
      tokens_.fail_at(position, "C source must be UTF-8 text, and is for a CPU");
    }
    intrinsic_.written_source = written;
    intrinsic_.source_line = position.line + 1;
  }

  Tokens& tokens_;
  Intrinsic intrinsic_;
  std::optional<Position> c_call_;
};

}  // namespace

std::shared_ptr<const Intrinsic> read_intrinsic(Tokens& tokens) {
  return std::make_shared<const Intrinsic>(IntrinsicReader(tokens).read());
}

}  // namespace tunefarm
