#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include <cotick/cotick.hpp>

/// Tasks that own one another in random ways, and end one another from tasks, timers and destructors.
///
/// Every task and timer writes to the estate that holds it and to the estates of its owners, before and after each
/// thing that it does, and from a destructor. AddressSanitizer judges those writes, and `check` the counts.
class ownership {
 public:
  using dice = std::function<std::uint64_t(std::uint64_t bound)>;

  explicit ownership(dice draw) : draw_(std::move(draw)) {}

  cotick::task<> run() {
    // Its task outlasts the main one, and the rooms outlast both.
    struct closer {
      explicit closer(ownership* whose) : world(whose) { cotick::spawn(world->member(nullptr, deepest - 2)); }
      ~closer() {
        while (!world->rooms_.empty()) world->end_room(0);
      }
      ownership* world;
    };
    cotick::core_local<closer>(this);
    co_await cotick::within(cotick::ticks{static_cast<std::int64_t>(50 - draw_(50))}, member(nullptr, 0));
  }

  /// Call it after the loop has ended. Returns how many tasks there were.
  int check() const {
    if (alive_ != 0) throw std::logic_error("a task was leaked or destroyed twice");
    if (std::ranges::count(saves_, 1) != std::ssize(saves_)) throw std::logic_error("a finally did not run just once");
    if (resumed_after_cancel_) throw std::logic_error("a cancelled task resumed");
    return started_;
  }

 private:
  /// What a player or a room has. It is declared in the order that the manual asks for.
  struct estate {
    estate(ownership& whose, estate* above) : world(whose), owner(above) { world.estates_.push_back(this); }
    ~estate() { std::erase(world.estates_, this); }

    ownership& world;
    estate* owner;
    std::unique_ptr<int> gold = std::make_unique<int>();
    int cancels = 0;
    cotick::game_clock clock;
    cotick::timer plain_timer;
    cotick::timer clock_timer{clock};
    cotick::task_group tasks;
  };

  class guard {
   public:
    guard(ownership& whose, estate* home) : world_(whose), home_(home) { ++world_.alive_, ++world_.started_; }
    guard(const guard&) = delete;
    ~guard() {
      if (world_.draw_(4) == 1) world_.end_something();
      touch(home_);
      --world_.alive_;
    }

   private:
    ownership& world_;
    estate* home_;
  };

  static constexpr int deepest = 6;
  static constexpr int most_tasks = 3000;

  static void touch(estate* home) {
    for (; home != nullptr; home = home->owner) ++*home->gold;
  }

  cotick::ticks a_while() { return cotick::ticks{static_cast<std::int64_t>(draw_(3))}; }

  cotick::task_group& doom(estate& chosen) {
    ++chosen.cancels;
    return chosen.tasks;
  }

  /// The endings that are safe from anywhere.
  void end_something() {
    if (!rooms_.empty() && draw_(3) == 0) return end_room(draw_(rooms_.size()));
    if (!estates_.empty()) doom(*estates_[draw_(estates_.size())]).cancel_soon();
  }

  void end_room(std::size_t index) {
    cotick::destroy_soon(std::move(rooms_[index]));
    rooms_.erase(rooms_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void start_timer(estate& home) {
    (draw_(2) == 0 ? home.plain_timer : home.clock_timer).start(a_while(), [this, &home] {
      end_something();
      touch(&home);
    });
  }

  void spawn_in(estate& home, int depth) { home.tasks.spawn(tenant(home, home.cancels, depth + 1)); }

  /// A task of `home`, which notices if it goes on after that group was cancelled.
  cotick::task<> tenant(estate& home, int cancels_before, int depth) {
    do {
      resumed_after_cancel_ |= home.cancels != cancels_before;
      co_await member(&home, depth);
      resumed_after_cancel_ |= home.cancels != cancels_before;
      co_await cotick::sleep_for(a_while());
    } while (draw_(3) == 1);
  }

  cotick::task<std::unique_ptr<estate>> make(estate* above) { co_return std::make_unique<estate>(*this, above); }

  cotick::task<> member(estate* above, int depth) {
    const guard mark(*this, above);
    const std::uint64_t place = draw_(4);
    if (place == 0) {
      estate in_frame(*this, above);
      co_await live(in_frame, depth);
    } else if (place == 1) {
      const auto on_heap = std::make_unique<estate>(*this, above);
      co_await live(*on_heap, depth);
    } else if (place == 2) {
      const auto gathered = co_await cotick::all(make(above), cotick::sleep_for(a_while()));
      co_await live(*std::get<0>(gathered), depth);
    } else {
      const auto raced = co_await cotick::race(make(above), make(above));
      co_await live(raced.index() == 0 ? *std::get<0>(raced) : *std::get<1>(raced), depth);
    }
  }

  cotick::task<> heir(std::unique_ptr<estate> handed, int depth) { co_await live(*handed, depth); }

  cotick::task<> live(estate& own, int depth) {
    const guard mark(*this, &own);
    std::vector<cotick::kept<ticket>> saved_at_the_end;
    while (const std::uint64_t action = draw_(15)) {
      if (action == 1) end_something();
      if (action == 2) co_await doom(*estates_[draw_(estates_.size())]).cancel();
      if (action == 3) co_await cotick::sleep_for(a_while());
      if (action == 4) co_await own.clock.sleep_for(a_while());
      if (action == 5) start_timer(own);
      if (depth < deepest && started_ < most_tasks) co_await grow(own, depth, action, saved_at_the_end);
      touch(&own);
    }
  }

  struct ticket {
    ownership* world;
    std::size_t number;
    int depth;
  };

  cotick::task<> grow(estate& own, int depth, std::uint64_t action, std::vector<cotick::kept<ticket>>& saves) {
    if (action == 6) spawn_in(own, depth);
    if (action == 7) co_await cotick::within(a_while(), member(&own, depth + 1));
    if (action == 8) co_await cotick::race(member(&own, depth + 1), member(&own, depth + 1));
    if (action == 9) co_await cotick::all(member(&own, depth + 1), cotick::sleep_for(a_while()));
    if (action == 10) {
      auto handed = std::make_unique<estate>(*this, &own);
      spawn_in(*handed, depth);
      own.tasks.spawn(heir(std::move(handed), depth + 1));
    }
    if (action == 11) {
      rooms_.push_back(std::make_unique<estate>(*this, nullptr));
      spawn_in(*rooms_.back(), depth);
    }
    if (action == 12 && !rooms_.empty()) spawn_in(*rooms_[draw_(rooms_.size())], depth);
    if (action == 13) {
      saves_.push_back(0);
      saves.push_back(cotick::finally(ticket{this, saves_.size() - 1, depth}, save));
    }
    if (action == 14) {
      estate brief(*this, &own);  // Destroyed by a running task, not by a cancel.
      spawn_in(brief, depth);
      co_await cotick::sleep_for(a_while());
    }
  }

  static cotick::task<> save(ticket owed) {
    co_await cotick::within(cotick::ticks{3}, owed.world->member(nullptr, owed.depth + 2));
    ++owed.world->saves_[owed.number];
  }

  dice draw_;
  std::vector<estate*> estates_;
  std::vector<std::unique_ptr<estate>> rooms_;
  std::vector<int> saves_;
  int alive_ = 0;
  int started_ = 0;
  bool resumed_after_cancel_ = false;
};
