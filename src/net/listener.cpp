#include <cotick/net/listener.hpp>

#include <fmt/format.h>
#include <sys/resource.h>

#include <deque>

#include <cotick/loop/loop_port.hpp>
#include <cotick/time/timer.hpp>
#include <cotick/time/within.hpp>

#include "net/bind_socket.hpp"
#include "net/endpoint.hpp"
#include "net/proxy_protocol.hpp"

namespace cotick {

using namespace std::chrono_literals;
using detail::stream_access;

class listener::state final : public detail::loop_port {
 public:
  state(int descriptor, const listen_options& options)
      : local_(home().io().local_address(descriptor)), descriptor_(descriptor), options_(options) {
    attach(descriptor_);
  }
  ~state() { close(errc::closed); }

  task<result<tcp_stream>> accept() {
    for (;;) {
      if (end_) co_return end_;
      check_thread();
      regulate();
      const bool exists = co_await acceptors_.wait_unless(arrivals_.size() > acceptors_.woken(), wait_reason::accept);
      if (!exists) co_return errc::closed;
      if (arrivals_.empty()) continue;
      arrival first = std::move(arrivals_.front());
      arrivals_.pop_front();
      ++home().counters.accepted;
      if (first.introduced) co_return std::move(*first.introduced);
      co_return make_stream(first);
    }
  }

  void close(std::error_code why) {
    if (!is_open()) return;
    release();
    end_ = why;
    backoff_.cancel();
    introductions_.cancel_soon();
    // The kernel may hold on to the socket a little longer. This stops it listening now.
    home().io().stop_listening(descriptor_);
    home().io().close(descriptor_);
    for (const arrival& unclaimed : std::exchange(arrivals_, {})) {
      if (!unclaimed.introduced) home().io().reset(unclaimed.descriptor);
    }
    acceptors_.wake_all();
  }

  const address& local() const noexcept { return local_; }

 private:
  static constexpr std::size_t most_unclaimed = 1024;
  static constexpr auto backoff = 50ms;
  static constexpr auto warning_interval = 1min;
  static constexpr auto proxy_header_timeout = 5s;

  /// A bare socket, or a stream whose PROXY header has been read.
  struct arrival {
    int descriptor = -1;
    address peer = {};
    std::optional<tcp_stream> introduced = std::nullopt;
  };

  tcp_stream make_stream(const arrival& bare) const {
    return stream_access::make<tcp_stream>(stream_access::state_pointer(
        new detail::endpoint(bare.descriptor, bare.peer, options_.limits, detail::endpoint::origin::accepted)));
  }

  void regulate() {
    const bool wanted = arrivals_.size() + introducing_ < most_unclaimed && !backoff_.pending();
    if (wanted == std::exchange(accepting_, wanted)) return;
    wanted ? port().start_accepting() : port().pause_input();
  }

  void on_accepted(result<int> descriptor) override {
    if (descriptor) {
      take_in({*descriptor, home().io().peer_address(*descriptor)});
    } else {
      accepting_ = false;
      if (descriptor.error() != std::errc::connection_aborted) back_off(descriptor.error());
    }
    regulate();
  }

  void take_in(arrival bare) {
    if (bare.peer.port() == 0) return home().io().reset(bare.descriptor);  // It is gone, and left no address.
    if (!options_.proxy_protocol) return offer(std::move(bare));
    introductions_.spawn(introduce(make_stream(bare)));
    ++introducing_;
  }

  void offer(arrival ready) {
    arrivals_.push_back(std::move(ready));
    acceptors_.wake_one();
  }

  task<> introduce(tcp_stream stream) {
    const result<address> client = co_await within(proxy_header_timeout, detail::read_proxy_header(stream));
    --introducing_;
    if (client) {
      stream_access::state(stream).set_peer(*client);
      co_return offer({.introduced = std::move(stream)});
    }
    ++home().counters.refused;
    // A health check that only connects is no mistake.
    if (client.error() == errc::malformed_message || client.error() == errc::timed_out) {
      detail::log(log_level::warning, fmt::format("{} was refused on {}: it sent no valid PROXY header",
                                                  stream.peer_address().to_string(), local_.to_string()));
    }
    stream_access::state(stream).turn_away();
    regulate();
  }

  /// The kernel reserves a descriptor before it looks at the backlog, so accepting again at once would spin.
  void back_off(std::error_code cause) {
    backoff_.start(backoff, [this] { regulate(); });
    const auto previous = std::exchange(last_failure_, home().elapsed());
    if (previous && home().elapsed() - *previous < warning_interval) return;
    detail::log(log_level::error, fmt::format("cannot accept on {}: {}; new connections wait until that passes",
                                              local_.to_string(), cause.message()));
  }

  void on_stop_requested() override { close(errc::shutting_down); }
  void on_loop_end() override { close(errc::closed); }

  address local_;
  int descriptor_;
  listen_options options_;
  bool accepting_ = false;
  std::deque<arrival> arrivals_;
  std::size_t introducing_ = 0;
  std::error_code end_;
  timer backoff_;
  std::optional<std::chrono::nanoseconds> last_failure_;
  wait_queue acceptors_;
  background_group introductions_;
};

listener::listener(std::unique_ptr<state> opened) noexcept : state_(std::move(opened)) {}
listener::listener(listener&& other) noexcept = default;
listener& listener::operator=(listener&& other) noexcept = default;
listener::~listener() = default;

listener::state& listener::checked_state() const noexcept {
  if (state_ == nullptr) detail::misuse("a listener was used after it had been moved from");
  return *state_;
}

task<result<tcp_stream>> listener::accept() { return checked_state().accept(); }
void listener::close() { checked_state().close(errc::closed); }
address listener::local_address() const noexcept { return checked_state().local(); }

result<listener> listen(const address& local, const listen_options& options) {
  const result<int> bound =
      detail::bind_socket(detail::socket_kind::stream, local, options.sharing, options.socket, options.backlog);
  if (!bound) return bound.error();
  return listener(std::make_unique<listener::state>(*bound, options));
}

std::size_t raise_descriptor_limit() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace cotick
