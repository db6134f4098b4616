#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <memory>

#include "support/file.h"

namespace tunefarm::cli {

/// Declares one command's flags.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(&command) {}

  CLI::App* operator->() const { return command_; }

  template <typename Value>
  CLI::Option* option(const std::string& name, Value& value, const std::string& kind,
                      const std::string& help) const {
    return plain(command_->add_option(name, value, help), kind);
  }

  /// A whole number from 1 to `most`.
  template <typename Value>
  CLI::Option* count(const std::string& name, Value& value, std::int64_t most,
                     const std::string& help) const {
    return option(name, value, name.starts_with('-') ? "N" : "", help)->check(up_to(most));
  }

  CLI::Option* output(Path& path, const std::string& kind, const std::string& help) const {
    return option("-o,--output", path, kind, help);
  }

  /// One that may be repeated. Each value goes to `take`.
  CLI::Option* each(const std::string& name, const std::string& kind, const std::string& help,
                    const std::function<void(const std::string&)>& take) const;

 private:
  static CLI::Option* plain(CLI::Option* option, const std::string& kind);
  static CLI::Validator up_to(std::int64_t most);

  CLI::App* command_;
};

/// What every command has. One adds the values that it needs, `declare(Flags)` and `run()`.
struct Subcommand {
  bool json = false;

  void declare(Flags /*flags*/) {}
};

class CommandLine {
 public:
  CommandLine();

  template <typename Own>
  void add(const std::string& name, const std::string& description) {
    const auto own = std::make_shared<Own>();
    own->declare(add(name, description, own->json, [own] { own->run(); }));
  }

  /// Only for --help.
  void list(const std::string& name, const std::string& description) {
    app_.add_subcommand(name, description);
  }

  void execute(int argc, char** argv);

 private:
  Flags add(const std::string& name, const std::string& description, bool& json,
            std::function<void()> run);

  CLI::App app_;
  std::map<std::string, std::function<void()>> actions_;
};

}  // namespace tunefarm::cli
