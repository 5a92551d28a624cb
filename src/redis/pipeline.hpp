#pragma once

#include <deque>
#include <memory>

#include "redis/link.hpp"

namespace cotick::redis {

/// Pairs commands with their replies, which come in the same order. A cancelled command keeps its place in line, empty.
class pipeline final : public link {
 public:
  using link::link;
  ~pipeline() override { fail_all(cotick::errc::closed); }

  /// Sends all of `commands` or none, and gives the last of their replies, or else the first error among them. More
  /// than one are a transaction, from MULTI to EXEC.
  task<result<reply>> execute(byte_buffer commands, std::size_t count = 1);

  /// Sends a command now, if it is connected, and drops the reply.
  void submit(const byte_buffer& command);

  bool has_met_replica() const noexcept { return has_met_replica_; }
  void look_for_primary();

  /// For a pipeline that is given one command at a time.
  void expect_to_block(bool blocks) noexcept { blocks_ = blocks; }
  /// Tells the server that nothing more will come, so that it closes once it has sent what it has.
  void hang_up();

 private:
  struct awaited_reply;

  struct place_in_line {
    awaited_reply* waiting = nullptr;
    std::uint32_t replies_left = 1;
    bool is_at_multi = false;
    bool ran_apart = false;
  };

  void settle_first(result<reply>&& outcome);
  void fail_all(std::error_code why);

  void on_connected() override {}
  void on_disconnected() override { fail_all(last_failure_.error()); }
  void on_ping_sent() override { line_.emplace_back(); }
  bool on_reply(reply&& arrived) override;
  bool expects_replies() const noexcept override { return !line_.empty(); }
  bool is_blocked() const noexcept override { return blocks_ && !line_.empty(); }

  std::deque<place_in_line> line_;
  std::optional<std::string> first_error_;  // Among the replies so far to the first in line.
  bool blocks_ = false;
  bool has_met_replica_ = false;
  std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace cotick::redis
