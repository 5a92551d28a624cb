#pragma once

#include <cotick/websocket/websocket.hpp>

namespace cotick::websocket {

struct response_head {
  unsigned status;
  header_list headers;
};

/// Each reads up to the blank line, and leaves what follows it unread.
task<result<request>> read_request(tcp_stream& stream, std::size_t limit);
task<result<response_head>> read_response(tcp_stream& stream, std::size_t limit);

bool same_letters(std::string_view one, std::string_view other);
std::optional<std::string_view> find_header(const header_list& headers, std::string_view name);

/// Whether any header called `name` has `token` in its comma-separated list.
bool lists_token(const header_list& headers, std::string_view name, std::string_view token);

/// Nothing if a part has a line break in it, or a header has no proper name.
std::optional<std::string> format_head(std::string_view first_line, const header_list& headers);
std::string status_line(unsigned status);

}  // namespace cotick::websocket
