#include "cores/cpus.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include <cotick/base/error.hpp>

namespace cotick::detail {
namespace {

/// A group with no limit says "max" in version 2, which reads as 0, and -1 in version 1.
std::optional<std::size_t> quota_in(const std::filesystem::path& group) {
  double allowed = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> allowed >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> allowed;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (allowed <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>(std::ceil(allowed / period));
}

}  // namespace

std::vector<std::size_t> allowed_cpus() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) {
    throw std::system_error(system_code(errno), "cannot read the CPU affinity mask");
  }
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

void pin_to(std::size_t cpu) {
  cpu_set_t mask{};
  CPU_SET(cpu, &mask);
  if (sched_setaffinity(0, sizeof mask, &mask) != 0) {
    throw std::system_error(system_code(errno), fmt::format("cannot pin a loop to CPU {}", cpu));
  }
}

std::optional<std::size_t> cpu_quota(const std::filesystem::path& root) {
  std::optional<std::size_t> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line reads "number:controllers:path". Version 2 has no controllers there.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    // The limit of any group above applies too. In a container only the top of the path may exist.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<std::size_t> quota = quota_in(root / "sys/fs/cgroup" / controllers / group);
      if (quota) least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace cotick::detail
