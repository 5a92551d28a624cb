// Code that the manual shows. It is compiled, and the behaviour that it relies on is tested elsewhere.

#include <fstream>

#include <cotick/cotick.hpp>

#if COTICK_HAS_TLS && COTICK_HAS_WEBSOCKET
#include <cotick/tls/tls.hpp>
#include <cotick/websocket/websocket.hpp>
#endif
#if COTICK_HAS_REDIS
#include <cotick/redis/redis.hpp>
#endif

using namespace cotick;
using namespace std::chrono_literals;

struct unit {
  explicit unit(std::string_view given_name) : name(given_name) {}
  std::string name;
  int health = 100;
};

struct room {
  void apply(unit& hero, std::string_view input) { audience.send(hero.name + " " + std::string(input)); }
  cotick::audience audience;
};

task<> poison(unit& victim) {
  for (int dose = 0; dose < 5; ++dose) {
    co_await sleep_ticks(100);
    victim.health -= 3;
  }
}

task<> session(connection player, room& home) {
  auto hello = co_await within(5s, player.receive());
  if (!hello) co_return;

  unit hero{*hello};
  auto seat = home.audience.join(player);  // leaves when the session ends
  task_group effects;                      // so do the hero's effects
  effects.spawn(poison(hero));

  while (auto input = co_await within(30s, player.receive())) home.apply(hero, *input);
}

task<std::string> next_move(connection& player, event& game_over) {
  const auto first = co_await race(player.receive(), game_over.wait(), sleep_for(20s));
  if (first.index() != 0 || !std::get<0>(first)) co_return "pass";
  co_return std::string(*std::get<0>(first));
}

struct account {
  audience screen;  // Its one member is the present connection. With none, a send goes nowhere.
  channel<std::string> moves{8};
  timer forfeit;
  task_group link;
};

task<> attend(connection peer, account& player) {
  const auto seat = player.screen.join(peer);
  player.forfeit.cancel();
  while (auto input = co_await peer.receive()) player.moves.try_send(std::string(*input));
  player.forfeit.start(30s, [&player] { player.moves.close(); });
}

void reconnect(connection peer, account& player) {
  player.link.cancel();  // Closes the old connection, if it is still there.
  player.link.spawn(attend(std::move(peer), player));
}

int count_due(timing_wheel& wheel) {
  struct respawn : wheel_node {
    int player = 0;
  } pending;
  wheel.add_node(pending, wheel.time() + 300);

  int due = 0;
  const std::int64_t until = wheel.time() + 1000;
  while (wheel_node* node = wheel.pop_due(until)) due += 1 + static_cast<respawn*>(node)->player;
  return due;
}

void save(const std::string& path, const std::string& contents) { std::ofstream(path) << contents; }

task<> saving_session(connection player, task_group& saves) {
  std::string progress;
  while (auto input = co_await player.receive()) progress += *input;
  saves.spawn(offload(save, std::string("player.txt"), progress));
}

task<> saving_server(listener door) {
  task_group saves;
  co_await serve(door, u16_framing(), [&saves](connection player) { return saving_session(std::move(player), saves); });
  co_await within(1s, saves.join());
}

thread_local room* room_of_this_core = nullptr;

task<> arrive(connection player) { co_await session(std::move(player), *room_of_this_core); }

task<> route(connection player) {
  const auto wanted = co_await within(5s, player.receive());
  if (!wanted) co_return;
  const std::size_t core = std::hash<std::string_view>{}(*wanted) % core_count();
  co_await move_to(core, std::move(player), arrive);
}

task<> core_main() {
  room home;
  room_of_this_core = &home;
  listener door = listen(address::loopback(7000), {.sharing = port_sharing::between_cores}).value();
  co_await serve(door, u16_framing(), route);
}

void run_everywhere() { run_on_cores(core_main, {.loop = {.stop_on_signals = true}}); }

#if COTICK_HAS_TLS && COTICK_HAS_WEBSOCKET
task<> browser_session(tcp_stream stream, tls::context identity, room& home) {
  auto secured = co_await tls::accept(std::move(stream), identity);
  if (!secured) co_return;
  auto accepted = co_await websocket::accept(std::move(*secured));
  if (accepted) co_await session(std::move(accepted->peer), home);
}
#endif

#if COTICK_HAS_REDIS
task<std::int64_t> add_gold(redis::client& store, std::string player, int amount) {
  const auto reply = co_await store.command("HINCRBY", "gold", player, amount);
  co_return reply.value().integer;
}
#endif
