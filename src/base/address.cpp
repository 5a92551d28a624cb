#include <cotick/base/address.hpp>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include <cotick/base/bytes.hpp>

#include "base/socket_address.hpp"

namespace cotick {

result<address> address::parse(std::string_view host, std::uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.find('\0') != std::string_view::npos) return errc::bad_address;
  const std::string text(host);

  // getaddrinfo would also take "127.1" and "7000" for IPv4 addresses, but it alone knows IPv6 zones.
  address ipv4;
  if (inet_pton(AF_INET, text.c_str(), ipv4.bytes_.data()) == 1) return ipv4.with_port(port);

  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  hints.ai_family = AF_INET6;
  addrinfo* found = nullptr;
  if (getaddrinfo(text.c_str(), nullptr, &hints, &found) != 0) return errc::bad_address;
  const address ipv6 = detail::socket_address(found->ai_addr, found->ai_addrlen).to_address();
  freeaddrinfo(found);
  return ipv6.with_port(port);
}

result<address> address::parse(std::string_view host_and_port) {
  const std::size_t colon = host_and_port.rfind(':');
  if (colon == std::string_view::npos) return errc::bad_address;
  const std::string_view host = host_and_port.substr(0, colon);
  if (host.find(':') != std::string_view::npos && !host.starts_with('[')) return errc::bad_address;

  std::uint16_t port = 0;
  const char* const end = host_and_port.data() + host_and_port.size();
  const auto [stopped_at, error] = std::from_chars(host_and_port.data() + colon + 1, end, port);
  if (error != std::errc{} || stopped_at != end) return errc::bad_address;
  return parse(host, port);
}

address address::loopback(std::uint16_t port) noexcept {
  address local;
  local.bytes_ = {127, 0, 0, 1};
  return local.with_port(port);
}

address address::subscriber() const noexcept {
  constexpr std::size_t prefix_bytes = 8;
  address network = with_port(0);
  if (ipv6_) std::fill(network.bytes_.begin() + prefix_bytes, network.bytes_.end(), 0);
  return network;
}

address address::with_port(std::uint16_t port) const noexcept {
  address changed = *this;
  changed.port_ = port;
  return changed;
}

std::string address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(ipv6_ ? AF_INET6 : AF_INET, bytes_.data(), text.data(), text.size());
  return scope_ == 0 ? text.data() : fmt::format("{}%{}", text.data(), scope_);
}

std::string address::to_string() const {
  return ipv6_ ? fmt::format("[{}]:{}", host(), port_) : fmt::format("{}:{}", host(), port_);
}

namespace detail {

socket_address::socket_address(const address& where) noexcept {
  const auto host = std::bit_cast<in6_addr>(where.bytes_);
  *this = where.ipv6_ ? socket_address(host, where.port_) : socket_address(in_addr{host.s6_addr32[0]}, where.port_);
  storage_.sin6_scope_id = where.scope_;
}

socket_address::socket_address(const sockaddr* source, socklen_t length) noexcept
    : size(std::min<socklen_t>(length, sizeof storage_)) {
  std::memcpy(&storage_, source, size);
}

socket_address::socket_address(const in_addr& host, std::uint16_t port) noexcept : size(sizeof(sockaddr_in)) {
  const sockaddr_in ipv4{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = host, .sin_zero = {}};
  std::memcpy(&storage_, &ipv4, sizeof ipv4);
}

socket_address::socket_address(const in6_addr& host, std::uint16_t port) noexcept
    : storage_{.sin6_family = AF_INET6,
               .sin6_port = htons(port),
               .sin6_flowinfo = 0,
               .sin6_addr = host,
               .sin6_scope_id = 0} {}

address socket_address::to_address() const noexcept {
  address where;
  where.ipv6_ = storage_.sin6_family == AF_INET6;
  if (where.ipv6_ && IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr)) {
    // An IPv4 peer of an IPv6 socket. It must equal the same peer as seen by an IPv4 socket.
    where.ipv6_ = false;
    std::memcpy(where.bytes_.data(), &storage_.sin6_addr.s6_addr32[3], sizeof(in_addr));
    return where.with_port(ntohs(storage_.sin6_port));
  }
  if (where.ipv6_) {
    where.scope_ = storage_.sin6_scope_id;
    std::memcpy(where.bytes_.data(), &storage_.sin6_addr, sizeof(in6_addr));
    return where.with_port(ntohs(storage_.sin6_port));
  }
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, &storage_, sizeof ipv4);
  std::memcpy(where.bytes_.data(), &ipv4.sin_addr, sizeof(in_addr));
  return where.with_port(ntohs(ipv4.sin_port));
}

}  // namespace detail
}  // namespace cotick

std::size_t std::hash<cotick::address>::operator()(const cotick::address& where) const noexcept {
  return std::hash<std::string_view>{}(cotick::bytes_of(where.bytes_)) + where.port_;
}
