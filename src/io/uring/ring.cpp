#include "io/uring/ring.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include <cotick/base/diagnostics.hpp>
#include <cotick/base/error.hpp>

namespace cotick::detail {
namespace {

/// From Linux 6.15 a wait with requests pending counts as waiting for a disk, unless it says otherwise. The headers
/// of older systems lack these two.
constexpr unsigned feature_no_iowait = 1U << 17;
constexpr unsigned enter_no_iowait = 1U << 7;

[[noreturn]] void refuse(int error) {
  throw std::system_error(system_code(error), error == EINVAL ? "cannot start io_uring (it needs Linux 6.1 or later)"
                                                              : "cannot start io_uring");
}

void check_enter(int returned) {
  const int error = -returned;
  // After these the caller reaps and comes round again.
  if (error <= 0 || error == EINTR || error == EAGAIN || error == EBUSY || error == ETIME) return;
  misuse(fmt::format("io_uring_enter failed: {}", system_code(error).message()));
}

}  // namespace

ring::ring(const uring_options& options, std::function<void()> before_enter)
    : before_enter_(std::move(before_enter)),
      buffer_size_(options.receive_buffer_size),
      buffers_(options.receive_buffers) {
  unsigned completions = options.completion_entries;
  for (;; completions /= 2) {
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
                       IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
    parameters.cq_entries = completions;
    const int error =
        -io_uring_queue_init_params(std::min(options.submission_entries, completions), &ring_, &parameters);
    if (error == 0) break;
    // Since Linux 6.14 rings count against RLIMIT_MEMLOCK.
    if (error != ENOMEM || completions == 1) refuse(error);
  }

  try {
    provide_buffers();
  } catch (...) {
    io_uring_queue_exit(&ring_);
    throw;
  }
  // This only saves a lookup in each call, so failing is harmless.
  if (io_uring_register_ring_fd(&ring_) == 1) enter_flags_ |= IORING_ENTER_REGISTERED_RING;
  if ((ring_.features & feature_no_iowait) != 0) enter_flags_ |= enter_no_iowait;
}

ring::~ring() { io_uring_queue_exit(&ring_); }

void ring::unmap::operator()(void* memory) const noexcept { munmap(memory, size); }

void ring::provide_buffers() {
  const std::size_t size = buffers_.size() * sizeof(io_uring_buf);
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) refuse(errno);
  buffer_table_ = {memory, unmap{size}};

  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = static_cast<unsigned>(buffers_.size());
  registration.bgid = buffer_group;
  if (const int error = -io_uring_register_buf_ring(&ring_, &registration, 0)) refuse(error);
  for (unsigned id = 0; id < buffers_.size(); ++id) recycle_buffer(id);
}

void ring::recycle_buffer(unsigned id) {
  buffers_[id].clear();
  // Not io_uring_buf_ring_add: compiled as C++, some kernel headers put that table 8 bytes too far.
  auto* const table = static_cast<io_uring_buf*>(buffer_table_.get());
  io_uring_buf& entry = table[buffer_tail_++ & (buffers_.size() - 1)];
  entry.addr = reinterpret_cast<std::uintptr_t>(buffers_[id].prepare(buffer_size_));
  entry.len = buffer_size_;
  entry.bid = static_cast<std::uint16_t>(id);
  std::atomic_ref(table->resv).store(buffer_tail_, std::memory_order_release);  // The tail overlays this field.
}

io_uring_sqe& ring::next_entry() {
  for (;;) {
    if (io_uring_sqe* entry = io_uring_get_sqe(&ring_)) return *entry;
    enter(0);
    take_completions();
  }
}

/// Not liburing's own submit, which before 2.10 cannot be given another flag.
void ring::enter(unsigned least, std::optional<__kernel_timespec> limit) {
  before_enter_();
  ring_.sq.sqe_head = ring_.sq.sqe_tail;
  std::atomic_ref(*ring_.sq.ktail).store(ring_.sq.sqe_tail, std::memory_order_release);

  io_uring_getevents_arg wait{};
  if (limit) wait.ts = reinterpret_cast<std::uintptr_t>(&*limit);
  check_enter(io_uring_enter2(static_cast<unsigned>(ring_.enter_ring_fd), unsubmitted(), least,
                              enter_flags_ | (limit ? IORING_ENTER_EXT_ARG : 0),
                              limit ? reinterpret_cast<sigset_t*>(&wait) : nullptr, limit ? sizeof wait : 0));
}

/// Copying completions out keeps the kernel's queue free while their handlers submit.
void ring::take_completions() {
  unsigned head = 0;
  unsigned count = 0;
  io_uring_cqe* entry = nullptr;
  io_uring_for_each_cqe(&ring_, head, entry) {
    taken_.push_back({entry->user_data, entry->res, entry->flags});
    ++count;
  }
  io_uring_cq_advance(&ring_, count);
}

/// Also those that overflowed. It ends even under a flood, because no receive buffer is recycled meanwhile.
void ring::take_all_completions() {
  for (take_completions(); overflowed(); take_completions()) enter(0);
}

}  // namespace cotick::detail
