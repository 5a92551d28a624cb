#include <memory>

#include "baseline/reactor.hpp"
#include "baseline/timer_queues.hpp"

namespace bench::baseline {
namespace {

template <class Queue>
struct on_real_clock {
  static void run() {
    const double before = resident_bytes();
    const auto herd = std::make_unique<sleepers<Queue>>(given.size, given.variant == "nested");
    reactor events;
    events.start_ticks();
    const auto run_for = [&](std::chrono::milliseconds length) {
      for (const auto end = monotonic_now() + length; monotonic_now() < end; herd->run_until(events.now())) {
        events.poll(-1, [](int, std::uint32_t) {});
      }
    };
    run_for(given.warm_up());
    const meter window;
    run_for(given.window());
    window.finish(expected_wakes());
    report("bytes_each", (resident_bytes() - before) / given.size);
  }
};

template <class Queue>
struct tick_costs {
  static void run() {
    const auto herd = std::make_unique<sleepers<Queue>>(given.size);
    std::vector<double> costs_us;
    for (int tick = 1; tick < worst_tick_length; ++tick) {
      const auto began = thread_cpu_time();
      herd->run_until(tick);
      costs_us.push_back(static_cast<double>((thread_cpu_time() - began).count()) / 1e3);
    }
    report_quantiles("tick_us", std::move(costs_us));
  }
};

template <template <class> class Workload>
void with_chosen_queue() {
  const std::map<std::string, void (*)()> queues{{"binary", Workload<binary_heap>::run},
                                                 {"quaternary", Workload<quaternary_heap>::run},
                                                 {"linked", Workload<linked_wheel>::run},
                                                 {"scan", Workload<full_scan>::run}};
  queues.at(given.variant)();
}

const std::array workloads{
    workload("waits", on_real_clock<binary_heap>::run), workload("worst_clock_tick", tick_costs<binary_heap>::run),
    workload("sleepers", with_chosen_queue<on_real_clock>), workload("worst_tick", with_chosen_queue<tick_costs>)};

}  // namespace
}  // namespace bench::baseline
