#include <cotick/cores/offload.hpp>

#include <cstdlib>

#include "base/background.hpp"
#include "cores/mailbox.hpp"
#include "cores/thread_pool.hpp"

namespace cotick::detail {
namespace {

struct offload_pool final : thread_pool {
  offload_pool() noexcept : thread_pool("cotick-offload", offload_threads, offload_queue_capacity) {
    [[maybe_unused]] static const int registered = std::atexit(end_threads);
  }

  /// A function may have left a buffered file in a `thread_local`, which is flushed only as its thread ends.
  static void end_threads() {
    offload_pool* const pool = per_process<offload_pool>::find();
    if (pool != nullptr && !owed_work::any_call_abandoned()) pool->join();
  }
};

/// A resolver that is down holds each of these threads for many seconds, so they are many, and nobody waits for them.
struct lookup_pool final : thread_pool {
  lookup_pool() noexcept : thread_pool("cotick-lookup", 64, std::size_t{1} << 16) {}
};

/// A simulation runs both kinds of call on its own thread.
struct simulated_pool final : destination {
  std::error_code try_send(message& sent) override {
    return mailbox::current()->send_past_limit(sent) ? std::error_code{} : errc::core_stopped;
  }
};

template <class Pool>
destination* real_or_simulated() {
  static simulated_pool stand_in;
  if (loop::current().io().is_simulated()) return &stand_in;
  return &per_process<Pool>::get();
}

}  // namespace

destination* offload_destination() { return real_or_simulated<offload_pool>(); }
destination* lookup_destination() { return real_or_simulated<lookup_pool>(); }

}  // namespace cotick::detail
