#include <cotick/net/listener.hpp>

#include <fmt/format.h>
#include <sys/resource.h>

#include <deque>

#include <cotick/time/timer.hpp>

#include "net/bind_socket.hpp"
#include "net/stream_state.hpp"

namespace cotick {

using namespace std::chrono_literals;

class listener::state final : detail::io_events, detail::loop_resource, detail::immovable {
 public:
  state(int descriptor, const stream_limits& limits)
      : home_(detail::loop::current()),
        local_(home_.io().local_address(descriptor)),
        descriptor_(descriptor),
        limits_(limits) {
    port_ = &home_.io().attach(descriptor_, *this);
    home_.enroll(*this);
    if (home_.stopping()) on_stop_requested();
  }
  ~state() { close(errc::closed); }

  task<result<tcp_stream>> accept() {
    for (;;) {
      if (end_) co_return end_;
      detail::scheduler::check_thread(&home_);
      regulate();
      const bool exists = co_await acceptors_.wait_unless(accepted_.size() > acceptors_.woken(), wait_reason::accept);
      if (!exists) co_return errc::closed;
      if (!accepted_.empty()) co_return take_stream();
    }
  }

  void close(std::error_code why) {
    if (end_) return;
    detail::scheduler::check_thread(&home_);
    end_ = why;
    backoff_.cancel();
    port_->abandon();
    // The kernel may hold on to the socket a little longer. This stops it listening now.
    home_.io().stop_listening(descriptor_);
    home_.io().close(descriptor_);
    for (const int unclaimed : std::exchange(accepted_, {})) home_.io().reset(unclaimed);
    acceptors_.wake_all();
    home_.retire(*this);
  }

  const address& local() const noexcept { return local_; }

 private:
  static constexpr std::size_t most_unclaimed = 1024;
  static constexpr auto backoff = 50ms;
  static constexpr auto warning_interval = 1min;

  tcp_stream take_stream() {
    const int descriptor = accepted_.front();
    accepted_.pop_front();
    ++home_.counters.accepted;
    return detail::stream_access::make<tcp_stream>(detail::stream_access::state_pointer(new detail::stream_state(
        descriptor, home_.io().peer_address(descriptor), limits_, detail::stream_state::origin::accepted)));
  }

  void regulate() {
    const bool wanted = accepted_.size() < most_unclaimed && !backoff_.pending();
    if (wanted == std::exchange(accepting_, wanted)) return;
    wanted ? port_->start_accepting() : port_->pause_input();
  }

  void on_accepted(result<int> descriptor) override {
    if (descriptor) {
      accepted_.push_back(*descriptor);
      acceptors_.wake_one();
    } else {
      accepting_ = false;
      if (descriptor.error() != std::errc::connection_aborted) back_off(descriptor.error());
    }
    regulate();
  }

  /// The kernel reserves a descriptor before it looks at the backlog, so accepting again at once would spin.
  void back_off(std::error_code cause) {
    backoff_.start(backoff, [this] { regulate(); });
    const auto previous = std::exchange(last_failure_, home_.elapsed());
    if (previous && home_.elapsed() - *previous < warning_interval) return;
    detail::log(log_level::error, fmt::format("cannot accept on {}: {}; new connections wait until that passes",
                                              local_.to_string(), cause.message()));
  }

  void on_stop_requested() override { close(errc::shutting_down); }
  void on_loop_end() override { close(errc::closed); }

  detail::loop& home_;
  address local_;
  int descriptor_;
  stream_limits limits_;
  detail::io_port* port_ = nullptr;
  bool accepting_ = false;
  std::deque<int> accepted_;
  std::error_code end_;
  timer backoff_;
  std::optional<std::chrono::nanoseconds> last_failure_;
  wait_queue acceptors_;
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
  return listener(std::make_unique<listener::state>(*bound, options.limits));
}

std::size_t raise_descriptor_limit() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace cotick
