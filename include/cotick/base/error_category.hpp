#pragma once

#include <string>
#include <system_error>

namespace cotick::detail {

/// An error category made of a name and a function that gives each code's text.
class error_category : public std::error_category {
 public:
  using describer = std::string (*)(int);

  error_category(const char* label, describer describe) noexcept : name_(label), describe_(describe) {}
  const char* name() const noexcept final { return name_; }
  std::string message(int code) const final { return describe_(code); }

 private:
  const char* name_;
  describer describe_;
};

}  // namespace cotick::detail
