#pragma once

#include <cotick/redis/redis.hpp>

#include "child_process.hpp"
#include "support.hpp"

/// A real redis-server on loopback, which keeps nothing on disk.
class redis_server {
 public:
  explicit redis_server(std::string secret = {}) : where{.port = free_port(), .password = std::move(secret)} {}

  task<> start() {
    lines command{"redis-server", "--bind", "127.0.0.1",     "--port",      std::to_string(where.port),
                  "--save",       "",       "--requirepass", where.password};
    command.insert(command.end(), more_settings.begin(), more_settings.end());
    process.emplace(command);
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const auto probe = co_await connect(address::loopback(where.port));
      if (probe) co_return;
      co_await sleep_for(10ms);
    }
    throw std::runtime_error("redis-server did not start");
  }

  redis::options where;
  lines more_settings;
  std::optional<child_process> process;

  static std::uint16_t free_port() { return listen(address::loopback()).value().local_address().port(); }
};
