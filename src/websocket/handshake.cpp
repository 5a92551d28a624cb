#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include <cotick/base/error_category.hpp>
#include <cotick/time/within.hpp>

#include "http/head.hpp"
#include "websocket/frames.hpp"

namespace cotick::websocket {
namespace {

using http::find_header;
using http::same_letters;

constexpr std::size_t key_bytes = 16;
constexpr std::size_t key_length = 24;
constexpr const char* version = "13";

std::string describe_error(int code) {
  switch (static_cast<errc>(code)) {
    case errc::plain_http: return "a plain HTTP request, not a WebSocket";
    case errc::bad_handshake: return "not a valid WebSocket handshake";
    case errc::headers_too_large: return "the HTTP headers are too large";
    case errc::foreign_origin: return "the page's origin is not allowed";
    case errc::refused: return "the server refused the WebSocket";
    case errc::declined: return "the request for a WebSocket was declined";
  }
  return "unknown error";
}

std::string base64(std::span<const std::uint8_t> bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes.data(), static_cast<int>(bytes.size()));
  return text;
}

std::string answer_to(std::string_view key) {
  const std::string salted = fmt::format("{}258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
  std::array<std::uint8_t, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(), digest.data());
  return base64(digest);
}

bool is_upgrade(const header_list& headers) {
  const auto lists = [&](std::string_view name, std::string_view wanted) {
    return std::ranges::any_of(http::tokens_of(headers, name), [&](auto token) { return same_letters(token, wanted); });
  };
  return lists("Upgrade", "websocket") && lists("Connection", "upgrade");
}

/// Unlike the other tokens, the names of subprotocols are matched exactly.
bool offers(const header_list& headers, std::string_view subprotocol) {
  return std::ranges::count(http::tokens_of(headers, "Sec-WebSocket-Protocol"), subprotocol) != 0;
}

/// A browser leaves the usual port out of an origin, while a proxy may well put it in the Host header.
std::string_view shortest_form(std::string_view origin) {
  if (origin.ends_with('/')) origin.remove_suffix(1);
  const std::string_view usual_port = same_letters(origin.substr(0, 6), "https:") ? ":443" : ":80";
  if (origin.ends_with(usual_port)) origin.remove_suffix(usual_port.size());
  return origin;
}

bool origin_is_allowed(const request& asked, const server_options& options) {
  const std::optional<std::string_view> origin = asked.header("Origin");
  if (!origin) return true;
  const auto matches = [&](std::string_view allowed) {
    return allowed == "*" || same_letters(shortest_form(allowed), shortest_form(*origin));
  };
  const std::string host(asked.header("Host").value_or(""));
  return matches("http://" + host) || matches("https://" + host) ||
         std::ranges::any_of(options.allowed_origins, matches);
}

std::error_code turn_away(tcp_stream& stream, unsigned status, errc why) {
  constexpr unsigned upgrade_required = 426;
  response answer{.status = status, .body = make_error_code(why).message() + "\n"};
  if (status == upgrade_required) answer.headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Version", version}};
  http::send_response(stream, answer);
  return why;
}

std::string_view key_of(const request& asked) { return asked.header("Sec-WebSocket-Key").value_or(""); }

/// Answers a request for a WebSocket if it must be refused, and returns why.
std::error_code check_upgrade(tcp_stream& stream, const request& asked, const server_options& options) {
  if (asked.method != "GET" || !asked.header("Host") || key_of(asked).size() != key_length) {
    return turn_away(stream, 400, errc::bad_handshake);
  }
  if (asked.header("Sec-WebSocket-Version") != version) return turn_away(stream, 426, errc::bad_handshake);
  if (!origin_is_allowed(asked, options)) return turn_away(stream, 403, errc::foreign_origin);
  return {};
}

/// Returns the subprotocol that was chosen.
std::string grant_upgrade(tcp_stream& stream, const request& asked, const server_options& options) {
  header_list headers{
      {"Upgrade", "websocket"}, {"Connection", "Upgrade"}, {"Sec-WebSocket-Accept", answer_to(key_of(asked))}};
  const auto chosen =
      std::ranges::find_if(options.subprotocols, [&](const std::string& name) { return offers(asked.headers, name); });
  std::string subprotocol = chosen != options.subprotocols.end() ? *chosen : "";
  if (!subprotocol.empty()) headers.emplace_back("Sec-WebSocket-Protocol", subprotocol);
  stream.send(http::format_head(http::status_line(101), headers).value_or(""));
  return subprotocol;
}

std::error_code as_handshake_error(std::error_code of_http) {
  if (of_http == cotick::errc::message_too_long) return errc::headers_too_large;
  return of_http == cotick::errc::malformed_message ? errc::bad_handshake : of_http;
}

std::optional<std::string> upgrade_request(const std::string& host, const std::string& target, const std::string& key,
                                           header_list headers) {
  if (!target.starts_with('/') || target.find_first_of(" \t") != std::string::npos) return std::nullopt;
  headers.insert(headers.begin(), {{"Host", host},
                                   {"Upgrade", "websocket"},
                                   {"Connection", "Upgrade"},
                                   {"Sec-WebSocket-Key", key},
                                   {"Sec-WebSocket-Version", version}});
  return http::format_head(fmt::format("GET {} HTTP/1.1", target), headers);
}

}  // namespace

