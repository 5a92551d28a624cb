#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <cotick/task/job.hpp>

namespace cotick {

/// The live tasks that run one function, were spawned at one place, and wait for the same kind of thing.
struct task_summary {
  task_origin origin;
  wait_reason waits_for;
  std::size_t count;
};

/// Every live task of this thread's loop, grouped, the largest group first. Takes time in proportion to their number.
std::vector<task_summary> summarize_tasks();

/// The same as text, a line for each group.
std::string dump_tasks();

std::string_view to_string(wait_reason reason) noexcept;

namespace detail {

/// Names a task in a message. Null stands for a callback.
std::string describe(const task_origin* origin);

/// Only its function, such as `room::run`. Empty for null.
std::string name_of_function(const task_origin* origin);

}  // namespace detail
}  // namespace cotick
