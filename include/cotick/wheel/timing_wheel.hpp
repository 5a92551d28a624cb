#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <cotick/wheel/slot.hpp>

namespace cotick {

/// A hierarchical timing wheel after skynet's. It knows no clock and calls nothing: its user says what time it is,
/// and takes the nodes that are due.
///
/// A deadline's bits split 8+6+6+6+6, as in skynet, and go on in sixes to cover 64. Level 0 has a slot for each tick.
/// A slot of a higher level spans one *window*: a full lap of the level below.
///
/// Invariants: each level holds two laps, the present window and the next. The coarse slot of the next window is
/// refiled a share each tick, and is empty from the middle of the present window on.
class timing_wheel {
 public:
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

  /// `time` must not be negative.
  explicit timing_wheel(std::int64_t time = 0) noexcept : time_(time) { note_time(); }

  /// The tick that `pop_due` has reached.
  std::int64_t time() const noexcept { return time_; }

  /// Arms `node`, or arms it anew. Nodes with one deadline come out in the order of these calls. A deadline that has
  /// passed counts as `time()`.
  void add_node(wheel_node& node, std::int64_t deadline) {
    if (!try_add_node(node, deadline)) add_node_slowly(node, deadline);
  }

  /// The common case of `add_node`, which calls nothing. In any other it does nothing, and returns false.
  bool try_add_node(wheel_node& node, std::int64_t deadline) {
    detail::slot& near = slots_[position(0, deadline)];
    if (!is_near(deadline) || node.pending() || !near.has_room()) [[unlikely]]
      return false;
    near.push(node, deadline);
    return true;
  }

  /// Like `add_node`, but pushing a deadline back is a single store: the node is refiled when its old slot comes due.
  /// Its place among the nodes of its tick is then repeatable, but not that of the call.
  void restart(wheel_node& node, std::int64_t deadline) {
    if (node.pending() && deadline >= node.deadline_) {
      node.deadline_ = deadline;
    } else {
      add_node(node, deadline);
    }
  }

  /// Goes on to the first tick that has nodes filed under it. Returns false if it reaches `until` without finding one.
  bool advance(std::int64_t until) {
    while (present_->empty() && time_ < until) timer_shift(until);
    return !present_->empty();
  }

  /// Advances toward the tick `until`, and returns the next node due on the way, or null on arrival.
  wheel_node* pop_due(std::int64_t until) {
    while (advance(until)) {
      wheel_node& node = present_->pop();
      if (node.deadline_ <= time_) [[likely]]
        return &node;
      add_node_slowly(node, node.deadline_);
    }
    return nullptr;
  }

  /// The first tick on which a node may be due or must be refiled, or `never`. No node is due earlier.
  std::int64_t next_event() const noexcept;

  /// How many nodes are filed under `time()` and not yet popped.
  std::size_t due_count() const noexcept { return present_->size(); }

  /// Those nodes, for a user who prefetches what they lead to.
  const detail::slot& due_nodes() const noexcept { return *present_; }

  bool empty() const noexcept;

  /// Cancels every node.
  void clear() noexcept {
    for (detail::slot& each : slots_) each.clear();
  }

  /// These two visit every slot, so they suit statistics and not hot paths.
  std::size_t size() const noexcept;
  std::size_t bytes_held() const noexcept;

 private:
  static constexpr unsigned near_bits = 8;
  static constexpr unsigned level_bits = 6;
  static constexpr unsigned top_level = 10;
  static constexpr std::size_t near_slots = 2 << near_bits;
  static constexpr std::size_t level_slots = 2 << level_bits;
  static constexpr std::size_t slot_count = near_slots + top_level * level_slots;
  static constexpr std::size_t word_bits = 64;

  /// A slot of `level` spans 2^shift ticks.
  static constexpr unsigned shift(unsigned level) noexcept {
    return level == 0 ? 0 : near_bits + (level - 1) * level_bits;
  }
  static constexpr std::size_t slots_in(unsigned level) noexcept { return level == 0 ? near_slots : level_slots; }

  /// Where `level` keeps its slot number `index`, counted from tick 0.
  static constexpr std::size_t position(unsigned level, std::int64_t index) noexcept {
    const std::size_t first = level == 0 ? 0 : near_slots + (level - 1) * level_slots;
    return first + static_cast<std::size_t>(index) % slots_in(level);
  }

  bool is_near(std::int64_t deadline) const noexcept { return deadline >= time_ && deadline <= last_near_; }

  /// A level takes the next window only once that window's coarse slot is empty: newcomers must not overtake it.
  bool fits(unsigned level, std::int64_t deadline) const noexcept {
    const std::int64_t window = deadline >> shift(level + 1);
    const std::int64_t present = time_ >> shift(level + 1);
    return window - present <= (slots_[position(level + 1, present + 1)].empty() ? 1 : 0);
  }

  void file(wheel_node& node, std::int64_t deadline, unsigned level);
  void add_node_slowly(wheel_node& node, std::int64_t deadline);
  void note_time() noexcept;
  unsigned level_for(std::int64_t deadline) const noexcept;
  void timer_shift(std::int64_t until);
  void move_list(unsigned level);
  std::int64_t first_occupied(unsigned level) const noexcept;
  std::size_t find_occupied(std::size_t from, std::size_t end) const noexcept;

  std::int64_t time_;
  std::int64_t last_near_ = 0;  ///< No deadline up to here needs a coarse slot.
  detail::slot* present_ = nullptr;
  /// A bit for each slot that may hold nodes. Cancelling does not know the wheel, so searches clear the stale ones.
  mutable std::array<std::uint64_t, slot_count / word_bits> occupied_{};
  std::array<detail::slot, slot_count> slots_;
};

}  // namespace cotick
