#include "engine/winners/export_file.h"

#include <set>

#include "compiler/foreign/kernel.h"
#include "compiler/foreign/stored.h"
#include "compiler/ir/intrinsic.h"
#include "compiler/ir/text.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

constexpr std::int64_t kExportVersion = 2;

using Place = std::tuple<std::string, std::string, std::string>;

Place place_of_winner(const wire::Winner& winner) {
  return {winner.key(), winner.target(), winner.device()};
}

Place place_of_plan(const Plan& plan) {
  return {plan.subject.model, plan.target.text(), plan.device};
}

class ExportReader {
 public:
  explicit ExportReader(const std::string& text) : reader_(text) {}

  Export read() {
    if (reader_.next_is("plan")) {
      read_one_plan();
    } else {
      read_heading();
      while (reader_.next_is("key") || reader_.next_is("plan")) {
        reader_.next_is("key") ? read_task() : read_one_plan();
      }
      reader_.field("end");
    }
    reader_.finish();
    return std::move(contents_);
  }

 private:
  void read_heading() {
    if (!reader_.next_is("tunefarm-schedules")) {
      throw InputError("it is not a file from 'tunefarm export'");
    }
    const std::int64_t version = reader_.number("tunefarm-schedules");
    if (version > kExportVersion) {
      throw InputError("it is from a newer release; upgrade tunefarm");
    }
    if (version == 1) {
      reader_.number("extraction");
    }
  }

  void read_one_plan() {
    if (!planned_.insert(place_of_plan(contents_.plans.emplace_back(read_plan(reader_)))).second) {
      throw InputError("{} ends the second plan for its model, target and device; keep one",
                       reader_.here());
    }
  }

  void read_task() {
    const std::string key = reader_.field("key");
    const std::string where = "the task at " + reader_.here();
    const std::string given = reader_.block();
    const std::string text = about(where, [&] { return canonical_task(given); });
    if (content_hash(text) != key) {
      throw InputError("{} was changed, so its key and its winners are no longer its own", where);
    }
    while (reader_.next_is("winner")) {
      contents_.winners.push_back(read_winner(key, text));
    }
  }

  wire::Winner read_winner(const std::string& key, const std::string& task) {
    wire::Winner winner;
    winner.set_task(task);
    winner.set_key(key);
    const std::string target = join(split_text(reader_.field("winner"), " \t"), " ");
    const std::string where = "the winner at " + reader_.here();
    winner.set_target(about(where, [&] { return parse_target(target).text(); }));
    winner.set_device(printable(reader_.field("device")));
    winner.set_generator(reader_.number("generator"));
    winner.set_default_ms(reader_.time("default_ms").count());
    winner.set_best_ms(reader_.time("best_ms").count());
    winner.set_decisions(printable(reader_.field("decisions")));
    const std::string text = reader_.block();
    winner.set_schedule(about(where, [&] { return canonical_schedule(task, text); }));
    if (!places_.insert(place_of_winner(winner)).second) {
      throw InputError("{} is the second for its task, target and device; keep one", where);
    }
    return winner;
  }

  FieldReader reader_;
  Export contents_;
  std::set<Place> places_;
  std::set<Place> planned_;
};

}  // namespace

Intrinsics Export::declarations() const {
  Intrinsics all;
  for (const wire::Winner& winner : winners) {
    if (!foreign::is_kernel(winner.task())) {
      std::ranges::copy(parse_task(winner.task()).intrinsics, std::back_inserter(all));
    }
  }
  for (const Plan& plan : plans) {
    for (const ExtractedTask& task : plan.partition.on_run.tasks) {
      std::ranges::copy(task.task.intrinsics, std::back_inserter(all));
    }
  }
  return all;
}

std::string export_text(Export contents) {
  std::ranges::sort(contents.winners, {}, place_of_winner);
  std::ranges::sort(contents.plans, {}, place_of_plan);
  std::string text = fmt::format("tunefarm-schedules {}\n", kExportVersion);
  std::string key;
  for (const wire::Winner& winner : contents.winners) {
    if (std::exchange(key, winner.key()) != winner.key()) {
      text += fmt::format("\nkey {}\n{}", key, as_block(winner.task(), "  "));
    }
    text += fmt::format(
        "  winner {}\n    device {}\n    generator {}\n    default_ms {}\n    best_ms {}\n"
        "    {}\n{}",
        winner.target(), winner.device(), winner.generator(), winner.default_ms(), winner.best_ms(),
        trimmed("decisions " + winner.decisions()), as_block(winner.schedule(), "    "));
  }
  for (Plan& plan : contents.plans) {
    std::erase_if(plan.schedules, [&](const auto& entry) {  // Those stand above.
      const Place place{entry.first, plan.target.text(), plan.device};
      return entry.second.instead_of.empty() &&
             std::ranges::binary_search(contents.winners, place, {}, place_of_winner);
    });
    text += "\n" + to_text(plan);
  }
  return text + "\nend\n";
}

Export parse_export(const std::string& text) {
  return ExportReader(text).read();
}

Export read_export(const Path& path) {
  const std::string text = read_file(path, 1 << 30);
  Export contents = about(path.string(), [&] { return parse_export(text); });
  contents.path = path;
  return contents;
}

}  // namespace tunefarm::engine
