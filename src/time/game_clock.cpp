// How a game clock changes speed, and what it does with the alarms that cannot ring straight from the wheel. The header
// opens with the scheme, and alarm.cpp has the usual path.

#include <cotick/time/game_clock.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <stdexcept>

#include <cotick/base/survival.hpp>

namespace cotick {
namespace {

/// A scale that has risen twice within this many ticks is taken for a ramp, such as the end of slow motion.
constexpr std::int64_t ramp_ticks = 100;

}  // namespace

using detail::seat;

game_clock::game_clock() noexcept : home_(&detail::loop::current()), offset_(-home_->now()), timeline_(-offset_) {}

game_clock::~game_clock() {
  for (const detail::roster::row& row : roster_.rows()) {
    for (const seat& each : row) {
      alarm* const waiting = each.holder();
      if (waiting == nullptr) continue;
      waiting->cancel();
      waiting->cell = nullptr;
      waiting->clock_ended_ = true;
      if (waiting->rings_if_clock_ends_) home_->wake(*waiting);
    }
  }
  detail::survival_check::note_end_of(this);
}

std::int64_t game_clock::deadline_by_precise_clock(delay length) const noexcept {
  const std::int64_t present = now();
  if (length.amount() == 0) return present;
  if (length.amount() == detail::loop::never) return detail::loop::never;
  const std::int64_t replay_lag = timeline_.tick_at(home_->last_tick()) - present;
  return timeline_.tick_after(std::chrono::nanoseconds{length.amount()}, home_->elapsed(), tick_length()) - replay_lag;
}

void game_clock::pause() { change_speed(true, scale_); }
void game_clock::resume() { change_speed(false, scale_); }

void game_clock::set_scale(double scale) {
  if (std::isnan(scale) || scale < 0 || scale > largest_scale) {
    throw std::invalid_argument("the scale of a game clock must be from 0 to 1000");
  }
  change_speed(paused_, scale);
}

void game_clock::change_speed(bool paused, double scale) {
  detail::scheduler::check_thread(home_);
  const std::int64_t loop_tick = home_->now();
  const double old_speed = speed();
  paused_ = paused;
  scale_ = scale;
  if (speed() == old_speed) return;
  // The ticks that a fast clock has passed on this tick of the loop stay passed, even if their alarms are yet to ring.
  timeline_.change_speed(loop_tick, speed());

  const std::int64_t present = timeline_.tick_at(loop_tick);
  offset_ = present - loop_tick;
  in_order_after_ = std::max(in_order_after_, present);  // The loop's tick may have held several of a fast clock's.
  on_grid_ = timeline_.is_on_grid();
  steady_ = speed() == 1 && !ringing_at_;

  if (speed() > filing_speed_) {
    // On a ramp they are filed early, so that it need not fetch them again at each step.
    const bool on_ramp = loop_tick < std::exchange(ramp_ends_, loop_tick + ramp_ticks);
    filing_speed_ = on_ramp && speed() != 1 ? 2 * speed() : speed();
    refile_all();
  } else if (speed() == 0 && roster_.is_small()) {
    refile_all();  // That lets an idle loop stop ticking.
  }
  if (speed() == 1) filing_speed_ = 1;
  while (speed() != 0 && !parked_.empty()) put_away(static_cast<alarm&>(parked_.pop()));
}

void game_clock::add_unsteadily(alarm& added) {
  const std::int64_t present = now();
  if (speed() == 0 || added.due_ > present) return put_away(added);
  added.due_ = present;
  home_->schedule(added, 0);  // For the next turn.
}

/// Parks it, files it or lines it up.
void game_clock::put_away(alarm& waiting) {
  if (speed() == 0) return parked_.push(waiting);
  const std::int64_t loop_tick = home_->last_tick();
  const std::int64_t ticks_left = timeline_.loop_tick_of(waiting.due_) - loop_tick;
  if (ticks_left <= 0) return line_up(waiting);

  if (loop_tick >= ramp_ends_) filing_speed_ = speed();
  if (filing_speed_ == speed()) return home_->schedule(waiting, loop_tick + ticks_left);
  // Of the ticks left, the last may be only a fraction.
  const double at_filing_speed = static_cast<double>(ticks_left - 1) * speed() / filing_speed_;
  home_->schedule(waiting, detail::ticks_after(loop_tick, static_cast<std::int64_t>(std::max(at_filing_speed, 1.0))));
}

void game_clock::refile_all() {
  std::vector<std::pair<std::uint64_t, alarm*>> in_order;
  for (const detail::roster::row& row : roster_.rows()) {
    for (const seat& each : row) {
      if (each.holder() != nullptr) detail::slot::prefetch(each.holder());
    }
    for (const seat& each : row) {
      alarm* const waiting = each.holder();
      if (waiting == nullptr || !waiting->pending()) continue;
      in_order.emplace_back(waiting->order_, waiting);
      detail::slot::prefetch_for_cancel(*waiting);
    }
  }
  std::ranges::sort(in_order);
  for (const auto& [order, waiting] : in_order) waiting->cancel();
  for (const auto& [order, waiting] : in_order) put_away(*waiting);
}

void game_clock::hand_out_unsteadily(alarm& filed) {
  // Of the clock's ticks that fall in one of the loop's, the first needs no sorting.
  const std::int64_t loop_tick = filed.deadline();
  const bool goes_first = filed.due_ > in_order_after_ && loop_tick > timeline_.since() &&
                          filed.due_ == timeline_.tick_at(loop_tick - 1) + 1 &&
                          filed.due_ <= timeline_.tick_at(loop_tick) && (!has_line_ || filed.due_ < line_.front().due);
  if (goes_first) return void(ring(filed));
  put_away(filed);
  if (filed.pending()) in_order_after_ = std::max(in_order_after_, filed.due_);  // It is now behind younger ones.
}

void game_clock::line_up(alarm& due) {
  line_.push_back({due.due_, due.order_, &due, due.own_seat()});
  std::ranges::push_heap(line_, std::greater{});
  if (!std::exchange(has_line_, true) && !ringer_.pending()) home_->wake(ringer_);
}

/// Null if that one has been cancelled.
detail::alarm* game_clock::take_first_in_line() noexcept {
  std::ranges::pop_heap(line_, std::greater{});
  const place_in_line first = line_.back();
  line_.pop_back();
  return first.seat->holder() == first.waiting && first.waiting->order_ == first.order ? first.waiting : nullptr;
}

void game_clock::ring_line() {
  constexpr std::size_t prefetched = 7;  // Three levels of the heap.
  for (const place_in_line& each : std::span(line_).first(std::min(line_.size(), prefetched))) {
    // The alarm of a sleep lies near the end of its frame.
    const std::uintptr_t from = reinterpret_cast<std::uintptr_t>(each.waiting) - 128;
    for (const unsigned offset : {0U, 64U, 128U, 192U}) detail::prefetch_line(from + offset);
    detail::prefetch_line(reinterpret_cast<std::uintptr_t>(each.seat));
  }

  for (std::int64_t previous = detail::loop::never; !line_.empty();) {
    const std::int64_t tick = line_.front().due;
    if (tick > std::exchange(previous, tick) && ringer_.pending()) return;
    const bool still_due = speed() != 0 && tick <= timeline_.tick_at(home_->last_tick());
    // It goes only as far as the wheel has, which may still hold earlier alarms, and after a stall waits for input.
    const std::int64_t wheel_tick = home_->fired_through();
    if (still_due && (wheel_tick < timeline_.since() || tick > timeline_.tick_at(wheel_tick)))
      return home_->schedule(ringer_, 0);
    alarm* const first = take_first_in_line();
    if (first == nullptr) continue;
    if (still_due) {
      if (!ring(*first)) return;
    } else {
      in_order_after_ = std::max(in_order_after_, tick);
      put_away(*first);
    }
  }
  has_line_ = false;
  ringer_.cancel();
}

/// Returns false if that has destroyed the clock.
///
/// A fast clock passes several of its ticks in one of the loop's, and shows each in turn so that chained sleeps keep
/// pace. It replays no more than that: after a stall it jumps, as the loop does.
bool game_clock::ring(alarm& due) {
  ringing_at_ = std::max(due.due_, timeline_.first_tick_on(home_->now()));
  steady_ = false;
  const detail::survival_check survival(this);
  const std::size_t ready_before = home_->ready_count();

  unseat(due);
  due.run();
  detail::scheduler::current().end_callback();  // What it has cancelled may own the next alarm, or the clock.
  if (!survival.passed()) return false;

  ringing_at_.reset();
  steady_ = speed() == 1;
  if (has_line_ && home_->ready_count() > ready_before) {
    // The tasks that it has woken go before the clock's next tick, as they would at scale 1.
    ringer_.cancel();
    home_->wake(ringer_);
  }
  return true;
}

}  // namespace cotick
