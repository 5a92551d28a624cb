#include "tls/errors.hpp"

#include <openssl/err.h>

#include <string>

#include <cotick/base/error_category.hpp>
#include <cotick/tls/tls.hpp>

namespace cotick::tls {
namespace {

std::string describe_own(int code) {
  return static_cast<errc>(code) == errc::not_tls ? "the peer does not speak TLS"
                                                  : "the peer went away without closing TLS";
}

std::string describe_openssl(int code) {
  const char* const reason = ERR_reason_error_string(static_cast<unsigned long>(code));
  return std::string("TLS: ") + (reason != nullptr ? reason : "unknown error");
}

std::string describe_certificate(int code) {
  return std::string("the peer's certificate was refused: ") + X509_verify_cert_error_string(code);
}

}  // namespace

std::error_code make_error_code(errc code) noexcept {
  static const detail::error_category own("cotick.tls", describe_own);
  return {static_cast<int>(code), own};
}

std::error_code take_error(const SSL* session) noexcept {
  static const detail::error_category openssl("openssl", describe_openssl);
  static const detail::error_category certificate("x509", describe_certificate);

  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (session != nullptr && SSL_get_verify_result(session) != X509_V_OK) {
    return {static_cast<int>(SSL_get_verify_result(session)), certificate};
  }
  const int reason = ERR_GET_REASON(first);
  if (ERR_SYSTEM_ERROR(first)) return {reason, std::system_category()};
  if (first == 0) return errc::closed_abruptly;
  const bool foreign = reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST ||
                       reason == SSL_R_HTTPS_PROXY_REQUEST || reason == SSL_R_PACKET_LENGTH_TOO_LONG;
  if (foreign && ERR_GET_LIB(first) == ERR_LIB_SSL) return errc::not_tls;
  return {static_cast<int>(first), openssl};
}

}  // namespace cotick::tls
