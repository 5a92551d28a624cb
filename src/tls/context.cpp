#include <openssl/ssl.h>

#include <cotick/tls/tls.hpp>

#include "tls/errors.hpp"

namespace cotick::tls {
namespace {

void require(long succeeded, const std::string& failure) {
  if (succeeded != 1) throw std::system_error(take_error(), failure);
}

}  // namespace

context::context() : settings_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  require(settings_ != nullptr ? 1 : 0, "cannot start OpenSSL");
  require(SSL_CTX_set_min_proto_version(native_handle(), TLS1_2_VERSION), "cannot require TLS 1.2");
  SSL_CTX_set_options(native_handle(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(native_handle(), SSL_MODE_RELEASE_BUFFERS);  // An idle connection would hold 34 KiB.
}

context context::server(const std::filesystem::path& certificate_chain, const std::filesystem::path& private_key) {
  context made;
  SSL_CTX* const settings = made.native_handle();
  // Left alone, OpenSSL would stop the server to ask the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(settings, [](char*, int, int, void*) { return 0; });
  require(SSL_CTX_use_certificate_chain_file(settings, certificate_chain.c_str()),
          "cannot load the certificate " + certificate_chain.string());
  require(SSL_CTX_use_PrivateKey_file(settings, private_key.c_str(), SSL_FILETYPE_PEM),
          "cannot load the private key " + private_key.string());
  require(SSL_CTX_check_private_key(settings), "the private key " + private_key.string() + " is not the certificate's");
  return made;
}

context context::client() {
  context made;
  SSL_CTX_set_verify(made.native_handle(), SSL_VERIFY_PEER, nullptr);
  require(SSL_CTX_set_default_verify_paths(made.native_handle()), "cannot load the system's certificates");
  return made;
}

context context::client(const std::filesystem::path& trusted_certificates) {
  context made;
  SSL_CTX_set_verify(made.native_handle(), SSL_VERIFY_PEER, nullptr);
  require(SSL_CTX_load_verify_locations(made.native_handle(), trusted_certificates.c_str(), nullptr),
          "cannot load the trusted certificates " + trusted_certificates.string());
  return made;
}

}  // namespace cotick::tls
