#pragma once

#include <optional>

#include <cotick/net/stream.hpp>
#include <cotick/redis/redis.hpp>
#include <cotick/task/task_group.hpp>

#include "redis/protocol.hpp"

namespace cotick::redis {

/// A connection to Redis that logs in, notices silence, and reconnects. `pipeline` and `subscriber` derive from it.
class link {
 public:
  /// It tries `preferred` first, if the name has that address.
  explicit link(options server, std::optional<address> preferred = {});
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  virtual ~link() = default;

  bool connected() const noexcept { return connected_; }

  /// The address of the present connection, or of the latest attempt.
  const address& server() const noexcept { return present_; }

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
  virtual bool expects_replies() const noexcept { return false; }
  /// While this holds, silence is no sign of trouble, and only TCP's keepalive notices a server that is gone.
  virtual bool is_blocked() const noexcept { return false; }

  /// The server has become a replica. The link takes the replies that are due, and then looks for the primary.
  void retire() noexcept { connected_ = false; }

  /// Only while `connected`.
  tcp_stream& stream() noexcept { return *stream_; }  // NOLINT(*-unchecked-optional-access)

  result<reply> last_failure_ = errc::connection_lost;
  bool may_refuse_multi_ = false;
  wait_queue attempt_over_{wait_queue::hand_over::never};

 private:
  task<> keep_connected();
  task<result<reply>> try_each_address();
  task<result<reply>> log_in(address server);
  task<result<reply>> ask(byte_buffer command);
  task<std::error_code> read_replies();

  options options_;
  std::optional<tcp_stream> stream_;
  std::unique_ptr<reply_parser> parser_;
  address present_;
  std::optional<address> preferred_;
  std::optional<address> tried_last_;  // The latest that failed, or turned out to be a replica.
  bool connected_ = false;
  background_group background_;
};

}  // namespace cotick::redis
