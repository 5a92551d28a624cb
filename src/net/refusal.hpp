#pragma once

#include <fmt/format.h>

#include <optional>

#include <cotick/loop/loop.hpp>

namespace cotick::detail {

/// Logs and counts a message that cannot be sent, and returns `why`. Most callers ignore what a send returns, and this
/// kind of failure leaves the peer connected, so nothing else would show it.
inline std::error_code refuse_send(std::size_t size, const std::optional<address>& peer, std::error_code why) {
  ++loop::current().counters.sends_refused;
  log(log_level::error, fmt::format("a message of {} bytes was not sent{}: {}", size,
                                    peer ? " to " + peer->to_string() : "", why.message()));
  return why;
}

}  // namespace cotick::detail
