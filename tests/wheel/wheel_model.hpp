#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <vector>

#include <cotick/wheel/timing_wheel.hpp>

/// Drives a wheel and a sorted list side by side, and throws when they disagree. `draw(n)` gives a number below `n`.
class wheel_model {
 public:
  explicit wheel_model(std::int64_t start) : wheel_(std::make_unique<cotick::timing_wheel>(start)) {}

  void step(auto& draw) {
    probe& chosen = probes_[draw(probes_.size())];
    const auto distance = [&](std::uint64_t most_bits) {
      return static_cast<std::int64_t>(draw(std::uint64_t{1} << draw(most_bits + 1)));
    };
    // Borrowing another's deadline makes ties between nodes that were filed at different levels.
    const std::int64_t deadline = draw(3) == 0 ? std::max(probes_[draw(probes_.size())].expected, wheel_->time())
                                               : wheel_->time() + distance(draw(4) == 0 ? 40 : 16);
    switch (draw(8)) {
      case 0: chosen.cancel(), chosen.armed = false; break;
      case 1: wheel_->restart(chosen, deadline), expect(chosen, deadline, 0); break;
      case 2: advance(wheel_->time() + distance(draw(64) == 0 ? 34 : 9)); break;
      default: wheel_->add_node(chosen, deadline), expect(chosen, deadline, ++armings_);
    }
  }

  void advance(std::int64_t until) {
    const auto due = [until](const probe& each) { return each.armed && each.expected <= until; };
    const std::int64_t first_event = wheel_->next_event();
    std::tuple<std::int64_t, std::uint64_t> last{};
    while (auto* const popped = static_cast<probe*>(wheel_->pop_due(until))) {
      require(due(*popped) && popped->expected == wheel_->time(), "a node fired on the wrong tick");
      require(first_event <= popped->expected, "next_event skipped a deadline");
      if (popped->order != 0) {
        require(std::tie(popped->expected, popped->order) > last, "nodes of one tick fired out of order");
        last = {popped->expected, popped->order};
      }
      popped->armed = false;
      ++fired;
    }
    require(std::ranges::none_of(probes_, due), "a node did not fire");
    const auto armed = static_cast<std::size_t>(std::ranges::count(probes_, true, &probe::armed));
    require(wheel_->time() == until && wheel_->size() == armed && wheel_->empty() == (armed == 0), "the counts differ");
  }

  std::size_t fired = 0;

 private:
  struct probe : cotick::wheel_node {
    bool armed = false;
    std::int64_t expected = 0;
    std::uint64_t order = 0;  // Zero after a restart, whose place in its tick is not promised.
  };

  static void expect(probe& chosen, std::int64_t deadline, std::uint64_t order) {
    chosen.armed = true;
    chosen.expected = deadline;
    chosen.order = order;
  }

  static void require(bool holds, const char* complaint) {
    if (!holds) throw std::logic_error(complaint);
  }

  std::unique_ptr<cotick::timing_wheel> wheel_;
  std::array<probe, 700> probes_;
  std::uint64_t armings_ = 0;
};
