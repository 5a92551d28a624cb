#include "redis/pipeline.hpp"

namespace cotick::redis {
namespace {

/// Always suspends, so that a command never overtakes those that the connecting has just woken.
class turn_to_send : public wait_queue::plain_wait {
 public:
  turn_to_send(wait_queue& line, bool connected) noexcept : plain_wait(line, wait_reason::connect, connected) {}
  bool await_ready() const noexcept { return false; }
};

/// The second form is for a command that was blocked, and the third is how older servers report it from a script.
bool comes_from_replica(std::string_view error) {
  return error.starts_with("READONLY ") || error.starts_with("UNBLOCKED force unblock") ||
         (error.starts_with("ERR Error running script") && error.find("-READONLY ") != std::string_view::npos);
}

}  // namespace

struct pipeline::awaited_reply : detail::immovable {
  awaited_reply(std::deque<place_in_line>& line, std::size_t count) : place(&line.emplace_back()) {
    place->waiting = this;
    place->replies_left = static_cast<std::uint32_t>(count);
    place->is_at_multi = count > 1;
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
  if (count > 2 && may_refuse_multi_) {
    // Redis would run the commands one by one if it refused the MULTI, so an empty transaction goes first.
    const std::weak_ptr<void> alive = alive_;
    byte_buffer empty = encode_words("MULTI");
    empty.append(encode_words("EXEC").view());
    result<reply> trial = co_await execute(std::move(empty), 2);
    if (alive.expired()) co_return cotick::errc::closed;
    if (trial.error() == errc::not_atomic)
      co_return result<reply>(errc::command_failed, std::string(trial.error_text()));
    if (!trial) co_return trial;
    may_refuse_multi_ = false;
    co_return co_await execute(std::move(commands), count);
  }
  const result<> written = co_await stream().write(commands.view());
  if (!written) co_return errc::connection_lost;
  commands.clear();

  awaited_reply mine(line_, count);
  co_await mine.arrival.wait(wait_reason::input);
  if (!mine.pipeline_alive.expired()) last_error = mine.outcome.error_text();
  co_return std::move(mine.outcome);
}

void pipeline::submit(const byte_buffer& command) {
  if (connected() && stream().send(command.view())) line_.emplace_back();
}

void pipeline::look_for_primary() {
  submit(encode_words("PING"));  // Its reply is what makes the link act.
  retire();
}

void pipeline::hang_up() {
  if (connected()) stream().shutdown_output();
}

bool pipeline::on_reply(reply&& arrived) {
  if (line_.empty()) return false;
  place_in_line& first = line_.front();
  if (arrived.type == reply::kind::error) {
    if (comes_from_replica(arrived.text)) {
      has_met_replica_ = true;
      retire();
    }
    if (first.is_at_multi) may_refuse_multi_ = first.ran_apart = true;
    if (!first_error_) first_error_ = std::move(arrived.text);
  }
  first.is_at_multi = false;
  if (--first.replies_left != 0) return true;
  const errc failure = first.ran_apart ? errc::not_atomic : errc::command_failed;
  settle_first(first_error_ ? result<reply>(failure, std::move(*first_error_)) : std::move(arrived));
  return true;
}

void pipeline::settle_first(result<reply>&& outcome) {
  const place_in_line first = line_.front();
  first_error_.reset();
  line_.pop_front();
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
