#include "support/advice.h"

#include <fmt/format.h>

#include <array>
#include <atomic>

#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::advice {
namespace {

std::atomic<Caller> addressed = Caller::shell;

/// The flags that a shell repeats, and that a program gives as one collection.
constexpr std::array kRepeated{"dim", "constant", "intrinsic", "allow-intrinsic"};

std::string flag_of(std::string_view flag) {
  return flag == "output" ? "-o" : fmt::format("--{}", flag);
}

std::string keyword_of(std::string_view flag) {
  std::string keyword(flag);
  std::ranges::replace(keyword, '-', '_');
  return contains(kRepeated, flag) ? keyword + "s" : keyword;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(std::string_view("_.:/-+=@"), c);
  };
  std::string word;
  for (const char c : printable(text)) {
    word += c == '\'' ? R"('\'')" : std::string(1, c);
  }
  return std::ranges::all_of(text, is_plain) ? word : "'" + word + "'";
}

std::string literal(std::string_view text) {
  return parse_integer(text) || text == "N" ? std::string(text) : fmt::format("{:?}", text);
}

std::string python_value(std::string_view text) {
  const std::vector<std::string> ends = split_text(text, ".");
  const bool is_range = ends.size() == 2 && text == ends[0] + ".." + ends[1];
  return is_range ? fmt::format("({}, {})", ends[0], ends[1]) : literal(text);
}

/// The one for the caller.
std::string choose(std::string shell, std::string python, std::string cpp) {
  return std::array{std::move(shell), std::move(python), std::move(cpp)}.at(
      static_cast<std::size_t>(addressed.load()));
}

}  // namespace

void address(Caller caller) {
  addressed = caller;
}

std::string option(std::string_view flag) {
  return choose(flag_of(flag), keyword_of(flag) + "=",
                flag == "farm" ? ".endpoint" : "." + keyword_of(flag));
}

std::string option(std::string_view flag, std::string_view value) {
  const bool is_list = contains(kRepeated, flag);
  return choose(flag_of(flag) + " " + shell_word(value),
                option(flag) + (is_list ? "[" + literal(value) + "]" : literal(value)),
                option(flag) + " = " + (is_list ? "{" + literal(value) + "}" : literal(value)));
}

std::string turned_on(std::string_view flag) {
  return option(flag) + choose("", "True", " = true");
}

std::string entry(std::string_view flag, std::string_view name, std::string_view value) {
  return entries(flag, {{std::string(name), std::string(value)}});
}

std::string entries(std::string_view flag, const Entries& values) {
  std::vector<std::string> items;
  for (const auto& [name, value] : values) {
    items.push_back(choose(option(flag, name + "=" + value),
                           fmt::format("{:?}: {}", name, python_value(value)),
                           fmt::format("{{{:?}, {:?}}}", name, value)));
  }
  const std::string all = together(items);
  return choose(all, option(flag) + "{" + all + "}", option(flag) + " = {" + all + "}");
}

std::string together(const std::vector<std::string>& settings) {
  return join(settings, choose(" ", ", ", ", "));
}

std::string call(std::string_view command) {
  return choose(fmt::format("'tunefarm {}'", command), fmt::format("tunefarm.{}()", command),
                fmt::format("Farm::{}", command));
}

}  // namespace tunefarm::advice
