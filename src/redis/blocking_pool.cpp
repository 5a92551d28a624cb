#include "redis/blocking_pool.hpp"

#include <cotick/sync/event.hpp>
#include <cotick/time/sleep.hpp>

#include "redis/commands.hpp"

namespace cotick::redis {
namespace {

constexpr std::size_t most_calls = 1024;
constexpr std::size_t most_idle = 16;
constexpr std::chrono::milliseconds unblock_interval{50};

byte_buffer unblock(std::int64_t client_id) { return encode_words("CLIENT", "UNBLOCK", std::to_string(client_id)); }

}  // namespace

struct blocking_pool::call : detail::list_node {
  call(blocking_pool& owner, command given) : pool(&owner), order(std::move(given)) {}

  blocking_pool* pool;  // Null once that is destroyed.
  command order;
  std::vector<std::string_view> words{order.words().begin(), order.words().end()};
  std::optional<std::int64_t> blocked_client;
  std::optional<result<reply>> outcome;  // Until the caller takes it, or it is given back.
  event answered;
  event abandoned;
};

/// Acts on a cancel at once, so that the commands that the program issues next come after the clean-up.
class blocking_pool::caller : detail::immovable {
 public:
  explicit caller(call& job) noexcept : job_(job) {}
  ~caller() {
    if (job_.pool == nullptr) return;
    job_.pool->give_back(job_);
    if (!job_.answered.is_set()) job_.abandoned.set();
    if (job_.blocked_client) job_.pool->shared_.submit(unblock(*job_.blocked_client));
  }

 private:
  call& job_;
};

blocking_pool::~blocking_pool() {
  calls_.for_each([](call& each) {
    each.pool = nullptr;
    each.answered.set();
  });
}

task<result<reply>> blocking_pool::execute(command order) {
  if (servers_.size() >= most_calls) co_return cotick::errc::queue_full;
  const auto job = std::make_shared<call>(*this, std::move(order));
  calls_.push_back(*job);
  servers_.spawn(serve(job));

  const caller present(*job);
  co_await job->answered.wait();
  result<reply> outcome = std::exchange(job->outcome, std::nullopt).value_or(cotick::errc::closed);
  if (job->pool != nullptr && !outcome.error_text().empty()) shared_.last_error = outcome.error_text();
  co_return outcome;
}

task<> blocking_pool::serve(std::shared_ptr<call> job) {
  if (idle_.empty()) idle_.push_back(std::make_unique<connection>(options_));
  std::unique_ptr<connection> own = std::move(idle_.back());
  idle_.pop_back();

  job->outcome = co_await converse(*job, *own);
  job->blocked_client.reset();
  job->answered.set();
  if (job->abandoned.is_set()) {
    give_back(*job);
    // An UNBLOCK may still be on its way, and must not hit the next command on this connection.
    const result<reply> behind_it = co_await shared_.execute(encode_words("PING"));
    if (!behind_it) co_return;
  }
  if (own->client_id && own->line.connected() && idle_.size() < most_idle) idle_.push_back(std::move(own));
}

task<result<reply>> blocking_pool::converse(call& job, connection& own) {
  if (!own.line.connected() || own.identified_on != own.line.connections_made) {
    own.line.expect_to_block(false);
    result<reply> id = co_await own.line.execute(encode_words("CLIENT", "ID"));
    if (!id && id.error() != errc::command_failed) co_return id;
    own.client_id = id ? std::optional(id->integer) : std::nullopt;
    own.identified_on = own.line.connections_made;
  }
  if (job.abandoned.is_set()) co_return reply{};

  job.blocked_client = own.client_id;
  own.line.expect_to_block(true);
  task_group helper;
  helper.spawn(keep_unblocking(job, own));
  co_return co_await own.line.execute(encode(job.words));
}

/// The caller's own UNBLOCK may have overtaken the command, or found the shared connection down.
task<> blocking_pool::keep_unblocking(call& job, connection& own) {
  co_await job.abandoned.wait();
  while (own.client_id) {
    const result<reply> answer = co_await shared_.execute(unblock(*own.client_id));
    if (answer.error() == errc::command_failed) own.client_id.reset();
    if (own.client_id) co_await sleep_for(unblock_interval);
  }
  // Hosted servers may forbid the CLIENT commands.
  own.line.hang_up();
}

void blocking_pool::give_back(call& job) {
  const std::optional<result<reply>> untaken = std::exchange(job.outcome, std::nullopt);
  if (!untaken || !*untaken) return;
  if (std::optional<byte_buffer> undoing = undoing_of(job.words, **untaken)) shared_.return_item(std::move(*undoing));
}

}  // namespace cotick::redis
