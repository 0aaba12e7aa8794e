#include "sna/core/parallel.hpp"

#include <utility>

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#endif

namespace sna {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kMaxThreads = 1024;
constexpr std::chrono::milliseconds kPollInterval{15};
// Parallel loops often start faster than a sleeping thread wakes, so idle workers spin first.
constexpr std::chrono::microseconds kSpinTime{300};

// Unwinds a job after another thread has failed. Only the first error reaches the caller.
struct JobAborted {};

template <class Predicate>
bool spin_until(Predicate is_ready) {
  const auto deadline = Clock::now() + kSpinTime;
  while (!is_ready()) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

// Linux may queue a new or woken thread behind its parent for milliseconds while a core is idle.
void exclude_current_core([[maybe_unused]] std::thread& worker) {
#ifdef __linux__
  cpu_set_t cores;
  const int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2) return;
  CPU_CLR(core, &cores);
  pthread_setaffinity_np(worker.native_handle(), sizeof cores, &cores);
#endif
}

}  // namespace

Context::Context(unsigned threads, std::function<void(double)> callback)
    : threads_(std::clamp(threads, 1u, kMaxThreads)), callback_(std::move(callback)) {}

Context::~Context() {
  stopping_ = true;
  wake_workers();
  for (auto& worker : workers_) worker.join();
}

void Context::wake_workers() {
  {
    const std::lock_guard lock(mutex_);
    ++generation_;
  }
  wake_.notify_all();
}

void Context::poll() {
  if (parent_) {
    if (parent_->failed_) throw JobAborted{};
    if (parent_->owner_thread_ == owner_thread_) parent_->poll();
  } else if (callback_ && Clock::now() >= next_poll_) {
    callback_(progress_);
    next_poll_ = Clock::now() + kPollInterval;
  }
}

void Context::poll_from_worker(unsigned worker) {
  if (failed_) throw JobAborted{};
  if (worker == 0) poll();
}

void Context::begin_stage(double fraction) {
  if (stage_end_ < 1) progress_ = std::max(progress_, stage_end_);
  stage_begin_ = progress_;
  stage_end_ = fraction;
}

void Context::report_progress(double fraction) {
  progress_ = std::max(progress_, stage_begin_ + (stage_end_ - stage_begin_) * fraction);
  poll();
}

void Context::for_each_job(std::size_t count,
                           const std::function<void(std::size_t, Context&)>& body) {
  run_tasks(count, [&](std::size_t index, unsigned) {
    Context job;
    job.parent_ = this;
    body(index, job);
  });
}

void Context::run_tasks(std::size_t count, const Task& task) {
  if (threads_ == 1 || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) {
      poll();
      task(index, 0);
    }
    return;
  }
  while (workers_.size() + 1 < std::min<std::size_t>(threads_, count)) {
    workers_.emplace_back(&Context::run_worker, this, unsigned(workers_.size() + 1),
                          generation_.load());
    exclude_current_core(workers_.back());
  }
  task_ = &task;
  task_count_ = count;
  next_task_ = 0;
  accepting_workers_ = true;
  wake_workers();
  drain_tasks(0);
  // Wait only for the workers that have already started on this task.
  accepting_workers_ = false;
  while (!spin_until([&] { return busy_count_ == 0; })) {
    std::this_thread::yield();
    try {
      if (!failed_) poll();
    } catch (...) {
      record_failure();
    }
  }
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Context::drain_tasks(unsigned worker) {
  try {
    for (std::size_t index; !failed_ && (index = next_task_++) < task_count_;) {
      if (worker == 0) poll();
      (*task_)(index, worker);
    }
  } catch (...) {
    record_failure();
  }
}

void Context::run_worker(unsigned worker, unsigned last_generation) {
  for (;;) {
    const auto is_woken = [&] { return generation_ != last_generation; };
    if (!spin_until(is_woken)) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, is_woken);
    }
    last_generation = generation_;
    if (stopping_) return;
    ++busy_count_;
    if (accepting_workers_) drain_tasks(worker);
    --busy_count_;
  }
}

void Context::record_failure() {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) error_ = std::current_exception();
}

}  // namespace sna
