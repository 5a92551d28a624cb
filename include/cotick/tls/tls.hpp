#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include <cotick/net/stream.hpp>

struct ssl_ctx_st;

namespace cotick::tls {

/// OpenSSL's own reasons, such as "certificate has expired", come as other codes whose `message()` gives them.
enum class errc : std::uint8_t {
  not_tls = 1,     ///< The peer sent something else, such as plain text.
  closed_abruptly  ///< The socket ended without TLS's closing message, so input may be missing.
};

std::error_code make_error_code(errc code) noexcept;

/// Certificates and settings, for TLS 1.2 or later. Copies are cheap, and any core may use one.
///
/// The three factories throw `std::runtime_error`, naming the file and the cause.
class context {
 public:
  /// Both files are PEM. The first holds the server's certificate, then any intermediates.
  static context server(const std::filesystem::path& certificate_chain, const std::filesystem::path& private_key);

  /// A client that trusts the system's authorities, or only those in a PEM file.
  static context client();
  static context client(const std::filesystem::path& trusted_certificates);

  /// OpenSSL's `SSL_CTX`, for whatever else you need to set before the first handshake.
  ssl_ctx_st* native_handle() const noexcept { return settings_.get(); }

 private:
  context();

  std::shared_ptr<ssl_ctx_st> settings_;
};

inline constexpr std::chrono::seconds default_handshake_timeout{10};

/// Each shakes hands, and gives back the stream with TLS beneath it, ready for a `connection` or a WebSocket.
task<result<tcp_stream>> accept(tcp_stream stream, context settings,
                                std::chrono::milliseconds timeout = default_handshake_timeout);

/// The server's certificate must chain to a trusted one, and be for `host`: a name or an IP address.
task<result<tcp_stream>> connect(tcp_stream stream, context settings, std::string host,
                                 std::chrono::milliseconds timeout = default_handshake_timeout);

}  // namespace cotick::tls

template <>
struct std::is_error_code_enum<cotick::tls::errc> : std::true_type {};
