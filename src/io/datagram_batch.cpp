#include "io/datagram_batch.hpp"

#include <algorithm>
#include <cstring>

namespace cotick::detail {
namespace {

template <class Info>
void put_control(msghdr& header, int level, int type, const Info& info) noexcept {
  header.msg_controllen = CMSG_SPACE(sizeof info);
  std::memset(header.msg_control, 0, header.msg_controllen);
  auto* const control = static_cast<cmsghdr*>(header.msg_control);
  control->cmsg_len = CMSG_LEN(sizeof info);
  control->cmsg_level = level;
  control->cmsg_type = type;
  std::memcpy(CMSG_DATA(control), &info, sizeof info);
}

template <class Info>
Info take_control(cmsghdr& control) noexcept {
  Info info;
  std::memcpy(&info, CMSG_DATA(&control), sizeof info);
  return info;
}

void set_source(msghdr& header, const address& local) noexcept {
  socket_address source(local);
  if (local.is_ipv6()) {
    const in6_addr host = reinterpret_cast<const sockaddr_in6*>(source.data())->sin6_addr;
    return put_control(header, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{.ipi6_addr = host, .ipi6_ifindex = 0});
  }
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, source.data(), sizeof ipv4);
  put_control(header, IPPROTO_IP, IP_PKTINFO,
              in_pktinfo{.ipi_ifindex = 0, .ipi_spec_dst = ipv4.sin_addr, .ipi_addr = {}});
}

/// The address that a reply should come from. For a broadcast that is not the one that the datagram was sent to.
std::optional<address> reply_source(msghdr& header) noexcept {
  std::optional<address> source;
  for (cmsghdr* each = CMSG_FIRSTHDR(&header); each != nullptr; each = CMSG_NXTHDR(&header, each)) {
    if (each->cmsg_level == IPPROTO_IP && each->cmsg_type == IP_PKTINFO) {
      return socket_address(take_control<in_pktinfo>(*each).ipi_spec_dst).to_address();
    }
    if (each->cmsg_level != IPPROTO_IPV6 || each->cmsg_type != IPV6_PKTINFO) continue;
    const in6_addr host = take_control<in6_pktinfo>(*each).ipi6_addr;
    if (!IN6_IS_ADDR_MULTICAST(&host)) source = socket_address(host).to_address();
  }
  return source;
}

}  // namespace

datagram_batch::datagram_batch(std::span<datagram_slot> slots, direction way) noexcept
    : size_(static_cast<unsigned>(std::min(slots.size(), largest))) {
  for (unsigned index = 0; index < size_; ++index) {
    const datagram_slot& slot = slots[index];
    parts_[index] = {slot.bytes.data(), slot.bytes.size()};
    msghdr& header = headers_[index].msg_hdr = {};
    header.msg_iov = &parts_[index];
    header.msg_iovlen = 1;
    header.msg_control = &controls_[index];
    if (way == direction::input) {
      header.msg_controllen = sizeof(control_space);
    } else {
      if (slot.local) set_source(header, *slot.local);
      if (!slot.peer) continue;
      peers_[index] = socket_address(*slot.peer);
    }
    header.msg_name = peers_[index].data();
    header.msg_namelen = peers_[index].size;
  }
}

void datagram_batch::note_received(std::span<datagram_slot> slots) noexcept {
  for (std::size_t index = 0; index < slots.size(); ++index) {
    slots[index].size = headers_[index].msg_len;
    slots[index].peer = peers_[index].to_address();
    slots[index].local = reply_source(headers_[index].msg_hdr);
  }
}

}  // namespace cotick::detail
