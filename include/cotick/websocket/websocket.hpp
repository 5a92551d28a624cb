#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cotick/http/http.hpp>
#include <cotick/net/connection.hpp>

namespace cotick::websocket {

enum class errc : std::uint8_t {
  plain_http = 1,     ///< The request asked for no WebSocket, and has been answered.
  bad_handshake,      ///< It was not HTTP, or broke the rules of the upgrade.
  headers_too_large,  ///< It passed `header_limit`, or had over 200 headers.
  foreign_origin,     ///< It came from a page whose origin is not allowed.
  refused,            ///< The server answered, but did not upgrade.
  declined,           ///< `on_upgrade` gave a response, which has been sent.
};

std::error_code make_error_code(errc code) noexcept;

using http::header_list;
using http::request;
using http::response;

struct server_options {
  /// Origins such as `https://game.example`, besides the server's own, whose pages may connect. `*` allows all.
  /// A client that sends no Origin is no browser, and is accepted.
  std::vector<std::string> allowed_origins = {};
  /// The first of these that the client offers is chosen.
  std::vector<std::string> subprotocols = {};
  /// Answers a request that asks for no WebSocket. Without it the answer is 426. Bodies of requests are not read.
  std::function<task<response>(const request&)> on_http = {};
  std::chrono::milliseconds handshake_timeout = std::chrono::seconds{10};
  std::size_t header_limit = std::size_t{16} << 10;
  /// Sees each valid request for a WebSocket before it is granted. A response refuses it; nothing lets it through.
  std::function<task<std::optional<response>>(const request&)> on_upgrade = {};
};

struct client_options {
  header_list headers = {};
  std::chrono::milliseconds handshake_timeout = std::chrono::seconds{10};
  std::size_t header_limit = std::size_t{16} << 10;
};

struct accepted {
  connection peer;
  request upgrade;
  std::string subprotocol;
};

/// Answers the HTTP request on `stream`, which may have TLS beneath it. The options must outlive the wait.
task<result<accepted>> accept(tcp_stream stream, const server_options& options);
task<result<accepted>> accept(tcp_stream stream);
void accept(tcp_stream stream, const server_options&& options) = delete;  // g++ 12 would destroy it twice.

/// Asks the server on `stream` for a WebSocket. `host` is for the Host header; `target` is the path and query.
task<result<connection>> connect(tcp_stream stream, std::string host, std::string target,
                                 const client_options& options);
task<result<connection>> connect(tcp_stream stream, std::string host, std::string target = "/");
void connect(tcp_stream stream, std::string host, std::string target, const client_options&& options) = delete;

/// The status codes of RFC 6455 and its registry. Applications may use 3000 to 4999 as well.
namespace status {
inline constexpr std::uint16_t normal = 1000;
inline constexpr std::uint16_t going_away = 1001;
inline constexpr std::uint16_t protocol_error = 1002;
inline constexpr std::uint16_t unsupported_data = 1003;
inline constexpr std::uint16_t none_given = 1005;  ///< Never sent: the peer closed without a code.
inline constexpr std::uint16_t invalid_data = 1007;
inline constexpr std::uint16_t policy_violation = 1008;
inline constexpr std::uint16_t too_big = 1009;
inline constexpr std::uint16_t internal_error = 1011;
inline constexpr std::uint16_t service_restart = 1012;
inline constexpr std::uint16_t try_again_later = 1013;
inline constexpr std::uint16_t bad_gateway = 1014;
}  // namespace status

struct closure {
  std::uint16_t code = status::normal;
  std::string reason = {};
};

/// Closes with a code, and a reason of up to 123 bytes of UTF-8. Any other connection is just closed.
/// Gives `std::errc::invalid_argument`, and leaves it open, if the RFC forbids the code or the reason.
result<> close(connection& peer, std::uint16_t code, std::string_view reason = {});

/// What the peer closed with, once `receive` has given `errc::end_of_stream`. Nothing if it just went away.
std::optional<closure> peer_closure(const connection& peer);

/// Sends a ping. The peer's pings are answered, and its pongs counted, while a receive is pending.
result<> ping(connection& peer);
std::uint64_t pongs_received(const connection& peer);

}  // namespace cotick::websocket

template <>
struct std::is_error_code_enum<cotick::websocket::errc> : std::true_type {};
