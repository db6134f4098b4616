#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// How a service is told what to do: by a flag, or else by the environment, or else by a file.
namespace tunefarm {

struct Setting {
  std::string name;  ///< "log-format" is --log-format, TUNEFARM_LOG_FORMAT and `log-format = ...`.
  std::string* value;  ///< It holds the default until then.
  std::string kind;
  std::string help;
  bool required = false;
};

struct ServiceName {
  std::string program;
  std::string section;  ///< Of the configuration file.
  std::string description;
};

/// With this flag a service heeds its command line alone. It is for those that tunefarm starts.
inline constexpr const char* kFlagsOnly = "--flags-only";

/// Fills in `settings`, and starts the log as its own settings say. Returns false if that was all
/// there was to do, as with --help. Throws InputError.
bool configure(const ServiceName& service, std::vector<Setting> settings, int argc, char** argv);

/// The value of the setting `name` as a number. Throws InputError.
std::int64_t whole_number(const std::string& name, const std::string& value, std::int64_t least,
                          std::int64_t most);

}  // namespace tunefarm
