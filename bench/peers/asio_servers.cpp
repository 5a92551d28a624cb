#include <asio.hpp>
#include <asio/ssl.hpp>

#include "baseline/reactor.hpp"

namespace bench {
namespace {

using executor = asio::io_context::executor_type;
using coroutine = asio::awaitable<void, executor>;
using tcp_socket = asio::basic_stream_socket<asio::ip::tcp, executor>;
constexpr asio::use_awaitable_t<executor> await;

template <class Stream>
coroutine echo(Stream peer) {
  if constexpr (!std::is_same_v<Stream, tcp_socket>)
    co_await peer.async_handshake(asio::ssl::stream_base::server, await);
  std::vector<char> buffer(static_cast<std::size_t>(std::clamp(given.bytes * given.pipeline, 1024, 65536)));
  for (;;) {
    const std::size_t count = co_await peer.async_read_some(asio::buffer(buffer), await);
    co_await asio::async_write(peer, asio::buffer(buffer, count), await);
  }
}

void serve(auto wrap) {
  asio::io_context loop(ASIO_CONCURRENCY_HINT_UNSAFE);
  const auto accept_all = [&]() -> coroutine {
    asio::basic_socket_acceptor<asio::ip::tcp, executor> door(loop, asio::ip::tcp::v4(),
                                                              baseline::open_server_socket(SOCK_STREAM));
    for (;;) {
      tcp_socket peer = co_await door.async_accept(await);
      asio::co_spawn(loop.get_executor(), echo(wrap(std::move(peer))), asio::detached);
    }
  };
  asio::co_spawn(loop.get_executor(), accept_all(), asio::detached);
  loop.run();
}

void tls_echo() {
  asio::ssl::context identity(asio::ssl::context::tls_server);
  identity.use_certificate_chain_file(given.certificates + "/certificate.pem");
  identity.use_private_key_file(given.certificates + "/key.pem", asio::ssl::context::pem);
  serve([&](tcp_socket peer) { return asio::ssl::stream<tcp_socket>(std::move(peer), identity); });
}

const std::array workloads{workload("tcp_echo", [] { serve([](tcp_socket peer) { return peer; }); }),
                           workload("tls_echo", tls_echo)};

}  // namespace
}  // namespace bench
