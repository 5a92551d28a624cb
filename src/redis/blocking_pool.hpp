#pragma once

#include <memory>
#include <vector>

#include "redis/pipeline.hpp"

namespace cotick::redis {

/// Runs each blocking command on a connection of its own, so that it holds up no other.
///
/// A task of the pool's does the talking, and outlives a caller that is cancelled. The server is then told to unblock
/// that connection, and an item that it had popped all the same is put back. That is work that must finish: a shutdown
/// waits for it, and it keeps the pool alive.
class blocking_pool : public std::enable_shared_from_this<blocking_pool>, detail::immovable {
 public:
  blocking_pool(options server, std::shared_ptr<pipeline> shared)
      : options_(std::move(server)), shared_(std::move(shared)) {}

  task<result<reply>> execute(command order);

  /// Each command gives `errc::closed`, as if it had been cancelled.
  void close();

 private:
  struct call;
  class caller;
  class attendant;

  struct connection {
    connection(const options& server, const pipeline& leader)
        : line(server, leader.server()), made_beside(leader.connections_made) {}

    pipeline line;
    std::uint64_t made_beside;  // The `connections_made` of the shared one. A later one may be to another server.
    std::optional<std::int64_t> client_id;
    std::uint64_t identified_on = 0;  // Its own `connections_made`, to which the id belongs.
  };

  void abandon(const std::shared_ptr<call>& job);
  task<> serve(std::unique_ptr<attendant> duty);
  task<result<reply>> converse(call& job, std::unique_ptr<connection>& own);
  task<> keep_unblocking(call& job, connection& own);
  task<> put_back(call& job);
  void keep_for_later(std::unique_ptr<connection> used);

  options options_;
  std::shared_ptr<pipeline> shared_;
  std::vector<std::unique_ptr<connection>> idle_;
  detail::list<call> calls_;
  background_group servers_;
};

}  // namespace cotick::redis
