#include "redis/link.hpp"

#include <algorithm>

#include <cotick/features.hpp>
#include <cotick/net/connect.hpp>
#include <cotick/time/sleep.hpp>
#include <cotick/time/within.hpp>

namespace cotick::redis {
namespace {

constexpr std::chrono::milliseconds first_backoff{20};

/// The reader moves its unparsed bytes down after every kilobyte, so feeding it much at once takes quadratic time.
constexpr std::size_t largest_feed = std::size_t{16} << 10;

}  // namespace

link::link(options server, std::optional<address> preferred) : options_(std::move(server)), preferred_(preferred) {
  background_.spawn(keep_connected());
}

task<> link::keep_connected() {
  std::chrono::milliseconds backoff = first_backoff;
  for (;;) {
    result<reply> logged_in = co_await try_each_address();
    const bool was_connected = logged_in.has_value();
    if (!was_connected) {
      if (!logged_in.error_text().empty()) last_error = logged_in.error_text();
      last_failure_ = std::move(logged_in);
    } else {
      const std::int64_t connected_on = now();
      connected_ = true;
      ++connections_made;
      on_connected();
      attempt_over_.wake_all();
      last_failure_ = co_await read_replies();
      const bool was_retired = !std::exchange(connected_, false);
      if (was_retired) tried_last_ = present_;
      if ((now() - connected_on) * tick_length() >= options_.longest_backoff) backoff = first_backoff;
    }
    stream_.reset();
    on_disconnected();
    if (!was_connected) attempt_over_.wake_all();
    co_await sleep_for(backoff);
    backoff = std::min(2 * backoff, std::max(options_.longest_backoff, first_backoff));
  }
}

/// Gives the first failure if none will do.
task<result<reply>> link::try_each_address() {
  auto addresses = co_await within(options_.connect_timeout, resolve(options_.host, options_.port));
  if (!addresses) co_return addresses.error();
  // The list goes round: it starts at the preferred address, or else behind the one that failed last.
  const auto failed = std::ranges::find(*addresses, tried_last_.value_or(address{}));
  const auto behind_failed = failed != addresses->end() ? failed + 1 : failed;
  const bool takes_preferred = preferred_ && preferred_ != tried_last_;
  std::ranges::rotate(*addresses, takes_preferred ? std::ranges::find(*addresses, *preferred_) : behind_failed);

  std::optional<result<reply>> first_failure;
  for (const address& each : *addresses) {
    present_ = each;
    result<reply> outcome = co_await within(options_.connect_timeout, log_in(each));
    if (outcome) co_return outcome;
    tried_last_ = each;
    // What a server said explains more than that another address had none.
    if (!first_failure || (first_failure->error_text().empty() && !outcome.error_text().empty()))
      first_failure = std::move(outcome);
  }
  co_return first_failure.value_or(cotick::errc::host_not_found);
}

task<result<reply>> link::log_in(address server) {
  auto opened = co_await connect(server);
#if COTICK_HAS_TLS
  if (opened && options_.tls) opened = co_await tls::connect(std::move(*opened), *options_.tls, options_.host);
#endif
  if (!opened) co_return opened.error();
  stream_ = std::move(*opened);
  parser_ = std::make_unique<reply_parser>();

  result<reply> outcome = reply{};
  if (!options_.username.empty()) {
    outcome = co_await ask(encode_words("AUTH", options_.username, options_.password));
  } else if (!options_.password.empty()) {
    outcome = co_await ask(encode_words("AUTH", options_.password));
  }
  if (outcome && options_.database != 0)
    outcome = co_await ask(encode_words("SELECT", std::to_string(options_.database)));
  if (!outcome) co_return outcome;

  if (!options_.username.empty()) {
    // A user's rights may leave out transactions.
    outcome = co_await ask(encode_words("MULTI"));
    if (outcome) outcome = co_await ask(encode_words("EXEC"));
    if (!outcome && outcome.error() != errc::login_refused) co_return outcome;
    may_refuse_multi_ = !outcome;
  }

  // A server that is full or still loading accepts the connection, and says so only in reply to something.
  outcome = co_await ask(encode_words("PING"));
  if (outcome.error_text().starts_with("NOPERM")) co_return reply{};
  co_return outcome;
}

task<result<reply>> link::ask(byte_buffer command) {
  stream().send(command.view());
  for (;;) {
    result<std::optional<reply>> parsed = parser_->next();
    if (!parsed) co_return parsed.error();
    if (std::optional<reply>& answer = *parsed) {
      if (answer->type != reply::kind::error) co_return std::move(*answer);
      co_return result<reply>(errc::login_refused, std::move(answer->text));
    }
    const auto arrived = co_await stream().read_some(largest_feed);
    if (!arrived) co_return arrived.error();
    parser_->feed(*arrived);
  }
}

task<std::error_code> link::read_replies() {
  for (bool pinged = false; connected_ || expects_replies();) {
    if (!has_room()) co_await room_for_replies();
    result<std::optional<reply>> parsed = parser_->next();
    if (!parsed) co_return parsed.error();
    if (std::optional<reply>& answer = *parsed) {
      if (!on_reply(std::move(*answer))) co_return errc::bad_reply;
      continue;
    }

    const auto arrived = co_await within(options_.silence_limit, stream().read_some(largest_feed));
    if (!arrived && (pinged || arrived.error() != cotick::errc::timed_out)) break;
    pinged = !arrived && !is_blocked();
    if (arrived) parser_->feed(*arrived);
    if (!pinged) continue;
    stream().send(encode_words("PING").view());
    on_ping_sent();
  }
  co_return errc::connection_lost;
}

}  // namespace cotick::redis
