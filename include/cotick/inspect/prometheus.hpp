#pragma once

#include <span>
#include <string>
#include <vector>

#include <cotick/loop/statistics.hpp>
#include <cotick/task/task.hpp>

namespace cotick {

/// The statistics of every core, by index. Throws if one has stopped.
task<std::vector<loop_statistics>> statistics_of_all_cores();

/// `dump_tasks` of every core, each under a heading.
task<std::string> dump_tasks_of_all_cores();

/// Prometheus's text format. Each series has the label `core`: its position in `cores`.
std::string to_prometheus(std::span<const loop_statistics> cores);

}  // namespace cotick
