#include "net/proxy_protocol.hpp"

#include <array>
#include <sstream>

#include "base/socket_address.hpp"

namespace cotick::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view text_signature = "PROXY ";
constexpr std::size_t longest_line = 107;

constexpr std::string_view binary_signature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr std::size_t binary_head_size = 16;
constexpr char local_command = 0x20;
constexpr char proxy_command = 0x21;
constexpr char tcp_over_ipv4 = 0x11;
constexpr char tcp_over_ipv6 = 0x21;

std::uint16_t big_endian_at(std::string_view bytes, std::size_t offset) noexcept {
  return static_cast<std::uint16_t>(static_cast<unsigned char>(bytes[offset]) << 8 |
                                    static_cast<unsigned char>(bytes[offset + 1]));
}

/// "PROXY TCP4 source destination source-port destination-port", or "PROXY UNKNOWN" and anything.
result<address> parse_line(const std::string& line, const address& proxy) {
  std::array<std::string, 7> words;
  std::istringstream rest(line);
  for (std::string& word : words) rest >> word;
  const auto& [signature, family, source, destination, source_port, destination_port, excess] = words;
  if (family == "UNKNOWN") return proxy;

  const bool is_ipv6 = family == "TCP6";
  const auto read = [is_ipv6](const std::string& host, const std::string& port) {
    return address::parse(is_ipv6 ? "[" + host + "]:" + port : host + ":" + port);
  };
  const result<address> client = read(source, source_port);
  const bool is_whole = client && read(destination, destination_port) && excess.empty();
  return is_whole && (is_ipv6 || family == "TCP4") ? client : errc::malformed_message;
}

/// Both hosts come first, then both ports. Extensions may follow, and are skipped.
template <class Host>
result<address> parse_addresses(std::string_view block) {
  if (block.size() < 2 * sizeof(Host) + 4) return errc::malformed_message;
  Host source{};
  block.copy(reinterpret_cast<char*>(&source), sizeof source);
  return socket_address(source, big_endian_at(block, 2 * sizeof(Host))).to_address();
}

task<result<address>> read_binary(tcp_stream& stream) {
  const auto head = co_await stream.read_exactly(binary_head_size);
  if (!head) co_return head.error();
  const char command = (*head)[binary_signature.size()];
  const char family = (*head)[binary_signature.size() + 1];
  if (!head->starts_with(binary_signature) || (command != local_command && command != proxy_command))
    co_return errc::malformed_message;

  const auto block = co_await stream.read_exactly(big_endian_at(*head, binary_head_size - 2));
  if (!block) co_return block.error();
  if (command == proxy_command && family == tcp_over_ipv4) co_return parse_addresses<in_addr>(*block);
  if (command == proxy_command && family == tcp_over_ipv6) co_return parse_addresses<in6_addr>(*block);
  co_return stream.peer_address();
}

task<result<address>> read_line(tcp_stream& stream) {
  std::string line;
  while (line.size() < longest_line && line.starts_with(text_signature.substr(0, line.size()))) {
    const auto more = co_await stream.read_some(longest_line - line.size());
    if (!more) co_return more.error();
    line += *more;
    const std::size_t end = line.find('\n');
    if (end == std::string::npos || !line.starts_with(text_signature)) continue;
    stream.unread(line.size() - end - 1);
    co_return parse_line(line.substr(0, end), stream.peer_address());
  }
  co_return errc::malformed_message;
}

}  // namespace

task<result<address>> read_proxy_header(tcp_stream& stream) {
  const auto first = co_await stream.read_exactly(1);
  if (!first) co_return first.error();
  stream.unread(1);
  if (first->front() == binary_signature.front()) co_return co_await read_binary(stream);
  co_return co_await read_line(stream);
}

}  // namespace cotick::detail
