#include <cotick/net/serve.hpp>

#include <cotick/loop/run.hpp>
#include <cotick/task/combine.hpp>
#include <cotick/time/within.hpp>

namespace cotick::detail {

task<> serve_streams(listener& acceptor, const stream_handler& handler, serve_options options,
                     std::source_location where) {
  task_group handlers;
  while (auto stream = co_await acceptor.accept()) {
    if (handlers.size() < options.max_connections) {
      handlers.spawn(handler(std::move(*stream)), where);
    } else {
      ++loop::current().counters.refused;
    }
  }
  co_await cotick::race(handlers.join(), stop_requested());
  co_await within(options.grace, handlers.join());
}

}  // namespace cotick::detail
