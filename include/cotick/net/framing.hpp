#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <system_error>

#include <cotick/base/bytes.hpp>
#include <cotick/base/error.hpp>

namespace cotick {

/// Only WebSocket tells the two apart.
enum class message_kind : std::uint8_t { binary, text };

/// How a byte stream is cut into messages. Derive from it for a format of your own.
///
/// A framing with no state can serve any number of connections, on any core.
class framing {
 public:
  struct input {
    std::string_view bytes;  ///< All that is unread.
    std::size_t seen;        ///< How many of them the previous call had, so that a search need not start over.
    bool ended;              ///< No more will come.
    std::size_t limit;       ///< The longest message allowed. Refuse a longer one as soon as its header shows it.
    byte_buffer& reply;      ///< What is appended here goes to the peer.
  };

  struct decoded {
    /// How many bytes to drop from the input.
    std::size_t consumed = 0;
    /// A view of the input, or of the framing's own storage until the next `decode`.
    std::optional<std::string_view> message = std::nullopt;
    message_kind kind = message_kind::binary;
    /// Without a message: how many bytes the input must hold, after `consumed`, before asking again is worthwhile.
    std::size_t needed = 0;
    /// Ends the input for good.
    std::error_code error = {};
  };

  virtual ~framing() = default;

  /// Takes at most one message.
  virtual decoded decode(const input& from) = 0;

  /// Appends `message` as it goes on the wire, or returns an error and appends nothing.
  virtual std::error_code encode(std::string_view message, message_kind kind, byte_buffer& to) = 0;

  /// Appends the last bytes of the stream, if the format has any. `why` is what ended the input, if anything has.
  virtual void finish(std::error_code /*why*/, byte_buffer& /*to*/) {}

  /// The memory in which it keeps part of a message, if it was given to its connection to own. That counts against
  /// the loop's budget, and starts `stream_limits::message_timeout`.
  virtual std::size_t bytes_held() const noexcept { return 0; }

  /// Framings that return the same non-null pointer encode alike, so an `audience` encodes once for all of them.
  virtual const void* wire_format() const noexcept { return nullptr; }
};

/// A 2-byte big-endian length, then up to 65,535 bytes. This is the format of skynet's gate.
framing& u16_framing() noexcept;

/// A 4-byte big-endian length, then the bytes.
framing& u32_framing() noexcept;

/// Lines that end in LF or CRLF, and a last one that may have no end. It sends LF, and refuses a message with one.
framing& line_framing() noexcept;

}  // namespace cotick
