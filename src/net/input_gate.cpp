#include "net/input_gate.hpp"

#include <algorithm>

#include "net/endpoint.hpp"

namespace cotick::detail {
namespace {

using namespace std::chrono_literals;

/// A victim that takes nothing for this long is slow by its own fault, and holds back nobody. TCP shows progress in
/// steps of up to 128 KiB, which take 8 s at the default floor.
constexpr auto shortest_stall = 10s;
constexpr auto stall_check_interval = 250ms;

struct sighting {
  endpoint* peer = nullptr;
  std::uint32_t loop_id = 0;
  std::uint64_t moment = 0;

  endpoint* if_at(const loop& home, std::uint64_t present) const noexcept {
    return loop_id == home.id() && moment == present ? peer : nullptr;
  }
};

constinit thread_local sighting latest_speaker;  // By the count of resumes.
constinit thread_local sighting latest_flooder;  // By the count of turns.

/// It holds a second's worth.
std::optional<rate_limit> bucket_for(std::size_t per_second) {
  if (per_second == 0) return std::nullopt;
  return rate_limit(static_cast<double>(per_second), static_cast<double>(per_second));
}

std::int64_t wait_for(const std::optional<rate_limit>& bucket, double tokens) noexcept {
  return bucket ? bucket->time_until(tokens).count : 0;
}

void take(std::optional<rate_limit>& bucket, std::size_t tokens) noexcept {
  if (bucket) bucket->charge(static_cast<double>(tokens));
}

}  // namespace

void input_gate::note_speaker(endpoint& speaker, bool floods) noexcept {
  const loop& home = loop::current();
  latest_speaker = {&speaker, home.id(), home.resumes()};
  if (floods) latest_flooder = {&speaker, home.id(), home.counters.turns};
}

void input_gate::forget_speaker(const endpoint& gone) noexcept {
  for (sighting* const each : {&latest_speaker, &latest_flooder}) {
    if (each->peer == &gone) *each = {};
  }
}

endpoint* input_gate::speaker() noexcept {
  const loop& home = loop::current();
  if (home.running() == nullptr) return nullptr;
  endpoint* const direct = latest_speaker.if_at(home, home.resumes());
  return direct != nullptr ? direct : latest_flooder.if_at(home, home.counters.turns);
}

void input_gate::set_rates(const stream_limits& limits) {
  bytes_ = bucket_for(limits.bytes_per_second);
  messages_ = bucket_for(limits.messages_per_second);
  relayed_ = bucket_for(std::max<std::size_t>(limits.relay_floor, 1));
}

void input_gate::charge(std::size_t bytes, std::size_t messages) noexcept {
  take(bytes_, bytes);
  take(messages_, messages);
}

bool input_gate::press_on(endpoint& victim, std::size_t bytes) {
  if (victim.time_without_progress() >= shortest_stall) return false;
  // The present victim may not have been sent this message yet, so the message is left out of the comparison.
  if (victim_ == nullptr || victim.unsent() > victim_->unsent() + bytes) {
    victim.pressers().push_back(*this);
    victim_ = &victim;
  }
  if (victim_ == &victim) take(relayed_, bytes);
  return true;
}

void input_gate::release() {
  leave_victim();
  if (reopening_.pending()) loop::current().schedule(reopening_, 0);
}

/// A debt is forgiven, but nothing more: many speakers, each with a full bucket, could overfill the victim at once.
void input_gate::leave_victim() noexcept {
  if (std::exchange(victim_, nullptr) == nullptr) return;
  unlink();
  if (relayed_) relayed_->forgive_debt();
}

bool input_gate::holds_back() {
  if (victim_ != nullptr && victim_->time_without_progress() >= shortest_stall) leave_victim();
  std::int64_t wait = std::max(wait_for(bytes_, 0), wait_for(messages_, 1));
  if (victim_ != nullptr)
    wait = std::max(wait, std::min(wait_for(relayed_, 0), stall_check_interval / tick_length() + 1));
  if (wait == 0) return false;

  loop& home = loop::current();
  if (!reopening_.pending()) ++home.counters.inputs_slowed;
  home.schedule(reopening_, ticks_after(home.now(), wait));
  return true;
}

void input_gate::reopen() { owner_.resume_input(); }

void input_gate::detach() noexcept {
  victim_ = nullptr;
  unlink();
  reopening_.cancel();
}

}  // namespace cotick::detail
