#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>
#include <vector>

/// A program from PATH, with its output discarded. It is killed on destruction.
class child_process {
 public:
  explicit child_process(std::vector<std::string> command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(&id_, arguments[0], &quiet, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&quiet);
    if (error != 0) throw std::runtime_error("cannot run " + command[0]);
  }
  child_process(const child_process&) = delete;
  ~child_process() {
    signal(SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  void signal(int number) const { kill(id_, number); }

 private:
  pid_t id_ = 0;
};
