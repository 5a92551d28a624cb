// How alarms are filed, sorted and rung. game_clock.hpp opens with the scheme.

#include <algorithm>

#include <cotick/time/game_clock.hpp>

namespace cotick {

game_clock::~game_clock() {
  const auto dismiss = [this](alarm& waiting) {
    waiting.cancel();
    waiting.place_ = alarm::place::loop;
    waiting.clock_ended_ = true;
    if (waiting.rings_if_clock_ends_) home_->wake(waiting);
  };
  for (const auto& [key, waiting] : sorted_) dismiss(*waiting);
  for (const seat each : roster_) {
    if (each % 2 == 0) dismiss(*reinterpret_cast<alarm*>(each));
  }
  if (destroyed_ != nullptr) *destroyed_ = true;
}

inline void game_clock::add(alarm& added, std::int64_t tick) {
  added.due_ = tick;
  added.order_ = alarms_armed_++;
  std::int64_t loop_tick = 0;
  if (steady_ && !__builtin_sub_overflow(tick, offset_, &loop_tick) && loop_tick > home_->last_tick()) [[likely]]
    return file(added, loop_tick);
  if (speed() == 0) return sort_in(added);
  if (const std::int64_t present = now(); tick <= present) {
    added.due_ = present;
    return file(added, 0);  // For the next turn. It too needs a seat, in case the clock is destroyed first.
  }
  loop_tick = loop_tick_of(tick);
  if (loop_tick > home_->last_tick()) return file(added, loop_tick);
  sort_in(added);  // A fast clock has several ticks in this one of the loop's.
  if (!ringing_at_) schedule_earliest();
}

inline void game_clock::file(alarm& added, std::int64_t loop_tick) {
  if (empty_seat_ == no_seat) [[unlikely]] {
    roster_.push_back(seat{no_seat} * 2 + 1);
    empty_seat_ = static_cast<std::uint32_t>(roster_.size() - 1);
  }
  added.seat_ = empty_seat_;
  empty_seat_ = static_cast<std::uint32_t>(std::exchange(roster_[added.seat_], reinterpret_cast<seat>(&added)) / 2);
  added.place_ = alarm::place::filed;
  home_->schedule(added, loop_tick);
}

inline void game_clock::unseat(alarm& filed) noexcept {
  roster_[filed.seat_] = seat{std::exchange(empty_seat_, filed.seat_)} * 2 + 1;
  filed.place_ = alarm::place::loop;
}

/// The wheel has brought `filed` up. Returns whether it may ring now.
inline bool game_clock::hand_out(alarm& filed) {
  unseat(filed);
  if (steady_ && filed.due_ < first_sorted_ && filed.due_ == filed.deadline() + offset_) [[likely]]
    return true;
  sort_in(filed);
  if (first_sorted_ == filed.due_) schedule_earliest();
  return false;
}

void game_clock::sort_in(alarm& added) {
  sorted_.emplace(detail::alarm_key{added.due_, added.order_}, &added);
  added.place_ = alarm::place::sorted;
  first_sorted_ = std::min(first_sorted_, added.due_);
}

void game_clock::sort_in_all_filed() {
  constexpr std::size_t ahead = 8;
  for (std::size_t index = 0; index < roster_.size(); ++index) {
    if (index + ahead < roster_.size()) {
      for (const seat offset : {0U, 64U}) detail::prefetch_line(roster_[index + ahead] + offset);
    }
    if (roster_[index] % 2 != 0) continue;
    alarm& filed = *reinterpret_cast<alarm*>(roster_[index]);
    filed.cancel();
    sort_in(filed);
  }
  roster_.clear();
  empty_seat_ = no_seat;
}

void game_clock::unsort(alarm& sorted) noexcept {
  const detail::alarm_key key{sorted.due_, sorted.order_};
  sorted_.erase(sorted_.begin()->first == key ? sorted_.begin() : sorted_.find(key));
  sorted.place_ = alarm::place::loop;
  first_sorted_ = sorted_.empty() ? detail::loop::never : sorted_.begin()->first.first;
  if (sorted_.empty()) schedule_earliest();
}

void game_clock::schedule_earliest() {
  earliest_.cancel();
  rings_next_ = false;
  if (sorted_.empty() || speed() == 0) return;
  const std::int64_t loop_tick = loop_tick_of(first_sorted_);
  home_->now();
  loop_tick <= home_->wheel_time() && !ringing_at_ ? ring_after_the_wheel() : home_->schedule(earliest_, loop_tick);
}

/// The wheel may hold alarms that go before those of the map, in this same tick of the loop.
void game_clock::ring_after_the_wheel() {
  rings_next_ = true;
  home_->wake(earliest_);
}

void game_clock::on_earliest() { std::exchange(rings_next_, false) ? ring_sorted_alarms() : ring_after_the_wheel(); }

/// A fast clock passes several of its ticks in one of the loop's, and shows each in turn so that chained sleeps keep
/// pace. It replays no more than that: after a stall it jumps, as the loop does.
void game_clock::ring_sorted_alarms() {
  const std::int64_t loop_tick = home_->now();
  const std::int64_t first = std::min(tick_at(std::max(loop_tick - 1, base_tick_)) + 1, tick_at(loop_tick));
  // Only as far as the wheel has got. After a stall that waits until the input of the stall has been polled.
  const std::int64_t last = tick_at(home_->fired_through());

  bool destroyed = false;
  destroyed_ = &destroyed;
  steady_ = false;
  ringing_at_ = first;
  while (speed() != 0 && first_sorted_ <= std::min(last, tick_at(loop_tick))) {
    alarm& due = *sorted_.begin()->second;
    ringing_at_ = std::max(due.due_, first);
    unsort(due);
    due.run();
    detail::scheduler::current().end_callback();  // What it has cancelled may own the next alarm.
    if (destroyed) return;
  }
  schedule_earliest();
  destroyed_ = nullptr;
  ringing_at_.reset();
  steady_ = speed() == 1;
}

namespace detail {

void alarm::arm(loop& home, std::int64_t tick) {
  home_id_ = home.id();
  clock() != nullptr ? clock()->add(*this, tick) : home.schedule(*this, tick);
}

void alarm::disarm_slowly() noexcept {
  if (pending()) scheduler::current_with_id(home_id_);
  cancel();
  if (place_ == place::filed) clock()->unseat(*this);
  if (place_ == place::sorted) clock()->unsort(*this);
}

bool alarm::may_ring() { return place_ != place::filed || clock()->hand_out(*this); }

void clock_sleep::await_suspend(waiter sleeper) {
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
