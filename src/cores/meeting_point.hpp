#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include <cotick/loop/hooks.hpp>

namespace cotick::detail {

struct core_set;

/// The crew of one `run_on_cores`: a barrier at which the loops keep turning. Each call is about the calling core.
class meeting_point final : public crew {
 public:
  meeting_point(const core_set& cores, std::size_t count) : cores_(cores), places_(count, place::away) {}

  void on_main_failed(const std::exception_ptr& error) override;
  void arrive(shutdown_news news) override;

  /// This core will come to no more meetings.
  void leave();

  /// What the first main task to fail threw. Those of the others may have failed only because of it.
  std::exception_ptr first_error;

 private:
  enum class place : std::uint8_t { away, here, gone };

  void take_place(place taken, shutdown_news news);

  const core_set& cores_;
  std::mutex mutex_;
  std::vector<place> places_;
  shutdown_news gathered_;
};

}  // namespace cotick::detail
