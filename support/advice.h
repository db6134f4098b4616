#pragma once

#include <string>
#include <string_view>
#include <vector>

/// How a message names a setting or a call, so that its reader can type what it says. Each takes
/// the command line's name for it.
namespace tunefarm::advice {

enum class Caller { shell, python, cpp };

/// A front end says once which it is. Until then it is the shell.
void address(Caller caller);

/// `--dim` in a shell, `dims=` in Python and `.dims` in C++.
std::string option(std::string_view flag);

/// `--target cuda`, `target="cuda"` or `.target = "cuda"`. A whole number goes without quotes.
std::string option(std::string_view flag, std::string_view value);

/// `--strict`, `strict=True` or `.strict = true`.
std::string turned_on(std::string_view flag);

/// `--dim seq=1..512`, `dims={"seq": (1, 512)}` or `.dims = {{"seq", "1..512"}}`.
std::string entry(std::string_view flag, std::string_view name, std::string_view value);

using Entries = std::vector<std::pair<std::string, std::string>>;

/// The same for several.
std::string entries(std::string_view flag, const Entries& values);

/// Several of the above, as one command or one call has them.
std::string together(const std::vector<std::string>& settings);

/// `'tunefarm compile'`, `tunefarm.compile()` or `Farm::compile`.
std::string call(std::string_view command);

}  // namespace tunefarm::advice
