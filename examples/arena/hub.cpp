#include "arena/hub.hpp"

#include <algorithm>

#include "arena/world.hpp"
#include "common/endpoint.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace arena {
namespace {

constexpr auto presence_lifetime = 3s;

/// The statistics of all cores, added up.
struct totals {
  std::size_t players = 0;
  std::size_t tasks = 0;
  std::uint64_t wakes = 0;
  std::uint64_t messages = 0;
  std::chrono::duration<double> busy{};
  std::chrono::duration<double> uptime{};
  histogram lateness;
};

task<totals> gather() {
  totals sum;
  for (std::size_t index = 0; index < core_count(); ++index) {
    const loop_statistics core = co_await call_on(index, statistics);
    sum.players += co_await call_on(index, [] { return core_local<world>().player_count(); });
    sum.tasks += core.tasks;
    sum.wakes += core.wakes;
    sum.messages += core.messages_received + core.messages_sent;
    sum.busy += core.busy;
    sum.uptime = core.uptime;
    std::ranges::transform(sum.lateness.buckets, core.tick_lateness.buckets, sum.lateness.buckets.begin(), std::plus{});
  }
  co_return sum;
}

}  // namespace

hub::hub(bool prints_status) { tasks_.spawn(report(prints_status)); }

// Chat and scores may be dropped when a core is overloaded or stopping, so the results of these posts are not needed.

void hub::submit_chat(std::string message) {
  const auto deliver = [](std::string line) {
    announce(line);
    static_cast<void>(core_local<hub>().outgoing_chat.try_send(std::move(line)));
  };
  static_cast<void>(post(0, deliver, std::move(message)));
}

void hub::submit_score(std::string name, int score) {
  const auto record = [](const std::string& who, int points) { core_local<hub>().record_score(who, points); };
  static_cast<void>(post(0, record, std::move(name), score));
}

void hub::announce(const std::string& message) {
  for (std::size_t core = 0; core < core_count(); ++core) {
    static_cast<void>(post(core, [](const std::string& line) { core_local<world>().tell_everyone(line); }, message));
  }
}

void hub::record_score(const std::string& name, int score) {
  const auto entry = std::ranges::find(leaders_, name, &leaderboard::value_type::second);
  if (entry == leaders_.end()) {
    leaders_.emplace_back(score, name);
  } else {
    entry->first = std::max(entry->first, score);
  }
  std::ranges::sort(leaders_, std::greater{});
  leaders_.resize(std::min(leaders_.size(), places));
}

void hub::note_server(const std::string& id, int players) {
  other_servers_[id] = {.players = players, .expires = now() + presence_lifetime / tick_length()};
}

task<> hub::report(bool prints_status) {
  ticker seconds(1s);
  totals before;
  for (;;) {
    co_await seconds.next();
    if (stopping()) co_return;
    const totals after = co_await gather();
    const double elapsed = (after.uptime - before.uptime).count();
    const double wakes = static_cast<double>(after.wakes - before.wakes) / elapsed;
    const double messages = static_cast<double>(after.messages - before.messages) / elapsed;
    const double cpu_percent = 100 * (after.busy - before.busy).count() / elapsed;
    const std::int64_t lateness_us = after.lateness.since(before.lateness).quantile(0.99).count();
    before = after;

    local_players_ = static_cast<int>(after.players);
    std::erase_if(other_servers_, [](const auto& server) { return server.second.expires < now(); });
    int online = local_players_;
    for (const auto& [id, server] : other_servers_) online += server.players;

    announce(fmt::format("stats\t{}\t{}\t{}\t{:.0f}\t{}\t{:.1f}", online, other_servers_.size() + 1, after.tasks, wakes,
                         lateness_us, cpu_percent));
    for (std::size_t place = 0; place < leaders_.size(); ++place) {
      announce(fmt::format("rank\t{}\t{}\t{}", place + 1, leaders_[place].first, leaders_[place].second));
    }
    if (!prints_status) continue;
    say("players {:>5}  coroutines {:>7}  wakes/s {:>7.0f}  messages/s {:>6.0f}  tick lateness p99 <= {:>5} us  CPU "
        "{:>4.1f}%",
        after.players, after.tasks, wakes, messages, lateness_us, cpu_percent);
  }
}

}  // namespace arena
