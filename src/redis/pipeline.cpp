#include "redis/pipeline.hpp"

#include <cotick/base/log.hpp>

namespace cotick::redis {
namespace {

/// Always suspends, so that a command never overtakes those that the connecting has just woken.
class turn_to_send : public wait_queue::plain_wait {
 public:
  turn_to_send(wait_queue& line, bool connected) noexcept : plain_wait(line, wait_reason::connect, connected) {}
  bool await_ready() const noexcept { return false; }
};

/// The second form is how older servers report it from inside a script.
bool comes_from_replica(std::string_view error) {
  return error.starts_with("READONLY ") ||
         (error.starts_with("ERR Error running script") && error.find("-READONLY ") != std::string_view::npos);
}

}  // namespace

struct pipeline::awaited_reply : detail::immovable {
  awaited_reply(std::deque<place_in_line>& line, std::size_t count) : place(&line.emplace_back()) {
    place->waiting = this;
    place->replies_left = static_cast<std::uint32_t>(count);
  }
  ~awaited_reply() {
    if (place != nullptr) place->waiting = nullptr;
  }

  place_in_line* place;  // A deque's elements stay put as its ends change.
  result<reply> outcome = errc::connection_lost;
  wait_queue arrival;
  std::weak_ptr<void> pipeline_alive;
};

task<result<reply>> pipeline::execute(byte_buffer commands, std::size_t count) {
  if (!connected() || !attempt_over_.idle()) {
    const bool exists = co_await turn_to_send(attempt_over_, connected());
    if (!exists) co_return cotick::errc::closed;
    if (!connected()) co_return last_failure_;
  }
  const result<> written = co_await stream().write(commands.view());
  if (!written) co_return errc::connection_lost;
  commands.clear();

  awaited_reply mine(line_, count);
  co_await mine.arrival.wait(wait_reason::input);
  if (!mine.pipeline_alive.expired()) last_error = mine.outcome.error_text();
  co_return std::move(mine.outcome);
}

bool pipeline::submit(const byte_buffer& command) {
  const bool sent = connected() && stream().send(command.view());
  if (sent) line_.emplace_back();
  return sent;
}

void pipeline::return_item(byte_buffer command) {
  if (!submit(command)) return unreturned_.push_back(std::move(command));
  line_.back().is_return = true;
}

void pipeline::hang_up() {
  if (connected()) stream().shutdown_output();
}

void pipeline::on_connected() {
  for (byte_buffer& command : std::exchange(unreturned_, {})) return_item(std::move(command));
}

bool pipeline::on_reply(reply&& arrived) {
  if (line_.empty()) return false;
  place_in_line& first = line_.front();
  if (arrived.type == reply::kind::error) {
    if (comes_from_replica(arrived.text)) retire();
    if (!first_error_) first_error_ = std::move(arrived.text);
  }
  if (--first.replies_left != 0) return true;
  settle_first(first_error_ ? result<reply>(errc::command_failed, std::move(*first_error_)) : std::move(arrived));
  return true;
}

void pipeline::settle_first(result<reply>&& outcome) {
  const place_in_line first = line_.front();
  first_error_.reset();
  line_.pop_front();
  if (!outcome && first.is_return && outcome.error() != cotick::errc::closed) {
    const std::string cause =
        outcome.error_text().empty() ? outcome.error().message() : std::string(outcome.error_text());
    detail::log(log_level::error, "an item that a cancelled command had popped may not be back in Redis: " + cause);
  }
  if (first.waiting == nullptr) return;
  if (!outcome.error_text().empty()) first.waiting->pipeline_alive = alive_;
  first.waiting->place = nullptr;
  first.waiting->outcome = std::move(outcome);
  first.waiting->arrival.wake_one();
}

void pipeline::fail_all(std::error_code why) {
  while (!line_.empty()) settle_first(why);
}

}  // namespace cotick::redis
