// The usual path of an alarm: into the wheel, and straight out again. game_clock.hpp opens with the scheme.

#include <cotick/time/game_clock.hpp>

namespace cotick {

inline void game_clock::add(alarm& added, std::int64_t tick) {
  added.cell = &roster_.take(added);
  added.due_ = tick;
  added.order_ = alarms_armed_++;
  std::int64_t loop_tick = 0;
  if (steady_ && !__builtin_sub_overflow(tick, offset_, &loop_tick) && loop_tick > home_->last_tick()) [[likely]]
    return home_->schedule(added, loop_tick);
  add_unsteadily(added);
}

/// The wheel has brought `filed` up. Returns whether it may ring now.
inline bool game_clock::hand_out(alarm& filed) {
  const bool is_next =
      steady_ && !has_line_ && filed.due_ > in_order_after_ && filed.due_ == filed.deadline() + offset_;
  is_next ? unseat(filed) : hand_out_unsteadily(filed);
  return is_next;
}

namespace detail {

void alarm::arm(loop& home, std::int64_t tick) {
  home_id_ = home.id();
  clock() != nullptr ? clock()->add(*this, tick) : home.schedule(*this, tick);
}

void alarm::disarm_slowly() noexcept {
  if (pending()) scheduler::current_with_id(home_id_);
  cancel();
  if (own_seat() != nullptr) clock()->unseat(*this);
}

bool alarm::may_ring() { return own_seat() == nullptr || clock()->hand_out(*this); }

[[gnu::flatten]] void clock_sleep::await_suspend(waiter sleeper) {
  sleep_until(sleeper, start_ == from::now ? deadline_on(clock(), length_) : length_.amount());
}

void clock_sleep::sleep_until(waiter sleeper, std::int64_t tick) {
  loop& home = loop::current();
  home.now();
  if (clock() == nullptr) return home.sleep_until(*sleeper, tick);
  sleeper->waits_for = wait_reason::game_clock;
  stand_for(*sleeper);
  arm(home, tick);
}

void clock_sleep::wake(callback_job& self) {
  auto& sleep = static_cast<clock_sleep&>(self);
  if (sleep.may_ring()) sleep.run_target();
}

void clock_sleep::throw_clock_ended() {
  throw std::system_error(errc::closed, "a game_clock was destroyed while this task slept on it");
}

}  // namespace detail
}  // namespace cotick
