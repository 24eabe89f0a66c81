#include "support/processes.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <system_error>
#include <utility>

#include <sys/wait.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "rankwise/torch.hpp"

// The launching process has one thread, and so has each child while it sets itself up.
// NOLINTBEGIN(concurrency-mt-unsafe)
namespace example {
namespace {

using Program = std::function<void(const Place&)>;

// After one rank has failed, the others have this long to notice, and to say why they end.
constexpr unsigned seconds_of_grace = 15;

#ifdef __linux__
constexpr const char* loopback = "lo";
void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }
#else
constexpr const char* loopback = "lo0";
// macOS has no such call, so there the ranks outlive a launcher that gets SIGKILL.
void end_with_parent() {}
#endif

int run_rank(const Program& program, const Place& place) {
  try {
    program(place);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "rank " + std::to_string(place.rank) + ": " + error.what() + "\n";
    return EXIT_FAILURE;
  }
}

// The ranks' processes and the folder where they meet. None of them outlives it.
class Job {
 public:
  Job() : folder_((std::filesystem::temp_directory_path() / "rankwise-XXXXXX").string()) {
    if (mkdtemp(folder_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make " + folder_);
    }
    // Blocked signals queue up for sigwait, so none can slip in between two checks.
    sigemptyset(&awaited_);
    for (const int signal : {SIGCHLD, SIGALRM, SIGINT, SIGTERM, SIGHUP})
      sigaddset(&awaited_, signal);
    sigprocmask(SIG_BLOCK, &awaited_, &old_mask_);
    // POSIX lets a system drop a SIGCHLD that has no handler, even while it is blocked.
    old_handler_ = std::signal(SIGCHLD, [](int /*signal*/) {});
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    alarm(0);
    for (const auto& [process, rank] : ranks_) kill(process, SIGKILL);
    for (const auto& [process, rank] : ranks_) waitpid(process, nullptr, 0);
    // Not remove_all: PyTorch's wheels export their own copy of it, which can crash.
    unlink(store_file().c_str());
    rmdir(folder_.c_str());
    restore_signals();
  }

  void start(int rank, int world_size, const Program& program) {
    const pid_t launcher = getpid();
    const pid_t process = fork();
    if (process < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (process > 0) {
      ranks_.emplace(process, rank);
      return;
    }
    end_with_parent();
    restore_signals();
    if (getppid() != launcher) std::_Exit(EXIT_FAILURE);
    setenv("GLOO_SOCKET_IFNAME", loopback, 1);
    setenv("NCCL_SOCKET_IFNAME", loopback, 1);
    const auto store = c10::make_intrusive<c10d::FileStore>(store_file(), world_size);
    std::_Exit(run_rank(program, {store, rank, world_size}));
  }

  int wait() {
    bool failed = false;
    while (!ranks_.empty()) {
      int signal = 0;
      sigwait(&awaited_, &signal);
      if (signal == SIGALRM) return EXIT_FAILURE;
      if (signal != SIGCHLD) return 128 + signal;
      int status = 0;
      for (pid_t process = 0; (process = waitpid(-1, &status, WNOHANG)) > 0;) {
        const auto ended = ranks_.extract(process);
        if (ended.empty() || status == 0) continue;
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE) {
          std::cerr << "rank " + std::to_string(ended.mapped()) + " was ended by signal " +
                           std::to_string(WTERMSIG(status)) + "\n";
        }
        if (!std::exchange(failed, true)) alarm(seconds_of_grace);
      }
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
  }

 private:
  std::string store_file() const { return folder_ + "/store"; }

  void restore_signals() const {
    static_cast<void>(std::signal(SIGCHLD, old_handler_));
    sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
  }

  std::string folder_;
  sigset_t awaited_{};
  sigset_t old_mask_{};
  void (*old_handler_)(int) = nullptr;
  std::map<pid_t, int> ranks_;
};

}  // namespace

int run_processes(int world_size, const Program& program) {
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) {
    // This also checks that the two variables are set, and are numbers.
    const auto store = rankwise::launcher_store(std::chrono::minutes(10));
    return run_rank(program,
                    {store, std::stoi(std::getenv("RANK")), std::stoi(std::getenv("WORLD_SIZE"))});
  }

  std::cout.flush();
  Job job;
  for (int rank = 0; rank < world_size; ++rank) job.start(rank, world_size, program);
  return job.wait();
}

}  // namespace example
// NOLINTEND(concurrency-mt-unsafe)
