#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <cotick/net/connection.hpp>
#include <cotick/net/listener.hpp>
#include <cotick/task/task_group.hpp>
#include <cotick/task/temporaries.hpp>

namespace cotick {

struct serve_options {
  /// With this many connections open, a new one is closed at once. A connection counts until it is closed, wherever it
  /// has moved, and cores that share a port share the count. Zero means 16,384 for each core.
  std::size_t max_connections = 0;
  /// How long the handlers have to return after `request_stop`, before they are cancelled.
  std::chrono::milliseconds grace = std::chrono::seconds{3};
  /// The same as `max_connections`, for each `address::subscriber`. Here a connection counts until its socket has gone
  /// too. Zero means no limit.
  std::size_t max_connections_per_address = 0;
};

namespace detail {

using stream_handler = std::function<task<>(tcp_stream)>;

task<> serve_streams(listener& acceptor, const stream_handler& handler, serve_options options,
                     std::source_location where);

/// A handler that takes its peer by value holds it in its own frame. Any other needs a frame around it.
template <class Handler, class Peer>
task<> start_handler(Handler& handler, Peer peer) {
  if constexpr (requires {
                  { std::function(handler) } -> std::same_as<std::function<task<>(Peer)>>;
                }) {
    return handler(std::move(peer));
  } else {
    return keep_alive(std::ref(handler), std::move(peer));
  }
}

template <class Peer, class Listener, class Handler>
task<> serve_as(Listener acceptor, framing* format, Handler handler, serve_options options,
                std::source_location where) {
  const stream_handler start = [&](tcp_stream stream) {
    if constexpr (std::same_as<Peer, connection>) {
      return start_handler(handler, connection(std::move(stream), *format));
    } else {
      return start_handler(handler, std::move(stream));
    }
  };
  co_await serve_streams(acceptor, start, options, where);
}

template <class Listener>
concept some_listener = std::same_as<std::remove_reference_t<Listener>, listener>;

}  // namespace detail

/// Accepts connections, and runs `handler(tcp_stream)` for each as a task of its own. An exception ends only that one.
///
/// After `request_stop` it stops accepting, reads give `errc::shutting_down`, and it returns once the handlers have,
/// or cancels them after `options.grace`. That takes in the handlers of every core, and those that have moved. If the
/// listener is closed instead, it returns when the last one does. The listener is borrowed, or owned if it is an
/// rvalue.
template <detail::some_listener Listener, class Handler>
task<> serve(Listener&& acceptor, Handler&& handler, serve_options options = {},
             std::source_location where = std::source_location::current()) {
  return detail::serve_as<tcp_stream, Listener, detail::stored_t<Handler>>(
      std::forward<Listener>(acceptor), nullptr, detail::checked_forward<Handler>(handler), options, where);
}

/// The same with `handler(connection)`. All the connections share `format`.
template <detail::some_listener Listener, class Handler>
task<> serve(Listener&& acceptor, framing& format, Handler&& handler, serve_options options = {},
             std::source_location where = std::source_location::current()) {
  return detail::serve_as<connection, Listener, detail::stored_t<Handler>>(
      std::forward<Listener>(acceptor), &format, detail::checked_forward<Handler>(handler), options, where);
}

}  // namespace cotick
