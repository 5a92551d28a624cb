// Each address is known only once the thing before it has arrived. So a job is looked at three times as it nears the
// front: for its node, for what the node points to, and for its callers. Each look is a tight loop over one batch. That
// matters, since a prefetch waits for its page to be looked up, and those waits overlap only among nearby instructions.

#include <cotick/loop/lookahead.hpp>

#include <algorithm>
#include <array>

namespace cotick::detail {
namespace {

constexpr std::size_t line = 64;
constexpr std::size_t blind_lines = 3;  // Of a caller, whose size is in a header that is not here yet.

void load_byte(const void* from, std::size_t offset) noexcept {
  prefetch_line(reinterpret_cast<std::uintptr_t>(from) + offset);
}

void load_lines(const void* from, std::size_t first, std::size_t end) noexcept {
  for (std::size_t index = first; index < end; ++index) load_byte(from, index * line);
}

const proxy_job& as_proxy(const job& coming) noexcept {
  return static_cast<const proxy_job&>(static_cast<const callback_job&>(coming));
}

void load_contexts(const wide_proxy_job& coming) noexcept {
  load_byte(&coming + 1, line / 2);  // The members of the class that is derived from it.
  if (coming.cell == nullptr) return;
  load_byte(coming.cell, 0);
  load_byte(coming.context, 0);
  load_byte(coming.context, wide_proxy_job::context_bytes - 1);
}

void load_own(const job& coming) noexcept {
  if (coming.cold_lines == 0) return;
  if (coming.is_task) return load_lines(static_cast<const task_base&>(coming).frame(), 2, coming.cold_lines);
  const proxy_job& proxy = as_proxy(coming);
  if (coming.is_wide) load_contexts(static_cast<const wide_proxy_job&>(proxy));
  load_lines(coming.stands_for_task ? proxy.target_task().frame() : proxy.target, 0, coming.cold_lines);
}

/// The task that `node` will resume, if any.
const task_base* task_of(const wheel_node* node) noexcept {
  const auto* const coming = static_cast<const job*>(node);
  if (coming == nullptr || coming->is_task) return static_cast<const task_base*>(coming);
  return coming->stands_for_task ? &as_proxy(*coming).target_task() : nullptr;
}

void load_callers(std::span<const wheel_node* const, lookahead::batch> nodes, std::uint64_t levels) noexcept {
  std::array<const task_base*, lookahead::batch> frames;
  std::ranges::transform(nodes, frames.begin(), task_of);
  for (bool any = true; levels > 0 && std::exchange(any, false); --levels) {
    for (const task_base*& frame : frames) {
      if (frame != nullptr) frame = frame->caller;
      if (frame == nullptr) continue;
      load_lines(frame->frame(), 0, blind_lines);
      any = true;
    }
  }
}

}  // namespace

void lookahead::load_batches(const slot& queue, bool from_front) noexcept {
  --batches_left_;
  std::array<const wheel_node*, 3 * batch> nodes;
  const std::size_t found = queue.peek(nodes);
  std::ranges::fill(std::span(nodes).subspan(found), nullptr);

  for (std::size_t index = from_front ? 0 : 2 * batch; index < found; ++index) slot::prefetch(nodes[index]);
  for (std::size_t index = from_front ? 0 : batch; index < 2 * batch; ++index) {
    if (nodes[index] != nullptr) load_own(static_cast<const job&>(*nodes[index]));
  }
  if (callers_ != 0) load_callers(std::span(nodes).first<batch>(), callers_);
}

}  // namespace cotick::detail
