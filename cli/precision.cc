#include "cli/precision.h"

#include <unistd.h>

#include <cmath>

#include "cli/library.h"
#include "cli/output.h"
#include "cli/session.h"
#include "compiler/ir/value.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// Over all the float32 outputs.
struct Drift {
  double error = 0;   ///< The largest difference, as a share of that output's largest value.
  double cosine = 1;  ///< The least.
  bool is_known = false;

  void add(const Array& actual, const Array& exact) {
    double difference = 0;
    double largest = 0;
    double together = 0;
    std::array<double, 2> squares{};
    for (std::int64_t i = 0; i < std::ssize(exact.bytes) / bytes_of(Type::float32); ++i) {
      const double a = load_value(Type::float32, actual.bytes.data(), i).real;
      const double b = load_value(Type::float32, exact.bytes.data(), i).real;
      if (std::isfinite(b)) {
        difference = std::max(difference, std::isfinite(a) ? std::abs(a - b) : INFINITY);
        largest = std::max(largest, std::abs(b));
        together += a * b;
        squares = {squares[0] + a * a, squares[1] + b * b};
      }
    }
    if (largest > 0) {
      const double own = together / std::sqrt(squares[0] * squares[1]);
      error = std::max(error, difference / largest);
      cosine = std::min(cosine, std::isfinite(own) ? own : 0);
      is_known = true;
    }
  }
};

Session outputs_of(const Path& library) {
  Options options;
  options.model = library;
  Session session(options, true);
  session.run();
  return session;
}

Session exact_outputs(Options options, const Target& target) {
  options.precision = "f32";
  options.required_intrinsic.clear();
  options.hand_schedules.clear();
  options.emit.clear();
  options.output += fmt::format(".float32.{}", ::getpid());
  const Model model(options);
  const Winners none{target, {}};
  std::vector<Selection> defaults = select_schedules(model, none, "");
  write_library(options, model, none, defaults);
  const std::unique_ptr<const char, int (*)(const char*)> remover(options.output.c_str(), ::unlink);
  return outputs_of(options.output);
}

}  // namespace

Json report_drift(const Options& options, const Model& model, const Target& target) try {
  if (!model.graph.entry().body.takes_bfloat16) {
    return {};
  }
  const Session narrow = outputs_of(options.output);
  const Session exact = exact_outputs(options, target);
  Drift drift;
  for (std::size_t i = 0; i < exact.outputs().size(); ++i) {
    if (const Array& output = exact.outputs()[i];
        output.type.code == kDLFloat && output.type.bits == 32) {
      drift.add(narrow.outputs()[i], output);
    }
  }
  if (!drift.is_known) {
    throw Error("no float32 output has a value to compare on seeded inputs");
  }
  print_note(
      fmt::format("on seeded inputs, bf16 moves the outputs by up to {:.1e} of the largest, and "
                  "keeps a cosine of {:.6f} with float32",
                  drift.error, drift.cosine));
  return {{"error", drift.error}, {"cosine", drift.cosine}};
} catch (const Error& error) {
  print_note(fmt::format("how far bf16 moves the outputs is not known: {}",
                         split_text(error.what(), "\n")[0]));
  return {};
}

}  // namespace tunefarm::cli
