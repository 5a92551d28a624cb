#include "common/flags.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <filesystem>

flags::flags(const std::string& description) : parser_(std::make_unique<CLI::App>(description)) {
  parser_->option_defaults()->always_capture_default();
}

flags::~flags() = default;

void flags::add(const std::string& name, bool& value, const std::string& help) { parser_->add_flag(name, value, help); }

void flags::add(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help);
}

void flags::add(const std::string& name, int& value, int least, int most, const std::string& help) {
  parser_->add_option(name, value, help)->check(CLI::Range(least, most));
}

void flags::add(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                const std::string& help) {
  parser_->add_option(name, value, help)->transform(CLI::IsMember(choices, CLI::ignore_case));
}

int flags::run(int argc, char** argv, const std::function<void()>& program) {
  try {
    parser_->parse(argc, argv);
    program();
    return 0;
  } catch (const CLI::Success& help) {
    return parser_->exit(help);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", std::filesystem::path(argv[0]).filename().string(), error.what());
    return 1;
  }
}
