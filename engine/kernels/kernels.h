#pragma once

#include <tunefarm/farm.h>

#include "compiler/foreign/kernel.h"

/// Tunes and runs a user's kernel on a farm. All of these throw as a Farm's calls do.
namespace tunefarm::engine {

struct UserKernel {
  foreign::Kernel kernel;
  foreign::Blobs blobs = {};

  /// Adds the files that its sources include, and that lie in `folders` or under its -I options.
  void gather_headers(std::vector<std::filesystem::path> folders);
};

/// How one configuration did when it was last tried.
struct KernelTrial {
  foreign::Configuration configuration;
  std::string outcome;
  std::string reason = {};

  /// From its races, so that it compares with the others whenever and wherever it ran. 0 if it
  /// failed. The samples are scaled to have it as their mean.
  Milliseconds time{0};
  std::vector<Milliseconds> samples = {};
  Milliseconds build_time{0};
  std::string timestamp = {};
  bool is_own = false;  ///< Otherwise an earlier job tried it.
};

struct TunedKernel {
  std::string key;
  std::int64_t job = 0;
  std::string target = {};
  std::string device = {};
  bool emulated = false;
  bool interrupted = false;
  Seconds elapsed{0};
  std::optional<std::int64_t> configurations = {};  ///< In its space, if they can be counted.
  std::vector<KernelTrial> trials = {};             ///< Oldest first, those of earlier jobs too.
  std::optional<std::size_t> winner = {};           ///< Among those. Nothing if none works.
  std::string note = {};                            ///< Why not.
};

/// How many configurations it has, if they can be counted. Throws InputError if there is none.
std::optional<std::int64_t> count_configurations(const foreign::Kernel& kernel);

/// With no limit in `settings`, it tries them all. A kernel with an `object` tries those `offered`.
TunedKernel tune_kernel(Site& site, const UserKernel& user, const TuneSettings& settings,
                        const Observer& observer,
                        const std::vector<foreign::Configuration>& offered = {});

/// As in "rows=4 columns=8".
std::string decisions_text(const foreign::Kernel& kernel,
                           const foreign::Configuration& configuration);

/// From now on, a lookup of the kernel's label on that target and device gives `chosen`.
void set_label(Site& site, const foreign::Kernel& kernel, const std::string& target,
               const std::string& device, const KernelTrial& chosen);

/// The farm's winner for it, if there is one.
std::optional<KernelTrial> find_best(Site& site, const foreign::Kernel& kernel,
                                     const Hardware& hardware);

/// The same for a key or a label, as the text of its configuration.
std::optional<std::string> find_best(Site& site, const std::string& name, const Hardware& hardware);

struct KernelRun {
  std::string failure;                              ///< Empty if it ran.
  std::vector<std::optional<std::string>> outputs;  ///< The bytes of each argument that changed.
};

/// Runs each of `configurations` once, and stores nothing.
std::vector<KernelRun> run_kernel(Site& site, const UserKernel& user,
                                  const std::vector<foreign::Configuration>& configurations,
                                  const Hardware& hardware, const Observer& observer);

/// The farm's Notes.
void add_notes(Site& site, const std::string& shelf, const std::vector<std::string>& texts);
std::vector<std::string> find_notes(Site& site, const std::string& shelf);

}  // namespace tunefarm::engine
