// A swarm of real TCP clients for the arena. It fails unless each well-behaved one was served properly.

#include <algorithm>
#include <vector>

#include "arena/bot.hpp"
#include "arena/protocol.hpp"
#include "common/endpoint.hpp"

using namespace cotick;

namespace {

struct settings {
  int count = 100;
  int hostile = 0;
  int seconds = 10;
  int least_share = 70;
};

void judge(const std::vector<arena::bot_record>& records, std::int64_t frames, int least_share) {
  arena::bot_record total;
  std::int64_t fewest = frames;
  for (const arena::bot_record& each : records) {
    total += each;
    fewest = std::min(fewest, each.snapshots);
  }
  say("{} bots got {} snapshots, each at least {} of {}, and {} marks back in order", records.size(), total.snapshots,
      fewest, frames, total.marks);
  if (total.disconnects != 0)
    throw std::runtime_error(fmt::format("{} disconnects: {}", total.disconnects, total.last_disconnect));
  if (total.faults != 0) throw std::runtime_error(fmt::format("{} messages were lost or out of order", total.faults));
  if (fewest * 100 < frames * least_share) throw std::runtime_error("a bot got too few snapshots");
}

task<> swarm(address server, settings chosen) {
  std::vector<arena::bot_record> records(static_cast<std::size_t>(chosen.count));
  task_group bots;
  int number = 0;
  for (arena::bot_record& record : records) bots.spawn(arena::play(server, ++number, record));
  for (int pest = 0; pest < chosen.hostile; ++pest) bots.spawn(arena::misbehave(server, pest));

  co_await within(std::chrono::seconds{chosen.seconds}, stop_requested());
  co_await bots.cancel();
  if (!stopping()) judge(records, std::chrono::seconds{chosen.seconds} / arena::frame_period, chosen.least_share);
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("Bots for the arena");
  endpoint server(command_line, 7000);
  settings chosen;
  command_line.add("--count", chosen.count, 0, 1'000'000, "How many bots play");
  command_line.add("--hostile", chosen.hostile, 0, 1'000'000, "How many more flood, stall, reset and send rubbish");
  command_line.add("--seconds", chosen.seconds, 1, 86'400, "How long they play");
  command_line.add("--least-share", chosen.least_share, 0, 100, "The percentage of snapshots that each must get");
  return command_line.run(argc, argv, [&] { run(swarm(server.address(), chosen), {.stop_on_signals = true}); });
}
