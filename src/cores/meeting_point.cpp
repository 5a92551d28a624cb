#include "cores/meeting_point.hpp"

#include <algorithm>

#include <cotick/cores/cores.hpp>

#include "cores/core_set.hpp"
#include "cores/mailbox.hpp"

namespace cotick::detail {

void meeting_point::on_main_failed(const std::exception_ptr& error) {
  const std::scoped_lock lock(mutex_);
  if (!first_error) first_error = error;
  stop_all_cores();
}

void meeting_point::arrive(shutdown_news news) { take_place(place::here, news); }
void meeting_point::leave() { take_place(place::gone, {}); }

void meeting_point::take_place(place taken, shutdown_news news) {
  const std::scoped_lock lock(mutex_);
  places_[core_index()] = taken;
  gathered_ = {.ending_began = std::max(gathered_.ending_began, news.ending_began),
               .busy = gathered_.busy || news.busy};
  if (std::ranges::count(places_, place::away) != 0) return;

  const shutdown_news outcome = std::exchange(gathered_, {});
  for (std::size_t index = 0; index < places_.size(); ++index) {
    if (places_[index] == place::gone) continue;
    places_[index] = place::away;
    cores_.mailboxes[index]->notify([](shutdown_news told) { loop::current().end_meeting(told); }, outcome);
  }
}

}  // namespace cotick::detail
