#pragma once

#include <cstddef>
#include <memory>

#include <cotick/net/stream.hpp>

namespace cotick {

/// A listening TCP socket. Destroying it closes it, and frees its port at once.
class listener {
 public:
  using bound_to_loop = void;

  listener(listener&& other) noexcept;
  listener& operator=(listener&& other) noexcept;
  ~listener();

  /// Waits for a connection. Gives `errc::closed` after `close`, and `errc::shutting_down` after `request_stop`.
  ///
  /// Running out of descriptors is no error: it says so on stderr, and goes on once some are free.
  task<result<tcp_stream>> accept();

  void close();

  /// With the port that was picked, if port 0 was asked for.
  address local_address() const noexcept;

 private:
  class state;
  friend result<listener> listen(const address& local, const listen_options& options);

  explicit listener(std::unique_ptr<state> opened) noexcept;
  state& checked_state() const noexcept;

  std::unique_ptr<state> state_;
};

result<listener> listen(const address& local, const listen_options& options = {});

/// Raises the process's soft limit on descriptors, often 1,024, to its hard limit. Returns the new limit.
std::size_t raise_descriptor_limit() noexcept;

}  // namespace cotick
