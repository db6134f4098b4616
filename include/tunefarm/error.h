#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace tunefarm {

/// The work failed, as with a full disk or an unreachable farm. The message is for the user.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A model, a tensor or a setting is wrong, or needs something that tunefarm lacks.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace tunefarm
