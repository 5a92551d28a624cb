#include "redis/blocking_pool.hpp"

#include <cotick/base/log.hpp>
#include <cotick/cores/finally.hpp>
#include <cotick/sync/event.hpp>
#include <cotick/time/sleep.hpp>
#include <cotick/time/within.hpp>

#include "redis/commands.hpp"

namespace cotick::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_calls = 1024;
constexpr std::size_t most_idle = 16;
constexpr auto unblock_interval = 50ms;
constexpr auto put_back_interval = 500ms;
constexpr int put_back_attempts = 60;
/// How long a shutdown, or a client that has been destroyed, waits for a server that does not answer.
constexpr auto longest_recovery = 10s;

byte_buffer unblock(std::int64_t client_id) { return encode_words("CLIENT", "UNBLOCK", std::to_string(client_id)); }

}  // namespace

struct blocking_pool::call : detail::list_node, std::enable_shared_from_this<call> {
  explicit call(command given) : order(std::move(given)) {}

  /// The command that puts back what the caller has not taken. Empty if there is nothing.
  std::vector<std::string_view> undoing() const {
    return outcome && *outcome ? undoing_of(words, **outcome) : std::vector<std::string_view>{};
  }

  command order;
  std::vector<std::string_view> words{order.words().begin(), order.words().end()};
  std::optional<std::int64_t> blocked_client;
  std::optional<result<reply>> outcome;           // Until the caller takes it, or it is back in the server.
  std::string obstacle = "the client has ended";  // To putting it back.
  bool is_abandoned = false;

  event answered;
  event caller_gone;  // With the outcome, or without.
  event finished;
};

/// Acts on a cancel at once, so that the commands that the program issues next come after the unblocking.
class blocking_pool::caller : detail::immovable {
 public:
  caller(blocking_pool& pool, std::shared_ptr<call> job) noexcept : pool_(pool), job_(std::move(job)) {}
  ~caller() {
    if (!job_->caller_gone.is_set() && !job_->finished.is_set()) pool_.abandon(job_);
  }

 private:
  blocking_pool& pool_;  // It may be gone once the call is abandoned or finished.
  std::shared_ptr<call> job_;
};

/// Ends a call however its task ends.
class blocking_pool::attendant : detail::immovable {
 public:
  explicit attendant(std::shared_ptr<call> attended) noexcept : job(std::move(attended)) {}
  ~attendant() {
    std::string remedy;
    for (const std::string_view word : job->undoing()) remedy.append(" ").append(word);
    if (!remedy.empty()) {
      detail::log(log_level::error, "Redis may have lost what a cancelled command had popped (" + job->obstacle +
                                        "); this would put it back:" + remedy);
    }
    job->outcome.reset();
    job->unlink();
    job->answered.set();
    job->finished.set();
  }

  const std::shared_ptr<call> job;
};

task<result<reply>> blocking_pool::execute(command order) {
  if (servers_.size() >= most_calls) co_return cotick::errc::queue_full;
  const auto job = std::make_shared<call>(std::move(order));
  calls_.push_back(*job);
  servers_.spawn(serve(std::make_unique<attendant>(job)));

  const caller present(*this, job);
  co_await job->answered.wait();
  if (job->is_abandoned || !job->outcome) co_return cotick::errc::closed;
  job->caller_gone.set();
  result<reply> outcome = std::exchange(job->outcome, std::nullopt).value_or(cotick::errc::closed);
  if (!outcome.error_text().empty()) shared_->last_error = outcome.error_text();
  co_return outcome;
}

void blocking_pool::close() {
  calls_.for_each([this](call& each) {
    if (!each.caller_gone.is_set()) abandon(each.shared_from_this());
    each.answered.set();
  });
}

