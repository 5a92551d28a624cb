#include <cotick/net/udp.hpp>

#include <algorithm>
#include <array>
#include <vector>

#include <cotick/base/bytes.hpp>
#include <cotick/loop/loop_port.hpp>

#include "net/bind_socket.hpp"
#include "net/refusal.hpp"
#include "net/reply_routes.hpp"

namespace cotick {

using detail::datagram_slot;
using detail::direction;
using detail::reply_routes;

/// Unread datagrams wait in the kernel, whose buffer is their bound. Only one batch is held here.
class udp_socket::state final : public detail::loop_port {
 public:
  state(int descriptor, const udp_options& options, bool connected)
      : descriptor_(descriptor),
        local_(home().io().local_address(descriptor)),
        outbox_limit_(options.outbox),
        connected_(connected) {
    // Left untouched, the unused part of each buffer costs no memory.
    const std::size_t room = std::min(options.receive_limit, udp_options{}.receive_limit);
    storage_ = std::make_unique_for_overwrite<char[]>(batch_size * room);  // NOLINT(*-avoid-c-arrays)
    for (std::size_t index = 0; index < batch_size; ++index)
      batch_[index].bytes = {storage_.get() + index * room, room};
    attach(descriptor);
  }
  ~state() { close(); }

  task<result<datagram>> receive() {
    if (!reader_.idle()) detail::misuse("two tasks receive from one UDP socket at the same time");
    for (;;) {
      if (!is_open()) co_return errc::closed;
      if (next_ == received_ && !input_error_ && !stopping_) refill();
      const bool ready = next_ < received_ || input_error_ || stopping_;
      if (!ready) port().watch(direction::input);

      const bool exists = co_await reader_.wait_unless(ready, wait_reason::input);
      if (!exists || !is_open()) co_return errc::closed;
      if (next_ < received_) co_return take();
      if (input_error_) co_return std::exchange(input_error_, {});
      if (stopping_) co_return errc::shutting_down;
    }
  }

  result<> send(std::string_view bytes, const std::optional<address>& remote) {
    if (!is_open()) return errc::closed;
    if (!remote && !connected_) return std::make_error_code(std::errc::destination_address_required);
    if (bytes.size() > largest_datagram) return detail::refuse_send(bytes.size(), remote, errc::message_too_long);
    if (!has_room(bytes.size()) && !kernel_is_full_) flush();
    if (!has_room(bytes.size())) return errc::queue_full;
    unsent_bytes_.append(bytes);
    unsent_.push_back(
        {.bytes = {}, .size = bytes.size(), .peer = remote, .local = remote ? routes_.find(*remote) : std::nullopt});
    if (!kernel_is_full_) home().before_poll(flush_job_);
    return {};
  }

  void close() {
    if (!is_open()) return;
    check_thread();
    flush();
    flush_job_.cancel();
    release();
    home().io().close(descriptor_);
    reader_.wake_all();
  }

  const address& local() const noexcept { return local_; }
  std::error_code send_error() const noexcept { return send_error_; }

 private:
  static constexpr std::size_t batch_size = 32;

  void refill() {
    next_ = received_ = 0;
    if (!may_have_input_) return;
    const result<std::size_t> count = home().io().receive_datagrams(descriptor_, batch_);
    input_error_ = count.error();
    received_ = count.value_or(0U);
    may_have_input_ = received_ == batch_size;  // A short batch has emptied the socket, which saves asking again.
  }

  /// A copy, because a result that is kept would otherwise hold on to a whole batch.
  result<datagram> take() {
    const datagram_slot& slot = batch_[next_++];
    const std::size_t kept = std::min(slot.size, slot.bytes.size());
    ++home().counters.messages_received;
    home().counters.bytes_received += kept;
    if (slot.peer && slot.local) routes_.note(*slot.peer, *slot.local);
    std::string_view bytes(slot.bytes.data(), kept);
    latest_ = detail::storage_share::of_copy(bytes);
    return {{.bytes = bytes, .sender = slot.peer.value_or(address{}), .truncated = kept < slot.size}, latest_};
  }

  bool has_room(std::size_t size) const noexcept {
    return unsent_.empty() || unsent_bytes_.size() + size + unsent_.size() * sizeof(datagram_slot) <= outbox_limit_;
  }

