#pragma once

#include <cotick/net/stream.hpp>

namespace cotick::detail {

/// Reads the header of HAProxy's PROXY protocol, in version 1 or 2, and nothing after it. Gives the client's address,
/// or that of the stream's own peer if the header names none, as in a health check.
///
/// Gives `errc::malformed_message` as soon as the input shows that it is no such header.
task<result<address>> read_proxy_header(tcp_stream& stream);

}  // namespace cotick::detail
