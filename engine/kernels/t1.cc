#include "engine/kernels/t1.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "compiler/foreign/configurations.h"
#include "compiler/ir/value.h"
#include "engine/running/npy.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

using foreign::Datum;
using foreign::Formula;
using Json = nlohmann::json;
using Language = foreign::Kernel::Language;

constexpr std::int64_t kMostFileBytes = 8 << 20;
constexpr std::array kAxes{"X", "Y", "Z"};

const Json& field(const Json& object, const std::string& name) {
  if (!object.is_object() || !object.contains(name)) {
    throw InputError("\"{}\" is missing", name);
  }
  return object[name];
}

/// A string is a formula as it is.
std::string formula_text(const Json& value) {
  if (value.is_array()) {
    return "[" +
           join(value, ", ",
                [](const Json& item) { return item.is_array() ? "[]" : item.dump(); }) +
           "]";
  }
  return value.is_string()
             ? value.get<std::string>()
             : (value.is_number()
                    ? value.dump()
                    : throw InputError("expected a formula, and found {}", value.type_name()));
}

/// "float4" is four of float32.
std::pair<Type, std::int64_t> element_of(const Json& argument) {
  const std::string name = field(argument, "Type");
  if (name == "custom") {
    return {Type::uint8, std::clamp<std::int64_t>(field(argument, "TypeSize"), 1, 4096)};
  }
  for (const auto& [stem, type] :
       {std::pair("half", Type::float16), std::pair("float", Type::float32),
        std::pair("double", Type::float64)}) {
    for (const std::int64_t lanes : {1, 2, 4, 8, 16}) {
      if (name == stem + (lanes == 1 ? "" : std::to_string(lanes))) {
        return {type, lanes};
      }
    }
  }
  const std::optional<Type> type = type_named(name);
  return type ? std::pair(*type, 1) : throw InputError("there is no Type '{}'", printable(name));
}

void store_number(Type type, std::string& bytes, std::int64_t position, double number) {
  store_value(type, bytes.data(), position, convert(Type::float64, type, {.real = number}));
}

/// Bytes may stand for a struct.
std::string npy_bytes(const Path& path, Type type) {
  auto array = read_npy(path, 2 * foreign::kMostBytes);
  if (type != Type::uint8 &&
      (array.type.code != dlpack_code(type) || array.type.bits != 8 * bytes_of(type))) {
    throw InputError("{} does not hold {}", path.string(), name_of(type));
  }
  return std::move(array.bytes);
}

class T1Reader {
 public:
  T1Reader(const Path& path, const Json& json)
      : folder_(path.parent_path().empty() ? "." : path.parent_path()),
        json_(json),
        spec_(field(json, "KernelSpecification")) {
    t1_.files = {path};
  }

  T1 read() {
    kernel_ = kernel_for(spec_);
    for (const Json& argument : spec_.value("Arguments", Json::array())) {
      names_.push_back(argument.value("Name", fmt::format("{}", names_.size())));
      about("the argument " + printable(names_.back()), [&] { read_argument(argument); });
    }
    for (const Json& answer : spec_.value("ReferenceArguments", Json::array())) {
      about("a reference argument", [&] { read_answer(answer); });
    }
    kernel_ = foreign::parse_kernel(to_text(kernel_));  // It checks the limits.
    if (spec_.contains("ReferenceKernel")) {
      about("ReferenceKernel", [&] { read_reference(spec_["ReferenceKernel"]); });
    }
    read_limits();
    return std::move(t1_);
  }

 private:
  Path file_named(const std::string& name) {
    std::error_code ignored;
    const bool is_above =
        !exists(folder_ / name, ignored) && exists(folder_ / ".." / name, ignored);
    return t1_.files.emplace_back(is_above ? folder_ / ".." / name : folder_ / name);
  }

  /// Kernel Tuner's files have a ProblemSize and divisors, and the standard's a GlobalSize.
  static std::string blocks_along(const Json& spec, std::size_t axis, const std::string& threads) {
    if (!spec.contains("ProblemSize")) {
      const std::string global =
          formula_text(field(spec, "GlobalSize").value(kAxes[axis], Json(1)));
      return spec.value("GlobalSizeType", "CUDA") == "OpenCL"
                 ? fmt::format("ceil(({}) / ({}))", global, threads)
                 : global;
    }
    const Json sizes =
        spec["ProblemSize"].is_array() ? spec["ProblemSize"] : Json::array({spec["ProblemSize"]});
    const Json divisors = spec.value(fmt::format("GridDiv{}", kAxes[axis]), Json::array());
    return fmt::format("ceil(({}) / int(({})))",
                       axis < sizes.size() ? formula_text(sizes[axis]) : "1",
                       divisors.empty() ? threads : join(divisors, ") * (", formula_text));
  }

