#include <algorithm>
#include <cerrno>

#include "sim/virtual_network.hpp"

namespace cotick::detail {
namespace {

/// What each datagram costs in a receive buffer besides its bytes, so that empty ones are bounded too.
constexpr std::size_t packet_overhead = 256;
constexpr std::uint64_t longest_detour_ticks = 5;

}  // namespace

std::error_code virtual_socket::connect_datagrams(const address& to) {
  remote = to;
  return network_.bind(*this, source_address(ipv6_, 0), false);
}

/// Sending never has to wait here, so only input is ever watched.
void virtual_socket::watch(direction /*way*/) { start_receiving(); }

bool virtual_socket::has_datagram() const noexcept {
  return !packets_.empty() && packets_.begin()->first <= network_.time;
}

result<std::size_t> virtual_socket::receive_datagrams(std::span<datagram_slot> slots) {
  std::size_t count = 0;
  while (count < slots.size() && has_datagram()) {
    if (packets_.begin()->second.unreachable && count != 0) break;
    const packet next = std::move(packets_.extract(packets_.begin()).mapped());
    packet_bytes_ -= next.bytes.size() + packet_overhead;
    if (next.unreachable) return system_code(ECONNREFUSED);

    datagram_slot& slot = slots[count++];
    next.bytes.copy(slot.bytes.data(), slot.bytes.size());
    slot.size = next.bytes.size();
    slot.peer = next.sender;
    if (local.is_wildcard()) slot.local = next.receiver;
    network_.record(descriptor, next.bytes);
  }
  return count;
}

result<std::size_t> virtual_socket::send_datagrams(std::span<datagram_slot> slots) {
  for (const datagram_slot& slot : slots) send_datagram(slot);
  return slots.size();
}

void virtual_socket::send_datagram(const datagram_slot& slot) {
  if (network_.time < network_.partition_end || network_.chance(network_.faults().loss)) return;
  const address to = slot.peer.value_or(remote.value_or(address{}));
  const address usual = local.is_wildcard() ? source_address(to.is_ipv6(), 0) : local;
  const address sender = slot.local.value_or(usual).with_port(local.port());
  virtual_socket* const receiver = network_.bound_to(kind, to);
  if (receiver == nullptr || receiver->remote.value_or(sender) != sender) {
    if (remote) expect_packet({.bytes = {}, .sender = to, .unreachable = true});
    return;
  }
  const packet sent{.bytes = {slot.bytes.begin(), slot.bytes.end()}, .sender = sender, .receiver = to};
  receiver->expect_packet(sent);
  if (network_.chance(network_.faults().duplication)) receiver->expect_packet(sent);
}

void virtual_socket::expect_packet(packet arriving) {
  if (packet_bytes_ >= 2 * static_cast<std::size_t>(options_.receive_buffer)) return;
  packet_bytes_ += arriving.bytes.size() + packet_overhead;
  nanoseconds arrival = network_.arrival_time();
  if (network_.chance(network_.faults().reordering)) {
    arrival += static_cast<std::int64_t>(1 + network_.below(longest_detour_ticks)) * network_.tick;
  }
  packets_.emplace(arrival, std::move(arriving));
  network_.visit(*this, arrival);
}

}  // namespace cotick::detail
