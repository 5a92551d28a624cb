#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <cotick/net/stream.hpp>

namespace cotick {

/// The addresses of a host name or a numeric host, in the resolver's order.
///
/// Lookups run on threads of their own, so a slow resolver holds up neither `offload` nor the end of the process.
task<result<std::vector<address>>> resolve(std::string host, std::uint16_t port);

task<result<tcp_stream>> connect(address remote, connect_options options = {});

/// Tries each address of `host` in turn. If none answers, gives the error of the first.
task<result<tcp_stream>> connect(std::string host, std::uint16_t port, connect_options options = {});

}  // namespace cotick
