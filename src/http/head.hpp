#pragma once

#include <cotick/http/http.hpp>
#include <cotick/net/stream.hpp>

namespace cotick::http {

struct response_head {
  unsigned status;
  header_list headers;
};

/// Each reads up to the blank line, and leaves what follows it unread. They give `errc::malformed_message` for what is
/// not HTTP, and `errc::message_too_long` past `limit` bytes or 200 headers.
task<result<request>> read_request(tcp_stream& stream, std::size_t limit);
task<result<response_head>> read_response(tcp_stream& stream, std::size_t limit);

/// Throws `std::invalid_argument` if the answer could not be read back as it is.
void send_response(tcp_stream& stream, const response& answer, bool with_body = true);

bool same_letters(std::string_view one, std::string_view other);
std::optional<std::string_view> find_header(const header_list& headers, std::string_view name);

/// The items in the comma-separated lists of all the headers called `name`.
std::vector<std::string_view> tokens_of(const header_list& headers, std::string_view name);

/// Nothing if a part has a line break in it, or a header has no proper name.
std::optional<std::string> format_head(std::string_view first_line, const header_list& headers);
std::string status_line(unsigned status);

}  // namespace cotick::http
