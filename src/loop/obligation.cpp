#include <cotick/loop/obligation.hpp>

#include <mutex>
#include <vector>

#include <cotick/loop/loop.hpp>

namespace cotick::detail {
namespace {

struct ledger {
  std::mutex mutex;
  list<obligation> open;
};

ledger& the_ledger() {
  static auto* const all = new ledger;  // Never destroyed: a holder may be a static itself.
  return *all;
}

}  // namespace

void obligation::open() {
  // A background task outlasts that stage of the shutdown, and may still be using the value.
  if (scheduler::find() != nullptr && scheduler::current().role() == task_role::background) return;
  claim();
  const std::scoped_lock lock(the_ledger().mutex);
  the_ledger().open.push_back(*this);
}

void obligation::meet() noexcept {
  {
    const std::scoped_lock lock(the_ledger().mutex);
    if (std::exchange(met_, true)) return;
    unlink();
  }
  if (scheduler::find() == nullptr) misuse("the result of finally was destroyed where no loop can run its function");
  loop::current().owed().start(make_task(), where_);
}

void obligation::meet_all_left() {
  std::vector<std::shared_ptr<obligation>> left;
  {
    const std::scoped_lock lock(the_ledger().mutex);
    the_ledger().open.for_each([&left, home = scheduler::current().id()](obligation& each) {
      if (each.home_id_ == home) left.push_back(each.shared_from_this());
    });
  }
  for (const std::shared_ptr<obligation>& each : left) each->meet();
}

}  // namespace cotick::detail
