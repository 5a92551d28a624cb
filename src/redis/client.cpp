#include <algorithm>
#include <cctype>
#include <deque>

#include "redis/link.hpp"

namespace cotick::redis {
namespace {

bool has_one_reply(std::span<const std::string_view> arguments) {
  const auto is = [&](std::size_t index, std::string_view word) {
    return index < arguments.size() &&
           std::ranges::equal(arguments[index], word, {}, [](unsigned char letter) { return std::toupper(letter); });
  };
  static constexpr std::array<std::string_view, 10> others{"SUBSCRIBE",    "PSUBSCRIBE",   "SSUBSCRIBE", "UNSUBSCRIBE",
                                                           "PUNSUBSCRIBE", "SUNSUBSCRIBE", "MONITOR",    "SYNC",
                                                           "PSYNC",        "HELLO"};
  return !arguments.empty() && !(is(0, "CLIENT") && is(1, "REPLY")) &&
         std::ranges::none_of(others, [&](std::string_view name) { return is(0, name); });
}

/// Always suspends, so that a command never overtakes those that the connecting has just woken.
class place_in_line : public wait_queue::plain_wait {
 public:
  place_in_line(wait_queue& line, bool connected) noexcept : plain_wait(line, wait_reason::connect, connected) {}
  bool await_ready() const noexcept { return false; }
};

task<result<reply>> refuse() { co_return errc::not_one_reply; }

}  // namespace

/// Replies come in the order of the commands. A cancelled command keeps its place in line, empty.
class client::state final : public link {
 public:
  using link::link;
  ~state() override { fail_all(cotick::errc::closed); }

  task<result<reply>> execute(byte_buffer command) {
    if (!connected() || !attempt_over_.idle()) {
      const bool exists = co_await place_in_line(attempt_over_, connected());
      if (!exists) co_return cotick::errc::closed;
      if (!connected()) co_return last_failure_;
    }
    const result<> written = co_await stream().write(command.view());
    if (!written) co_return errc::connection_lost;
    command.clear();

    awaited_reply mine(awaited_);
    co_await mine.arrival.wait(wait_reason::input);
    if (mine.outcome && mine.outcome->type == reply::kind::error) {
      if (!mine.client_alive.expired()) last_error = std::move(mine.outcome->text);
      co_return errc::command_failed;
    }
    co_return std::move(mine.outcome);
  }

 private:
  struct awaited_reply {
    explicit awaited_reply(std::deque<awaited_reply*>& line) : place(&line.emplace_back(this)) {}
    awaited_reply(const awaited_reply&) = delete;
    ~awaited_reply() {
      if (place != nullptr) *place = nullptr;
    }

    awaited_reply** place;  // A deque's elements stay put as its ends change.
    result<reply> outcome = errc::connection_lost;
    wait_queue arrival;
    std::weak_ptr<void> client_alive;
  };

  void settle_first(result<reply>&& outcome) {
    awaited_reply* const first = awaited_.front();
    awaited_.pop_front();
    if (first == nullptr) return;
    first->place = nullptr;
    first->outcome = std::move(outcome);
    if (first->outcome && first->outcome->type == reply::kind::error) first->client_alive = alive_;
    first->arrival.wake_one();
  }

  void fail_all(std::error_code why) {
    while (!awaited_.empty()) settle_first(why);
  }

  void on_connected() override {}
  void on_disconnected() override { fail_all(last_failure_); }
  void on_ping_sent() override { awaited_.push_back(nullptr); }

  bool on_reply(reply&& arrived) override {
    if (awaited_.empty()) return false;
    settle_first(std::move(arrived));
    return true;
  }

  std::deque<awaited_reply*> awaited_;
  std::shared_ptr<void> alive_ = std::make_shared<char>();
};

client::client(options server) : state_(std::make_unique<state>(std::move(server))) {}
client::~client() = default;

task<result<reply>> client::command(std::span<const std::string_view> arguments) {
  return has_one_reply(arguments) ? state_->execute(encode(arguments)) : refuse();
}

bool client::connected() const noexcept { return state_->connected(); }
const std::string& client::last_error() const noexcept { return state_->last_error; }

}  // namespace cotick::redis
