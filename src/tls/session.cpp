#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cotick/time/within.hpp>
#include <cotick/tls/tls.hpp>

#include "tls/errors.hpp"

namespace cotick::tls {
namespace {

/// One TLS connection. OpenSSL never sees the socket: it reads from a view and appends to a buffer.
class session final : public stream_filter {
 public:
  explicit session(const context& settings) : ssl_(SSL_new(settings.native_handle()), SSL_free) {
    BIO* const wire = ssl_ != nullptr ? BIO_new(wire_method()) : nullptr;
    if (wire == nullptr) throw std::bad_alloc();
    BIO_set_data(wire, this);
    SSL_set_bio(ssl(), wire, wire);
  }

  SSL* ssl() const noexcept { return ssl_.get(); }

  task<result<>> shake_hands(tcp_stream& stream) {
    for (;;) {
      forget_stale_errors();
      const int status = SSL_do_handshake(ssl());
      const bool failed = status != 1 && SSL_get_error(ssl(), status) != SSL_ERROR_WANT_READ;
      stream.send(output_.view());  // After a failure, the alert that tells the peer why.
      output_.clear();
      if (failed) co_return take_error(ssl());
      if (status == 1) break;

      const auto arrived = co_await stream.read_some();
      if (!arrived) co_return arrived.error() == cotick::errc::end_of_stream ? errc::closed_abruptly : arrived.error();
      input_ = *arrived;
    }
    stream.unread(std::exchange(input_, {}).size());
    co_return co_await stream.flush();
  }

  std::error_code decode(std::string_view wire, byte_buffer& plain) override {
    forget_stale_errors();
    for (input_ = wire; !input_.empty() || SSL_has_pending(ssl()) != 0;) {
      std::size_t count = 0;
      if (SSL_read_ex(ssl(), plain.prepare(SSL3_RT_MAX_PLAIN_LENGTH), SSL3_RT_MAX_PLAIN_LENGTH, &count) == 1) {
        plain.commit(count);
        continue;
      }
      const int status = SSL_get_error(ssl(), 0);
      if (status == SSL_ERROR_ZERO_RETURN) return cotick::errc::end_of_stream;
      if (status != SSL_ERROR_WANT_READ) return take_error();
      if (input_.empty()) break;
    }
    return {};
  }

  std::error_code encode(std::string_view plain, byte_buffer& wire) override {
    if (!plain.empty()) {
      forget_stale_errors();
      std::size_t count = 0;
      if (SSL_write_ex(ssl(), plain.data(), plain.size(), &count) != 1) return take_error();
    }
    hand_over_output(wire);
    return {};
  }

  void finish(byte_buffer& wire) override {
    SSL_shutdown(ssl());
    forget_stale_errors();
    hand_over_output(wire);
  }

  std::error_code on_input_end() override { return errc::closed_abruptly; }

 private:
  /// SSL_get_error takes anything in the thread's queue for its own. Looking is much cheaper than clearing.
  static void forget_stale_errors() noexcept {
    if (ERR_peek_error() != 0) ERR_clear_error();
  }

  void hand_over_output(byte_buffer& wire) {
    wire.empty() ? std::swap(wire, output_) : wire.append(output_.view());
    output_.clear();
  }

  static session& of(BIO* wire) noexcept { return *static_cast<session*>(BIO_get_data(wire)); }

  static int read(BIO* wire, char* into, std::size_t room, std::size_t* count) noexcept {
    std::string_view& input = of(wire).input_;
    *count = input.copy(into, room);
    input.remove_prefix(*count);
    *count == 0 ? BIO_set_retry_read(wire) : BIO_clear_retry_flags(wire);
    return *count != 0 ? 1 : 0;
  }

  static int write(BIO* wire, const char* bytes, std::size_t size, std::size_t* count) noexcept {
    BIO_clear_retry_flags(wire);
    of(wire).output_.append({bytes, size});
    *count = size;
    return 1;
  }

  static const BIO_METHOD* wire_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "cotick");
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return method;
  }

  std::string_view input_;
  byte_buffer output_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

task<result<tcp_stream>> establish(tcp_stream stream, std::unique_ptr<session> tls, std::chrono::milliseconds timeout) {
  const result<> shaken = co_await within(timeout, tls->shake_hands(stream));
  if (!shaken) co_return shaken.error();
  stream.set_filter(std::move(tls));
  co_return stream;
}

bool expect_host(SSL* ssl, const std::string& host) {
  // An empty name would switch the check off, and one that starts with a dot would match every subdomain.
  if (host.empty() || host.starts_with('.') || host.find('\0') != std::string::npos) return false;
  if (const result<address> numeric = address::parse(host, 0)) {
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), numeric->host().c_str()) == 1;
  }
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return SSL_set1_host(ssl, host.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
}

}  // namespace

task<result<tcp_stream>> accept(tcp_stream stream, context settings, std::chrono::milliseconds timeout) {
  auto tls = std::make_unique<session>(settings);
  SSL_set_accept_state(tls->ssl());
  co_return co_await establish(std::move(stream), std::move(tls), timeout);
}

task<result<tcp_stream>> connect(tcp_stream stream, context settings, std::string host,
                                 std::chrono::milliseconds timeout) {
  auto tls = std::make_unique<session>(settings);
  SSL_set_connect_state(tls->ssl());
  if (!expect_host(tls->ssl(), host)) co_return cotick::errc::host_not_found;
  co_return co_await establish(std::move(stream), std::move(tls), timeout);
}

}  // namespace cotick::tls
