#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

namespace cotick::detail {

/// The CPUs of this thread's affinity mask. This and `pin_to` throw `std::system_error`.
std::vector<std::size_t> allowed_cpus();
void pin_to(std::size_t cpu);

/// How many CPUs' worth of time the process's control groups allow it, rounded up. Nothing if they set no limit.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace cotick::detail
