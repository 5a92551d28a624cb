#include <openssl/ssl.h>

#include <array>

#include <cotick/tls/tls.hpp>

#include "tls/errors.hpp"

namespace cotick::tls {
namespace {

void require(long succeeded, const std::string& failure) {
  if (succeeded != 1) throw std::system_error(take_error(), failure);
}

/// The client picks the key exchange, and OpenSSL 3.0 would let it pick one that holds the loop for 100 ms. This leaves
/// the rest of the choice to the system's settings, which a list of groups would replace.
void refuse_costly_groups(SSL_CTX* settings) {
  static const auto usual_verdict = SSL_CTX_get_security_callback(settings);
  SSL_CTX_set_security_callback(settings, [](const SSL* session, const SSL_CTX* context, int question, int bits, int id,
                                             void* subject, void* data) {
    const bool is_costly = id == NID_ffdhe3072 || id == NID_ffdhe4096 || id == NID_ffdhe6144 || id == NID_ffdhe8192;
    return is_costly ? 0 : usual_verdict(session, context, question, bits, id, subject, data);
  });
}

}  // namespace

context::context() : settings_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  require(settings_ != nullptr ? 1 : 0, "cannot start OpenSSL");
  if (SSL_CTX_get_min_proto_version(native_handle()) < TLS1_2_VERSION) {  // The system's settings may ask for more.
    require(SSL_CTX_set_min_proto_version(native_handle(), TLS1_2_VERSION), "cannot require TLS 1.2");
  }
  SSL_CTX_set_options(native_handle(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(native_handle(), SSL_MODE_RELEASE_BUFFERS);  // An idle connection would hold 34 KiB.
}

context context::server(const std::filesystem::path& certificate_chain, const std::filesystem::path& private_key) {
  context made;
  SSL_CTX* const settings = made.native_handle();
  // Left alone, OpenSSL would stop the server to ask the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(settings, [](char*, int, int, void*) { return 0; });
  refuse_costly_groups(settings);
  // Without one, a server that asks for client certificates fails each handshake that resumes a session.
  constexpr std::array<unsigned char, 6> session_context{'c', 'o', 't', 'i', 'c', 'k'};
  SSL_CTX_set_session_id_context(settings, session_context.data(), session_context.size());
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
  // Whatever the file holds is trusted, be it a root or not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(made.native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
  require(SSL_CTX_load_verify_locations(made.native_handle(), trusted_certificates.c_str(), nullptr),
          "cannot load the trusted certificates " + trusted_certificates.string());
  return made;
}

}  // namespace cotick::tls
