#include "cores/grace_period.hpp"

#include <cotick/time/sleep.hpp>

#include "cores/core_set.hpp"

namespace cotick::detail {
namespace {

/// The cores hear of a stop at slightly different times, so their handlers are not cancelled at the same moment.
constexpr std::chrono::milliseconds skew_between_cores{100};

}  // namespace

grace_hold::grace_hold(std::shared_ptr<handler_census> census, std::chrono::milliseconds grace) noexcept
    : census_(std::move(census)) {
  ++census_->holds;
  std::chrono::milliseconds longest = census_->longest_grace;
  while (longest < grace && !census_->longest_grace.compare_exchange_weak(longest, grace)) continue;
}

bool grace_period::begin() {
  // With other cores, even an empty census may mean that a handler has just ended, and its last post is in the mail.
  if (!is_running() && (core_set::find() != nullptr || census->holds != 0)) watcher_.spawn(watch());
  return is_running();
}

task<> grace_period::watch() {
  loop& home = loop::current();
  const auto whole_ticks = [&home](std::chrono::milliseconds length) {
    constexpr std::chrono::milliseconds longest = std::chrono::hours{24 * 365};  // Nanoseconds would overflow.
    return std::min(length, longest) / home.options().tick + 1;
  };
  const std::int64_t deadline = ticks_after(home.stop_tick(), whole_ticks(census->longest_grace));
  co_await holds_released(deadline);
  co_await guests.cancel();
  // The other cores cancel their handlers at about the same time. One of those may yet move here, or post here.
  co_await holds_released(ticks_after(deadline, whole_ticks(skew_between_cores)));
  co_await yield();  // Delivers what the last handlers sent.
  co_await guests.cancel();
  home.tell_main_to_stop();
}

/// A look each tick, for a few seconds in the life of a process, is simpler than a wake-up from any thread.
task<> grace_period::holds_released(std::int64_t deadline) const {
  while (census->holds != 0 && now() < deadline) co_await sleep_ticks(1);
}

}  // namespace cotick::detail
