// `endings SCENARIO` ends a whole process in one of the ways that test_endings.py checks.

#include <dlfcn.h>
#include <netdb.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include <cotick/cotick.hpp>

using namespace cotick;
using namespace std::chrono_literals;

namespace {

[[noreturn]] void block_for_ever() {
  for (;;) pause();
}

void say(const std::string& line) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  std::cout << line << '\n' << std::flush;
}

bool database_hangs = false;

void write_to_database(const std::string& name) {
  if (database_hangs) block_for_ever();
  std::this_thread::sleep_for(5ms);
  say("saved " + name);
}

task<> save(std::string name) { co_await offload(write_to_database, std::move(name)); }

task<> roam(connection player, kept<std::string> name) {
  co_await sleep_ticks(5);
  co_await move_to(1 - core_index(), std::move(player), roam, std::move(name));
}

/// The player's name begins with what they will be doing at the shutdown.
task<> play(connection player) {
  const auto hello = co_await player.receive();
  if (!hello) co_return;
  auto name = finally(std::string(*hello), save);
  player.send("welcome");
  if (hello->starts_with("moves")) co_return co_await roam(std::move(player), std::move(name));
  if (hello->starts_with("sleeps")) co_await sleep_for(1h);
  while (co_await player.receive()) continue;
  if (hello->starts_with("throws")) throw std::runtime_error("boom");
}

task<> game_core() {
  listener door = listen(address::loopback(), {.sharing = port_sharing::between_cores}).value();
  if (core_index() == 0) {
    co_await call_on(1, [] {});  // Its door is open too.
    say(std::string(statistics().driver) + " listening on " + door.local_address().to_string());
  }
  co_await serve(door, line_framing(), play, {.grace = 500ms});
}

void players(std::chrono::seconds limit) {
  raise_descriptor_limit();
  run_on_cores(game_core, {.count = 2, .loop = {.stop_on_signals = true, .finish_timeout = limit}});
}

task<> queued_saves() {
  const auto write = [](int player) {
    static const auto table = std::make_unique<std::string>("saved ");
    std::this_thread::sleep_for(5ms);
    say(*table + std::to_string(player));
  };
  for (int player = 0; player < 200; ++player) spawn(offload(write, player));
  co_await yield();
}

task<> throwing_tasks() {
  task_group throwers;
  for (int index = 0; index < 2000; ++index) {
    throwers.spawn([]() -> task<> {
      co_await yield();
      throw std::runtime_error(std::string(3000, 'x'));
    });
  }
  co_await throwers.join();
  say("dropped " + std::to_string(statistics().log_lines_dropped));
  co_await stop_requested();
}

task<> dead_resolver() {
  std::vector<task<result<tcp_stream>>> attempts;
  while (attempts.size() < 20) attempts.push_back(connect("silent.test", 1, {.timeout = 50ms}));
  const auto outcomes = co_await all(std::move(attempts));
  say(outcomes.back().error().message());
  co_await save("knight");
  spawn([]() -> task<> { co_await connect("silent.test", 1); });
  co_await stop_requested();
}

task<> busy_pool() {
  static std::atomic<bool> released = false;
  for (std::size_t index = 0; index < offload_threads; ++index) spawn(offload([] { released.wait(false); }));
  co_await yield();
  const listener door = listen(address::loopback()).value();
  const auto stream = co_await connect("localhost", door.local_address().port());
  say(stream ? "connected" : stream.error().message());
  released = true;
  released.notify_all();
}

task<> resolve_and_save(std::string name) {
  const auto found = co_await resolve("localhost", 1);
  if (found) co_await save(std::move(name));
}

void forks() {
  run(resolve_and_save("parent"));
  for (const bool resolves : {true, false}) {
    const pid_t child = fork();
    if (child == 0 && resolves) run(resolve_and_save("child"));
    if (child == 0) std::exit(0);  // NOLINT(concurrency-mt-unsafe): what it does with the threads is the test.
    int status = 0;
    waitpid(child, &status, 0);
    say("status " + std::to_string(status));
  }
}

task<> no_descriptors() {
  rlimit original{};
  getrlimit(RLIMIT_NOFILE, &original);
  const rlimit none{.rlim_cur = 0, .rlim_max = original.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const auto stream = co_await connect("localhost", 1);
  co_await save("knight");
  setrlimit(RLIMIT_NOFILE, &original);
  say(stream.error().message());
}

}  // namespace

/// The system's resolver, except that one name is never answered.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  if (std::string_view(host) == "silent.test" && (hints->ai_flags & AI_NUMERICHOST) == 0) block_for_ever();
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(host, service, hints, found);
}

int main(int argc, char** argv) {
  const std::map<std::string_view, std::function<void()>> scenarios{
      {"players", [] { players(25s); }},
      {"hanging database", [] { database_hangs = true, players(2s); }},
      {"queued saves", [] { run(queued_saves()); }},
      {"throwing tasks", [] { run(throwing_tasks(), {.stop_on_signals = true}); }},
      {"dead resolver", [] { run(dead_resolver(), {.stop_on_signals = true}); }},
      {"busy pool", [] { run(busy_pool()); }},
      {"forks", forks},
      {"no descriptors", [] { run(no_descriptors()); }},
  };
  try {
    scenarios.at(argc > 1 ? argv[1] : "")();
  } catch (const std::exception& error) {
    std::cerr << "endings: " << error.what() << '\n';
    return 1;
  }
}
