// Tasks that own, await, race and cancel one another. AddressSanitizer is the judge.

#include <random>

#include "fuzz/fuzz_input.hpp"
#include "sync/cancel_storm.hpp"
#include "task/ownership.hpp"

using namespace cotick;

void fuzz(fuzz_input& input) {
  simulation world(input(256), {.short_io = 0.3, .shuffle = input(2) == 0});
  if (input(8) == 0) {
    std::minstd_rand filler(1);  // All zeros would let the workers spin.
    cancel_storm storm([&](std::uint64_t bound) { return input.rest.empty() ? filler() % bound : input(bound); });
    world.run(storm.run(30));
    return;
  }
  ownership tasks(std::ref(input));
  world.run(tasks.run());
  tasks.check();
}
