#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <cotick/cotick.hpp>

/// Workers pass numbers through a channel and a connection, and share a mutex and a semaphore. Their waits are bare,
/// under `within` or in a `race`, and they are cancelled at random. `run` throws if anything is lost or doubled.
class cancel_storm {
 public:
  using dice = std::function<std::uint64_t(std::uint64_t bound)>;

  explicit cancel_storm(dice draw) : draw_(std::move(draw)) {}

  cotick::task<std::size_t> run(int rounds) {
    using namespace cotick;
    listener door = listen(address::loopback(), {.socket = {.receive_buffer = 512}}).value();
    const connect_options small{.limits = {.outbox = 2048}, .socket = {.send_buffer = 512}};
    auto near = co_await connect(door.local_address(), small);
    auto far = co_await door.accept();
    connection sender(std::move(near).value(), u16_framing());
    connection receiver(std::move(far).value(), u16_framing());
    std::array<task_group, 14> workers;
    workers_ = workers;

    for (int round = 0; round < rounds; ++round) {
      const std::size_t chosen = draw_(workers_.size());
      co_await workers_[chosen].cancel();
      workers_[chosen].spawn(work(chosen, sender, receiver));
      co_await sleep_ticks(static_cast<std::int64_t>(draw_(2)));
    }
    for (task_group& worker : workers_) co_await worker.cancel();

    while (auto item = items_.try_receive()) taken_.push_back(*item);
    sender.shutdown_output();
    while (auto message = co_await receiver.receive()) received_.emplace_back(*message);
    require(taken_ == given_, "the channel lost, doubled or reordered an item");
    require(received_ == written_, "the connection lost, doubled or reordered a message");
    require(!lock_.locked() && permits_.available() == 2, "a lock or a permit was lost");
    co_return taken_.size() + received_.size();
  }

 private:
  static void require(bool holds, const char* complaint) {
    if (!holds) throw std::logic_error(complaint);
  }

  /// Awaits `wait` in one of four ways, and gives its value to `use` unless it lost.
  template <class Wait, class Use>
  cotick::task<> attempt(Wait wait, Use use) {
    const cotick::ticks limit{static_cast<std::int64_t>(draw_(3))};
    const std::uint64_t way = draw_(4);
    if (way == 0) {
      use(co_await std::move(wait));
    } else if (way == 1) {
      auto first = co_await cotick::race(sleep_for(limit), std::move(wait));
      if (first.index() == 1) use(std::get<1>(std::move(first)));
    } else if (way == 2) {
      auto first = co_await within(limit, cotick::race(std::move(wait), flag_.wait()));
      if (first && first->index() == 0) use(std::get<0>(std::move(*first)));
    } else {
      auto outcome = co_await within(limit, std::move(wait));
      if constexpr (cotick::detail::is_result<cotick::detail::awaited_t<Wait>>) {
        use(std::move(outcome));
      } else if (outcome) {
        use(std::move(*outcome));
      }
    }
  }

  cotick::task<> work(std::size_t role, cotick::connection& sender, cotick::connection& receiver) {
    for (;;) {
      const std::uint64_t number = ++last_number_;
      const std::string message = std::to_string(number) + std::string(draw_(600), '.');
      std::optional<cotick::semaphore::permit> held;
      if (role == 0) {
        co_await attempt(receiver.receive(), [&](auto got) { got ? void(received_.emplace_back(*got)) : void(); });
      } else if (role < 3) {
        co_await attempt(sender.write(message), [&](auto sent) { sent ? written_.push_back(message) : void(); });
      } else if (role < 6) {
        co_await attempt(items_.send(number), [&](auto sent) { sent ? given_.push_back(number) : void(); });
      } else if (role < 9) {
        co_await attempt(items_.receive(), [&](auto got) { got ? taken_.push_back(*got) : void(); });
      } else {
        co_await attempt(role % 2 == 0 ? lock_.lock() : permits_.acquire(), [&](auto got) { held = std::move(got); });
      }

      // Cancelling from here hits waiters that have been woken and have not run yet.
      if (draw_(6) == 0) workers_[draw_(workers_.size())].cancel_soon();
      draw_(8) == 0 ? flag_.set() : flag_.reset();
      if (held || draw_(3) == 0) co_await cotick::sleep_ticks(1);
    }
  }

  dice draw_;
  std::uint64_t last_number_ = 0;
  std::vector<std::uint64_t> given_, taken_;
  std::vector<std::string> written_, received_;
  cotick::channel<std::uint64_t> items_{2};
  cotick::mutex lock_;
  cotick::semaphore permits_{2};
  cotick::event flag_;
  std::span<cotick::task_group> workers_;
};
