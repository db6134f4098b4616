#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

/// Facts about the machine that this process runs on.
namespace tunefarm::host {

std::string name();

/// The name of the user that runs this process.
std::string user();

/// Lets this process hold as many descriptors as the system allows it.
void allow_many_files();

/// The cores that the affinity mask and the cgroup's quota allow.
int cores();

/// The path of the qemu that runs this process. Empty on a real processor.
std::string emulator();

/// The name of every processor that qemu stands in for begins so.
inline constexpr std::string_view kEmulatedProcessor = "qemu emulator";

/// The processor's brand and model, such as "AMD EPYC (family 25, model 1)".
std::string processor();

/// The same from the text of /proc/cpuinfo. An Arm chip goes by the cores that are allowed.
std::string processor_in(const std::string& cpuinfo,
                         const std::function<bool(std::int64_t)>& is_allowed);

/// The bytes that could be used now without swapping, within the cgroup's limit.
std::int64_t spare_memory();

std::int64_t last_level_cache_bytes();

}  // namespace tunefarm::host
