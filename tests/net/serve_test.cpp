#include <sys/resource.h>
#include <unistd.h>

#include "support.hpp"

namespace {

task<> echo_lines(connection peer) {
  while (auto line = co_await peer.receive()) {
    if (*line == "throw") throw std::runtime_error("boom");
    peer.send(*line);
  }
  if (stopping()) peer.send("bye");
}

task<std::string> ask(connection& server, std::string_view line) {
  server.send(line);
  const auto reply = co_await server.receive();
  co_return text(reply);
}

}  // namespace

TEST_CASE("a port can be listened on again at once, but not twice") {
  on_every_driver([]() -> task<> {
    listener first = listen(address::loopback()).value();
    const address where = first.local_address();
    CHECK(listen(where).error() == std::errc::address_in_use);
    const auto client = co_await connect(where);
    const auto server = co_await first.accept();
    first.close();
    CHECK(listen(where).has_value());
  });
}

TEST_CASE("a handler that throws is reported once, and only its connection ends") {
  on_every_driver([]() -> task<> {
    int errors = 0;
    set_error_hook([&](const std::exception_ptr&) { ++errors; });
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, line_framing(), echo_lines));
    connection unlucky = co_await dial(door.local_address());
    connection other = co_await dial(door.local_address());
    const std::string end = co_await ask(unlucky, "throw");
    const std::string echo = co_await ask(other, "still here");
    CHECK(end == "error: end of stream");
    CHECK(echo == "still here");
    CHECK(errors == 1);
  });
}

TEST_CASE("so is one that is no coroutine, and throws before it has a task to return") {
  on_every_driver([]() -> task<> {
    int errors = 0;
    set_error_hook([&](const std::exception_ptr&) { ++errors; });
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, line_framing(), [&errors](connection peer) {
      return errors == 0 ? throw std::out_of_range("no such room") : echo_lines(std::move(peer));
    }));
    connection unlucky = co_await dial(door.local_address());
    const auto end = co_await unlucky.receive();
    connection other = co_await dial(door.local_address());
    const std::string echo = co_await ask(other, "still here");
    CHECK(end.error() == errc::end_of_stream);
    CHECK(echo == "still here");
    CHECK(errors == 1);
  });
}

TEST_CASE("serve turns connections away at its limit, and takes them again below it") {
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, line_framing(), echo_lines, {.max_connections = 1}));
    connection first = co_await dial(door.local_address());
    co_await ask(first, "in");
    connection second = co_await dial(door.local_address());
    const auto refusal = co_await second.receive();
    CHECK(refusal.error() == errc::end_of_stream);
    CHECK(statistics().refused == 1);

    first.shutdown_output();
    co_await first.receive();
    connection third = co_await dial(door.local_address());
    const std::string echo = co_await ask(third, "in");
    CHECK(echo == "in");
  });
}

TEST_CASE("on a request to stop, serve stops accepting, tells its handlers, and cancels those that linger") {
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback()).value();
    bool cancelled = false;
    const auto handler = [&](connection peer) -> task<> {
      co_await echo_lines(std::move(peer));
      const on_exit_call note([&] { cancelled = true; });
      co_await forever();
    };
    task_group server;
    server.spawn(serve(door, line_framing(), handler, {.grace = 50ms}));
    connection player = co_await dial(door.local_address());
    co_await ask(player, "hello");

    request_stop();
    const auto farewell = co_await player.receive();
    CHECK(text(farewell) == "bye");
    const auto latecomer = co_await connect(door.local_address());
    CHECK(latecomer.error() == std::errc::connection_refused);
    co_await server.join();
    CHECK(cancelled);
  });
}

TEST_CASE(
    "a session that was handed to a room's group gets its grace, and a connection with no reader is not awaited") {
  on_every_driver([]() -> task<> {
    const auto slow_goodbye = [](connection peer) -> task<> {
      while (auto line = co_await peer.receive()) peer.send(*line);
      co_await sleep_ticks(5);
      peer.send("score");
    };
    std::vector<connection> spectators;
    task_group room;
    const auto seat = [&](connection peer) -> task<> {
      room.empty() ? room.spawn(slow_goodbye(std::move(peer))) : spectators.push_back(std::move(peer));
      co_return;
    };
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, line_framing(), seat, {.grace = 1h}));
    connection player = co_await dial(door.local_address());
    co_await ask(player, "hello");
    const connection spectator = co_await dial(door.local_address());
    co_await until([&] { return !spectators.empty(); });

    request_stop();
    co_await server.join();
    CHECK(room.empty());
    const auto last = co_await player.receive();
    CHECK(text(last) == "score");
  });
}

TEST_CASE("closing a listener in a burst of connections leaks no descriptor") {
  on_real_drivers([]() -> task<> {
    const std::size_t before = open_descriptors();
    {
      listener door = listen(address::loopback()).value();
      task_group clients;
      for (int index = 0; index < 200; ++index) {
        clients.spawn([where = door.local_address()]() -> task<> { co_await connect(where); });
      }
      co_await door.accept();
      door.close();
      co_await clients.join();
    }
    co_await until([] { return statistics().connections == 0; });
    CHECK(open_descriptors() == before);
  });
}

// UBSan opens a pipe to check a virtual call, and reports a fault if it cannot.
TEST_CASE("running out of descriptors is said once, does not spin, and passes" * doctest::skip(sanitized())) {
  const scenario starved = []() -> task<> {
    listener door = listen(address::loopback()).value();
    const auto client = co_await connect(door.local_address());
    rlimit original{};
    getrlimit(RLIMIT_NOFILE, &original);
    const rlimit none{.rlim_cur = 0, .rlim_max = original.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    const auto turns = statistics().turns;
    const auto starving = co_await within(ticks{30}, door.accept());
    setrlimit(RLIMIT_NOFILE, &original);
    CHECK(starving.error() == errc::timed_out);
    CHECK(statistics().turns - turns < 100);
    const auto fed = co_await within(5s, door.accept());
    CHECK(fed.has_value());
  };
  const std::string printed = stderr_of([&] { on_real_drivers(starved, {}); });
  CHECK(contains(printed, "Too many open files"));
  CHECK(printed.find("cannot accept") == printed.rfind("cannot accept"));
}
