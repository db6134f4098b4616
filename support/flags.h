#pragma once

#include <CLI/CLI.hpp>

#include "support/error.h"

namespace tunefarm {

/// Parses the command line into `app`'s options. Returns false if that was all there was to do, as
/// with --help. Throws InputError. CLI11 is a heavy header: include this in one file a program.
inline bool parse_flags(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", "tunefarm " TUNEFARM_VERSION);
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success& done) {
    app.exit(done);
    return false;
  } catch (const CLI::ParseError& error) {
    std::string command = app.get_name();
    for (const CLI::App* chosen : app.get_subcommands()) {
      command += " " + chosen->get_name();
    }
    throw InputError("{}\n  see '{} --help'", error.what(), command);
  }
}

}  // namespace tunefarm
