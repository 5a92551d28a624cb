// No task's command may harm another's.

#include <random>

#include "redis/redis_server.hpp"

using redis::command;

namespace {

lines texts(const result<redis::reply>& array) {
  lines all;
  for (const redis::reply& each : array.value().elements) all.push_back(each.text);
  return all;
}

task<> until_blocked(redis::client& client, int count) {
  for (int attempt = 0; attempt < 5000; ++attempt) {
    const auto info = co_await client.command("INFO", "clients");
    if (contains(info.value().text, "blocked_clients:" + std::to_string(count) + "\r")) co_return;
    co_await sleep_ticks(1);
  }
  throw std::runtime_error("Redis never had that many blocked clients");
}

}  // namespace

TEST_CASE("a transaction gives each reply, and one that Redis will not queue runs nothing") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    auto reply = co_await client.transaction(command("INCRBY", "gold", 5), command("LPUSH", "gold", "x"),
                                             command("BLPOP", "none", 0));
    CHECK(reply.value().elements.at(0).integer == 5);
    CHECK(reply.value().elements.at(1).type == redis::reply::kind::error);
    CHECK(reply.value().elements.at(2).type == redis::reply::kind::nil);

    reply = co_await client.transaction(command("INCR", "gold"), command("NONSENSE"));
    CHECK(reply.error_text().starts_with("ERR unknown command"));
    reply = co_await client.transaction(command("INCR", "gold"), command("exec"));
    CHECK(reply.error() == redis::errc::changes_connection);
    for (const char* stateful : {"multi", "WATCH", "Select", "AUTH", "RESET", "QUIT"}) {
      reply = co_await client.command(stateful, 1);
      CHECK(reply.error() == redis::errc::changes_connection);
    }
    reply = co_await client.command("GET", "gold");
    CHECK(reply.value().text == "5");
  });
}

TEST_CASE("a transaction that times out is whole or absent, and later writes are not lost") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    co_await client.command("PING");
    const std::string large = pattern(8 << 20);
    if (server.process) server.process->signal(SIGSTOP);
    for (const char* name : {"sent", "waiting"}) {
      const auto late = co_await within(
          20ms, client.transaction(command("INCR", name), command("SET", "large", large), command("INCR", name)));
      CHECK(late.error() == errc::timed_out);
    }
    if (server.process) server.process->signal(SIGCONT);
    const auto later = co_await client.command("INCR", "later");
    CHECK(later.value().integer == 1);
    const auto counts = co_await client.command("MGET", "sent", "waiting");
    CHECK(texts(counts) == lines{"2", ""});
  });
}

TEST_CASE("each error has its own text, and a reply of any depth harms no other") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    const char* const nest = "local value = 7 for depth = 1, ARGV[1] do value = {value} end return value";
    auto replies = co_await all(client.command("NONSENSE"), client.command("GET"), client.command("EVAL", nest, 0, 9),
                                client.command("EVAL", nest, 0, 200), client.command("ECHO", "last"));
    CHECK(contains(std::get<0>(replies).error_text(), "unknown command"));
    CHECK_THROWS_WITH(std::get<1>(replies).value(), doctest::Contains("wrong number of arguments"));
    const redis::reply* inner = &std::get<2>(replies).value();
    for (int depth = 0; depth < 9; ++depth) inner = &inner->elements.at(0);
    CHECK(inner->integer == 7);
    CHECK(contains(std::get<3>(replies).error_text(), "nested more than 128 deep"));
    CHECK(std::get<4>(replies).value().text == "last");
  });
}

TEST_CASE("a command that blocks holds up no other, outlasts the silence limit, and takes nothing once cancelled") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    server.where.silence_limit = 200ms;
    redis::client client(server.where);
    const auto push_later = [&]() -> task<> {
      co_await until_blocked(client, 1);
      co_await sleep_for(500ms);
      co_await client.command("RPUSH", "jobs", "first");
    };
    const auto both = co_await all(client.command("blpop", "jobs", 0), push_later());
    CHECK(texts(std::get<0>(both)) == lines{"jobs", "first"});

    co_await race(client.command("BLPOP", "jobs", 0), until_blocked(client, 1));
    co_await client.command("RPUSH", "jobs", "second");
    const auto left = co_await client.command("LRANGE", "jobs", 0, -1);
    CHECK(texts(left) == lines{"second"});
  });
}

TEST_CASE("what a cancelled command had already popped is put back as it was") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    const std::vector<std::vector<std::string_view>> pops{{"BLPOP", "list", "0"},
                                                          {"BRPOP", "list", "0"},
                                                          {"BLMPOP", "0", "1", "list", "right", "COUNT", "2"},
                                                          {"BLMPOP", "0", "1", "list", "LEFT"},
                                                          {"BZPOPMAX", "set", "0"},
                                                          {"BZMPOP", "0", "1", "set", "MIN", "COUNT", "2"}};
    for (const auto& pop : pops) {
      CAPTURE(pop[0]);
      co_await client.command("DEL", "list", "set");
      task_group popper;
      popper.spawn([&]() -> task<> { co_await client.command(pop); });
      co_await until_blocked(client, 1);
      // These are queued before the cancel, so they reach the server ahead of the unblocking.
      task_group filler;
      filler.spawn([&]() -> task<> {
        co_await client.transaction(command("RPUSH", "list", "a", "b", "c"), command("ZADD", "set", 1, "a", 2.5, "b"));
      });
      filler.spawn([&]() -> task<> { co_await popper.cancel(); });
      co_await filler.join();

      lines found;
      const lines expected{"a", "b", "c", "a", "1", "b", "2.5"};
      for (int attempt = 0; attempt < 5000 && found != expected; ++attempt) {
        const auto kept =
            co_await all(client.command("LRANGE", "list", 0, -1), client.command("ZRANGE", "set", 0, -1, "WITHSCORES"));
        found = texts(std::get<0>(kept));
        std::ranges::copy(texts(std::get<1>(kept)), std::back_inserter(found));
      }
      CHECK(found == expected);
    }
  });
}

