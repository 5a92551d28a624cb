#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>

#include <cotick/cotick.hpp>

#include "common/flags.hpp"

/// Prints a line at once, for whoever reads the output through a pipe.
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fmt::print("{}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
  static_cast<void>(std::fflush(stdout));
}

/// The `--host` and `--port` that every example takes.
struct endpoint {
  endpoint(flags& command_line, int default_port) : port(default_port) {
    command_line.add("--host", host, "An IPv4 or IPv6 address");
    command_line.add("--port", port, 0, UINT16_MAX, "When listening, 0 picks a free one");
    cotick::raise_descriptor_limit();
  }

  cotick::address address() const {
    return cotick::address::parse(host, static_cast<std::uint16_t>(port))
        .value_or_throw("cannot use the host '" + host + "'");
  }

  /// On several cores, each calls this and they share the port.
  cotick::listener listen_quietly() const {
    return cotick::listen(address(), {.sharing = cotick::port_sharing::between_cores, .proxy_protocol = behind_proxy})
        .value_or_throw("cannot listen on " + address().to_string());
  }

  cotick::listener listen() const {
    cotick::listener door = listen_quietly();
    announce(door.local_address());
    return door;
  }

  static void announce(const cotick::address& bound) {
    if (cotick::core_index() == 0) say("listening on {}", bound.to_string());
  }

  std::string host = "127.0.0.1";
  int port;
  bool behind_proxy = false;
};
