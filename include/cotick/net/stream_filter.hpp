#pragma once

#include <cstddef>
#include <string_view>
#include <system_error>

#include <cotick/base/bytes.hpp>

namespace cotick {

/// Transforms every byte between a stream and its socket, as TLS does. See `tcp_stream::set_filter`.
class stream_filter {
 public:
  virtual ~stream_filter() = default;

  /// Takes all of `wire`, and appends what can be decoded so far. `errc::end_of_stream` ends the input cleanly; any
  /// other error ends the connection.
  virtual std::error_code decode(std::string_view wire, byte_buffer& plain) = 0;

  /// A filter whose work can be costly may stop early in `decode`, having taken at least a byte. This is how many bytes
  /// it then left. It gets them again when the other peers have had their turn.
  virtual std::size_t left_over() const noexcept { return 0; }

  /// Takes all of `plain`. It is also called with none after each `decode`, in case the filter has a reply to send.
  virtual std::error_code encode(std::string_view plain, byte_buffer& wire) = 0;

  /// Appends the last bytes of the stream.
  virtual void finish(byte_buffer& wire) = 0;

  /// What it means that the socket's input ended before `decode` saw the end.
  virtual std::error_code on_input_end() = 0;
};

}  // namespace cotick