std::error_code make_error_code(errc code) noexcept {
  static const cotick::detail::error_category instance("cotick.websocket", describe_error);
  return {static_cast<int>(code), instance};
}

task<result<accepted>> accept(tcp_stream stream, const server_options& options) {
  auto asked = co_await within(options.handshake_timeout, http::read_request(stream, options.header_limit));
  const std::error_code unreadable = as_handshake_error(asked.error());
  if (unreadable == errc::headers_too_large) co_return turn_away(stream, 431, errc::headers_too_large);
  if (unreadable == errc::bad_handshake) co_return turn_away(stream, 400, errc::bad_handshake);
  if (unreadable) co_return unreadable;

  if (!is_upgrade(asked->headers)) {
    if (!options.on_http) co_return turn_away(stream, 426, errc::plain_http);
    const response answer = co_await options.on_http(*asked);
    http::send_response(stream, answer, asked->method != "HEAD");
    co_return errc::plain_http;
  }

  if (const std::error_code flaw = check_upgrade(stream, *asked, options)) co_return flaw;
  std::optional<response> refusal;
  if (options.on_upgrade) refusal = co_await options.on_upgrade(*asked);
  if (refusal) {
    http::send_response(stream, *refusal);
    co_return errc::declined;
  }
  std::string subprotocol = grant_upgrade(stream, *asked, options);
  co_return accepted{.peer = connection(std::move(stream), make_framing(role::server)),
                     .upgrade = std::move(*asked),
                     .subprotocol = std::move(subprotocol)};
}

task<result<accepted>> accept(tcp_stream stream) {
  static const server_options defaults;
  return accept(std::move(stream), defaults);
}

task<result<connection>> connect(tcp_stream stream, std::string host, std::string target,
                                 const client_options& options) {
  std::array<std::uint8_t, key_bytes> nonce{};
  fill_randomly(nonce);
  const std::string key = base64(nonce);
  const std::optional<std::string> head = upgrade_request(host, target, key, options.headers);
  if (!head) co_return std::make_error_code(std::errc::invalid_argument);
  stream.send(*head);

  const auto answer = co_await within(options.handshake_timeout, http::read_response(stream, options.header_limit));
  if (!answer) co_return as_handshake_error(answer.error());
  if (answer->status != 101) co_return errc::refused;
  const auto subprotocol = find_header(answer->headers, "Sec-WebSocket-Protocol");
  const bool as_asked = !find_header(answer->headers, "Sec-WebSocket-Extensions") &&
                        (!subprotocol || offers(options.headers, *subprotocol));
  if (!as_asked || !is_upgrade(answer->headers) ||
      find_header(answer->headers, "Sec-WebSocket-Accept") != answer_to(key)) {
    co_return errc::bad_handshake;
  }
  co_return connection(std::move(stream), make_framing(role::client));
}

task<result<connection>> connect(tcp_stream stream, std::string host, std::string target) {
  static const client_options defaults;
  return connect(std::move(stream), std::move(host), std::move(target), defaults);
}

}  // namespace cotick::websocket
