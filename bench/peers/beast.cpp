#include <utility>  // Boost 1.74 uses std::exchange without including it.

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket.hpp>
#include <deque>
#include <memory>

#include "baseline/reactor.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using executor = asio::io_context::executor_type;
using tcp_socket = asio::basic_stream_socket<asio::ip::tcp, executor>;
using boost::system::error_code;

/// Callbacks, and one shared copy of a broadcast, as in Beast's own chat example. Sessions last until the process ends.
class session {
 public:
  session(tcp_socket socket, std::deque<session>* everyone) : peer_(std::move(socket)), everyone_(everyone) {
    peer_.binary(true);
    peer_.auto_fragment(false);
    peer_.async_accept([this](error_code error) { error ? void() : read(); });
  }

 private:
  void read() {
    input_.clear();
    peer_.async_read(input_, [this](error_code error, std::size_t) { error ? void() : handle_message(); });
  }

  void handle_message() {
    if (everyone_ == nullptr || input_.size() == 0) {
      return peer_.async_write(input_.data(), [this](error_code error, std::size_t) { error ? void() : read(); });
    }
    const auto message =
        std::make_shared<const std::string>(static_cast<const char*>(input_.data().data()), input_.size());
    for (session& each : *everyone_) {
      each.unsent_.push_back(message);
      if (each.unsent_.size() == 1) each.write_next();
    }
    read();
  }

  void write_next() {
    peer_.async_write(asio::buffer(*unsent_.front()), [this](error_code error, std::size_t) {
      unsent_.pop_front();
      if (!error && !unsent_.empty()) write_next();
    });
  }

  boost::beast::websocket::stream<tcp_socket, false> peer_;
  boost::beast::flat_buffer input_;
  std::deque<std::shared_ptr<const std::string>> unsent_;
  std::deque<session>* everyone_;
};

void serve(bool broadcasts) {
  asio::io_context loop(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  asio::basic_socket_acceptor<asio::ip::tcp, executor> door(loop, asio::ip::tcp::v4(),
                                                            baseline::open_server_socket(SOCK_STREAM));
  std::deque<session> sessions;
  std::function<void()> accept_next = [&] {
    door.async_accept(loop, [&](error_code error, tcp_socket socket) {
      if (!error) sessions.emplace_back(std::move(socket), broadcasts ? &sessions : nullptr);
      accept_next();
    });
  };
  accept_next();
  loop.run();
}

const std::array workloads{workload("websocket_echo", [] { serve(false); }),
                           workload("websocket_broadcast", [] { serve(true); })};

}  // namespace
}  // namespace bench