  foreign::Kernel kernel_for(const Json& spec) {
    const Path source = file_named(field(spec, "KernelFile"));
    const Json& space = field(json_, "ConfigurationSpace");
    const Json sizes = spec.value("ProblemSize", Json::array());
    Json text{{"name", field(spec, "KernelName")},
              {"size", sizes.is_array() ? join(sizes, "x", formula_text) : formula_text(sizes)},
              {"language", field(spec, "Language") == "C" && source.extension() != ".c"
                               ? Json("C++")
                               : spec["Language"]},
              {"sources", Json::array({read_file(source, kMostFileBytes)})},
              {"options", spec.value("CompilerOptions", Json::array())},
              {"shared_bytes", formula_text(spec.value("SharedMemory", Json(0)))},
              {"defines", Json::array({Json::array({"kernel_tuner", "1"})})}};
    for (const Json& parameter : field(space, "TuningParameters")) {
      const std::string name = field(parameter, "Name");
      text["parameters"].push_back(Json::array({name, formula_text(field(parameter, "Values"))}));
      text["defines"].push_back(
          Json::array({name, parameter.value("Type", "") == "bool" ? "int(" + name + ")" : name}));
    }
    for (const Json& condition : space.value("Conditions", Json::array())) {
      text["restrictions"].push_back(field(condition, "Expression"));
    }
    for (std::size_t axis = 0; axis < kAxes.size() && spec["Language"] == "CUDA"; ++axis) {
      const std::string threads =
          formula_text(field(spec, "LocalSize").value(kAxes[axis], Json(1)));
      text["block"].push_back(threads);
      text["grid"].push_back(blocks_along(spec, axis, threads));
    }
    if (text.contains("block")) {
      text["restrictions"].push_back("(" + join(text["block"], ") * (", formula_text) +
                                     ") <= 1024");
    }
    UserKernel user{foreign::parse_kernel(
        "kernel 1 \n" + text.dump(-1, ' ', true, Json::error_handler_t::replace))};
    user.gather_headers({source.parent_path(), folder_});
    return user.kernel;
  }

  /// In it, a parameter is the list of its values.
  std::int64_t size_from(const Json& size) const {
    std::vector<std::string> names = kernel_.parameter_names();
    std::vector<Datum> values;
    for (const foreign::Parameter& parameter : kernel_.parameters) {
      values.emplace_back(parameter.values);
    }
    if (spec_.contains("ProblemSize")) {
      names.emplace_back("ProblemSize");
      values.push_back(Formula(formula_text(spec_["ProblemSize"]), {}).evaluate({}));
    }
    const double count = Formula(formula_text(size), names).evaluate(values).number();
    return static_cast<std::int64_t>(count >= 0 ? std::min(count, 0x1p40)
                                                : throw InputError("its Size is {}", count));
  }

  foreign::Contents contents_from(const Json& fill, const foreign::Argument& like) {
    const std::string kind = fill.value("FillType", "Constant");
    std::string bytes(kind == "Random" ? like.bytes() : bytes_of(like.type), '\0');
    if (kind == "Constant") {
      store_number(like.type, bytes, 0, fill.value("FillValue", 0.0));
    } else if (kind == "Random") {  // Every run must make the same, since the key hangs on it.
      std::mt19937_64 random(fill.value("RandomSeed", names_.size()));
      const double top = fill.value("FillValue", is_float(like.type) ? 1.0 : 100.0);
      for (std::int64_t i = 0; i < like.count; ++i) {
        store_number(like.type, bytes, i, top * std::ldexp(random() >> 11, -53));
      }
    } else if (kind == "BinaryRaw") {
      const Path path = file_named(field(fill, "DataSource"));
      bytes = path.extension() == ".npy" ? npy_bytes(path, like.type)
                                         : read_file(path, foreign::kMostBytes);
      if (std::ssize(bytes) != like.bytes()) {
        throw InputError("{} holds {} bytes, and {} of {} take {}", path.string(), bytes.size(),
                         like.count, name_of(like.type), like.bytes());
      }
    } else {
      throw InputError("its FillType is '{}', and may be Constant, Random or BinaryRaw",
                       printable(kind));
    }
    return foreign::contents_of(std::move(bytes), bytes_of(like.type), t1_.user.blobs);
  }

  void read_argument(const Json& json) {
    const std::string memory = field(json, "MemoryType");
    if (memory != "Scalar" && memory != "Vector" && memory != "Symbol") {
      throw InputError("its MemoryType is '{}', and may be Scalar, Vector or Symbol",
                       printable(memory));
    }
    const auto [type, lanes] = element_of(json);
    foreign::Argument argument{
        .type = type,
        .count = lanes * (memory == "Scalar" ? 1 : size_from(field(json, "Size"))),
        .by_value = memory == "Scalar"};
    bytes_ += argument.bytes();
    if (bytes_ > foreign::kMostBytes) {
      throw InputError("a kernel's arguments may have up to {} MiB in all",
                       foreign::kMostBytes >> 20);
    }
    argument.contents = contents_from(json, argument);
    if (memory != "Symbol") {
      places_[names_.back()] = kernel_.arguments.size();
      kernel_.arguments.push_back(argument);
    }
    if (memory == "Symbol" || json.value("MemType", "") == "Constant") {
      argument.symbol = names_.back();
      kernel_.arguments.push_back(argument);
    }
  }

