// Tasks that spawn, await, race and cancel one another, also from destructors. AddressSanitizer is the judge.

#include <algorithm>
#include <memory>
#include <random>

#include "fuzz/fuzz_input.hpp"
#include "sync/cancel_storm.hpp"

using namespace cotick;

namespace {

class family {
 public:
  explicit family(fuzz_input& input) : input_(input) {}

  task<> member(int depth) {
    const witness mark(*this);
    task_group in_frame;
    const auto on_heap = std::make_unique<task_group>();
    const listing listed(*this, input_(2) == 0 ? in_frame : *on_heap);
    while (const std::uint64_t action = input_(8)) {
      if (action == 1) cancel_one();
      if (action == 2) co_await sleep_ticks(static_cast<std::int64_t>(input_(3)));
      if (depth == 8) continue;
      if (action == 3) listed.group.spawn(member(depth + 1));
      if (action == 4) co_await member(depth + 1);
      if (action == 5) co_await within(ticks{1}, member(depth + 1));
      if (action == 6) co_await race(member(depth + 1), member(depth + 1));
      if (action == 7) co_await all(member(depth + 1), listed.group.join());
    }
  }

  int alive = 0;

 private:
  struct witness {
    explicit witness(family& whose) : owner(whose) { ++owner.alive; }
    ~witness() {
      --owner.alive;
      if (owner.input_(4) == 1) owner.cancel_one();
    }
    family& owner;
  };

  struct listing {
    listing(family& whose, task_group& listed) : owner(whose), group(listed) { owner.groups_.push_back(&group); }
    ~listing() { std::erase(owner.groups_, &group); }
    family& owner;
    task_group& group;
  };

  void cancel_one() {
    if (!groups_.empty()) groups_[input_(groups_.size())]->cancel();
  }

  fuzz_input& input_;
  std::vector<task_group*> groups_;
};

}  // namespace

void fuzz(fuzz_input& input) {
  simulation world(input(256), {.short_io = 0.3, .shuffle = input(2) == 0});
  if (input(8) == 0) {
    std::minstd_rand filler(1);  // All zeros would let the workers spin.
    cancel_storm storm([&](std::uint64_t bound) { return input.rest.empty() ? filler() % bound : input(bound); });
    world.run(storm.run(30));
    return;
  }
  family tasks(input);
  world.run(tasks.member(0));
  if (tasks.alive != 0) throw std::logic_error("a task was leaked or destroyed twice");
}
