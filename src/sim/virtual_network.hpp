#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <queue>
#include <random>
#include <vector>

#include <cotick/sim/simulation.hpp>

#include "sim/virtual_socket.hpp"

namespace cotick::detail {

/// The world that virtual sockets share: the time, the dice, who is bound where, and whose turn it is.
class virtual_network : immovable {
 public:
  using nanoseconds = std::chrono::nanoseconds;

  virtual_network(simulation& owner, nanoseconds tick);
  ~virtual_network();

  const simulation_faults& faults() const noexcept { return owner_.faults; }

  /// Written out, because the standard's distributions differ between libraries and a seed must not.
  std::uint64_t below(std::uint64_t bound) { return dice_() % bound; }
  bool chance(double probability);

  nanoseconds whole_ticks(nanoseconds length) const noexcept;
  /// When something sent now arrives.
  nanoseconds arrival_time();
  void record(int descriptor, std::string_view delivered) noexcept;

  virtual_socket& open(socket_kind kind, bool ipv6, const socket_options& options);
  virtual_socket* find(int descriptor) const noexcept;
  void remove(virtual_socket& closed);
  void reset_connections();
  void cut_off_all(nanoseconds length);
  void cut_off(const address& local, nanoseconds length);

  std::error_code bind(virtual_socket& socket, address local, bool shared);
  /// The socket that takes what is sent to `remote`. A wildcard overlaps IPv4 addresses only `with_ipv4`.
  virtual_socket* bound_to(socket_kind kind, const address& remote, bool with_ipv4 = true) const;
  std::uint16_t free_port(socket_kind kind);

  /// Has `socket` run at `when`, or in the next pass if that time has come.
  void visit(virtual_socket& socket, nanoseconds when = {});
  std::optional<nanoseconds> next_visit() const;
  void run_sockets();

  nanoseconds time{0};
  nanoseconds partition_end{0};
  const nanoseconds tick;

 private:
  struct appointment {
    nanoseconds when;
    std::uint64_t order;
    int descriptor;
    auto operator<=>(const appointment&) const = default;
  };

  simulation& owner_;
  std::mt19937_64 dice_;
  std::map<int, std::unique_ptr<virtual_socket>> sockets_;
  std::vector<std::unique_ptr<virtual_socket>> closed_;  // Kept until the pass in which they closed is over.
  std::multimap<std::pair<socket_kind, std::uint16_t>, virtual_socket*> ports_;
  list<virtual_socket> runnable_;
  std::priority_queue<appointment, std::vector<appointment>, std::greater<>> appointments_;
  std::uint64_t appointments_made_ = 0;
  int last_descriptor_ = 0;
  std::uint16_t last_port_ = 0;
};

}  // namespace cotick::detail