  void flush() {
    std::span<char> rest = unsent_bytes_.span();
    for (datagram_slot& slot : unsent_) {
      slot.bytes = rest.first(slot.size);
      rest = rest.subspan(slot.size);
    }

    std::size_t done = 0;
    while (done < unsent_.size()) {
      const std::size_t handled = send_some(std::span(unsent_).subspan(done));
      if (handled == 0) break;
      for (const datagram_slot& slot : std::span(unsent_).subspan(done, handled)) unsent_bytes_.consume(slot.size);
      done += handled;
    }
    unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(done));
    kernel_is_full_ = !unsent_.empty();
    kernel_is_full_ ? port().watch(direction::output) : unsent_bytes_.clear();
  }

  /// Returns how many of `slots` are dealt with, whether sent or dropped.
  std::size_t send_some(std::span<datagram_slot> slots) {
    result<std::size_t> count = home().io().send_datagrams(descriptor_, slots);
    if (!count && connected_) {
      // This may be the network's answer to an earlier datagram, and no fault of this one.
      input_error_ = count.error();
      reader_.wake_all();
      count = home().io().send_datagrams(descriptor_, slots);
    }
    if (!count) {
      send_error_ = count.error();
      return 1;
    }
    home().counters.messages_sent += *count;
    for (const datagram_slot& slot : slots.first(*count)) home().counters.bytes_sent += slot.size;
    return *count;
  }

  void on_ready(direction way) override {
    if (way == direction::output) return home().before_poll(flush_job_);
    may_have_input_ = true;
    reader_.wake_all();
  }

  void on_stop_requested() override {
    stopping_ = !connected_;
    reader_.wake_all();
  }

  void on_loop_end() override { close(); }

  int descriptor_;
  address local_;
  std::size_t outbox_limit_;
  bool connected_;
  bool stopping_ = false;
  bool may_have_input_ = true;
  bool kernel_is_full_ = false;
  reply_routes routes_;

  std::unique_ptr<char[]> storage_;  // NOLINT(*-avoid-c-arrays)
  std::array<datagram_slot, batch_size> batch_;
  detail::storage_share latest_;
  std::size_t next_ = 0;
  std::size_t received_ = 0;
  std::error_code input_error_;
  wait_queue reader_;

  std::vector<datagram_slot> unsent_;
  byte_buffer unsent_bytes_;
  std::error_code send_error_;
  detail::member_job<state, &state::flush> flush_job_{*this};
};

result<udp_socket> udp_socket::bind(const address& local, const udp_options& options) {
  const result<int> bound = detail::bind_socket(detail::socket_kind::datagram, local, options.sharing, options.socket);
  if (!bound) return bound.error();
  return udp_socket(std::make_unique<state>(*bound, options, false));
}

result<udp_socket> udp_socket::connect(const address& remote, const udp_options& options) {
  detail::driver& io = detail::loop::current().io();
  const result<int> opened = io.open(detail::socket_kind::datagram, remote.is_ipv6(), options.socket);
  if (!opened) return opened.error();
  if (const std::error_code error = io.connect_datagrams(*opened, remote)) {
    io.close(*opened);
    return error;
  }
  return udp_socket(std::make_unique<state>(*opened, options, true));
}

udp_socket::udp_socket(std::unique_ptr<state> opened) noexcept : state_(std::move(opened)) {}
udp_socket::udp_socket(udp_socket&& other) noexcept = default;
udp_socket& udp_socket::operator=(udp_socket&& other) noexcept = default;
udp_socket::~udp_socket() = default;

udp_socket::state& udp_socket::checked_state() const noexcept {
  if (state_ == nullptr) detail::misuse("a UDP socket was used after it had been moved from");
  state_->check_thread();
  return *state_;
}

task<result<datagram>> udp_socket::receive_from() { return checked_state().receive(); }
result<> udp_socket::send_to(std::string_view bytes, const address& remote) {
  return checked_state().send(bytes, remote);
}
result<> udp_socket::send(std::string_view bytes) { return checked_state().send(bytes, std::nullopt); }
std::error_code udp_socket::last_send_error() const noexcept { return checked_state().send_error(); }
void udp_socket::close() { checked_state().close(); }
address udp_socket::local_address() const noexcept { return checked_state().local(); }

}  // namespace cotick
