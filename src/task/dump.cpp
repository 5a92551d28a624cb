#include <cotick/task/dump.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include <cotick/task/scheduler.hpp>

namespace cotick {
namespace {

/// Cuts a compiler's signature, such as `cotick::task<> room::run(int)`, down to `room::run`.
std::string_view short_name(std::string_view signature) {
  constexpr std::string_view clang_unnamed_scope = "(anonymous namespace)";
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t at = 0; at < signature.size(); ++at) {
    const char letter = signature[at];
    if (signature.substr(at).starts_with(clang_unnamed_scope)) {
      at += clang_unnamed_scope.size() - 1;
    } else if (letter == '<' || letter == '>') {
      depth += letter == '<' ? 1 : -1;
    } else if (depth == 0 && letter == ' ') {
      begin = at + 1;
    } else if (depth == 0 && letter == '(') {
      return signature.substr(begin, at - begin);
    }
  }
  return signature;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string name_of(const task_origin& origin) {
  const bool spawn_unknown = origin.spawned_at.function_name() == origin.coroutine.function_name();
  return fmt::format("{} ({} at {}:{})", detail::name_of_function(&origin),
                     spawn_unknown && origin.spawned_at.line() == origin.coroutine.line() ? "defined" : "spawned",
                     base_name(origin.spawned_at.file_name()), origin.spawned_at.line());
}

}  // namespace

std::vector<task_summary> summarize_tasks() {
  std::vector<task_summary> groups;
  std::map<std::pair<const task_origin*, wait_reason>, std::size_t> positions;
  detail::scheduler::current().for_each_task([&](detail::task_base& task) {
    const detail::task_base& waiting = task.innermost();
    const wait_reason reason =
        &waiting == detail::scheduler::current().running() ? wait_reason::turn : waiting.waits_for;
    const auto [position, is_new] = positions.try_emplace({task.origin, reason}, groups.size());
    if (is_new) groups.push_back({*task.origin, reason, 0});
    ++groups[position->second].count;
  });
  std::ranges::sort(groups, std::greater{}, &task_summary::count);
  return groups;
}

std::string dump_tasks() {
  std::string text;
  for (const task_summary& group : summarize_tasks()) {
    fmt::format_to(std::back_inserter(text), "{:>9}  {}: {}\n", group.count, name_of(group.origin),
                   to_string(group.waits_for));
  }
  return text;
}

std::string_view to_string(wait_reason reason) noexcept {
  switch (reason) {
    case wait_reason::turn: return "running or ready to run";
    case wait_reason::sleep: return "asleep";
    case wait_reason::game_clock: return "asleep on a game clock";
    case wait_reason::other_tasks: return "waiting for other tasks";
    case wait_reason::event: return "waiting for an event";
    case wait_reason::channel_item: return "waiting for an item from a channel";
    case wait_reason::channel_room: return "waiting for room in a channel";
    case wait_reason::lock: return "waiting for a mutex";
    case wait_reason::permit: return "waiting for a semaphore";
    case wait_reason::accept: return "waiting for a connection";
    case wait_reason::connect: return "connecting";
    case wait_reason::input: return "waiting for input";
    case wait_reason::output: return "waiting for a peer to take output";
    case wait_reason::descriptor: return "waiting for a descriptor or a signal";
    case wait_reason::stop: return "waiting for the request to stop";
    case wait_reason::other_thread: return "waiting for another thread";
    case wait_reason::other: break;
  }
  return "waiting in a wait_queue";
}

std::string detail::name_of_function(const task_origin* origin) {
  if (origin == nullptr) return {};
  const std::string_view name = short_name(origin->coroutine.function_name());
  if (name.starts_with("cotick::detail::branches")) return "a wait of race or all";
  if (name.starts_with("cotick::detail::typed_obligation")) return "finally";
  return std::string(name);
}

std::string detail::describe(const task_origin* origin) {
  return origin != nullptr ? "task " + name_of(*origin) : "a callback";
}

}  // namespace cotick
