// The only file that includes Boost.Beast, which is slow to compile.

#include "http/head.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <limits>

#include <cotick/time/sleep.hpp>

namespace cotick::http {
namespace {

namespace beast = boost::beast::http;

/// Each takes far more memory than its four bytes on the wire.
constexpr int most_headers = 200;

boost::beast::string_view to_beast(std::string_view text) { return {text.data(), text.size()}; }
std::string from_beast(boost::beast::string_view text) { return {text.data(), text.size()}; }

template <bool IsRequest>
task<result<header_list>> read_head(tcp_stream& stream, std::size_t limit,
                                    beast::parser<IsRequest, beast::empty_body>& parser) {
  parser.header_limit(std::numeric_limits<std::uint32_t>::max());
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  parser.skip(true);

  byte_buffer unparsed;
  while (!parser.is_header_done()) {
    if (limit == 0) co_return errc::message_too_long;
    const auto arrived = co_await stream.read_some(limit);
    if (!arrived) co_return arrived.error();
    limit -= arrived->size();
    unparsed.append(*arrived);

    co_await cotick::detail::spare_time_to_go_on();  // Thousands of short headers take most of a millisecond.
    boost::beast::error_code error;
    unparsed.consume(parser.put(boost::asio::const_buffer(unparsed.view().data(), unparsed.size()), error));
    if (error && error != beast::error::need_more) co_return errc::malformed_message;
    if (std::distance(parser.get().begin(), parser.get().end()) > most_headers) co_return errc::message_too_long;
  }
  stream.unread(unparsed.size());

  header_list headers;
  for (const auto& field : parser.get())
    headers.emplace_back(from_beast(field.name_string()), from_beast(field.value()));
  co_return headers;
}

}  // namespace

task<result<request>> read_request(tcp_stream& stream, std::size_t limit) {
  beast::request_parser<beast::empty_body> parser;
  auto headers = co_await read_head(stream, limit, parser);
  if (!headers) co_return headers.error();
  const std::string target = from_beast(parser.get().target());
  const std::size_t mark = target.find('?');
  co_return request{.method = from_beast(parser.get().method_string()),
                    .path = target.substr(0, mark),
                    .query = mark == std::string::npos ? "" : target.substr(mark + 1),
                    .headers = std::move(*headers),
                    .client = stream.peer_address()};
}

task<result<response_head>> read_response(tcp_stream& stream, std::size_t limit) {
  beast::response_parser<beast::empty_body> parser;
  auto headers = co_await read_head(stream, limit, parser);
  if (!headers) co_return headers.error();
  co_return response_head{.status = parser.get().result_int(), .headers = std::move(*headers)};
}

bool same_letters(std::string_view one, std::string_view other) {
  return boost::beast::iequals(to_beast(one), to_beast(other));
}

std::optional<std::string_view> find_header(const header_list& headers, std::string_view name) {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& header) { return same_letters(header.first, name); });
  if (found == headers.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string_view> request::header(std::string_view name) const { return find_header(headers, name); }

std::vector<std::string_view> tokens_of(const header_list& headers, std::string_view name) {
  std::vector<std::string_view> tokens;
  for (const auto& header : headers) {
    if (!same_letters(header.first, name)) continue;
    for (const auto token : beast::token_list(to_beast(header.second))) tokens.emplace_back(token.data(), token.size());
  }
  return tokens;
}

std::optional<std::string> format_head(std::string_view first_line, const header_list& headers) {
  const auto is_one_line = [](std::string_view text) {
    return text.find_first_of(std::string_view("\r\n\0", 3)) == std::string_view::npos;
  };
  if (!is_one_line(first_line)) return std::nullopt;
  std::string head = fmt::format("{}\r\n", first_line);
  for (const auto& [name, value] : headers) {
    if (name.empty() || name.find_first_of(": \t") != std::string::npos || !is_one_line(name) || !is_one_line(value))
      return std::nullopt;
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

void send_response(tcp_stream& stream, const response& answer, bool with_body) {
  header_list headers{{"Content-Type", answer.content_type},
                      {"Content-Length", std::to_string(answer.body.size())},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Connection", "close"}};
  headers.insert(headers.end(), answer.headers.begin(), answer.headers.end());
  const std::optional<std::string> head = format_head(status_line(answer.status), headers);
  if (!head) throw std::invalid_argument("each header of a response, and its content type, must be one line");
  if (answer.status < 200 || answer.status > 599)
    throw std::invalid_argument("the status of a response must be from 200 to 599");
  stream.send(with_body ? *head + answer.body : *head);
}

std::string status_line(unsigned status) {
  return fmt::format("HTTP/1.1 {} {}", status, from_beast(beast::obsolete_reason(beast::int_to_status(status))));
}

}  // namespace cotick::http
