#include "base/log_writer.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/background.hpp"

namespace cotick::detail {
namespace {

constexpr std::size_t most_queued = 1024;
constexpr std::chrono::seconds flush_patience{1};
constexpr std::chrono::seconds report_interval{1};

/// Outside the writer, so that the child of a `fork` keeps it. The writer's lock guards it.
std::shared_ptr<const log_sink>& user_sink() {
  static auto* const sink = new std::shared_ptr<const log_sink>;
  return *sink;
}

/// Not through stdio: `exit` takes its lock, and would hang behind a write to a stalled pipe.
void write_to_stderr(const log_line& line) {
  const std::string core = line.core.value_or(0) != 0 ? fmt::format("core {}: ", line.core.value_or(0)) : "";
  const std::string text = fmt::format("cotick: {}{}\n", core, line.text);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return;
    pollfd room{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
    written < 0 ? void(poll(&room, 1, -1)) : rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

void deliver(const log_line& line, const log_sink* sink) {
  try {
    sink != nullptr ? (*sink)(line) : write_to_stderr(line);
  } catch (...) {
    write_to_stderr(line);
  }
}

}  // namespace

log_writer::log_writer() {
  [[maybe_unused]] static const int registered = std::atexit([] { flush_log(); });
}

bool log_writer::try_queue(log_line line) {
  const std::scoped_lock lock(mutex_);
  if (queue_.size() >= most_queued && line.level != log_level::fatal) return false;
  queue_.push_back(std::move(line));
  start_thread();
  has_work_.notify_one();
  return true;
}

void log_writer::count_dropped() {
  const std::scoped_lock lock(mutex_);
  if (unreported_++ == 0) has_work_.notify_one();
}

bool log_writer::flush() {
  std::unique_lock lock(mutex_);
  if (!started_) {
    // No thread could be started. The lines go to stderr from here, since the user's sink must not run under the lock.
    for (const log_line& line : std::exchange(queue_, {})) write_to_stderr(line);
    return true;
  }
  next_report_ = {};
  has_work_.notify_one();
  // Counted from the start of the write in progress, so that a stalled sink costs the patience once.
  return has_written_.wait_until(lock, writing_since_.value_or(clock::now()) + flush_patience,
                                 [this] { return queue_.empty() && unreported_ == 0 && !writing_since_; });
}

void log_writer::set_sink(log_sink sink) {
  auto other = sink ? std::make_shared<const log_sink>(std::move(sink)) : nullptr;
  const std::scoped_lock lock(mutex_);
  user_sink().swap(other);
}

void log_writer::start_thread() {
  try {
    if (!started_) std::thread(&log_writer::work, this).detach();
    started_ = true;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next line tries again.
  }
}

void log_writer::work() {
  become_background_thread("cotick-log");
  // SIGPIPE goes to the thread that wrote. Blocked here, it leaves only an error from `write`.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

  for (std::unique_lock lock(mutex_);;) {
    const log_line line = take(lock);
    std::shared_ptr<const log_sink> sink = user_sink();
    writing_since_ = clock::now();
    lock.unlock();
    deliver(line, sink.get());
    sink.reset();
    lock.lock();
    writing_since_.reset();
    has_written_.notify_all();
  }
}

log_line log_writer::take(std::unique_lock<std::mutex>& lock) {
  while (queue_.empty()) {
    if (unreported_ == 0) {
      has_work_.wait(lock);
    } else if (clock::now() < next_report_) {
      has_work_.wait_until(lock, next_report_);
    } else {
      next_report_ = clock::now() + report_interval;
      return {log_level::warning, {}, {}, fmt::format("{} log lines were dropped", std::exchange(unreported_, 0))};
    }
  }
  log_line line = std::move(queue_.front());
  queue_.pop_front();
  return line;
}

}  // namespace cotick::detail
