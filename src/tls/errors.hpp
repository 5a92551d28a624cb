#pragma once

#include <openssl/ssl.h>

#include <system_error>

namespace cotick::tls {

/// Empties OpenSSL's error queue, and returns its first cause. With a `session`, a refused certificate comes first.
std::error_code take_error(const SSL* session = nullptr) noexcept;

}  // namespace cotick::tls
