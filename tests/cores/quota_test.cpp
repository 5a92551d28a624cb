#include <unistd.h>

#include <fstream>
#include <map>

#include "cores/cpus.hpp"
#include "support.hpp"

namespace {

/// The quota of a process on a system that has just these files, or 0 for none.
std::size_t quota_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("cotick-quota-" + std::to_string(getpid()));
  const on_exit_call clean_up([&] { std::filesystem::remove_all(root); });
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  return detail::cpu_quota(root).value_or(0);
}

}  // namespace

TEST_CASE("the CPU quota is the least of the process's control groups, rounded up") {
  CHECK(quota_with({}) == 0);
  CHECK(quota_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}) == 0);
  CHECK(quota_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "150000 100000"}}) == 2);
  CHECK(quota_with({{"proc/self/cgroup", "0::/pod/game"},
                    {"sys/fs/cgroup/pod/cpu.max", "300000 100000"},
                    {"sys/fs/cgroup/pod/game/cpu.max", "800000 100000"}}) == 3);
  CHECK(quota_with({{"proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1"},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}) == 1);
}
