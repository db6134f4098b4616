#include "compiler/schedule/hand.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "compiler/schedule/lower.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

constexpr std::size_t kMostLines = 1000;
constexpr std::size_t kMostDecisions = 64;
constexpr std::size_t kMostOptions = 256;

/// Powers of two, one and a half times those, and the divisors of an axis called `axis`. The first
/// is the one that is most often legal.
std::vector<std::int64_t> factors_for(const Task& task, const std::string& axis) {
  constexpr std::int64_t kLargest = 1024;
  std::int64_t extent = 0;
  for (const Stage& stage : task.stages) {
    for (const Axis& own : stage.all_axes()) {
      if (axis == own.name || axis == loop_name(stage.name, own.name)) {
        extent = std::max(extent, range_of(own.extent, usual_ranges(task.sizes)).high);
      }
    }
  }
  extent = extent == 0 ? kLargest : extent;
  std::vector<std::int64_t> factors;
  for (std::int64_t factor = 1; factor <= std::min(extent, kLargest); ++factor) {
    const std::int64_t odd = factor / (factor & -factor);
    if (odd <= 3 || extent % factor == 0) {
      factors.push_back(factor);
    }
  }
  std::ranges::stable_sort(factors, {}, [](std::int64_t factor) {
    return std::abs(std::log2(static_cast<double>(factor) / 8));
  });
  return factors;
}

/// The loop whose name is `loop`, or else ends so after its stage's.
std::string full_name(const LoopPlan& plan, const std::string& loop) {
  std::vector<std::string> all;
  std::vector<std::string> matches;
  for (const Stage& stage : plan.task.stages) {
    for (const Loop& own : plan.nests.at(stage.name).loops) {
      all.push_back(own.name);
      if (own.name == loop_name(stage.name, loop)) {
        matches.push_back(own.name);
      }
    }
  }
  if (contains(all, loop) || (matches.empty() && plan.nests.contains(stage_of(loop)))) {
    return loop;
  }
  if (matches.empty()) {
    throw ScheduleError("there is no loop {}; the loops are: {}", loop, join(all, " "));
  }
  if (matches.size() > 1) {
    throw ScheduleError("{} could be {}; say which", loop, join(matches, " or "));
  }
  return matches[0];
}

/// Why the first `count` steps cannot be lowered, if they cannot.
std::optional<std::string> objection_to(const Task& task, const Schedule& steps, std::size_t count,
                                        const Target& target) try {
  lower(plan_loops(task, {steps.begin(), steps.begin() + static_cast<std::ptrdiff_t>(count)}),
        target);
  return std::nullopt;
} catch (const InputError& error) {
  return error.what();
}

}  // namespace

HandSchedule::HandSchedule(Tokens& tokens) {
  tokens.begin_section("schedule", kScheduleFormatVersion);
  if (tokens.accept("for")) {
    if (tokens.line_ends() ||
        tokens.peek().find_first_not_of("0123456789abcdef") != std::string::npos) {
      tokens.expected("the start of a task's key");
    }
    task_key = tokens.take();
    tokens.end_line();
  }
  for (; !tokens.section_ends(); tokens.end_line()) {
    if (lines_.size() >= kMostLines || open_.size() > kMostDecisions) {
      tokens.fail(fmt::format("a schedule may have up to {} steps and {} open decisions",
                              kMostLines, kMostDecisions));
    }
    if (tokens.accept("let")) {
      read_let(tokens);
    } else {
      lines_.push_back(read_line(tokens));
    }
  }
  std::vector<std::size_t> picks(open_.size());
  settle({}, picks);
  for (std::size_t decision = 0; decision < open_.size(); picks[decision++] = 0) {
    while (++picks[decision] < open_[decision].options.size()) {
      settle({}, picks);
    }
  }
}

void HandSchedule::read_let(Tokens& tokens) {
  if (std::ranges::count(open_, tokens.peek(), &Open::name) > 0) {
    tokens.fail(fmt::format("'{}' is defined twice", tokens.peek()));
  }
  std::string name = tokens.name();
  tokens.expect("=");
  open_.push_back(read_options(tokens, std::move(name)));
  open_.back().is_named = true;
}

