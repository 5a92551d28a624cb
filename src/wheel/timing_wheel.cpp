#include <cotick/wheel/timing_wheel.hpp>

#include <algorithm>
#include <bit>

namespace cotick {

inline void timing_wheel::file(wheel_node& node, std::int64_t deadline, unsigned level) {
  const std::size_t at = position(level, deadline >> shift(level));
  if (slots_[at].empty()) occupied_[at / word_bits] |= std::uint64_t{1} << at % word_bits;
  slots_[at].push(node, deadline);
}

void timing_wheel::add_node_slowly(wheel_node& node, std::int64_t deadline) {
  node.cancel();
  deadline = std::max(deadline, time_);
  file(node, deadline, is_near(deadline) ? 0 : level_for(deadline));
}

void timing_wheel::note_time() noexcept {
  constexpr std::int64_t lap = std::int64_t{1} << near_bits;
  present_ = &slots_[position(0, time_)];
  last_near_ = time_ | (lap - 1);
  if (last_near_ != never && fits(0, last_near_ + lap)) last_near_ += lap;
}

unsigned timing_wheel::level_for(std::int64_t deadline) const noexcept {
  unsigned level = 0;
  while (level < top_level && !fits(level, deadline)) ++level;
  return level;
}

/// Moves to the next tick on which anything happens, and does that tick's share of the cascade.
void timing_wheel::timer_shift(std::int64_t until) {
  time_ = until - time_ == 1 ? until : std::clamp(next_event(), time_ + 1, until);
  for (unsigned level = top_level; level > 0; --level) move_list(level);
  note_time();
  present_->warm_up();
}

/// Refiles part of the next window's slot one level down: enough to finish by the middle of the present window.
void timing_wheel::move_list(unsigned level) {
  const std::int64_t present = time_ >> shift(level);
  detail::slot& source = slots_[position(level, present + 1)];
  if (source.empty()) return;

  const std::int64_t middle = (present << shift(level)) + (std::int64_t{1} << (shift(level) - 1));
  const auto ticks_left = static_cast<std::size_t>(std::max<std::int64_t>(middle - time_, 1));
  source.warm_up();
  for (std::size_t share = (source.size() + ticks_left - 1) / ticks_left; share > 0; --share) {
    wheel_node& node = source.pop();
    const bool pushed_back = node.deadline_ >> shift(level) != present + 1;
    file(node, node.deadline_, pushed_back ? level_for(node.deadline_) : level - 1);
  }
}

std::int64_t timing_wheel::next_event() const noexcept {
  std::int64_t earliest = first_occupied(0);
  for (unsigned level = 1; level <= top_level && earliest > time_ + 1; ++level) {
    const std::int64_t window = first_occupied(level);
    if (window != never) earliest = std::min(earliest, std::max((window - 1) << shift(level), time_ + 1));
  }
  return earliest;
}

/// The number, counted from tick 0, of the earliest slot of `level` that holds a node.
std::int64_t timing_wheel::first_occupied(unsigned level) const noexcept {
  const std::int64_t present = time_ >> shift(level);
  const std::size_t first = position(level, 0);
  const std::size_t start = position(level, present);
  const std::size_t end = first + slots_in(level);

  std::size_t found = find_occupied(start, end);
  if (found == end) {
    found = find_occupied(first, start);
    if (found == start) return never;
    found += slots_in(level);
  }
  return present + static_cast<std::int64_t>(found - start);
}

std::size_t timing_wheel::find_occupied(std::size_t from, std::size_t end) const noexcept {
  while (from < end) {
    std::uint64_t& word = occupied_[from / word_bits];
    const std::uint64_t rest = word >> from % word_bits;
    if (rest == 0) {
      from += word_bits - from % word_bits;
      continue;
    }
    from += static_cast<std::size_t>(std::countr_zero(rest));
    if (!slots_[from].empty()) break;
    word &= ~(std::uint64_t{1} << from % word_bits);
  }
  return std::min(from, end);
}

bool timing_wheel::empty() const noexcept { return find_occupied(0, slot_count) == slot_count; }

std::size_t timing_wheel::size() const noexcept {
  std::size_t nodes = 0;
  for (const detail::slot& each : slots_) nodes += each.size();
  return nodes;
}

std::size_t timing_wheel::bytes_held() const noexcept {
  std::size_t bytes = sizeof(*this);
  for (const detail::slot& each : slots_) bytes += each.bytes_held();
  return bytes;
}

}  // namespace cotick
