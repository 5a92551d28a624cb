#pragma once

// Coroutines on the timer structures that cotick competes with. None uses cotick.

#include <algorithm>
#include <array>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "baseline/call.hpp"
#include "common/measure.hpp"

namespace bench::baseline {

/// Lives in the sleeping coroutine's frame.
struct waiter {
  std::coroutine_handle<> sleeper;
  std::int64_t deadline = 0;
  waiter* next = nullptr;
  std::size_t position = 0;
};

struct entry {
  std::int64_t deadline;
  waiter* who;
  bool operator>(const entry& other) const noexcept { return deadline > other.deadline; }
};

/// It cannot cancel, which makes it the cheapest heap there is.
class binary_heap {
 public:
  void add(waiter& who) { entries_.push({who.deadline, &who}); }

  void fire(std::int64_t now) {
    while (!entries_.empty() && entries_.top().deadline <= now) {
      const waiter* const due = entries_.top().who;
      __builtin_prefetch(due);
      entries_.pop();
      due->sleeper.resume();
    }
  }

 private:
  std::priority_queue<entry, std::vector<entry>, std::greater<>> entries_;
};

/// Each waiter knows its position, as cancelling would need. libev and Go keep their timers this way.
class quaternary_heap {
 public:
  void add(waiter& who) {
    entries_.emplace_back();
    rise(entries_.size() - 1, {who.deadline, &who});
  }

  void fire(std::int64_t now) {
    while (!entries_.empty() && entries_.front().deadline <= now) {
      const waiter* const due = entries_.front().who;
      __builtin_prefetch(due);
      const entry last = entries_.back();
      entries_.pop_back();
      if (!entries_.empty()) sink(last);
      due->sleeper.resume();
    }
  }

 private:
  void place(std::size_t at, entry moved) noexcept {
    entries_[at] = moved;
    moved.who->position = at;
  }

  void rise(std::size_t at, entry moved) noexcept {
    for (; at != 0 && entries_[(at - 1) / 4] > moved; at = (at - 1) / 4) place(at, entries_[(at - 1) / 4]);
    place(at, moved);
  }

  void sink(entry moved) noexcept {
    std::size_t at = 0;
    for (std::size_t first = 1; first < entries_.size(); first = 4 * at + 1) {
      std::size_t least = first;
      for (std::size_t child = first + 1; child < std::min(first + 4, entries_.size()); ++child) {
        least = entries_[least] > entries_[child] ? child : least;
      }
      if (!(moved > entries_[least])) break;
      place(std::exchange(at, least), entries_[least]);
    }
    place(at, moved);
  }

  std::vector<entry> entries_;
};

/// The 8+6+6+6+6 wheel with a linked list in each slot, and each cascade done in one tick.
class linked_wheel {
 public:
  void add(waiter& who) noexcept {
    std::size_t level = 0;
    while (level + 1 < levels && who.deadline >> shift(level + 1) != time_ >> shift(level + 1)) ++level;
    chain& slot = slot_of(level, who.deadline);
    who.next = nullptr;
    (slot.first != nullptr ? slot.last->next : slot.first) = &who;
    slot.last = &who;
  }

  void fire(std::int64_t now) {
    while (time_ < now) {
      ++time_;
      for (std::size_t level = 1; level < levels && time_ % (std::int64_t{1} << shift(level)) == 0; ++level) {
        drain(slot_of(level, time_), [this](waiter& who) { add(who); });
      }
      drain(slot_of(0, time_), [](waiter& who) { who.sleeper.resume(); });
    }
  }

 private:
  struct chain {
    waiter* first = nullptr;
    waiter* last = nullptr;
  };
  static constexpr std::size_t levels = 5;

  static std::size_t shift(std::size_t level) noexcept { return level == 0 ? 0 : 2 + 6 * level; }
  chain& slot_of(std::size_t level, std::int64_t tick) noexcept {
    return slots_[level][static_cast<std::size_t>(tick >> shift(level)) % (level == 0 ? 256 : 64)];
  }
  static void drain(chain& slot, auto visit) {
    for (waiter* rest = std::exchange(slot, {}).first; rest != nullptr;) visit(*std::exchange(rest, rest->next));
  }

  std::int64_t time_ = 0;
  std::array<std::array<chain, 256>, levels> slots_{};
};

/// Looks at every timer on every tick.
class full_scan {
 public:
  void add(waiter& who) {
    if (firing_ != nullptr) {
      *firing_ = {who.deadline, &who};
    } else {
      entries_.push_back({who.deadline, &who});
    }
  }

  void fire(std::int64_t now) {
    for (entry& each : entries_) {
      if (each.deadline > now) continue;
      firing_ = &each;
      each.who->sleeper.resume();
    }
  }

 private:
  std::vector<entry> entries_;
  entry* firing_ = nullptr;
};

/// `count` coroutines that sleep on a `Queue` in a loop.
template <class Queue>
class sleepers {
 public:
  explicit sleepers(int count, bool nested = false) {
    for (int index = 0; index < count; ++index) nested ? fight_forever() : sleep_forever();
  }

  void run_until(std::int64_t tick) {
    now_ = tick;
    queue_.fire(tick);
  }

 private:
  /// The frames are left for the end of the process to free.
  struct detached {
    struct promise_type {
      detached get_return_object() const noexcept { return {}; }
      std::suspend_never initial_suspend() const noexcept { return {}; }
      std::suspend_never final_suspend() const noexcept { return {}; }
      void return_void() const noexcept {}
      [[noreturn]] void unhandled_exception() const noexcept { std::terminate(); }
    };
  };

  struct sleep : std::suspend_always {
    sleep(Queue& target, std::int64_t deadline) noexcept : queue(&target), node{.sleeper = {}, .deadline = deadline} {}
    void await_suspend(std::coroutine_handle<> sleeper) {
      node.sleeper = sleeper;
      queue->add(node);
    }
    Queue* queue;
    waiter node;
  };

  detached sleep_forever() {
    for (int delay = first_delay();; delay = next_delay()) {
      co_await sleep(queue_, now_ + delay);
      ++work_done;
    }
  }

  call cast(int delay) { co_await sleep(queue_, now_ + delay); }
  call fight(int delay) { co_await cast(delay); }
  detached fight_forever() {
    for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await fight(delay);
  }

  std::int64_t now_ = 0;
  Queue queue_;
};

}  // namespace bench::baseline
