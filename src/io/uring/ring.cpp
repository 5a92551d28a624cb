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

/// Keeps the first lines of the buffers, which are all that small messages touch, out of one cache set.
constexpr std::size_t buffer_stagger = 64;

[[noreturn]] void refuse(int error) {
  throw std::system_error(system_code(error), error == EINVAL ? "cannot start io_uring (it needs Linux 6.1 or later)"
                                                              : "cannot start io_uring");
}

}  // namespace

ring::ring(const uring_options& options, std::function<void()> before_enter)
    : before_enter_(std::move(before_enter)),
      buffer_count_(options.receive_buffers),
      buffer_size_(options.receive_buffer_size),
      buffer_stride_(buffer_size_ + buffer_stagger) {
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
  io_uring_register_ring_fd(&ring_);  // Only saves a lookup in each call, so failing is harmless.
}

ring::~ring() { io_uring_queue_exit(&ring_); }

void ring::unmap::operator()(void* memory) const noexcept { munmap(memory, size); }

void ring::provide_buffers() {
  const std::size_t table_size = buffer_count_ * sizeof(io_uring_buf);
  const std::size_t size = table_size + buffer_count_ * buffer_stride_;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) refuse(errno);
  buffer_memory_ = {memory, unmap{size}};
  buffers_ = static_cast<char*>(memory) + table_size;

  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = buffer_count_;
  registration.bgid = buffer_group;
  if (const int error = -io_uring_register_buf_ring(&ring_, &registration, 0)) refuse(error);
  for (unsigned id = 0; id < buffer_count_; ++id) recycle_buffer(id);
}

void ring::recycle_buffer(unsigned id) noexcept {
  // Not io_uring_buf_ring_add: compiled as C++, some kernel headers put that table 8 bytes too far.
  auto* const table = static_cast<io_uring_buf*>(buffer_memory_.get());
  io_uring_buf& entry = table[buffer_tail_++ & (buffer_count_ - 1)];
  entry.addr = reinterpret_cast<std::uintptr_t>(buffer_at(id));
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

void ring::enter(unsigned least) {
  before_enter_();
  const int error = least == 0 ? -io_uring_submit_and_get_events(&ring_) : -io_uring_submit_and_wait(&ring_, least);
  // After these three the caller reaps and comes round again.
  if (error <= 0 || error == EINTR || error == EAGAIN || error == EBUSY) return;
  misuse(fmt::format("io_uring_enter failed: {}", system_code(error).message()));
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

}  // namespace cotick::detail
