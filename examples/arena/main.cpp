// A small multiplayer game. Start reading at world.cpp for a player's session, and at room.cpp for the game.

#include "arena/gap_meter.hpp"
#include "arena/hub.hpp"
#include "arena/web.hpp"
#include "arena/world.hpp"
#include "common/endpoint.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace {

struct settings {
  explicit settings(flags& command_line) : where(command_line, 7000) {
    command_line.add("--cores", cores, 0, 1024, "How many loops to run; 0 means one for each CPU");
    command_line.add("--rooms", world.rooms, 1, 100'000, "How many rooms there are");
    command_line.add("--creatures", world.creatures, 0, 50'000'000, "How many creatures live in all of them");
    command_line.add("--seconds", seconds, 0, 100'000'000, "Stop after this long; 0 means on a signal");
    command_line.add("--status", status, "Print a status line each second");
    command_line.add("--tick-paced", tick_paced, "Take input in one batch a tick");
    command_line.add("--report-gaps", report_gaps, "At the end, print the most CPU time between two ticks");
    command_line.add("--buffer-budget", budget_mib, 1, 1 << 20, "The MiB of buffers that peers may hold on each core");
    command_line.add("--per-address", per_address, 0, 1'000'000,
                     "How many connections one address may have on each port; 0 means any");
    command_line.add("--proxy-protocol", where.behind_proxy, "Expect a PROXY header on each connection");
    command_line.add("--web-port", web_port, -1, UINT16_MAX, "Serve the page and WebSockets here; -1 means nowhere");
    command_line.add("--tls-certificate", certificate, "A PEM file, to serve the web port over TLS");
    command_line.add("--tls-key", key, "The PEM file of its private key");
    command_line.add("--redis", redis, "HOST:PORT of a Redis through which several arenas join up");
  }

  serve_options serving() const { return {.max_connections_per_address = static_cast<std::size_t>(per_address)}; }

  endpoint where;
  arena::world_options world;
  int cores = 1;
  int seconds = 0;
  int web_port = -1;
  int budget_mib = 512;
  int per_address = 0;
  bool status = false;
  bool report_gaps = false;
  bool tick_paced = false;
  std::string certificate;
  std::string key;
  std::string redis;
};

task<> share([[maybe_unused]] arena::hub& hub, [[maybe_unused]] std::string_view host_and_port) {
#if COTICK_HAS_REDIS
  const std::size_t colon = host_and_port.rfind(':');
  const auto port = address::parse(fmt::format("0.0.0.0:{}", host_and_port.substr(colon + 1)));
  if (colon == std::string_view::npos || !port) throw std::runtime_error("--redis must be HOST:PORT");
  return arena::share_through_redis(hub, std::string(host_and_port.substr(0, colon)), port->port());
#else
  throw std::runtime_error("cotick was built without Redis");
#endif
}

/// Returns the task that serves the page, and sets `url` to its address.
task<> open_web([[maybe_unused]] const settings& chosen, [[maybe_unused]] std::string& url) {
#if COTICK_HAS_WEBSOCKET
  endpoint web = chosen.where;
  web.port = chosen.web_port;
  listener door = web.listen_quietly();
  url = fmt::format("{}://{}/", chosen.certificate.empty() ? "http" : "https", door.local_address().to_string());
  return arena::serve_web(std::move(door), chosen.serving(), chosen.certificate, chosen.key);
#else
  throw std::runtime_error("cotick was built without WebSocket");
#endif
}

task<> run_core(const settings& chosen) {
  const bool first = core_index() == 0;
  auto& world = core_local<arena::world>(chosen.world);
  task_group background;
  if (chosen.report_gaps) core_local<arena::gap_meter>();
  if (first) core_local<arena::hub>(chosen.status);
  if (first && !chosen.redis.empty()) background.spawn(share(core_local<arena::hub>(), chosen.redis));

  std::string url;
  if (chosen.web_port >= 0) background.spawn(open_web(chosen, url));
  listener door = chosen.where.listen();
  if (first && !url.empty()) say("play at {}", url);

  timer closing_time;
  if (chosen.seconds > 0) closing_time.start(std::chrono::seconds{chosen.seconds}, request_stop);

  const auto greet = [&world](connection player) { return world.greet(std::move(player)); };
  co_await serve(door, u16_framing(), greet, chosen.serving());
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("A small multiplayer game");
  settings chosen(command_line);  // NOLINT(misc-const-correctness): parsing fills it in.
  return command_line.run(argc, argv, [&] {
    run_on_cores([&] { return run_core(chosen); },
                 {.count = static_cast<std::size_t>(chosen.cores),
                  .loop = {.tick_paced_input = chosen.tick_paced,
                           .stop_on_signals = true,
                           .buffer_budget = static_cast<std::size_t>(chosen.budget_mib) << 20}});
  });
}
