#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <cotick/task/race_wait.hpp>
#include <cotick/task/task_group.hpp>

namespace cotick {
namespace detail {

/// Runs waits side by side until enough have finished, or one has thrown.
///
/// The last one needed cancels the rest and hands over to the waiting task directly, with nothing run in between.
/// So a wait that loses never resumes, and takes nothing.
class branches {
 public:
  explicit branches(std::size_t needed) noexcept : needed_(needed) {}

  template <class Wait, class Store>
  void add(Wait wait, Store store) {
    group_.adopt(run(std::move(wait), store), scheduler::current().role(), library_group::start::before_other_work);
  }

  auto finished() noexcept {
    struct awaiter {
      branches& all;
      bool await_ready() const noexcept { return all.needed_ == 0; }
      void await_suspend(task_handle waiting) const noexcept {
        waiting->waits_for = wait_reason::other_tasks;
        all.waiting_ = &*waiting;
      }
      void await_resume() const {
        if (all.error_) std::rethrow_exception(all.error_);
      }
    };
    return awaiter{*this};
  }

 private:
  template <class Wait, class Store>
  task<> run(Wait wait, Store store) {
    scheduler& home = scheduler::current();
    std::source_location name = home.running()->origin->coroutine;
    if constexpr (is_task<Wait>) name = wait.location();
    home.set_running_origin(home.intern(name, waiting_->origin->spawned_at));
    try {
      if constexpr (std::is_void_v<awaited_t<Wait>>) {
        co_await awaiter_of(std::move(wait));
        store(std::monostate{});
      } else {
        store(co_await awaiter_of(std::move(wait)));
      }
    } catch (...) {
      error_ = std::current_exception();
    }
    if (--needed_ != 0 && !error_) co_return;
    group_.doom_all();
    home.resume_next(*waiting_);
  }

  std::size_t needed_;
  task_base* waiting_ = nullptr;
  std::exception_ptr error_;
  library_group group_;
};

template <std::size_t Index, class Variant>
auto store_alternative(std::optional<Variant>& winner) noexcept {
  return [&winner](auto value) { winner.emplace(std::in_place_index<Index>, std::move(value)); };
}

template <class T>
auto store_in(std::optional<T>& place) noexcept {
  return [&place](T value) { place.emplace(std::move(value)); };
}

// NOLINTBEGIN(*-unchecked-optional-access): `finished` returns only once the values are there.
template <std::size_t... Index, class... Waits>
task<std::variant<outcome_t<Waits>...>> race(std::index_sequence<Index...> /*indices*/, Waits... waits) {
  std::optional<std::variant<outcome_t<Waits>...>> winner;
  branches runners(1);
  (runners.add(std::move(waits), store_alternative<Index>(winner)), ...);
  co_await runners.finished();
  co_return std::move(*winner);
}

template <std::size_t... Index, class... Waits>
task<std::tuple<outcome_t<Waits>...>> all(std::index_sequence<Index...> /*indices*/, Waits... waits) {
  std::tuple<std::optional<outcome_t<Waits>>...> values;
  branches parts(sizeof...(Waits));
  (parts.add(std::move(waits), store_in(std::get<Index>(values))), ...);
  co_await parts.finished();
  co_return std::tuple<outcome_t<Waits>...>(std::move(*std::get<Index>(values))...);
}

}  // namespace detail

/// Waits for the first of several tasks or waits, and cancels the others. They start in the order given.
///
/// Gives a `std::variant` whose `index()` names the winner, or rethrows what the winner threw.
template <awaitable... Waits>
  requires(sizeof...(Waits) > 0)
auto race(Waits... waits) {
  if constexpr ((detail::parks_any_job<Waits> && ...)) {
    return detail::race_wait<Waits...>(std::move(waits)...);
  } else {
    return detail::race(std::index_sequence_for<Waits...>{}, std::move(waits)...);
  }
}

/// Waits for all of several tasks or waits, and gives a `std::tuple` of their values.
///
/// The first exception cancels the rest and is rethrown. Values already taken are then dropped, as on cancellation.
template <awaitable... Waits>
auto all(Waits... waits) {
  return detail::all(std::index_sequence_for<Waits...>{}, std::move(waits)...);
}

/// The same for any number of waits of one type. Gives a `std::vector` in their order.
template <awaitable Wait>
task<std::vector<detail::outcome_t<Wait>>> all(std::vector<Wait> waits) {
  std::vector<std::optional<detail::outcome_t<Wait>>> places(waits.size());
  detail::branches parts(waits.size());
  for (std::size_t index = 0; index < waits.size(); ++index) {
    parts.add(std::move(waits[index]), detail::store_in(places[index]));
  }
  co_await parts.finished();

  std::vector<detail::outcome_t<Wait>> values;
  values.reserve(places.size());
  for (auto& place : places) values.push_back(std::move(*place));
  co_return values;
}
// NOLINTEND(*-unchecked-optional-access)

}  // namespace cotick
