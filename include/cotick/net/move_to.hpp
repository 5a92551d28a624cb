#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <cotick/cores/cores.hpp>
#include <cotick/net/connection.hpp>

namespace cotick {
namespace detail {

/// Takes `stream` off this loop, unless `core` is this one, and sends the message that holds it.
task<result<>> send_stream(core_handle core, endpoint& stream, std::unique_ptr<message> carrier);

class grace_claim;

std::shared_ptr<grace_claim> receive_stream(endpoint& stream);

template <class Handle, class Call>
class arrival {
 public:
  arrival(stream_access::state_pointer stream, Call call) : stream_(std::move(stream)), call_(std::move(call)) {}

  auto operator()() {
    grace_ = receive_stream(*stream_);
    handle_.emplace(stream_access::make<Handle>(std::move(stream_)));
    return call_(std::move(*handle_));
  }

 private:
  std::shared_ptr<grace_claim> grace_;
  stream_access::state_pointer stream_;
  std::optional<Handle> handle_;  // For a coroutine that takes it by reference.
  Call call_;
};

}  // namespace detail

/// Moves a live `tcp_stream` or `connection`, with its unread and unsent bytes, to `core`, and there runs
/// `function(peer, arguments...)` as `post` would. A peer that came from `serve` stays under its limit and its grace.
///
/// The peer must be in no audience, and no other task may be waiting on it. If the core has stopped or the wait is
/// cancelled, the peer is closed as if destroyed.
template <std::derived_from<detail::stream_handle> Handle, class Function, class... Arguments>
task<result<>> move_to(core_handle core, Handle peer, Function function, Arguments&&... arguments) {
  auto call = detail::bind_call(function, std::forward<Arguments>(arguments)...);
  using arrival = detail::arrival<Handle, decltype(call)>;
  detail::endpoint& stream = detail::stream_access::state(peer);
  return detail::send_stream(
      std::move(core), stream,
      std::make_unique<detail::one_way_call<arrival>>(
          detail::errand::move, arrival(detail::stream_access::take(std::move(peer)), std::move(call))));
}

}  // namespace cotick
