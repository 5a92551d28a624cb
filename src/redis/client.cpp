#include "redis/blocking_pool.hpp"
#include "redis/commands.hpp"

namespace cotick::redis {
namespace {

bool is_refused(conduct kind) { return kind == conduct::not_one_reply || kind == conduct::changes_connection; }

task<result<reply>> refuse(conduct kind) {
  co_return kind == conduct::not_one_reply ? errc::not_one_reply : errc::changes_connection;
}

}  // namespace

class client::state {
 public:
  explicit state(const options& server)
      : shared(std::make_shared<pipeline>(server)), blocking(std::make_shared<blocking_pool>(server, shared)) {}
  state(const state&) = delete;
  ~state() { blocking->close(); }

  std::shared_ptr<pipeline> shared;
  std::shared_ptr<blocking_pool> blocking;
};

client::client(options server) : state_(std::make_unique<state>(server)) {}
client::~client() = default;

task<result<reply>> client::command(std::span<const std::string_view> arguments) {
  const conduct kind = conduct_of(arguments);
  if (kind == conduct::plain) return state_->shared->execute(encode(arguments));
  return is_refused(kind) ? refuse(kind) : state_->blocking->execute(redis::command(arguments));
}

/// It goes out in one write, which a cancel cannot cut. Inside a transaction no command blocks.
task<result<reply>> client::transaction(std::span<const redis::command> commands) {
  byte_buffer wire = encode_words("MULTI");
  for (const redis::command& each : commands) {
    const std::vector<std::string_view> arguments(each.words().begin(), each.words().end());
    if (const conduct kind = conduct_of(arguments); is_refused(kind)) return refuse(kind);
    wire = encode(arguments, std::move(wire));
  }
  wire.append(encode_words("EXEC").view());
  return state_->shared->execute(std::move(wire), commands.size() + 2);
}

bool client::connected() const noexcept { return state_->shared->connected(); }
const std::string& client::last_error() const noexcept { return state_->shared->last_error; }

}  // namespace cotick::redis
