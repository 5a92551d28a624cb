#include <algorithm>
#include <cerrno>

#include "sim/virtual_network.hpp"

namespace cotick::detail {
namespace {

constexpr int default_buffer = 128 * 1024;
constexpr std::size_t largest_read = std::size_t{16} << 10;

}  // namespace

virtual_socket::virtual_socket(virtual_network& network, int number, socket_kind type, bool ipv6,
                               const socket_options& options)
    : descriptor(number), kind(type), network_(network), options_(options), ipv6_(ipv6) {
  if (options_.send_buffer <= 0) options_.send_buffer = default_buffer;
  if (options_.receive_buffer <= 0) options_.receive_buffer = default_buffer;
}

void virtual_socket::run() {
  if (stopping_) {
    stopping_ = false;
    return std::exchange(events_, nullptr)->on_stopped();
  }
  if (kind == socket_kind::datagram) {
    if (input_wanted_ && has_datagram()) {
      input_wanted_ = false;
      events_->on_ready(direction::input);
    }
    return;
  }
  if (listening_) return accept_backlog();
  if (connects_at_ && *connects_at_ <= network_.time) finish_connecting();
  take_arrivals();
  if (keepalive_fails_at_ && *keepalive_fails_at_ <= network_.time && !was_reset_) was_reset_ = timed_out_ = true;
  deliver_input();
  if (unsent_) transmit();
}

void virtual_socket::start_receiving() {
  input_wanted_ = true;
  network_.visit(*this);
}

void virtual_socket::stop() {
  io_events* const events = events_;
  abandon();
  events_ = events;
  stopping_ = true;
  network_.visit(*this);
}

void virtual_socket::abandon() {
  events_ = nullptr;
  input_wanted_ = false;
  unsent_.reset();
  connects_at_.reset();
}

address virtual_socket::source_address(bool ipv6, std::uint16_t port) {
  return ipv6 ? *address::parse("::1", port) : address::loopback(port);
}

void virtual_socket::connect(const address& to) {
  remote = to;
  local = source_address(ipv6_, network_.free_port(kind));
  connects_at_ = network_.arrival_time();
  network_.visit(*this, *connects_at_);
}

void virtual_socket::finish_connecting() {
  connects_at_.reset();
  const address to = remote.value_or(address{});
  virtual_socket* const listener = network_.bound_to(kind, to);
  if (listener == nullptr || !listener->listening_) return events_->on_connected(system_code(ECONNREFUSED));

  peer_ = &network_.open(kind, ipv6_, listener->options_);
  peer_->peer_ = this;
  peer_->local = to;
  peer_->remote = local;
  connected_ = peer_->connected_ = true;
  listener->backlog_.push_back(peer_->descriptor);
  network_.visit(*listener);
  events_->on_connected({});
}

void virtual_socket::accept_backlog() {
  while (input_wanted_ && !backlog_.empty()) {
    const int accepted = backlog_.front();
    backlog_.pop_front();
    events_->on_accepted(accepted);
  }
}

void virtual_socket::expect(segment::type what, std::string_view bytes) {
  nanoseconds arrival = std::max(network_.arrival_time(), cut_off_until_);
  if (!in_transit_.empty()) arrival = std::max(arrival, in_transit_.back().arrival);
  in_transit_.push_back({arrival, what, bytes.size()});
  input_.append(bytes);
  network_.visit(*this, arrival);
}

void virtual_socket::take_arrivals() {
  for (; !in_transit_.empty() && in_transit_.front().arrival <= network_.time; in_transit_.pop_front()) {
    const segment& next = in_transit_.front();
    if (was_reset_) continue;
    arrived_ += next.size;
    input_ended_ |= next.what == segment::type::end;
    was_reset_ |= next.what == segment::type::reset;
  }
}

void virtual_socket::deliver_input() {
  while (input_wanted_ && arrived_ != 0) {
    std::size_t count = std::min(arrived_, largest_read);
    if (network_.chance(network_.faults().short_io)) count = 1 + network_.below(count);
    const std::string_view bytes = input_.view().substr(0, count);
    input_.consume(count);
    arrived_ -= count;
    network_.record(descriptor, bytes);
    events_->on_received(bytes);
    if (peer_ != nullptr && peer_->unsent_) network_.visit(*peer_);
  }
  if (input_.empty()) input_.clear();
  if (!input_wanted_ || !(input_ended_ || was_reset_)) return;
  input_wanted_ = false;
  network_.record(descriptor, {});
  events_->on_received(input_ended_ ? result<std::string_view>(std::string_view{})
                                    : system_code(timed_out_ ? ETIMEDOUT : ECONNRESET));
}

void virtual_socket::send(std::string_view bytes) {
  unsent_ = bytes;
  network_.visit(*this);
}

void virtual_socket::transmit() {
  const std::string_view bytes = std::exchange(unsent_, std::nullopt).value_or("");
  const simulation_faults& faults = network_.faults();
  if (network_.chance(faults.reset)) break_connection();
  if (was_reset_) return events_->on_sent(system_code(EPIPE));
  if (peer_ == nullptr) {
    expect(segment::type::reset);  // The first send to a peer that has gone still succeeds.
    return events_->on_sent(bytes.size());
  }

  const auto window =
      static_cast<std::size_t>(options_.send_buffer) + static_cast<std::size_t>(peer_->options_.receive_buffer);
  std::size_t count = std::min(bytes.size(), window - std::min(window, peer_->input_.size()));
  if (count == 0) {
    unsent_ = bytes;
    return;
  }
  if (network_.chance(faults.short_io)) count = 1 + network_.below(count);
  if (network_.chance(faults.partition)) cut_off_for(faults.partition_length);
  peer_->expect(segment::type::data, bytes.substr(0, count));
  events_->on_sent(count);
}

std::size_t virtual_socket::unacknowledged() const noexcept {
  if (peer_ == nullptr) return 0;
  const auto accepted = std::min(peer_->arrived_, static_cast<std::size_t>(peer_->options_.receive_buffer));
  return peer_->input_.size() - accepted;
}

void virtual_socket::keep_send_queue_short() noexcept {
  constexpr int short_buffer = 4096;
  options_.send_buffer = std::min(options_.send_buffer, short_buffer);
}

void virtual_socket::shutdown_output() {
  if (peer_ != nullptr && !std::exchange(output_ended_, true)) peer_->expect(segment::type::end);
}

void virtual_socket::cut_off_for(nanoseconds length) {
  if (peer_ == nullptr) return;
  for (virtual_socket* const end : {this, peer_}) {
    end->cut_off_until_ = network_.time + network_.whole_ticks(length);
    end->expect_silence_for(length);
  }
}

void virtual_socket::expect_silence_for(nanoseconds length) {
  const auto patience = 2 * std::min<std::chrono::seconds>(options_.keepalive, std::chrono::hours{9});
  keepalive_fails_at_.reset();
  if (!connected_ || patience.count() <= 0 || length <= patience) return;
  keepalive_fails_at_ = network_.time + network_.whole_ticks(patience);
  network_.visit(*this, *keepalive_fails_at_);
}

void virtual_socket::break_connection() {
  if (!connected_ || was_reset_) return;
  was_reset_ = true;
  network_.visit(*this);
  if (peer_ != nullptr) peer_->expect(segment::type::reset);
}

void virtual_socket::close(bool abruptly) {
  for (const int unaccepted : std::exchange(backlog_, {})) network_.find(unaccepted)->close(true);
  if (peer_ != nullptr) {
    abruptly || !input_.empty() ? peer_->expect(segment::type::reset) : shutdown_output();
    peer_->peer_ = nullptr;
    network_.visit(*peer_);
  }
  network_.remove(*this);
}

}  // namespace cotick::detail
