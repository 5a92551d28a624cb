#pragma once

#include <cstdint>
#include <system_error>

namespace cotick {

/// The failures that cotick itself reports. Those of the kernel compare equal to `std::errc` values.
enum class errc : std::uint8_t {
  timed_out = 1,       ///< The deadline came first. Also equal to `std::errc::timed_out`.
  end_of_stream,       ///< The other side finished cleanly, and everything it sent has been taken.
  truncated,           ///< The input ended in the middle of a message.
  closed,              ///< This side was closed or destroyed.
  shutting_down,       ///< The loop was asked to stop.
  message_too_long,    ///< A message is over the limit, or over what its framing can express.
  malformed_message,   ///< A message breaks the rules of its framing.
  outbox_full,         ///< The peer was disconnected because it read too slowly.
  peer_stalled,        ///< The peer was disconnected because it stopped reading.
  bad_address,         ///< The text is not an IP address and port.
  host_not_found,      ///< The name has no address.
  name_lookup_failed,  ///< The resolver gave no answer.
  queue_full,          ///< A bounded queue has no room.
  core_stopped,        ///< The other core no longer runs.
  burst_too_large,     ///< The peer was disconnected because too much was queued for it in one turn of the loop.
  message_stalled,     ///< The peer was disconnected because it began a message and did not finish it.
  over_budget,         ///< The peer was disconnected because the loop ran short of memory, and it held the most.
};

std::error_code make_error_code(errc code) noexcept;

namespace detail {

inline std::error_code system_code(int number) noexcept { return {number, std::system_category()}; }

}  // namespace detail
}  // namespace cotick

template <>
struct std::is_error_code_enum<cotick::errc> : std::true_type {};