HandSchedule::Open HandSchedule::read_options(Tokens& tokens, std::string name) {
  Open open{std::move(name)};
  if (tokens.accept("?")) {
    return open;
  }
  if (!tokens.accept("{")) {
    tokens.expected("'?', or choices such as {4, 8}");
  }
  for (open.options.emplace_back(); !tokens.accept("}");) {
    if (tokens.line_ends() || tokens.peek() == "{" || tokens.peek() == "?" ||
        tokens.peek() == "$") {
      tokens.expected("'}'");
    }
    if (open.options.size() > kMostOptions) {
      tokens.fail(fmt::format("a decision may have up to {} choices", kMostOptions));
    }
    if (tokens.accept(",")) {
      open.options.emplace_back();
    } else {
      const Position position = tokens.position();
      open.options.back().push_back({tokens.take(), position});
    }
  }
  return open;
}

HandSchedule::Words HandSchedule::read_line(Tokens& tokens) {
  Words words;
  while (!tokens.line_ends()) {
    Word word{"", tokens.position()};
    if (tokens.accept("$")) {
      const auto found = std::ranges::find(open_, tokens.peek(), &Open::name);
      if (found == open_.end() || !found->is_named) {
        tokens.expected("a name that a 'let' above has given");
      }
      tokens.take();
      word.decision = found - open_.begin();
    } else if (tokens.peek() == "?" || tokens.peek() == "{") {
      const bool splits = words.size() == 3 && words[0].text == "split" && !words[1].decision;
      std::string name = splits ? words[1].text : "choice";
      while (std::ranges::count(open_, name, &Open::name) > 0) {
        name += "'";
      }
      word.decision = open_.size();
      open_.push_back(read_options(tokens, name));
      open_.back().loop = splits ? words[1].text : "";
    } else {
      word.text = tokens.take();
    }
    words.push_back(std::move(word));
  }
  return words;
}

std::vector<HandSchedule::Words> HandSchedule::options_of(const Open& open, const Task& task) {
  std::vector<Words> options = open.options;
  if (options.empty()) {
    std::string axis = open.loop;
    while (axis.ends_with(".outer") || axis.ends_with(".inner")) {
      axis.resize(axis.rfind('.'));
    }
    for (const std::int64_t factor : factors_for(task, axis)) {
      options.push_back({{std::to_string(factor), {}}});
    }
  }
  return options;
}

std::vector<HandSchedule::Decision> HandSchedule::decisions(const Task& task) const {
  std::vector<Decision> all;
  for (const Open& open : open_) {
    Decision& decision = all.emplace_back(Decision{open.name, {}});
    for (const Words& option : options_of(open, task)) {
      const std::string label = join(option, "_", std::mem_fn(&Word::text));
      decision.labels.push_back(label.empty() ? "none" : label);
    }
  }
  return all;
}

std::string HandSchedule::text_of(const Words& words) {
  return join(words, " ", std::mem_fn(&Word::text));
}

Step HandSchedule::parse(const Words& words) {
  const std::string text = text_of(words);
  try {
    Tokens tokens(text, "schedule");
    Step step = read_step(tokens);
    tokens.end_line();
    return step;
  } catch (const TextError& error) {
    const auto before = std::string_view(text).substr(0, error.position.column - 1);
    Position position =
        words[std::min<std::size_t>(std::ranges::count(before, ' '), words.size() - 1)].position;
    position.column += before.size() == text.size() ? std::ssize(words.back().text) : 0;
    throw TextError("schedule", position, error.reason);
  }
}

/// Of the name that the complaint comes to first, or else of the step.
Position HandSchedule::position_of(const Words& words, std::string_view complaint) {
  for (const std::string& named : split_text(complaint.substr(0, complaint.find('\n')), " ,;:'")) {
    for (const Word& word : words | std::views::drop(1)) {
      const bool is_keyword = contains(std::array{"by", "in", "at", "as", "with"}, word.text);
      if (!is_keyword && (named == word.text || named == loop_name(stage_of(named), word.text))) {
        return word.position;
      }
    }
  }
  return words[0].position;
}

std::vector<HandSchedule::Written> HandSchedule::settle(const Task& task, Picks picks) const {
  std::vector<Written> settled;
  for (const Words& line : lines_) {
    Words words;
    for (const Word& word : line) {
      const Words option = word.decision
                               ? options_of(open_[*word.decision], task).at(picks[*word.decision])
                               : Words{word};
      for (const Word& own : option) {
        words.push_back({own.text, word.position});
      }
    }
    if (!words.empty()) {
      settled.push_back({parse(words), words});
    }
  }
  return settled;
}