void blocking_pool::abandon(const std::shared_ptr<call>& job) {
  job->is_abandoned = true;
  job->caller_gone.set();
  if (const std::optional<std::int64_t> client_id = job->blocked_client) shared_->submit(unblock(*client_id));
  using recovery = std::pair<std::shared_ptr<blocking_pool>, std::shared_ptr<call>>;
  const auto starts_now = finally(recovery(shared_from_this(), job), [](recovery& held) -> task<> {
    co_await within(longest_recovery, held.second->finished.wait());
  });
}

task<> blocking_pool::serve(std::unique_ptr<attendant> duty) {
  call& job = *duty->job;
  std::unique_ptr<connection> own;
  job.outcome = co_await converse(job, own);
  job.blocked_client.reset();
  job.answered.set();
  if (own != nullptr && own->line.has_met_replica()) shared_->look_for_primary();
  if (!job.is_abandoned) keep_for_later(std::move(own));

  co_await job.caller_gone.wait();
  if (!job.is_abandoned) co_return;
  co_await put_back(job);
  if (own == nullptr) co_return;  // NOLINT(*-use-after-move): null is the point.
  // An UNBLOCK may still be on its way, and must not hit the next command on this connection.
  const result<reply> behind_it = co_await shared_->execute(encode_words("PING"));
  if (behind_it) keep_for_later(std::move(own));
}

void blocking_pool::keep_for_later(std::unique_ptr<connection> used) {
  if (used != nullptr && used->client_id && used->line.connected() && idle_.size() < most_idle)
    idle_.push_back(std::move(used));
}

task<result<reply>> blocking_pool::converse(call& job, std::unique_ptr<connection>& own) {
  // The shared connection finds the server, and paces the attempts while that is away.
  if (!shared_->connected()) {
    result<reply> found = co_await shared_->execute(encode_words("PING"));
    if (!found && found.error() != errc::command_failed) co_return found;
  }
  if (job.is_abandoned) co_return reply{};
  std::erase_if(idle_, [this](const auto& each) { return each->made_beside != shared_->connections_made; });
  if (idle_.empty()) idle_.push_back(std::make_unique<connection>(options_, *shared_));
  own = std::move(idle_.back());
  idle_.pop_back();

  pipeline& line = own->line;
  if (!line.connected() || own->identified_on != line.connections_made) {
    line.expect_to_block(false);
    result<reply> id = co_await line.execute(encode_words("CLIENT", "ID"));
    if (!id && id.error() != errc::command_failed) co_return id;
    own->client_id = id ? std::optional(id->integer) : std::nullopt;
    own->identified_on = line.connections_made;
  }
  if (job.is_abandoned) co_return reply{};

  job.blocked_client = own->client_id;
  line.expect_to_block(true);
  task_group helper;
  helper.spawn(keep_unblocking(job, *own));
  co_return co_await line.execute(encode(job.words));
}

/// The caller's own UNBLOCK may have overtaken the command, or found the shared connection down.
task<> blocking_pool::keep_unblocking(call& job, connection& own) {
  co_await job.caller_gone.wait();
  while (own.client_id) {
    const result<reply> answer = co_await shared_->execute(unblock(*own.client_id));
    if (answer.error() == errc::command_failed) own.client_id.reset();
    if (own.client_id) co_await sleep_for(unblock_interval);
  }
  // Hosted servers may forbid the CLIENT commands.
  own.line.hang_up();
}

task<> blocking_pool::put_back(call& job) {
  const std::vector<std::string_view> undoing = job.undoing();
  for (int attempt = 0; attempt < put_back_attempts && !undoing.empty(); ++attempt) {
    const result<reply> outcome = co_await shared_->execute(encode(undoing));
    if (outcome) co_return job.outcome.reset();
    job.obstacle = outcome.error_text().empty() ? outcome.error().message() : outcome.error_text();
    if (outcome.error() == errc::connection_lost)
      co_return;  // It may have run, and a second time would double the item.
    co_await sleep_for(put_back_interval);
  }
}

}  // namespace cotick::redis
