#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
}

/// The command line of an example or a benchmark. CLI11 does the work; it is kept to one file because it is slow to
/// compile.
class flags {
 public:
  explicit flags(const std::string& description);
  flags(const flags&) = delete;
  flags& operator=(const flags&) = delete;
  ~flags();

  void add(const std::string& name, bool& value, const std::string& help);
  void add(const std::string& name, std::string& value, const std::string& help);
  void add(const std::string& name, int& value, int least, int most, const std::string& help);
  void add(const std::string& name, std::string& value, const std::vector<std::string>& choices,
           const std::string& help);

  /// Parses, then runs `program`. A bad flag or an exception becomes one line on stderr and a status other than 0.
  int run(int argc, char** argv, const std::function<void()>& program);

 private:
  std::unique_ptr<CLI::App> parser_;
};
