// Plays the arena with faults under many seeds, for ./run soak.

#include "arena/simulated_arena.hpp"
#include "common/endpoint.hpp"

int main(int argc, char** argv) {
  flags command_line("Plays the arena in a simulation, once for each seed");
  int seeds = 10'000;
  command_line.add("--seeds", seeds, 1, 100'000'000, "How many");
  return command_line.run(argc, argv, [&] {
    cotick::simulation_faults faults = rough_weather;
    faults.reset = faults.partition = faults.stall = 0.005;
    arena::bot_record total;
    for (int seed = 0; seed < seeds; ++seed) {
      total +=
          cotick::simulation(static_cast<std::uint64_t>(seed), faults).run(play_arena(std::chrono::seconds{20}, 5));
      if (total.faults != 0) throw std::runtime_error(fmt::format("seed {} lost or reordered a message", seed));
    }
    say("{} seeds: {} snapshots and {} marks in order, through {} disconnects", seeds, total.snapshots, total.marks,
        total.disconnects);
  });
}
