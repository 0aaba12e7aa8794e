// The thread pool, with progress reporting and cancellation.
//
// Chunk boundaries depend only on the size of the work, and per-chunk results are combined in chunk
// order, so results do not depend on the thread count.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

namespace sna {

struct Chunk {
  std::size_t index, begin, end;
  unsigned worker;  // Index for scratch memory only: results must not depend on it.
};

// The range [0, size), split into chunks of `grain` elements.
struct Chunks {
  std::size_t size, grain = 1 << 13;
  std::size_t count() const { return (size + grain - 1) / grain; }
};

// Returns large chunks, for work whose serial part grows with the number of chunk borders.
inline Chunks make_coarse_chunks(std::size_t size) {
  return {size, std::clamp<std::size_t>(size / 16 + 1, 1 << 12, 1 << 19)};
}

// The threads of one call. Only the constructing thread may start work or report progress.
class Context {
 public:
  // `callback` receives the progress in [0, 1] every few milliseconds, on the calling thread. It
  // cancels the work by throwing.
  explicit Context(unsigned threads = 1, std::function<void(double)> callback = {});
  ~Context();

  unsigned thread_count() const { return threads_; }

  // Calls body(Chunk) for every chunk. Each worker processes its chunks in ascending order.
  template <class Body>
  void for_each_chunk(Chunks chunks, Body&& body) {
    run_tasks(chunks.count(), [&](std::size_t index, unsigned worker) {
      const std::size_t begin = index * chunks.grain;
      body(Chunk{index, begin, std::min(begin + chunks.grain, chunks.size), worker});
    });
  }

  // Calls body(i) for every i in the range.
  template <class Body>
  void for_each(Chunks chunks, Body&& body) {
    for_each_chunk(chunks, [&](Chunk chunk) {
      for (std::size_t i = chunk.begin; i < chunk.end; ++i) body(i);
    });
  }

  // Returns the values of body(Chunk), in chunk order.
  template <class Body>
  auto map_chunks(Chunks chunks, Body&& body) {
    using Value = decltype(body(Chunk{}));
    static_assert(!std::is_same_v<Value, bool>, "threads would share the words of a vector<bool>");
    std::vector<Value> values(chunks.count());
    for_each_chunk(chunks, [&](Chunk chunk) { values[chunk.index] = body(chunk); });
    return values;
  }

  // Returns the elements of the vectors body(Chunk), concatenated in chunk order.
  template <class Body>
  auto collect_chunks(Chunks chunks, Body&& body) {
    decltype(body(Chunk{})) all;
    for (const auto& v : map_chunks(chunks, body)) all.insert(all.end(), v.begin(), v.end());
    return all;
  }

  template <class Body>
  auto sum_chunks(Chunks chunks, Body&& body) {
    decltype(body(Chunk{})) total{};
    for (const auto& value : map_chunks(chunks, body)) total += value;
    return total;
  }

  // Calls body(i, job_context) for `count` independent jobs. `job_context` runs chunks on the job's
  // thread, and aborts the job when this context is canceled.
  void for_each_job(std::size_t count, const std::function<void(std::size_t, Context&)>& body);

  // Runs the callback if it is due. Serial loops call the cheaper `tick` on every iteration.
  void poll();
  void tick() {
    if (++tick_count_ % 1024 == 0) poll();
  }
  // Like tick(), from inside a long-running `chunk` on any worker.
  void tick(Chunk chunk, std::size_t iteration) {
    if (iteration % 1024 == 1023) [[unlikely]]
      poll_from_worker(chunk.worker);
  }
  // Calls body(i) for i in [0, count) inside `chunk`, polling between batches of iterations.
  template <class Body>
  void for_each_polled(Chunk chunk, std::size_t count, Body body) {
    for (std::size_t i = 0; i < count;) {
      if (i) poll_from_worker(chunk.worker);
      for (const std::size_t end = std::min(count, i + (1 << 16)); i < end; ++i) body(i);
    }
  }

  // Begins a stage that ends when the overall progress reaches `fraction`.
  void begin_stage(double fraction);
  // Reports the completed `fraction` of the current stage. Progress never decreases.
  void report_progress(double fraction);

 private:
  using Task = std::function<void(std::size_t, unsigned)>;

  void run_tasks(std::size_t count, const Task& task);
  void poll_from_worker(unsigned worker);
  void wake_workers();
  void drain_tasks(unsigned worker);
  void run_worker(unsigned worker, unsigned last_generation);
  void record_failure();

  unsigned threads_, tick_count_ = 0;
  std::function<void(double)> callback_;
  std::chrono::steady_clock::time_point next_poll_{};
  double progress_ = 0, stage_begin_ = 0, stage_end_ = 1;
  Context* parent_ = nullptr;  // Set in a job's context.
  std::thread::id owner_thread_ = std::this_thread::get_id();

  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_;
  const Task* task_ = nullptr;
  std::size_t task_count_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> accepting_workers_{false}, failed_{false}, stopping_{false};
  alignas(64) std::atomic<unsigned> generation_{0}, busy_count_{0};
  alignas(64) std::atomic<std::size_t> next_task_{0};
};

}  // namespace sna
