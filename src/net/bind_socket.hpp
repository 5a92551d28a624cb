#pragma once

#include <cotick/io/driver.hpp>
#include <cotick/net/options.hpp>

namespace cotick::detail {

/// Opens a socket on this loop's driver and binds it. A stream socket also listens.
result<int> bind_socket(socket_kind kind, const address& local, port_sharing sharing, const socket_options& options,
                        int backlog = 0);

}  // namespace cotick::detail