TEST_CASE("workers whose pops keep timing out get each item exactly once") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    std::mt19937_64 dice(1);
    std::vector<int> taken;
    task_group workers;
    while (workers.size() < 4) {
      workers.spawn([&]() -> task<> {
        for (;;) {
          const auto item =
              co_await within(ticks{static_cast<std::int64_t>(dice() % 4)}, client.command("BLPOP", "jobs", 0));
          if (item) taken.push_back(std::stoi(item->elements.at(1).text));
        }
      });
    }
    for (int item = 0; item < 300; ++item) {
      co_await client.command("RPUSH", "jobs", item);
      co_await sleep_ticks(static_cast<std::int64_t>(dice() % 3));
    }
    co_await until([&] { return taken.size() >= 300; });
    std::ranges::sort(taken);
    CHECK(taken.size() == 300);
    CHECK(std::ranges::adjacent_find(taken) == taken.end());
  });
}

TEST_CASE("a blocked command is released also where CLIENT is forbidden, and ends when its client is destroyed") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    auto client = std::make_unique<redis::client>(server.where);
    co_await client->command("ACL", "SETUSER", "default", "-client");
    co_await race(client->command("BLPOP", "jobs", 0), until_blocked(*client, 1));
    co_await until_blocked(*client, 0);

    timer later;
    later.start(50ms, [&] { client.reset(); });
    const auto orphaned = co_await client->command("BLPOP", "jobs", 0);
    CHECK(orphaned.error() == errc::closed);
  });
}

TEST_CASE("a shutdown waits until what its workers had popped is back, wherever their client lives") {
  for (const bool is_core_local : {false, true}) {
    CAPTURE(is_core_local);
    std::unique_ptr<redis_server> server;
    std::int64_t done = 0;
    run([&]() -> task<> {
      server = std::make_unique<redis_server>();
      co_await server->start();
      redis::client local(server->where);
      redis::client& client = is_core_local ? core_local<redis::client>(server->where) : local;
      co_await client.command("EVAL", "for job = 1, 1000 do redis.call('RPUSH', 'jobs', job) end", 0);
      task_group workers;
      event enough;
      while (workers.size() < 8) {
        workers.spawn([&]() -> task<> {
          while (auto job = co_await client.command("BLPOP", "jobs", 0)) {
            if (++done == 100) enough.set();
          }
        });
      }
      co_await enough.wait();
      co_await yield();
    }());
    run([&]() -> task<> {
      redis::client client(server->where);
      const auto left = co_await client.command("LLEN", "jobs");
      CHECK(left.value().integer + done == 1000);
    }());
  }
}

TEST_CASE("an item that Redis will not take back at first is offered again") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    task_group popper;
    popper.spawn([&]() -> task<> { co_await client.command("BLPOP", "jobs", 0); });
    co_await until_blocked(client, 1);
    task_group filler;
    filler.spawn([&]() -> task<> { co_await client.command("RPUSH", "jobs", "only"); });
    filler.spawn([&]() -> task<> { co_await client.command("SET", "jobs", "in the way"); });
    filler.spawn([&]() -> task<> { co_await popper.cancel(); });
    co_await filler.join();
    co_await sleep_for(100ms);
    co_await client.command("DEL", "jobs");
    const auto again = co_await client.command("BLPOP", "jobs", 10);
    CHECK(texts(again) == lines{"jobs", "only"});
  });
}

TEST_CASE("a user who may not begin a transaction gets none of it run") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client admin(server.where);
    co_await admin.command("ACL", "SETUSER", "game", "on", ">secret", "~*", "+@all", "-multi");
    redis::client game({.port = server.where.port, .username = "game", .password = "secret"});
    auto outcome = co_await game.transaction(command("INCR", "gold"));
    CHECK(outcome.error() == redis::errc::command_failed);
    CHECK(outcome.error_text().starts_with("NOPERM"));

    co_await admin.command("ACL", "SETUSER", "game", "+multi");
    outcome = co_await game.transaction(command("INCR", "gold"));
    CHECK(outcome.value().elements.at(0).integer == 1);

    co_await admin.command("ACL", "SETUSER", "game", "-multi");
    outcome = co_await game.transaction(command("INCR", "gold"));
    CHECK(outcome.error() == redis::errc::not_atomic);
    outcome = co_await game.transaction(command("INCR", "gold"));
    CHECK(outcome.error() == redis::errc::command_failed);
  });
}
