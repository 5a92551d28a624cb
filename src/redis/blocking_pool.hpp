#pragma once

#include <memory>
#include <vector>

#include "redis/pipeline.hpp"

namespace cotick::redis {

/// Runs each blocking command on a connection of its own, so that it holds up no other.
///
/// A task of the pool's does the talking, and outlives a caller that is cancelled. The server is then told to unblock
/// that connection, and an item that it had popped all the same is put back.
class blocking_pool : detail::immovable {
 public:
  blocking_pool(options server, pipeline& shared) : options_(std::move(server)), shared_(shared) {}
  ~blocking_pool();

  task<result<reply>> execute(command order);

 private:
  struct call;
  class caller;

  struct connection {
    explicit connection(const options& server) : line(server) {}

    pipeline line;
    std::optional<std::int64_t> client_id;
    std::uint64_t identified_on = 0;  // The `connections_made` to which the id belongs.
  };

  task<> serve(std::shared_ptr<call> job);
  task<result<reply>> converse(call& job, connection& own);
  task<> keep_unblocking(call& job, connection& own);
  void give_back(call& job);

  options options_;
  pipeline& shared_;
  std::vector<std::unique_ptr<connection>> idle_;
  detail::list<call> calls_;
  background_group servers_;
};

}  // namespace cotick::redis
