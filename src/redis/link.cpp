#include "redis/link.hpp"

#include <algorithm>

#include <cotick/net/connect.hpp>
#include <cotick/time/sleep.hpp>
#include <cotick/time/within.hpp>

namespace cotick::redis {
namespace {

constexpr std::chrono::milliseconds first_backoff{20};

/// The reader moves its unparsed bytes down after every kilobyte, so feeding it much at once takes quadratic time.
constexpr std::size_t largest_feed = std::size_t{16} << 10;

}  // namespace

link::link(options server) : options_(std::move(server)) { background_.spawn(keep_connected()); }

task<> link::keep_connected() {
  std::chrono::milliseconds backoff = first_backoff;
  for (;;) {
    reply_parser parser;
    const result<> logged_in = co_await within(options_.connect_timeout, log_in(parser));
    last_failure_ = logged_in.error();
    if (logged_in) {
      const std::int64_t connected_on = now();
      connected_ = true;
      ++connections_made;
      on_connected();
      attempt_over_.wake_all();
      last_failure_ = co_await read_replies(parser);
      connected_ = false;
      // A server that is full accepts and then closes.
      if ((now() - connected_on) * tick_length() >= options_.longest_backoff) backoff = first_backoff;
    }
    stream_.reset();
    on_disconnected();
    attempt_over_.wake_all();
    co_await sleep_for(backoff);
    backoff = std::min(2 * backoff, std::max(options_.longest_backoff, first_backoff));
  }
}

task<result<>> link::log_in(reply_parser& parser) {
  auto opened = co_await connect(options_.host, options_.port);
  if (!opened) co_return opened.error();
  stream_ = std::move(*opened);

  result<> outcome;
  if (!options_.username.empty()) {
    outcome = co_await ask(parser, encode_words("AUTH", options_.username, options_.password));
  } else if (!options_.password.empty()) {
    outcome = co_await ask(parser, encode_words("AUTH", options_.password));
  }
  if (outcome && options_.database != 0) {
    outcome = co_await ask(parser, encode_words("SELECT", std::to_string(options_.database)));
  }
  co_return outcome;
}

task<result<>> link::ask(reply_parser& parser, byte_buffer command) {
  stream().send(command.view());
  for (;;) {
    const auto arrived = co_await stream().read_some(largest_feed);
    if (!arrived) co_return arrived.error();
    parser.feed(*arrived);
    const result<std::optional<reply>> parsed = parser.next();
    if (!parsed) co_return parsed.error();
    const std::optional<reply>& answer = *parsed;
    if (!answer) continue;
    if (answer->type != reply::kind::error) co_return result<>{};
    last_error = answer->text;
    co_return errc::login_refused;
  }
}

task<std::error_code> link::read_replies(reply_parser& parser) {
  bool pinged = false;
  for (;;) {
    const auto arrived = co_await within(options_.silence_limit, stream().read_some(largest_feed));
    if (!arrived && (pinged || arrived.error() != cotick::errc::timed_out)) co_return errc::connection_lost;
    pinged = !arrived;
    if (pinged) {
      stream().send(encode_words("PING").view());
      on_ping_sent();
      continue;
    }

    parser.feed(*arrived);
    for (;;) {
      if (!has_room()) co_await room_for_replies();
      result<std::optional<reply>> parsed = parser.next();
      if (!parsed) co_return parsed.error();
      std::optional<reply>& answer = *parsed;
      if (!answer) break;
      if (!on_reply(std::move(*answer))) co_return errc::bad_reply;
    }
  }
}

}  // namespace cotick::redis
