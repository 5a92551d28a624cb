#include <cotick/sim/simulation.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <cotick/task/dump.hpp>

#include "sim/virtual_network.hpp"

namespace cotick {
namespace detail {
namespace {

using std::chrono::nanoseconds;

class simulated_driver final : public driver {
 public:
  simulated_driver(simulation& owner, nanoseconds tick)
      : network_(owner, tick), seed_(owner.seed()), time_limit_(owner.time_limit) {}

  std::string_view name() const noexcept override { return "simulation"; }
  bool is_simulated() const noexcept override { return true; }

  nanoseconds clock() const noexcept override { return network_.time; }
  nanoseconds coarse_clock() const noexcept override { return network_.time; }
  nanoseconds cpu_time() const noexcept override { return {}; }
  void nap_until(nanoseconds /*time*/) override {}

  void submit() override { network_.run_sockets(); }

  bool poll(const wait_plan& plan) override {
    if (plan.may_block) {
      skip_idle_time(plan);
    } else if (++busy_turns_ >= simulation::turns_per_tick) {
      advance_to(network_.time + network_.tick);
    }
    network_.run_sockets();
    return false;
  }

  void reorder(slot& ready) override {
    if (!network_.faults().shuffle) return;
    std::vector<job*> jobs;
    while (!ready.empty()) {
      jobs.push_back(&static_cast<job&>(ready.pop()));
      std::swap(jobs.back(), jobs[network_.below(jobs.size())]);
    }
    for (job* each : jobs) ready.push(*each);
  }

  result<int> open(socket_kind kind, bool ipv6, const socket_options& options) override {
    return network_.open(kind, ipv6, options).descriptor;
  }
  std::error_code bind(int descriptor, socket_kind /*kind*/, const address& local, port_claim claim) override {
    return network_.bind(socket(descriptor), local, claim == port_claim::shared);
  }
  std::error_code listen(int descriptor, int /*backlog*/) override {
    socket(descriptor).start_listening();
    return {};
  }
  io_port& attach(int descriptor, io_events& events) override {
    socket(descriptor).attach(events);
    return socket(descriptor);
  }

  void stop_listening(int /*descriptor*/) noexcept override {}
  void shutdown_output(int descriptor) noexcept override { socket(descriptor).shutdown_output(); }
  void close(int descriptor) noexcept override { socket(descriptor).close(false); }
  void reset(int descriptor) noexcept override { socket(descriptor).close(true); }

  address local_address(int descriptor) const noexcept override { return socket(descriptor).local; }
  address peer_address(int descriptor) const noexcept override { return socket(descriptor).remote.value_or(address{}); }
  std::size_t unacknowledged(int descriptor) const noexcept override { return socket(descriptor).unacknowledged(); }
  void keep_send_queue_short(int descriptor) noexcept override { socket(descriptor).keep_send_queue_short(); }

  std::error_code connect_datagrams(int descriptor, const address& remote) override {
    return socket(descriptor).connect_datagrams(remote);
  }
  result<std::size_t> receive_datagrams(int descriptor, std::span<datagram_slot> slots) override {
    return socket(descriptor).receive_datagrams(slots);
  }
  result<std::size_t> send_datagrams(int descriptor, std::span<datagram_slot> slots) override {
    return socket(descriptor).send_datagrams(slots);
  }

 private:
  virtual_socket& socket(int descriptor) const noexcept { return *network_.find(descriptor); }

  void skip_idle_time(const wait_plan& plan) {
    const std::optional<nanoseconds> visit = network_.next_visit();
    if (!visit && !plan.wake_at) give_up("no task can run again");
    const nanoseconds next = std::min(visit.value_or(nanoseconds::max()), plan.wake_at.value_or(nanoseconds::max()));
    const simulation_faults& faults = network_.faults();
    advance_to(network_.chance(faults.stall) ? next + network_.whole_ticks(faults.stall_length) : next);
  }

  void advance_to(nanoseconds time) {
    network_.time = std::max(network_.time, time);
    busy_turns_ = 0;
    // A shutdown has a deadline of its own, and must be left to close the sockets.
    if (network_.time > time_limit_ && !loop::current().stopping()) give_up("the time limit has passed");
  }

  [[noreturn]] void give_up(std::string_view why) const {
    throw deadlock(fmt::format("deadlock on tick {} of the simulation with seed {}: {}\n{}",
                               network_.time / network_.tick, seed_, why, dump_tasks()));
  }

  virtual_network network_;
  std::uint64_t seed_;
  nanoseconds time_limit_;
  int busy_turns_ = 0;
};

}  // namespace
}  // namespace detail

simulation::running::running(const simulation& owner) {
  detail::log_context::of_this_thread().simulation_seed = owner.seed();
}

simulation::running::~running() {
  if (std::uncaught_exceptions() > exceptions_before_) {
    detail::log(log_level::error, "the run ended with an exception");
    flush_log();
  }
  detail::log_context::of_this_thread().simulation_seed.reset();
}

std::unique_ptr<detail::driver> simulation::make_driver(const loop_options& options) {
  return std::make_unique<detail::simulated_driver>(*this, options.tick);
}

detail::virtual_network& simulation::network() const noexcept {
  if (network_ == nullptr) detail::misuse("this simulation is not running; call that from one of its tasks");
  return *network_;
}

void simulation::partition_for(std::chrono::nanoseconds length) { network().cut_off_all(length); }

void simulation::partition_for(std::chrono::nanoseconds length, const address& local) {
  network().cut_off(local, length);
}

void simulation::stall_for(std::chrono::nanoseconds length) { network().time += network().whole_ticks(length); }

void simulation::reset_connections() { network().reset_connections(); }

}  // namespace cotick
