// The code of the README and of docs/sockets.md, cores.md, production.md and skynet.md.

#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "manual/room.hpp"

using namespace manual;

namespace {

struct account {
  audience screen;  // Its one member is the present connection. With none, a send goes nowhere.
  channel<std::string> moves{8};
  timer forfeit;
  task_group link;
};

task<> attend(connection peer, account& player) {
  const auto seat = player.screen.join(peer);
  player.forfeit.cancel();
  while (auto input = co_await peer.receive()) co_await player.moves.send(std::string(*input));
  player.forfeit.start(30s, [&player] { player.moves.close(); });
}

void reconnect(connection peer, account& player) {
  player.link.cancel_soon();  // Closes the old connection, if it is still there.
  player.link.spawn(attend(std::move(peer), player));
}

task<> arrive(connection player) { co_await session(std::move(player), core_local<room>()); }

task<> route(connection player) {
  const auto wanted = co_await within(5s, player.receive());
  if (!wanted) co_return;
  const std::size_t core = std::hash<std::string_view>{}(*wanted) % core_count();
  co_await move_to(core, std::move(player), arrive);
}

task<> core_main(address where) {
  listener door = listen(where, {.sharing = port_sharing::between_cores}).value();
  co_await serve(door, u16_framing(), route);
}

void run_everywhere(address where) {
  run_on_cores([where] { return core_main(where); }, {.loop = {.stop_on_signals = true}});
}

void log_through(std::shared_ptr<spdlog::logger> logger) {
  set_log_sink([logger](const log_line& line) {
    const auto level = line.level == log_level::warning ? spdlog::level::warn : spdlog::level::err;
    logger->log(level, "[core {}] [{}] {}", line.core.value_or(0), line.task, line.text);
  });
}

task<> worker(std::vector<int>& jobs, wait_queue& wakeup, int& done) {
  for (;;) {
    while (jobs.empty()) co_await wakeup.wait();  // skynet.wait(token)
    done += jobs.back();
    jobs.pop_back();
  }
}

void submit(std::vector<int>& jobs, wait_queue& wakeup, int job) {
  jobs.push_back(job);
  wakeup.wake_one();  // skynet.wakeup(token)
}

task<> faulty() {
  co_await yield();
  throw std::runtime_error("{boom}");
}

}  // namespace

TEST_CASE("the README's handler plays, and leaves its room at a shutdown") {
  on_every_driver([]() -> task<> {
    room home;
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, line_framing(), [&home](connection player) { return session(std::move(player), home); }));
    connection player = co_await dial(door.local_address());
    const std::string heard = co_await wave(player);
    CHECK(heard == "knight waves");
    request_stop();
    co_await server.join();
    CHECK(home.audience.size() == 0);
  });
}

TEST_CASE("the manual's account loses none of a burst of moves, and goes on after a reconnect") {
  on_every_driver([]() -> task<> {
    account player;
    std::vector<connection> clients;
    for (int attempt = 0; attempt < 2; ++attempt) {
      auto ends = co_await connection_pair(line_framing());
      reconnect(std::move(ends.server), player);
      for (int move = 0; move < 50; ++move) ends.client.send(std::to_string(move));
      for (int move = 0; move < 50; ++move) {
        const auto next = co_await within(5s, player.moves.receive());
        REQUIRE(next.value_or("lost") == std::to_string(move));
      }
      clients.push_back(std::move(ends.client));
    }
    const auto old = co_await clients[0].receive();
    CHECK(old.error() == errc::end_of_stream);
    request_stop();
    co_await player.link.join();
  });
}

TEST_CASE("the manual's per-core server routes its players, and ends on SIGTERM") {
  on_real_drivers([]() -> task<> {
    const address where = listen(address::loopback()).value().local_address();
    const std::jthread server(run_everywhere, where);
    std::vector<connection> players;
    while (players.size() < 20) {
      auto stream = co_await connect(where);
      if (!stream) continue;  // It is not listening yet.
      connection& player = players.emplace_back(std::move(*stream), u16_framing());
      player.send(std::to_string(players.size()));
      const std::string heard = co_await wave(player);
      CHECK(heard == "knight waves");
    }
    kill(getpid(), SIGTERM);
    for (connection& player : players) {
      result<std::string_view> last = co_await player.receive();
      while (last) last = co_await player.receive();
      CHECK(last.error() == errc::end_of_stream);
    }
  });
}

TEST_CASE("the manual's sink passes a failure to spdlog") {
  std::ostringstream written;
  log_through(std::make_shared<spdlog::logger>("game", std::make_shared<spdlog::sinks::ostream_sink_mt>(written)));
  on_real_drivers([]() -> task<> {
    spawn(faulty());
    co_await until([] { return statistics().task_errors == 1; });
    request_stop();
  });
  set_log_sink({});
  CHECK(contains(written.str(), "[game] [error] [core 0] ["));
  CHECK(contains(written.str(), "::faulty] task "));
  CHECK(contains(written.str(), "failed: {boom}"));
}

TEST_CASE("the manual's port of skynet's wait and wakeup sleeps between jobs") {
  simulate([]() -> task<> {
    std::vector<int> jobs;
    wait_queue wakeup;
    int done = 0;
    task_group service;
    service.spawn(worker(jobs, wakeup, done));
    for (int job = 1; job <= 3; ++job) {
      co_await sleep_ticks(100);
      submit(jobs, wakeup, job);
    }
    co_await sleep_ticks(100);
    CHECK(done == 6);
    CHECK(statistics().turns < 20);

    const auto unbroken = co_await within(ticks{5}, wakeup.wait());
    CHECK(unbroken.error() == errc::timed_out);
    request_stop();
  });
}
