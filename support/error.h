#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace tunefarm {

/// The work failed. The message is for the user, and the exit status is 1.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The user's input or usage is wrong. The exit status is 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Runs `work`, and puts `subject` in front of its complaint about the input.
template <typename Work>
auto about(std::string_view subject, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", subject, error.what());
  }
}

/// A bug in tunefarm. No input should be able to cause one.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Throws InternalError unless `invariant`, which `what` states, holds.
inline void ensure(bool invariant, std::string_view what) {
  if (!invariant) {
    throw InternalError(fmt::format("broken invariant: {}", what));
  }
}

/// The system's words for an errno value.
std::string errno_text(int code);

/// Prints the exception being handled to standard error, and returns the exit status for it.
int report_current_exception() noexcept;

}  // namespace tunefarm
