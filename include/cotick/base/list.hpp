#pragma once

#include <utility>

namespace cotick::detail {

/// A base for objects that others point to, and that therefore stay where they are.
class immovable {
 public:
  immovable(const immovable&) = delete;
  immovable& operator=(const immovable&) = delete;

 protected:
  immovable() = default;
  ~immovable() = default;
};

/// The base of an element of `list`. It leaves its list when destroyed, and hands its place on when moved.
class list_node {
 public:
  list_node() = default;
  list_node(list_node&& other) noexcept { replace(other); }
  list_node& operator=(list_node&& other) noexcept {
    if (this != &other) replace(other);
    return *this;
  }
  ~list_node() { unlink(); }

  bool linked() const noexcept { return next_ != nullptr; }

  void unlink() noexcept {
    if (!linked()) return;
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = nullptr;
  }

 private:
  template <class>
  friend class list;

  void link_before(list_node& other) noexcept {
    previous_ = std::exchange(other.previous_, this);
    next_ = &other;
    previous_->next_ = this;
  }

  void replace(list_node& other) noexcept {
    unlink();
    if (!other.linked()) return;
    link_before(other);
    other.unlink();
  }

  list_node* previous_ = nullptr;
  list_node* next_ = nullptr;
};

/// A doubly linked list of objects derived from `list_node`. It owns nothing and never allocates.
template <class T>
class list {
 public:
  list() noexcept { ends_.previous_ = ends_.next_ = &ends_; }
  list(const list&) = delete;
  list& operator=(const list&) = delete;
  ~list() {
    while (!empty()) ends_.next_->unlink();
  }

  bool empty() const noexcept { return ends_.next_ == &ends_; }

  /// These three return null past the end.
  T* front() const noexcept { return element(ends_.next_); }
  T* back() const noexcept { return element(ends_.previous_); }
  T* after(const T& item) const noexcept { return element(static_cast<const list_node&>(item).next_); }

  /// Moves `item` here from whichever list holds it.
  void push_back(T& item) noexcept {
    list_node& node = item;
    node.unlink();
    node.link_before(ends_);
  }

  void push_front(T& item) noexcept {
    list_node& node = item;
    node.unlink();
    node.link_before(*ends_.next_);
  }

  /// Moves all of `other` to the back, in constant time.
  void splice_back(list& other) noexcept {
    if (other.empty()) return;
    list_node* const first = std::exchange(other.ends_.next_, &other.ends_);
    list_node* const last = std::exchange(other.ends_.previous_, &other.ends_);
    first->previous_ = std::exchange(ends_.previous_, last);
    first->previous_->next_ = first;
    last->next_ = &ends_;
  }

  T* pop_front() noexcept {
    T* first = front();
    if (first != nullptr) ends_.next_->unlink();
    return first;
  }

  /// `visit` may remove the element that it is given, but no other.
  void for_each(auto visit) const {
    for (T* next = front(); next != nullptr;) visit(*std::exchange(next, after(*next)));
  }

 private:
  T* element(list_node* node) const noexcept { return node == &ends_ ? nullptr : static_cast<T*>(node); }

  list_node ends_;
};

}  // namespace cotick::detail
