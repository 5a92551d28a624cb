#include <deque>
#include <map>

#include <cotick/base/log.hpp>
#include <cotick/sync/channel.hpp>
#include <cotick/time/timer.hpp>

#include "redis/link.hpp"

namespace cotick::redis {

class subscriber::state final : public link {
 public:
  using link::link;

  task<result<>> subscribe(std::string name) {
    if (wanted_.try_emplace(name, status::new_one).second && connected()) request(name);
    for (;;) {
      const auto entry = wanted_.find(name);
      if (entry == wanted_.end() || entry->second == status::revoked) co_return errc::command_failed;
      if (entry->second == status::confirmed) co_return result<>{};
      const bool exists = co_await news_.wait(wait_reason::input);
      if (!exists) co_return cotick::errc::closed;
      if (!connected()) co_return last_failure_.error();
    }
  }

  void unsubscribe(const std::string& name) {
    if (wanted_.erase(name) != 0 && connected()) stream().send(encode_words("UNSUBSCRIBE", name).view());
    news_.wake_all();
  }

  task<result<message>> receive() {
    result<message> next = co_await messages_.receive();
    if (next) room_.wake_all();
    co_return next;
  }

 private:
  /// The last two were confirmed once. A lapsed one has been disconnected since, and a revoked one then refused.
  enum class status : std::uint8_t { new_one, confirmed, lapsed, revoked };
  static constexpr std::chrono::seconds retry_interval{1};
  static constexpr std::size_t most_waiting = 1024;
  /// A confirmation comes behind the backlog, and the task that waits for it may be the one that would receive.
  static constexpr std::size_t most_waiting_for_confirmation = std::size_t{1} << 20;

  void request(const std::string& name) {
    stream().send(encode_words("SUBSCRIBE", name).view());
    requested_.push_back(name);
    room_.wake_all();
  }

  void on_connected() override {
    stream().set_limits({.outbox = SIZE_MAX});  // The requests are as large as `wanted_`, however many that holds.
    for (const auto& [name, progress] : wanted_) request(name);
  }

  void on_disconnected() override {
    requested_.clear();
    retry_.cancel();
    for (auto& [name, progress] : wanted_) progress = progress == status::confirmed ? status::lapsed : progress;
    news_.wake_all();
  }

  bool has_room() const noexcept override {
    return messages_.size() < (requested_.empty() ? most_waiting : most_waiting_for_confirmation);
  }
  task<> room_for_replies() override {
    for (bool exists = true; exists && !has_room();) exists = co_await room_.wait(wait_reason::channel_room);
  }

  bool on_reply(reply&& arrived) override {
    std::vector<reply>& parts = arrived.elements;
    const std::string_view what = parts.size() == 3 ? parts[0].text : std::string_view{};
    if (what == "message") {
      return messages_.try_send(message{std::move(parts[1].text), std::move(parts[2].text)});
    }
    if (arrived.type == reply::kind::error || what == "subscribe") settle_request(arrived);
    return true;
  }

  void settle_request(const reply& answer) {
    const bool refused = answer.type == reply::kind::error;
    if (refused) last_error = answer.text;
    if (requested_.empty()) return;
    if (const auto entry = wanted_.find(requested_.front()); entry != wanted_.end()) {
      if (!refused) {
        entry->second = status::confirmed;
      } else if (entry->second == status::new_one) {
        wanted_.erase(entry);
      } else {
        note_revoked(*entry);
      }
    }
    requested_.pop_front();
    news_.wake_all();
  }

  /// The server refuses what it once allowed. It may just be busy, so this one channel is asked for again and again.
  void note_revoked(std::pair<const std::string, status>& entry) {
    if (std::exchange(entry.second, status::revoked) != status::revoked) {
      detail::log(log_level::error, "Redis refuses the channel " + entry.first + " for now: " + last_error);
    }
    retry_.start(retry_interval, [this] {
      for (const auto& [name, progress] : wanted_) {
        if (progress == status::revoked) request(name);
      }
    });
  }

  std::map<std::string, status> wanted_;
  std::deque<std::string> requested_;
  channel<message> messages_{most_waiting_for_confirmation};
  wait_queue news_{wait_queue::hand_over::never};
  wait_queue room_;
  timer retry_;
};

subscriber::subscriber(options server) : state_(std::make_unique<state>(std::move(server))) {}
subscriber::~subscriber() = default;

task<result<>> subscriber::subscribe(std::string channel) { return state_->subscribe(std::move(channel)); }
void subscriber::unsubscribe(const std::string& channel) { state_->unsubscribe(channel); }
task<result<message>> subscriber::receive() { return state_->receive(); }
bool subscriber::connected() const noexcept { return state_->connected(); }
std::uint64_t subscriber::connections_made() const noexcept { return state_->connections_made; }
const std::string& subscriber::last_error() const noexcept { return state_->last_error; }

}  // namespace cotick::redis
