#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <cotick/base/address.hpp>
#include <cotick/io/driver.hpp>

namespace cotick::detail {

class mailbox;
struct admissions;

/// What the cores of one `run_on_cores` share.
struct core_set {
  /// The sockets that were bound for one requested address. The nth of each core share a port.
  struct shared_port {
    std::vector<address> bound;
    std::map<std::size_t, std::size_t> count_by_core;
  };

  /// This thread's set, or null under a plain `run`.
  static core_set* find() noexcept;

  std::vector<std::shared_ptr<mailbox>> mailboxes;  ///< Fixed before any main task starts.

  std::mutex ports_mutex;
  std::map<std::pair<socket_kind, address>, shared_port> ports;
  std::map<address, std::weak_ptr<admissions>> served_ports;
};

}  // namespace cotick::detail
