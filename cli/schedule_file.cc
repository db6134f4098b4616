#include "cli/schedule_file.h"

#include <charconv>
#include <set>

#include "compiler/graph/extract.h"
#include "compiler/ir/target.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/schedule.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

constexpr std::int64_t kVersion = 1;

auto place_of(const wire::Winner& winner) {
  return std::tuple(winner.key(), winner.target(), winner.device());
}

std::string old_block(const std::string& text, std::string_view indent) {
  return join(split_text(text, "\n"), "",
              [&](const std::string& line) { return fmt::format("{}| {}\n", indent, line); });
}

class Reader {
 public:
  explicit Reader(const std::string& text) : lines_(lines_of(text)) {}

  std::vector<wire::Winner> read() {
    if (!next_is("tunefarm-schedules")) {
      throw InputError("it is not a file from 'tunefarm export'");
    }
    if (number("tunefarm-schedules") > kVersion || number("extraction") > 4) {
      throw InputError("it is from a newer release; upgrade tunefarm");
    }
    while (next_is("key")) {
      read_task();
    }
    field("end");
    if (next_ < lines_.size()) {
      throw InputError("line {}: nothing may follow 'end'", lines_[next_].number);
    }
    return std::move(winners_);
  }

 private:
  bool next_is(std::string_view word) const {
    return next_ < lines_.size() && lines_[next_].word() == word;
  }

  std::string here() const { return fmt::format("line {}", lines_[next_ - 1].number); }

  std::string field(std::string_view word) {
    if (next_ == lines_.size()) {
      throw InputError("it is cut short: '{}' should follow {}", word, here());
    }
    if (!next_is(word)) {
      throw InputError("line {}: expected '{}', not '{}'", lines_[next_].number, word,
                       printable(lines_[next_].word().substr(0, 40)));
    }
    return lines_[next_++].rest();
  }

  std::int64_t number(std::string_view word) {
    const std::int64_t value = parse_integer(field(word)).value_or(0);
    if (value < 1) {
      throw InputError("{}: '{}' needs a positive whole number", here(), word);
    }
    return value;
  }

  double time(std::string_view word) {
    const std::string text = field(word);
    const char* end = text.data() + text.size();
    double value = 0;
    if (std::from_chars(text.data(), end, value).ptr != end || !(value > 1e-9 && value < 1e9)) {
      throw InputError("{}: '{}' needs a positive number, such as 0.25", here(), word);
    }
    return value;
  }

  std::string block() {
    std::string text = field("|") + "\n";
    while (next_is("|")) {
      text += field("|") + "\n";
    }
    if (next_ == lines_.size()) {
      field("end");
    }
    return text;
  }

  void read_task() {
    const std::string key = field("key");
    const std::string where = "the task at " + here();
    const std::string text = block();
    const Task task = about(where, [&] { return parse_task(text); });
    if (key_of(task) != key) {
      throw InputError("{} was changed, so its key and its winners are no longer its own", where);
    }
    while (next_is("winner")) {
      wire::Winner& winner = winners_.emplace_back(read_winner(key));
      winner.set_task(to_text(task));
    }
  }

  wire::Winner read_winner(const std::string& key) {
    wire::Winner winner;
    winner.set_key(key);
    const std::string target = join(split_text(field("winner"), " \t"), " ");
    const std::string where = "the winner at " + here();
    winner.set_target(about(where, [&] { return parse_target(target).text(); }));
    winner.set_device(printable(field("device")));
    winner.set_generator(number("generator"));
    winner.set_default_ms(time("default_ms"));
    winner.set_best_ms(time("best_ms"));
    winner.set_decisions(printable(field("decisions")));
    const std::string text = block();
    winner.set_schedule(about(where, [&] { return to_text(parse_schedule(text)); }));
    if (!places_.insert(place_of(winner)).second) {
      throw InputError("{} is the second for its task, target and device; keep one", where);
    }
    return winner;
  }

  std::vector<Line> lines_;
  std::size_t next_ = 0;
  std::vector<wire::Winner> winners_;
  std::set<std::tuple<std::string, std::string, std::string>> places_;
};

}  // namespace

std::string schedule_file_text(std::vector<wire::Winner> winners) {
  std::ranges::sort(winners, {}, place_of);
  std::string text = fmt::format("tunefarm-schedules {}\nextraction {}\n", kVersion, 4);
  std::string key;
  for (const wire::Winner& winner : winners) {
    if (std::exchange(key, winner.key()) != winner.key()) {
      text += fmt::format("\nkey {}\n{}", key, old_block(winner.task(), "  "));
    }
    text += fmt::format(
        "  winner {}\n    device {}\n    generator {}\n    default_ms {}\n    best_ms {}\n"
        "    {}\n{}",
        winner.target(), winner.device(), winner.generator(), winner.default_ms(), winner.best_ms(),
        trimmed("decisions " + winner.decisions()), old_block(winner.schedule(), "    "));
  }
  return text + "\nend\n";
}

std::vector<wire::Winner> parse_schedule_file(const std::string& text) {
  return Reader(text).read();
}

std::vector<wire::Winner> read_schedule_file(const Path& path) {
  const std::string text = read_file(path, 1 << 30);
  return about(path.string(), [&] { return parse_schedule_file(text); });
}

}  // namespace tunefarm::cli
