#include <cotick/net/serve.hpp>

#include <cotick/cores/cores.hpp>
#include <cotick/loop/run.hpp>
#include <cotick/task/combine.hpp>
#include <cotick/time/sleep.hpp>
#include <cotick/time/within.hpp>

#include "cores/core_set.hpp"
#include "cores/mailbox.hpp"
#include "net/endpoint.hpp"

namespace cotick::detail {
namespace {

constexpr std::size_t connections_per_core = 16384;

std::shared_ptr<admissions> admissions_at(const address& local, std::chrono::milliseconds grace) {
  auto fresh = std::make_shared<admissions>(grace);
  core_set* const cores = core_set::find();
  if (cores == nullptr) return fresh;
  const std::scoped_lock lock(cores->ports_mutex);
  std::weak_ptr<admissions>& shared = cores->served_ports[local];
  if (auto existing = shared.lock()) return existing;
  shared = fresh;
  return fresh;
}

/// Tells the loop, and the other cores, that handlers may be running here.
class serving : immovable {
 public:
  explicit serving(std::chrono::milliseconds grace) {
    ++loop::current().running_servers;
    if (core_set::find() != nullptr) hold_.emplace(mailbox::current()->grace.census, grace);
  }
  ~serving() { --loop::current().running_servers; }

 private:
  std::optional<grace_hold> hold_;
};

task<> all_returned(task_group& handlers, const admissions& port) {
  co_await handlers.join();
  while (port.awaited != 0) co_await sleep_ticks(1);
}

task<> run_handlers(listener& acceptor, const stream_handler& handler, serve_options options,
                    std::source_location where) {
  const std::size_t limit =
      options.max_connections != 0 ? options.max_connections : connections_per_core * core_count();
  const std::shared_ptr<admissions> port = admissions_at(acceptor.local_address(), options.grace);
  const serving mark(options.grace);
  task_group handlers;
  while (auto stream = co_await acceptor.accept()) {
    endpoint& newcomer = stream_access::state(*stream);
    const std::size_t share = options.max_connections_per_address;
    const bool has_share = share == 0 || newcomer.share_of_address().try_take(port, newcomer.peer(), share);
    if (!has_share || handlers.size() >= limit || !newcomer.admitted.try_take(port, limit)) {
      ++loop::current().counters.refused;
      newcomer.turn_away();
      continue;
    }
    try {
      handlers.spawn(handler(std::move(*stream)), where);
    } catch (...) {
      scheduler::current().report(std::current_exception());  // A handler that is no coroutine throws here.
    }
  }
  co_await cotick::race(all_returned(handlers, *port), stop_requested());
  co_await within(options.grace, all_returned(handlers, *port));
  co_await handlers.cancel();
}

}  // namespace

task<> serve_streams(listener& acceptor, const stream_handler& handler, serve_options options,
                     std::source_location where) {
  co_await run_handlers(acceptor, handler, options, where);
  mailbox* const mail = mailbox::find();
  if (stopping() && mail != nullptr && mail->grace.begin()) co_await mail->grace.ended();
}

}  // namespace cotick::detail
