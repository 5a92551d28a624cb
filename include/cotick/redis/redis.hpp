#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <cotick/base/result.hpp>
#include <cotick/task/task.hpp>
#include <cotick/tls/tls.hpp>

namespace cotick::redis {

enum class errc : std::uint8_t {
  command_failed = 1,  ///< The server answered with an error, which is the result's `error_text`.
  connection_lost,     ///< The command was sent and may have run. It is never sent again.
  login_refused,       ///< The server would not serve this connection, and `error_text` says why.
  bad_reply,           ///< The server does not speak the protocol.
  not_one_reply,       ///< The command, such as SUBSCRIBE, would break the pairing of commands and replies.
  changes_connection,  ///< The command, such as MULTI or SELECT, would affect other tasks' commands.
  not_atomic,          ///< The right to MULTI has just been revoked, so the commands of a transaction ran one by one.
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
  /// For the name lookup, and then for connecting and logging in at each address.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds{5};
  /// A server that is silent for this long is pinged, and given up on after as long again.
  std::chrono::milliseconds silence_limit = std::chrono::seconds{15};
  /// The pause between attempts to connect doubles up to this.
  std::chrono::milliseconds longest_backoff = std::chrono::seconds{1};
  /// With a client's context it speaks TLS, and the server's certificate must be for `host`.
  std::optional<cotick::tls::context> tls = std::nullopt;
};

}  // namespace cotick::redis

namespace cotick::detail {

template <>
inline constexpr bool explains_errors<redis::reply> = true;

/// The bytes of one argument of a command. A number is written in decimal.
class redis_argument {
 public:
  explicit redis_argument(std::string_view bytes) noexcept : bytes_(bytes) {}
  template <class Number>
    requires(std::is_arithmetic_v<Number> && !std::same_as<Number, char>)
  explicit redis_argument(Number number) noexcept {
    char* const end = digits_.data() + digits_.size();
    std::to_chars_result written{nullptr, std::errc::value_too_large};
    // Where Redis wants an integer it takes no exponent, and 100000.0 would be shortest as 1e+05.
    if constexpr (std::is_floating_point_v<Number>)
      written = std::to_chars(digits_.data(), end, number, std::chars_format::fixed);
    if (written.ec != std::errc{}) written = std::to_chars(digits_.data(), end, number);
    bytes_ = {digits_.data(), written.ptr};
  }
  redis_argument(const redis_argument&) = delete;

  std::string_view bytes() const noexcept { return bytes_; }

 private:
  std::array<char, 32> digits_;
  std::string_view bytes_;
};

}  // namespace cotick::detail

namespace cotick::redis {

/// A command for `client::transaction`. It takes what `client::command` does, and keeps a copy.
class command {
 public:
  template <class... Arguments>
  explicit command(std::string_view name, const Arguments&... arguments)
      : words_{std::string(name), std::string(detail::redis_argument(arguments).bytes())...} {}
  explicit command(std::span<const std::string_view> arguments) : words_(arguments.begin(), arguments.end()) {}

  const std::vector<std::string>& words() const noexcept { return words_; }

 private:
  std::vector<std::string> words_;
};

/// One connection for commands, shared by any number of tasks of a loop, and kept up in the background.
///
/// Commands that are awaited at the same time are pipelined, in order. While the server is away a command waits for
/// the next attempt to connect, and fails with its error if that does. A cancelled command may still run; its reply is
/// dropped.
///
/// A command that blocks, such as BLPOP, gets a connection of its own. If it is cancelled it has taken nothing.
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

  /// Runs all the commands with no other between them, or none, even if it is cancelled. The reply has an element for
  /// each. Redis does not roll back: one that fails as it runs gives an element of the kind `error`, and the rest run.
  template <std::same_as<redis::command>... Commands>
  task<result<reply>> transaction(Commands... commands) {
    return transaction(std::array<redis::command, sizeof...(Commands)>{std::move(commands)...});
  }
  task<result<reply>> transaction(std::span<const redis::command> commands);

  /// The reply's integer is the number of subscribers that got it.
  task<result<reply>> publish(std::string_view channel, std::string_view payload) {
    return command("PUBLISH", channel, payload);
  }

  bool connected() const noexcept;

  /// The `error_text` of the latest command that had one, whichever task's it was.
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
  /// The server's text for the latest refusal.
  const std::string& last_error() const noexcept;

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace cotick::redis

template <>
struct std::is_error_code_enum<cotick::redis::errc> : std::true_type {};
