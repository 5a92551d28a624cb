#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>

#include <cotick/task/task.hpp>

namespace cotick::detail {

/// What a wait contributes to a tuple or a variant: `std::monostate` if it gives nothing.
template <class Wait>
using outcome_t = std::conditional_t<std::is_void_v<awaited_t<Wait>>, std::monostate, awaited_t<Wait>>;

/// A wait that can park any job, and so needs no coroutine of its own to be a branch of a race.
template <class Wait>
concept parks_any_job = requires(Wait wait, waiter parked) {
  typename Wait::waits_by_job;
  wait.await_suspend(parked);
};

/// Waits in a task's place. The first to be woken resumes that task, which withdraws the others before anything else
/// runs.
class race_branch : public proxy_job {
 public:
  race_branch() noexcept : proxy_job(win) {}

  bool won = false;

 private:
  static void win(callback_job& job) {
    auto& self = static_cast<race_branch&>(job);
    self.won = true;
    self.run_target();
  }
};

// NOLINTBEGIN(*-unchecked-optional-access): the waits are emptied only as the race ends.
template <class... Waits>
class [[nodiscard("a race does nothing until it is awaited")]] race_wait {
 public:
  using value_type = std::variant<outcome_t<Waits>...>;
  using as_task = task<value_type>;

  explicit race_wait(Waits&&... waits) : waits_(std::move(waits)...) {}
  race_wait(race_wait&& other) noexcept : waits_(std::move(other.waits_)) {}

  bool await_ready() {
    return any_branch([](auto& wait, race_branch& branch) { return branch.won = wait->await_ready(); });
  }

  void await_suspend(task_handle racer) {
    any_branch([this, racer](auto& wait, race_branch& branch) {
      branch.stand_for(*racer);
      // An earlier branch, made to give way to other tasks, may have claimed the item that this one saw.
      if (&branch != branches_.data() && wait->await_ready()) {
        scheduler::current().wake(branch);
        return false;
      }
      wait->await_suspend(waiter(branch));
      return false;
    });
    racer->waits_for = branches_[0].waits_for;
  }

  value_type await_resume() {
    any_branch([](auto& wait, race_branch& branch) {
      branch.cancel();
      if (!branch.won) wait.reset();
      return false;
    });
    return take<0>();
  }

  /// For a function that returns a race as its task.
  operator task<value_type>() && { return run(std::move(*this)); }

 private:
  static task<value_type> run(race_wait race) { co_return co_await std::move(race); }

  /// Visits the branches in order, until `visit` returns true.
  bool any_branch(auto visit) {
    std::size_t index = 0;
    return std::apply([&](auto&... wait) { return (visit(wait, branches_[index++]) || ...); }, waits_);
  }

  template <std::size_t Index>
  value_type take() {
    if constexpr (Index + 1 < sizeof...(Waits)) {
      if (!branches_[Index].won) return take<Index + 1>();
    }
    auto& winner = *std::get<Index>(waits_);
    if constexpr (std::is_void_v<decltype(winner.await_resume())>) {
      winner.await_resume();
      return value_type(std::in_place_index<Index>);
    } else {
      return value_type(std::in_place_index<Index>, winner.await_resume());
    }
  }

  std::array<race_branch, sizeof...(Waits)> branches_;
  std::tuple<std::optional<Waits>...> waits_;
};
// NOLINTEND(*-unchecked-optional-access)

}  // namespace cotick::detail
