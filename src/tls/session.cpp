#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cotick/time/sleep.hpp>
#include <cotick/time/within.hpp>
#include <cotick/tls/tls.hpp>

#include "tls/errors.hpp"

namespace cotick::tls {
namespace {

/// About what OpenSSL holds in mid-handshake, and for an unfinished first message, whose header can claim 128 KiB.
constexpr std::size_t handshake_bytes = std::size_t{56} << 10;
constexpr std::size_t bytes_of_longest_hello = std::size_t{288} << 10;

std::error_code as_handshake_error(std::error_code of_stream) {
  return of_stream == cotick::errc::end_of_stream ? errc::closed_abruptly : of_stream;
}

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

  /// Its steps cost a hundred times as much as a message, so they wait for the loop's spare time.
  task<result<>> shake_hands(tcp_stream& stream) {
    // A server has its first input waiting.
    result<std::string_view> arrived = std::string_view{};
    if (SSL_is_server(ssl()) != 0) arrived = co_await stream.read_some();
    input_ = arrived.value_or("");
    for (bool has_spoken = false;;) {
      offer(input_);
      const int status = SSL_do_handshake(ssl());
      const bool failed = status != 1 && SSL_get_error(ssl(), status) != SSL_ERROR_WANT_READ;
      const std::error_code failure = failed ? take_error(ssl()) : std::error_code{};
      has_spoken |= !output_.empty();
      stream.charge_to_budget(has_spoken ? handshake_bytes : bytes_of_longest_hello);
      stream.send(output_.view());  // After a failure, the alert that tells the peer why.
      output_.clear();
      if (failed) co_return failure;
      if (status == 1) break;

      if (input_.empty()) {
        arrived = co_await stream.read_some();
        if (!arrived) co_return as_handshake_error(arrived.error());
        input_ = *arrived;
      }
      const auto turn = has_spoken ? cotick::detail::spare_time_to_go_on() : spare_time();
      co_await turn;
    }
    stream.charge_to_budget(0);
    stream.unread(std::exchange(input_, {}).size());
    co_return co_await stream.flush();
  }

  std::error_code decode(std::string_view wire, byte_buffer& plain) override {
    for (offer(wire); !input_.empty() || SSL_has_pending(ssl()) != 0;) {
      std::size_t count = 0;
      if (SSL_read_ex(ssl(), plain.prepare(SSL3_RT_MAX_PLAIN_LENGTH), SSL3_RT_MAX_PLAIN_LENGTH, &count) == 1) {
        plain.commit(count);
        continue;
      }
      const int status = SSL_get_error(ssl(), 0);
      if (status == SSL_ERROR_ZERO_RETURN) return cotick::errc::end_of_stream;
      if (status != SSL_ERROR_WANT_READ) return take_error();
      if (input_.empty() || reads_left_ == 0) break;
    }
    return {};
  }

  std::size_t left_over() const noexcept override { return input_.size(); }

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

  /// OpenSSL takes a record in two reads. One of a few bytes, such as a key update, can cost it ten microseconds.
  void offer(std::string_view wire) noexcept {
    constexpr int most_records_at_once = 8;
    forget_stale_errors();
    input_ = wire;
    reads_left_ = 2 * most_records_at_once;
  }

  void hand_over_output(byte_buffer& wire) {
    wire.empty() ? std::swap(wire, output_) : wire.append(output_.view());
    output_.clear();
  }

  static session& of(BIO* wire) noexcept { return *static_cast<session*>(BIO_get_data(wire)); }

  static int read(BIO* wire, char* into, std::size_t room, std::size_t* count) noexcept {
    session& self = of(wire);
    *count = self.reads_left_ > 0 ? self.input_.copy(into, room) : 0;
    self.input_.remove_prefix(*count);
    if (*count != 0) --self.reads_left_;
    *count == 0 ? BIO_set_retry_read(wire) : BIO_clear_retry_flags(wire);
    return *count != 0 ? 1 : 0;
  }

  static int write(BIO* wire, const char* bytes, std::size_t size, std::size_t* count) noexcept try {
    BIO_clear_retry_flags(wire);
    of(wire).output_.append({bytes, size});
    *count = size;
    return 1;
  } catch (const std::bad_alloc&) {
    ERR_raise(ERR_LIB_SYS, ENOMEM);  // No exception may pass through OpenSSL.
    return 0;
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
  int reads_left_ = 0;
  byte_buffer output_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

bool expect_host(SSL* ssl, std::string host) {
  if (host.ends_with('.')) host.pop_back();  // It marks a name as complete, and certificates do not have it.
  // An empty name would switch the check off, and one that starts with a dot would match every subdomain.
  if (host.empty() || host.starts_with('.') || host.find('\0') != std::string::npos) return false;
  if (const result<address> numeric = address::parse(host, 0)) {
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), numeric->host().c_str()) == 1;
  }
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return SSL_set1_host(ssl, host.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
}

/// With a `host`, as the client.
task<result<>> establish(tcp_stream& stream, const context& settings, const std::string* host) {
  if (host == nullptr) {
    // A handshake holds tens of kilobytes, which a silent peer does not get.
    const auto first = co_await stream.read_exactly(1);
    if (!first) co_return as_handshake_error(first.error());
    stream.unread(1);
  }
  co_await spare_time();

  auto tls = std::make_unique<session>(settings);
  host != nullptr ? SSL_set_connect_state(tls->ssl()) : SSL_set_accept_state(tls->ssl());
  if (host != nullptr && !expect_host(tls->ssl(), *host)) co_return cotick::errc::host_not_found;
  const result<> shaken = co_await tls->shake_hands(stream);
  if (shaken) stream.set_filter(std::move(tls));
  co_return shaken;
}

}  // namespace

task<result<tcp_stream>> accept(tcp_stream stream, context settings, std::chrono::milliseconds timeout) {
  const result<> outcome = co_await within(timeout, establish(stream, settings, nullptr));
  if (!outcome) co_return outcome.error();
  co_return stream;
}

task<result<tcp_stream>> connect(tcp_stream stream, context settings, std::string host,
                                 std::chrono::milliseconds timeout) {
  const result<> outcome = co_await within(timeout, establish(stream, settings, &host));
  if (!outcome) co_return outcome.error();
  co_return stream;
}

}  // namespace cotick::tls
