// The only file that includes Boost.Beast, which is slow to compile.

#include "websocket/http.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <limits>

namespace cotick::websocket {
namespace {

namespace http = boost::beast::http;

boost::beast::string_view to_beast(std::string_view text) { return {text.data(), text.size()}; }
std::string from_beast(boost::beast::string_view text) { return {text.data(), text.size()}; }

template <bool IsRequest>
task<result<header_list>> read_head(tcp_stream& stream, std::size_t limit,
                                    http::parser<IsRequest, http::empty_body>& parser) {
  parser.header_limit(std::numeric_limits<std::uint32_t>::max());
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  parser.skip(true);

  byte_buffer unparsed;
  while (!parser.is_header_done()) {
    if (limit == 0) co_return errc::headers_too_large;
    const auto arrived = co_await stream.read_some(limit);
    if (!arrived) co_return arrived.error();
    limit -= arrived->size();
    unparsed.append(*arrived);

    boost::beast::error_code error;
    unparsed.consume(parser.put(boost::asio::const_buffer(unparsed.view().data(), unparsed.size()), error));
    if (error && error != http::error::need_more) co_return errc::bad_handshake;
  }
  stream.unread(unparsed.size());

  header_list headers;
  for (const auto& field : parser.get())
    headers.emplace_back(from_beast(field.name_string()), from_beast(field.value()));
  co_return headers;
}

}  // namespace

task<result<request>> read_request(tcp_stream& stream, std::size_t limit) {
  http::request_parser<http::empty_body> parser;
  auto headers = co_await read_head(stream, limit, parser);
  if (!headers) co_return headers.error();
  const std::string target = from_beast(parser.get().target());
  const std::size_t mark = target.find('?');
  co_return request{.method = from_beast(parser.get().method_string()),
                    .path = target.substr(0, mark),
                    .query = mark == std::string::npos ? "" : target.substr(mark + 1),
                    .headers = std::move(*headers)};
}

task<result<response_head>> read_response(tcp_stream& stream, std::size_t limit) {
  http::response_parser<http::empty_body> parser;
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

bool lists_token(const header_list& headers, std::string_view name, std::string_view token) {
  return std::ranges::any_of(headers, [&](const auto& header) {
    return same_letters(header.first, name) && http::token_list(to_beast(header.second)).exists(to_beast(token));
  });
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

std::string status_line(unsigned status) {
  return fmt::format("HTTP/1.1 {} {}", status, from_beast(http::obsolete_reason(http::int_to_status(status))));
}

}  // namespace cotick::websocket