  static void set_tolerance(foreign::Argument& argument, const Json& json) {
    const bool is_relative = json.value("ValidationMethod", "") == "SideBySideRelativeComparison";
    const bool is_given = json.contains("ValidationThreshold");
    argument.absolute =
        is_given ? (is_relative ? 0 : json["ValidationThreshold"].get<double>()) : 1e-6;
    argument.relative =
        is_given ? (is_relative ? json["ValidationThreshold"].get<double>() : 0) : 1e-5;
  }

  void read_answer(const Json& json) {
    const std::string target = field(json, "TargetName");
    if (!places_.contains(target)) {
      throw InputError("there is no argument '{}'", printable(target));
    }
    foreign::Argument& argument = kernel_.arguments[places_.at(target)];
    argument.answer = contents_from(json, argument);
    set_tolerance(argument, json);
  }

  void read_reference(const Json& changes) {
    Json spec = spec_;
    if (!changes.contains("KernelName") && !changes.contains("KernelFile")) {
      throw InputError(R"(it needs a "KernelName" or a "KernelFile" of its own)");
    }
    spec.update(changes);
    foreign::Kernel& reference = t1_.reference.emplace(kernel_for(spec));
    const foreign::Configurations all(reference);
    t1_.reference_configuration =
        all.values_of(all.numbered(0).value_or(foreign::Configurations::Picks()));
    reference.arguments = kernel_.arguments;
    for (foreign::Argument& argument : kernel_.arguments) {
      argument.answer ? void() : set_tolerance(argument, changes);
    }
  }

  void read_limits() {
    const std::string search = json_.value("Search", Json::object()).value("Name", "");
    t1_.is_exhaustive = search == "brute_force" || search == "Deterministic";
    t1_.is_random = search == "random_sample" || search == "Random";
    for (const Json& budget : json_.value("Budget", Json::array())) {
      const double value = std::min(field(budget, "BudgetValue").get<double>(), 1e9);
      const std::string kind = field(budget, "Type");
      if (value <= 0 || (kind != "TuningDuration" && kind != "ConfigurationCount" &&
                         kind != "ConfigurationFraction")) {
        throw InputError(
            "a Budget is a positive TuningDuration, ConfigurationCount or ConfigurationFraction");
      }
      if (kind == "TuningDuration") {
        t1_.budget = Seconds(value);
      } else {
        const double unit =
            kind == "ConfigurationCount" ? 1 : real(count_configurations(kernel_).value_or(1e9));
        t1_.trials = static_cast<std::int64_t>(std::min(std::ceil(value * unit), 1e9));
      }
    }
  }

  Path folder_;
  const Json& json_;
  const Json& spec_;
  T1 t1_;
  foreign::Kernel& kernel_ = t1_.user.kernel;
  std::vector<std::string> names_;  ///< Of the arguments.
  std::map<std::string, std::size_t> places_;
  std::int64_t bytes_ = 0;
};

}  // namespace

T1 read_t1(const Path& path) {
  const std::string text = read_file(path, kMostFileBytes);
  return about(path.string(), [&] {
    try {
      const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 16; };
      lines_of(text.substr(0, 16));  // It refuses UTF-16.
      return T1Reader(path, Json::parse(text, is_shallow, true, true)).read();
    } catch (const Json::exception& error) {
      const std::string_view words = error.what();
      throw InputError("it is not a T1 file: {}", printable(words.substr(words.find("] ") + 2)));
    }
  });
}

void take_reference_answers(T1& t1, Site& site, const Hardware& hardware,
                            const Observer& observer) {
  if (!t1.reference) {
    return;
  }
  KernelRun run = std::move(run_kernel(site, {*t1.reference, t1.user.blobs},
                                       {t1.reference_configuration}, hardware, observer)
                                .at(0));
  if (!run.failure.empty()) {
    throw InputError("the reference kernel failed: {}", run.failure);
  }
  for (std::size_t i = 0; i < run.outputs.size(); ++i) {
    foreign::Argument& argument = t1.user.kernel.arguments.at(i);
    if (std::optional<std::string>& output = run.outputs[i];
        !argument.answer && !argument.by_value && argument.symbol.empty()) {
      argument.answer =
          output ? foreign::contents_of(std::move(*output), bytes_of(argument.type), t1.user.blobs)
                 : argument.contents;
    }
  }
}

}  // namespace tunefarm::engine
