// Everything that goes through Redis is said again each second, so a restarted Redis needs no recovery of its own.

#include <random>

#include <cotick/redis/redis.hpp>

#include "arena/hub.hpp"
#include "arena/protocol.hpp"
#include "common/endpoint.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace arena {
namespace {

constexpr const char* news_channel = "arena:news";
constexpr const char* scores_key = "arena:scores";

task<> hear_news(hub& local, redis::subscriber& news, const std::string& own_id) {
  co_await news.subscribe(news_channel);
  while (auto heard = co_await news.receive()) {
    fields parts(heard->payload);
    const std::string sender(parts.next());
    if (sender == own_id) continue;
    if (parts.next() == "players") {
      local.note_server(sender, parts.next_number());
    } else if (heard->payload.size() > sender.size()) {
      hub::announce(heard->payload.substr(sender.size() + 1));
    }
  }
}

task<> forward_chat(hub& local, redis::client& server, const std::string& own_id) {
  while (auto line = co_await local.outgoing_chat.receive()) {
    co_await server.publish(news_channel, fmt::format("{}\t{}", own_id, *line));
  }
}

task<result<>> exchange_scores(hub& local, redis::client& server) {
  const hub::leaderboard own = local.leaders();
  for (const auto& entry : own) co_await server.command("ZADD", scores_key, "GT", entry.first, entry.second);

  const auto best = co_await server.command("ZREVRANGE", scores_key, 0, hub::places - 1, "WITHSCORES");
  if (!best) co_return best.error();
  for (std::size_t index = 0; index + 1 < best->elements.size(); index += 2) {
    local.record_score(best->elements[index].text, fields(best->elements[index + 1].text).next_number());
  }
  co_return result<>{};
}

}  // namespace

task<> share_through_redis(hub& local, std::string host, std::uint16_t port) {
  const std::string own_id = fmt::format("{:08x}", std::random_device{}());
  const redis::options where{.host = std::move(host), .port = port};
  redis::client server(where);
  redis::subscriber news(where);
  task_group helpers;
  helpers.spawn(hear_news(local, news, own_id));
  helpers.spawn(forward_chat(local, server, own_id));

  ticker seconds(1s);
  for (bool was_up = true;;) {
    co_await seconds.next();
    co_await server.publish(news_channel, fmt::format("{}\tplayers\t{}", own_id, local.local_players()));
    const result<> exchanged = co_await exchange_scores(local, server);
    if (exchanged.has_value() == std::exchange(was_up, exchanged.has_value())) continue;
    fmt::print(stderr, "arena: Redis {}\n", exchanged ? "is back" : "is away: " + exchanged.error().message());
  }
}

}  // namespace arena
