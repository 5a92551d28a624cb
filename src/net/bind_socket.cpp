#include "net/bind_socket.hpp"

#include <climits>

#include <cotick/cores/cores.hpp>
#include <cotick/loop/loop.hpp>

#include "cores/core_set.hpp"

namespace cotick::detail {

result<int> bind_socket(socket_kind kind, const address& local, port_sharing sharing, const socket_options& options,
                        int backlog) {
  driver& io = loop::current().io();
  const auto bind_to = [&](const address& where, port_claim claim) -> result<int> {
    const result<int> opened = io.open(kind, where.is_ipv6(), options);
    if (!opened) return opened;
    std::error_code error = io.bind(*opened, kind, where, claim);
    // The kernel cuts a backlog down to its own limit.
    if (!error && kind == socket_kind::stream) error = io.listen(*opened, backlog > 0 ? backlog : INT_MAX);
    if (!error) return opened;
    io.close(*opened);
    return error;
  };

  core_set* const cores = core_set::find();
  if (sharing == port_sharing::between_processes) return bind_to(local, port_claim::shared);
  if (sharing == port_sharing::off || core_count() == 1) return bind_to(local, port_claim::exclusive);

  // Whichever core comes first claims the port, and the others join it there.
  const std::scoped_lock lock(cores->ports_mutex);
  core_set::shared_port& port = cores->ports[{kind, local}];
  std::size_t& nth = port.count_by_core[core_index()];
  const bool first = nth == port.bound.size();
  const result<int> bound =
      first ? bind_to(local, port_claim::first_of_shared) : bind_to(port.bound[nth], port_claim::shared);
  if (!bound) return bound;
  if (first) port.bound.push_back(io.local_address(*bound));
  ++nth;
  return bound;
}

}  // namespace cotick::detail
