// Servers on bare epoll. Each reads once for an edge unless the buffer filled, and sends straight from where it can.

#include <cstring>
#include <string>
#include <string_view>

#include "baseline/reactor.hpp"
#include "baseline/timer_queues.hpp"

namespace bench::baseline {
namespace {

class tcp_server {
 public:
  tcp_server() { events.watch(listener_); }

  /// Calls `on_join(descriptor)` and `on_input(descriptor, bytes)`. Returns whether more may be ready.
  bool poll(int timeout_ms, auto on_join, auto on_input) {
    return events.poll(timeout_ms, [&](int descriptor, std::uint32_t ready) {
      if (descriptor == listener_) return accept_all(on_join);
      if ((ready & EPOLLOUT) != 0) resume_output(descriptor);
      for (bool more = (ready & EPOLLIN) != 0; more;) {
        const ssize_t count = recv(descriptor, buffer_.data(), buffer_.size(), 0);
        if (count > 0) on_input(descriptor, std::string_view(buffer_.data(), static_cast<std::size_t>(count)));
        if (count == 0) events.watch(descriptor, 0, EPOLL_CTL_DEL);
        more = count == std::ssize(buffer_);
      }
    });
  }

  void send(int descriptor, std::string_view bytes) {
    std::string& backlog = backlogs_[static_cast<std::size_t>(descriptor)];
    if (backlog.empty()) {
      const ssize_t count = ::send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (count == std::ssize(bytes) || (count < 0 && errno != EAGAIN)) return;
      bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
      events.watch(descriptor, EPOLLIN | EPOLLOUT, EPOLL_CTL_MOD);
    }
    backlog += bytes;
  }

  reactor events;

 private:
  void accept_all(auto on_join) {
    for (int accepted = 0; (accepted = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
      backlogs_.resize(std::max(backlogs_.size(), static_cast<std::size_t>(accepted) + 1));
      events.watch(accepted);
      on_join(accepted);
    }
  }

  void resume_output(int descriptor) {
    events.watch(descriptor, EPOLLIN, EPOLL_CTL_MOD);
    send(descriptor, std::exchange(backlogs_[static_cast<std::size_t>(descriptor)], {}));
  }

  int listener_ = open_server_socket(SOCK_STREAM | SOCK_NONBLOCK);
  std::vector<std::string> backlogs_;
  std::array<char, 65536> buffer_{};
};

[[noreturn]] void tcp_echo() {
  tcp_server server;
  for (;;) server.poll(-1, [](int) {}, [&](int descriptor, std::string_view bytes) { server.send(descriptor, bytes); });
}

[[noreturn]] void udp_echo() {
  constexpr unsigned batch = 32;
  const int descriptor = open_server_socket(SOCK_DGRAM);
  const int receive_buffer = 1 << 20;
  setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);

  std::vector<std::array<char, 2048>> buffers(batch);
  std::array<sockaddr_in, batch> peers{};
  std::array<iovec, batch> parts{};
  std::array<mmsghdr, batch> headers{};
  for (unsigned used = batch;;) {
    for (unsigned index = 0; index < used; ++index) {
      parts[index] = {buffers[index].data(), buffers[index].size()};
      headers[index].msg_hdr = {&peers[index], sizeof(sockaddr_in), &parts[index], 1, nullptr, 0, 0};
    }
    used = static_cast<unsigned>(checked(recvmmsg(descriptor, headers.data(), batch, MSG_WAITFORONE, nullptr)));
    for (unsigned index = 0; index < used; ++index) parts[index].iov_len = headers[index].msg_len;
    sendmmsg(descriptor, headers.data(), used, 0);
  }
}

/// The game load as one would write it without a library. An input only stores the player's new idle deadline; the
/// heap entry is moved when it comes due.
template <class Queue>
class game_server {
 public:
  [[noreturn]] void run() {
    server_.events.start_ticks();
    for (;;) {
      given.paced != 0 ? poll_paced() : void(poll(-1));
      for (const std::int64_t present = server_.events.now(); tick_ < present;) run_tick(++tick_);
    }
  }

 private:
  struct player {
    std::string unread;
    std::int64_t idle_deadline = 0;
  };
  using idle_entry = std::pair<std::int64_t, int>;

  bool poll(int timeout_ms) {
    return server_.poll(
        timeout_ms, [this](int joined) { join(joined); },
        [this](int from, std::string_view bytes) { take_input(players_[static_cast<std::size_t>(from)], bytes); });
  }

  /// As cotick paces: one batch of input, just long enough before the tick.
  void poll_paced() {
    const auto next_tick = server_.events.start_of(tick_ + 1);
    reactor::sleep_until(next_tick - lead_);
    const auto began = monotonic_now();
    while (poll(0)) {
    }
    lead_ = std::min<std::chrono::nanoseconds>(std::max((monotonic_now() - began) * 5 / 4, lead_ * 7 / 8),
                                               reactor::tick / 2);
    reactor::sleep_until(next_tick);
  }

  void join(int descriptor) {
    players_.resize(std::max(players_.size(), static_cast<std::size_t>(descriptor) + 1));
    players_[static_cast<std::size_t>(descriptor)].idle_deadline = tick_ + game::idle_ticks;
    idle_.emplace(tick_ + game::idle_ticks, descriptor);
    if (rooms_.empty() || rooms_.back().size() == game::room_size) rooms_.emplace_back();
    rooms_.back().push_back(descriptor);
  }

  void take_input(player& from, std::string_view bytes) const {
    if (!from.unread.empty()) bytes = from.unread.append(bytes);
    while (bytes.size() >= 2) {
      const std::size_t size =
          2 + (std::size_t{static_cast<unsigned char>(bytes[0])} << 8 | static_cast<unsigned char>(bytes[1]));
      if (bytes.size() < size) break;
      bytes.remove_prefix(size);
      from.idle_deadline = tick_ + game::idle_ticks;
    }
    from.unread = bytes;
  }

  void run_tick(std::int64_t tick) {
    std::array<char, 2 + game::snapshot_bytes> snapshot{game::snapshot_bytes >> 8, game::snapshot_bytes & 0xff};
    const std::int64_t due = server_.events.start_of(tick).count();
    std::memcpy(&snapshot[2], &due, sizeof due);
    for (auto room = static_cast<std::size_t>(tick % game::frame_ticks); room < rooms_.size();
         room += game::frame_ticks) {
      for (const int member : rooms_[room]) server_.send(member, {snapshot.data(), snapshot.size()});
    }

    entities_.run_until(tick);
    for (; !idle_.empty() && idle_.top().first <= tick; idle_.pop()) {
      const int descriptor = idle_.top().second;
      const std::int64_t deadline = players_[static_cast<std::size_t>(descriptor)].idle_deadline;
      deadline > tick ? void(idle_.emplace(deadline, descriptor)) : void(shutdown(descriptor, SHUT_RDWR));
    }
  }

  sleepers<Queue> entities_{given.entities};
  tcp_server server_;
  std::int64_t tick_ = 0;
  std::chrono::nanoseconds lead_{};
  std::vector<player> players_;
  std::vector<std::vector<int>> rooms_;
  std::priority_queue<idle_entry, std::vector<idle_entry>, std::greater<>> idle_;
};

void game_load() {
  given.variant == "binary" ? game_server<binary_heap>().run() : game_server<quaternary_heap>().run();
}

const std::array workloads{workload("tcp_echo", tcp_echo), workload("udp_echo", udp_echo), workload("game", game_load),
                           workload("everyday_game", game_load)};

}  // namespace
}  // namespace bench::baseline
