#pragma once

#include <optional>

#include <cotick/net/stream.hpp>
#include <cotick/redis/redis.hpp>
#include <cotick/task/task_group.hpp>

#include "redis/protocol.hpp"

namespace cotick::redis {

/// A connection to Redis that logs in, notices silence, and reconnects. `client` and `subscriber` derive from it.
class link {
 public:
  explicit link(options server);
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  virtual ~link() = default;

  bool connected() const noexcept { return connected_; }

  std::uint64_t connections_made = 0;
  std::string last_error;

 protected:
  virtual void on_connected() = 0;
  /// Also after an attempt that failed.
  virtual void on_disconnected() = 0;
  /// Returns false if no reply was due.
  virtual bool on_reply(reply&& arrived) = 0;
  virtual void on_ping_sent() {}
  /// Waits until `on_reply` can take another reply.
  virtual task<> room_for_replies() { co_return; }
  virtual bool has_room() const noexcept { return true; }

  /// Only while `connected`.
  tcp_stream& stream() noexcept { return *stream_; }  // NOLINT(*-unchecked-optional-access)

  std::error_code last_failure_;
  wait_queue attempt_over_{wait_queue::hand_over::never};

 private:
  task<> keep_connected();
  task<result<>> log_in(reply_parser& parser);
  task<result<>> ask(reply_parser& parser, byte_buffer command);
  task<std::error_code> read_replies(reply_parser& parser);

  options options_;
  std::optional<tcp_stream> stream_;
  bool connected_ = false;
  background_group background_;
};

}  // namespace cotick::redis
