#include "net/tcp_transport.hpp"

#include <unistd.h>

#include <algorithm>

namespace cotick::detail {

using namespace std::chrono_literals;

tcp_transport::tcp_transport(int descriptor, transport_user& user) noexcept
    : callback_job([](callback_job& job) { static_cast<tcp_transport&>(job).watch(); }),
      descriptor_(descriptor),
      user_(user) {}

tcp_transport::~tcp_transport() {
  invariant(home_ == nullptr, "a transport was destroyed while a driver had it");
  if (is(stage::away)) ::close(descriptor_);  // It was on its way to a core, and this thread has no loop.
}

address tcp_transport::local_address() const noexcept {
  return home_ != nullptr ? home_->io().local_address(descriptor_) : address{};
}

void tcp_transport::attach(loop& home) {
  invariant(is(stage::away), "a transport was attached twice");
  port_ = &home.io().attach(descriptor_, *this);
  home_ = &home;
  stage_ = stage::open;
  if (output_ == output::sending) port_->send(sending_.view());
  if (with_kernel_ != 0 || output_ == output::sending) start_watching();
  stop_if_finished();
}

void tcp_transport::connect(const address& remote) {
  stage_ = stage::connecting;
  port_->connect(remote);
}

void tcp_transport::on_connected(std::error_code error) {
  if (is(stage::connecting)) stage_ = stage::open;
  user_.on_connected(error);
}

void tcp_transport::linger() {
  if (is(stage::connecting)) return stop();
  if (is(stage::open)) {
    stage_ = stage::lingering;
    heard_from_peer_ = true;
    watchdog().cancel();
  }
  if (!is(stage::lingering)) return;
  start_watching();
  stop_if_finished();
}

void tcp_transport::leave() {
  if (port_ != nullptr) release_port(stage::leaving);
}

void tcp_transport::stop() {
  if (port_ != nullptr || is(stage::leaving)) release_port(stage::stopping);
}

void tcp_transport::reset() {
  resets_ = true;
  output_ = output::broken;
  stop();
}

void tcp_transport::stop_if_finished() {
  const bool is_broken = output_ == output::broken;
  if (has_input_ended() ? is_broken || output_ == output::shut : is_broken && is(stage::lingering)) stop();
}

void tcp_transport::release_port(stage next) {
  stage_ = next;
  watchdog().cancel();
  if (port_ != nullptr) std::exchange(port_, nullptr)->stop();
}

void tcp_transport::on_stopped() {
  driver& io = std::exchange(home_, nullptr)->io();
  if (input_ == input::receiving) input_ = input::paused;
  if (is(stage::leaving)) {
    stage_ = stage::away;
  } else {
    stage_ = stage::gone;
    resets_ ? io.reset(descriptor_) : io.close(descriptor_);
    sending_.clear();
  }
  user_.on_stopped();
}

void tcp_transport::switch_input() {
  if (port_ == nullptr || is(stage::connecting)) return;
  input_ = input_ == input::paused ? input::receiving : input::paused;
  input_ == input::receiving ? port_->start_receiving() : port_->pause_input();
}

void tcp_transport::on_received(result<std::string_view> bytes) {
  if (bytes && !bytes->empty()) return deliver(*bytes, nullptr);
  input_ = input::ended;
  if (!bytes) note_break(bytes.error());
  user_.on_input_end();
  stop_if_finished();
}

void tcp_transport::on_received_buffer(byte_buffer& bytes) { deliver(bytes.view(), &bytes); }

void tcp_transport::deliver(std::string_view bytes, byte_buffer* buffer) {
  home_->counters.bytes_received += bytes.size();
  heard_from_peer_ = true;
  user_.on_input(bytes, buffer);
}

void tcp_transport::send(byte_buffer wire, bool is_awaited) {
  invariant(can_send(), "a transport was given a send that it could not take");
  output_ = output::sending;
  sending_ = std::move(wire);
  is_awaited ? port_->send(sending_.view()) : port_->send_unawaited(sending_.view());
  start_watching();
}

void tcp_transport::on_sent(result<std::size_t> count) {
  if (!count) note_break(count.error());
  if (output_ == output::broken) {
    sending_.clear();
    return stop_if_finished();
  }
  home_->counters.bytes_sent += *count;
  with_kernel_ += static_cast<std::int64_t>(*count);
  sending_.consume(*count);
  if (sending_.empty()) {
    sending_.clear();
    output_ = output::idle;
  } else if (port_ != nullptr) {
    port_->send(sending_.view());
  }
  user_.on_output_taken();
}

void tcp_transport::note_break(std::error_code why) {
  output_ = output::broken;
  user_.on_broken(why);
}

void tcp_transport::shut_output() {
  output_ = output::shut;
  if (!has_input_ended()) home_->io().shutdown_output(descriptor_);
  stop_if_finished();
}

void tcp_transport::keep_queue_short() noexcept {
  if (port_ != nullptr && !std::exchange(queue_kept_short_, true)) home_->io().keep_send_queue_short(descriptor_);
}

std::chrono::milliseconds tcp_transport::time_without_progress() const noexcept {
  if (!pending()) return 0ms;
  return std::chrono::floor<std::chrono::milliseconds>((home_->now() - last_progress_tick_) * home_->options().tick);
}

/// A send starts the watchdog, which lapses once the peer has everything. That is cheaper than a timer for each send.
void tcp_transport::start_watching() {
  if (watchdog().pending()) return;
  last_progress_tick_ = home_->now();
  watch_later();
}

void tcp_transport::watch_later() {
  const auto interval = is(stage::lingering) ? 250ms : std::min(user_.limits().stall_timeout / 4, 1000ms);
  home_->schedule(watchdog(), home_->now() + std::max<std::int64_t>(interval / home_->options().tick, 1));
}

void tcp_transport::watch() {
  // That a send has completed says only that the kernel had room, so ask what the peer really took.
  const auto unacknowledged = static_cast<std::int64_t>(home_->io().unacknowledged(descriptor_));
  if (unacknowledged < std::exchange(with_kernel_, unacknowledged)) last_progress_tick_ = home_->now();
  const bool is_delivered = output_ == output::broken || (unacknowledged == 0 && output_ != output::sending);
  if (is_delivered && is(stage::open)) return;

  // Closing while input arrives would send a reset, which can destroy output that the peer has not read yet.
  const bool peer_is_quiet = !std::exchange(heard_from_peer_, false);
  if (is_delivered && output_ == output::shut && peer_is_quiet) return stop();

  watch_later();
  const stream_limits& limits = user_.limits();
  if (time_without_progress() < (is(stage::lingering) ? limits.close_timeout : limits.stall_timeout)) return;
  is(stage::lingering) && output_ != output::sending ? stop() : user_.on_stalled();
}

}  // namespace cotick::detail
