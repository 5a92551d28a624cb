#include <cotick/net/connect.hpp>

#include <netdb.h>

#include <cotick/cores/offload.hpp>
#include <cotick/time/within.hpp>

#include "base/socket_address.hpp"
#include "net/endpoint.hpp"

namespace cotick {
namespace {

result<std::vector<address>> look_up(const std::string& host, std::uint16_t port, const std::weak_ptr<int>& caller) {
  // Behind a slow resolver, lookups that have timed out in the queue would delay those that still matter.
  if (caller.expired()) return errc::timed_out;
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  errno = 0;
  const int status = getaddrinfo(host.c_str(), nullptr, &hints, &found);
  if (status != 0 && (errno == EMFILE || errno == ENFILE)) return detail::system_code(errno);
  if (status == EAI_NONAME || status == EAI_NODATA) return errc::host_not_found;
  if (status != 0) return errc::name_lookup_failed;

  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<address> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.push_back(detail::socket_address(each->ai_addr, each->ai_addrlen).to_address().with_port(port));
  }
  return addresses;
}

}  // namespace

task<result<std::vector<address>>> resolve(std::string host, std::uint16_t port) {
  const result<address> numeric = address::parse(host, port);
  if (numeric) co_return std::vector<address>(1, *numeric);
  if (host.empty() || host.find('\0') != std::string::npos) co_return errc::host_not_found;
  const auto waiting = std::make_shared<int>();
  try {
    co_return co_await detail::call_at(detail::lookup_destination(),
                                       detail::bind_call(look_up, std::move(host), port, std::weak_ptr(waiting)));
  } catch (const std::system_error& refusal) {
    co_return refusal.code();
  }
}

task<result<tcp_stream>> connect(address remote, connect_options options) {
  using detail::endpoint;
  const result<int> opened =
      detail::loop::current().io().open(detail::socket_kind::stream, remote.is_ipv6(), options.socket);
  if (!opened) co_return opened.error();

  detail::stream_access::state_pointer state(
      new endpoint(*opened, remote, options.limits, endpoint::origin::connecting));
  const result<> outcome = co_await within(options.timeout, state->connected());
  if (!outcome) co_return outcome.error();
  co_return detail::stream_access::make<tcp_stream>(std::move(state));
}

task<result<tcp_stream>> connect(std::string host, std::uint16_t port, connect_options options) {
  const auto addresses = co_await within(options.timeout, resolve(std::move(host), port));
  if (!addresses) co_return addresses.error();

  std::error_code first_error;
  for (const address& each : *addresses) {
    result<tcp_stream> stream = co_await connect(each, options);
    if (stream) co_return stream;
    if (!first_error) first_error = stream.error();
  }
  co_return first_error;
}

}  // namespace cotick
