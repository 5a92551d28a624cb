#include "sim/virtual_network.hpp"

#include <cerrno>
#include <cmath>
#include <ranges>

namespace cotick::detail {

virtual_network::virtual_network(simulation& owner, nanoseconds tick_length)
    : tick(tick_length), owner_(owner), dice_(owner.seed()) {
  owner_.network_ = this;
  owner_.trace_ = 0;
}

virtual_network::~virtual_network() { owner_.network_ = nullptr; }

bool virtual_network::chance(double probability) {
  constexpr int mantissa_bits = 53;
  return probability > 0 &&
         std::ldexp(static_cast<double>(dice_() >> (64 - mantissa_bits)), -mantissa_bits) < probability;
}

virtual_network::nanoseconds virtual_network::whole_ticks(nanoseconds length) const noexcept {
  return (std::max(length, nanoseconds{0}) + tick - nanoseconds{1}) / tick * tick;
}

virtual_network::nanoseconds virtual_network::arrival_time() {
  const auto jitter_ticks = static_cast<std::uint64_t>(whole_ticks(faults().jitter) / tick);
  const auto extra = static_cast<std::int64_t>(jitter_ticks != 0 ? below(jitter_ticks + 1) : 0);
  return std::max(time, partition_end) + whole_ticks(faults().latency) + extra * tick;
}

void virtual_network::record(int descriptor, std::string_view delivered) noexcept {
  const std::array<std::uint64_t, 4> step{owner_.trace_, static_cast<std::uint64_t>(time.count()),
                                          static_cast<std::uint64_t>(descriptor),
                                          std::hash<std::string_view>{}(delivered)};
  owner_.trace_ = std::hash<std::string_view>{}(bytes_of(step));
}

virtual_socket& virtual_network::open(socket_kind kind, bool ipv6, const socket_options& options) {
  const int descriptor = ++last_descriptor_;
  return *(sockets_[descriptor] = std::make_unique<virtual_socket>(*this, descriptor, kind, ipv6, options));
}

virtual_socket* virtual_network::find(int descriptor) const noexcept {
  const auto found = sockets_.find(descriptor);
  return found != sockets_.end() ? found->second.get() : nullptr;
}

void virtual_network::remove(virtual_socket& closed) {
  auto [entry, end] = ports_.equal_range({closed.kind, closed.local.port()});
  while (entry != end) entry = entry->second == &closed ? ports_.erase(entry) : std::next(entry);
  closed.unlink();
  closed_.push_back(std::move(sockets_.extract(closed.descriptor).mapped()));
}

void virtual_network::reset_connections() {
  for (const auto& [descriptor, socket] : sockets_) socket->break_connection();
}

void virtual_network::cut_off_all(nanoseconds length) {
  partition_end = time + whole_ticks(length);
  for (const auto& [descriptor, socket] : sockets_) socket->expect_silence_for(length);
}

void virtual_network::cut_off(const address& local, nanoseconds length) {
  for (const auto& [descriptor, socket] : sockets_) {
    if (socket->local == local) socket->cut_off_for(length);
  }
}

std::error_code virtual_network::bind(virtual_socket& socket, address local, bool shared) {
  if (local.port() == 0) local = local.with_port(free_port(socket.kind));
  if (local.port() == 0) return system_code(EADDRINUSE);
  const virtual_socket* const holder = bound_to(socket.kind, local, socket.takes_ipv4());
  if (holder != nullptr && !(shared && holder->shares_port)) return system_code(EADDRINUSE);
  socket.local = local;
  socket.shares_port = shared;
  ports_.emplace(std::pair{socket.kind, local.port()}, &socket);
  return {};
}

virtual_socket* virtual_network::bound_to(socket_kind kind, const address& remote, bool with_ipv4) const {
  const auto covers = [](const address& wide, bool takes_ipv4, const address& other) {
    return wide.is_wildcard() && (other.is_ipv6() ? wide.is_ipv6() : takes_ipv4);
  };
  const auto [first, end] = ports_.equal_range({kind, remote.port()});
  for (const auto& [port, socket] : std::ranges::subrange(first, end)) {
    const address& bound = socket->local;
    if (bound == remote || covers(bound, socket->takes_ipv4(), remote) || covers(remote, with_ipv4, bound))
      return socket;
  }
  return nullptr;
}

std::uint16_t virtual_network::free_port(socket_kind kind) {
  constexpr unsigned first_ephemeral = 32768;
  for (unsigned tried = 0; tried < first_ephemeral; ++tried) {
    const auto port = static_cast<std::uint16_t>(first_ephemeral + ++last_port_ % first_ephemeral);
    if (!ports_.contains({kind, port})) return port;
  }
  return 0;
}

void virtual_network::visit(virtual_socket& socket, nanoseconds when) {
  if (when > time) return appointments_.push({when, appointments_made_++, socket.descriptor});
  if (!socket.linked()) runnable_.push_back(socket);
}

std::optional<virtual_network::nanoseconds> virtual_network::next_visit() const {
  if (!runnable_.empty()) return time;
  if (appointments_.empty()) return std::nullopt;
  return appointments_.top().when;
}

void virtual_network::run_sockets() {
  for (; !appointments_.empty() && appointments_.top().when <= time; appointments_.pop()) {
    if (virtual_socket* const due = find(appointments_.top().descriptor)) visit(*due);
  }
  while (virtual_socket* const socket = runnable_.pop_front()) socket->run();
  closed_.clear();
}

}  // namespace cotick::detail
