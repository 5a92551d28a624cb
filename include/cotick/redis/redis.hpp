#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <cotick/base/result.hpp>
#include <cotick/task/task.hpp>

namespace cotick::redis {

enum class errc : std::uint8_t {
  command_failed = 1,  ///< The server answered with an error; `last_error` has its text.
  connection_lost,     ///< The command was sent and may have run. It is never sent again.
  login_refused,       ///< AUTH or SELECT failed; `last_error` has the server's text.
  bad_reply,           ///< The server does not speak the protocol.
  not_one_reply,       ///< The command, such as SUBSCRIBE, would break the pairing of commands and replies.
};

std::error_code make_error_code(errc code) noexcept;

struct reply {
  /// `error` appears only inside an array.
  enum class kind : std::uint8_t { nil, integer, string, status, error, array };

  kind type = kind::nil;
  std::int64_t integer = 0;
  std::string text;
  std::vector<reply> elements;
};

struct options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 6379;
  std::string username = {};
  std::string password = {};
  unsigned database = 0;
  /// For connecting and logging in.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds{5};
  /// A server that is silent for this long is pinged, and given up on after as long again. Raise it for commands
  /// that block.
  std::chrono::milliseconds silence_limit = std::chrono::seconds{15};
  /// The pause between attempts to connect doubles up to this.
  std::chrono::milliseconds longest_backoff = std::chrono::seconds{1};
};

}  // namespace cotick::redis

namespace cotick::detail {

/// The bytes of one argument of a command. A number is written in decimal.
class redis_argument {
 public:
  explicit redis_argument(std::string_view bytes) noexcept : bytes_(bytes) {}
  template <class Number>
    requires(std::is_arithmetic_v<Number> && !std::same_as<Number, char>)
  explicit redis_argument(Number number) noexcept {
    bytes_ = {digits_.data(), std::to_chars(digits_.data(), digits_.data() + digits_.size(), number).ptr};
  }
  redis_argument(const redis_argument&) = delete;

  std::string_view bytes() const noexcept { return bytes_; }

 private:
  std::array<char, 32> digits_;
  std::string_view bytes_;
};

}  // namespace cotick::detail

namespace cotick::redis {

/// One connection for commands, shared by any number of tasks of a loop, and kept up in the background.
///
/// Commands that are awaited at the same time are pipelined, in order. While the server is away a command waits for
/// the next attempt to connect, and fails with its error if that does. A cancelled command may still run; its reply is
/// dropped.
class client {
 public:
  using bound_to_loop = void;

  explicit client(options server = {});
  client(const client&) = delete;
  client& operator=(const client&) = delete;
  ~client();

  /// Each argument is bytes or a number, and reaches the server as one argument whatever it holds.
  template <class... Arguments>
  task<result<reply>> command(std::string_view name, const Arguments&... arguments) {
    return command(
        std::array<std::string_view, 1 + sizeof...(Arguments)>{name, detail::redis_argument(arguments).bytes()...});
  }
  task<result<reply>> command(std::span<const std::string_view> arguments);

  /// The reply's integer is the number of subscribers that got it.
  task<result<reply>> publish(std::string_view channel, std::string_view payload) {
    return command("PUBLISH", channel, payload);
  }

  bool connected() const noexcept;

  /// The server's text for the latest `command_failed` or `login_refused`. Read it before the next `co_await`.
  const std::string& last_error() const noexcept;

 private:
  class state;
  std::unique_ptr<state> state_;
};

struct message {
  std::string channel;
  std::string payload;
};

/// A connection that listens to channels, and subscribes to them again whenever it has reconnected.
///
/// Redis keeps nothing for a subscriber that is away. When `connections_made` grows, messages may have been missed.
class subscriber {
 public:
  using bound_to_loop = void;

  explicit subscriber(options server = {});
  subscriber(const subscriber&) = delete;
  subscriber& operator=(const subscriber&) = delete;
  ~subscriber();

  /// Waits until the server confirms. If it cannot be reached the error says why, and the subscription is still made
  /// once it can.
  task<result<>> subscribe(std::string channel);
  void unsubscribe(const std::string& channel);

  /// Waits for a message, through any reconnecting. With 1,024 waiting here, the rest wait in the server.
  task<result<message>> receive();

  bool connected() const noexcept;
  std::uint64_t connections_made() const noexcept;
  const std::string& last_error() const noexcept;

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace cotick::redis

template <>
struct std::is_error_code_enum<cotick::redis::errc> : std::true_type {};