void HandSchedule::apply(const Task& task, Picks picks, Schedule& applied) const {
  LoopPlan plan = plan_loops(task);
  for (auto& [step, words] : settle(task, picks)) {
    try {
      for (std::string* loop : loops_in(step)) {
        *loop = full_name(plan, *loop);
      }
      edit_checked(plan, step);
      applied.push_back(step);
    } catch (const InputError& error) {
      throw TextError("schedule", position_of(words, error.what()), error.what());
    }
  }
}

Schedule HandSchedule::steps(const Task& task, Picks picks) const {
  Schedule schedule;
  apply(task, picks, schedule);
  return schedule;
}

Schedule HandSchedule::steps_before_fault(const Task& task) const {
  Schedule schedule;
  try {
    apply(task, std::vector<std::size_t>(open_.size()), schedule);
  } catch (const TextError&) {  // NOLINT(bugprone-empty-catch): that is the fault.
  }
  return schedule;
}

/// Some faults show only in lowering. The step to blame is the one from which on that fails alike.
Schedule HandSchedule::checked_steps(const Task& task, Picks picks, const Target& target) const {
  Schedule schedule = steps(task, picks);
  const auto objection = objection_to(task, schedule, schedule.size(), target);
  if (!objection) {
    return schedule;
  }
  if (schedule.empty()) {
    throw ScheduleError("{}", *objection);
  }
  std::size_t blamed = schedule.size() - 1;
  while (blamed > 0 && objection_to(task, schedule, blamed, target) == objection) {
    --blamed;
  }
  throw TextError("schedule", position_of(settle(task, picks)[blamed].words, *objection),
                  *objection);
}

Schedule HandSchedule::first_legal_steps(const Task& task, const Target& target) const {
  constexpr int kTries = 300;
  const std::vector<Decision> all = decisions(task);
  std::vector<std::size_t> picks(all.size());
  std::minstd_rand random;  // Unseeded, since the same file must give the same library.
  for (int round = 0; round < kTries && is_open(); ++round) {
    try {
      if (Schedule schedule = steps(task, picks);
          !objection_to(task, schedule, schedule.size(), target)) {
        return schedule;
      }
    } catch (const TextError&) {  // NOLINT(bugprone-empty-catch): other picks may do.
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      picks[i] = random() % std::min<std::size_t>(all[i].labels.size(), 2 + round / 8);
    }
  }
  return checked_steps(task, std::vector<std::size_t>(all.size()), target);
}

std::vector<TextError> HandSchedule::idle_choices(const Task& task) const {
  constexpr int kTries = 20;
  const std::vector<Decision> all = decisions(task);
  std::vector<TextError> idle;
  std::minstd_rand random;
  for (std::size_t decision = 0; decision < all.size(); ++decision) {
    for (std::size_t option = 0; option < open_[decision].options.size(); ++option) {
      std::vector<std::size_t> picks(all.size());
      std::optional<TextError> first;
      for (int round = 0; round < kTries; ++round) {
        picks[decision] = option;
        try {
          steps(task, picks);
          first.reset();
          break;
        } catch (const TextError& error) {
          first = first.value_or(error);
        }
        std::ranges::transform(all, picks.begin(), [&](const Decision& other) {
          return random() % other.labels.size();
        });
      }
      if (first) {
        idle.push_back(*first);
      }
    }
  }
  return idle;
}

std::string HandSchedule::text() const {
  const auto options_text = [](const Open& open) {
    return open.options.empty() ? "?" : "{" + join(open.options, ", ", text_of) + "}";
  };
  std::string text = fmt::format("schedule {}\n", kScheduleFormatVersion);
  text += task_key.empty() ? "" : fmt::format("for {}\n", task_key);
  std::size_t next = 0;  // Each `let` keeps its place among the decisions.
  const auto add_lets = [&] {
    for (; next < open_.size() && open_[next].is_named; ++next) {
      text += fmt::format("let {} = {}\n", open_[next].name, options_text(open_[next]));
    }
  };
  for (const Words& line : lines_) {
    add_lets();
    text += join(line, " ", [&](const Word& word) {
      if (!word.decision) {
        return word.text;
      }
      const Open& open = open_[*word.decision];
      next += open.is_named ? 0 : 1;
      return open.is_named ? "$" + open.name : options_text(open);
    });
    text += "\n";
  }
  add_lets();
  return text;
}

}  // namespace tunefarm
