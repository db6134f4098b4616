#pragma once

#include <tunefarm/error.h>

#include <string>
#include <string_view>

namespace tunefarm {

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

/// Prints the exception being handled to standard error, and returns the exit status for it: 2 for
/// an InputError, and otherwise 1.
int report_current_exception() noexcept;

}  // namespace tunefarm
