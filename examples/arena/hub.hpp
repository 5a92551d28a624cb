#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <cotick/cotick.hpp>

namespace arena {

/// What all the rooms have in common: chat, the leaderboard and the statistics. It is a core-local of core 0.
class hub {
 public:
  /// Best scores with their names, the highest first.
  using leaderboard = std::vector<std::pair<int, std::string>>;
  static constexpr std::size_t places = 5;

  explicit hub(bool prints_status);

  /// These two may be called on any core.
  static void submit_chat(std::string message);
  static void submit_score(std::string name, int score);

  /// Sends to every player of this process.
  static void announce(const std::string& message);

  void record_score(const std::string& name, int score);
  void note_server(const std::string& id, int players);

  const leaderboard& leaders() const { return leaders_; }
  int local_players() const { return local_players_; }

  /// Chat for the other servers. Once it is full, because nobody takes it, more is dropped.
  cotick::channel<std::string> outgoing_chat{256};

 private:
  struct presence {
    int players;
    std::int64_t expires;
  };

  cotick::task<> report(bool prints_status);

  leaderboard leaders_;
  int local_players_ = 0;
  std::map<std::string, presence> other_servers_;
  cotick::task_group tasks_;
};

/// Shares `local`'s presence, chat and scores with the other servers that use the Redis at `host` and `port`.
cotick::task<> share_through_redis(hub& local, std::string host, std::uint16_t port);

}  // namespace arena
