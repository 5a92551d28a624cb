#include "redis/blocking_pool.hpp"
#include "redis/commands.hpp"

namespace cotick::redis {
namespace {

task<result<reply>> refuse(std::error_code why) { co_return why; }

}  // namespace

class client::state {
 public:
  explicit state(const options& server) : shared(server), blocking(server, shared) {}

  pipeline shared;
  blocking_pool blocking;
};

client::client(options server) : state_(std::make_unique<state>(server)) {}
client::~client() = default;

task<result<reply>> client::command(std::span<const std::string_view> arguments) {
  if (const std::error_code objection = objection_to(arguments)) return refuse(objection);
  return blocks(arguments) ? state_->blocking.execute(redis::command(arguments))
                           : state_->shared.execute(encode(arguments));
}

/// It goes out in one write, which a cancel cannot cut. Inside a transaction no command blocks.
task<result<reply>> client::transaction(std::span<const redis::command> commands) {
  byte_buffer wire = encode_words("MULTI");
  for (const redis::command& each : commands) {
    const std::vector<std::string_view> arguments(each.words().begin(), each.words().end());
    if (const std::error_code objection = objection_to(arguments)) return refuse(objection);
    wire = encode(arguments, std::move(wire));
  }
  wire.append(encode_words("EXEC").view());
  return state_->shared.execute(std::move(wire), commands.size() + 2);
}

bool client::connected() const noexcept { return state_->shared.connected(); }
const std::string& client::last_error() const noexcept { return state_->shared.last_error; }

}  // namespace cotick::redis
