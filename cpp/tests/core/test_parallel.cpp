#include <doctest/doctest.h>

#include <array>
#include <numeric>
#include <stdexcept>

#include "sna/core/parallel.hpp"

namespace sna::tests {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Canceled {};

// Returns false if `is_done` is still false after a timeout.
template <class Predicate>
bool wait_until(Predicate is_done) {
  for (const auto deadline = Clock::now() + 10s; !is_done(); std::this_thread::yield()) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

// Returns only after the timeout, unless `poll` throws.
template <class Poll>
void poll_until_timeout(Poll poll) {
  wait_until([&] { return poll(), false; });
}

TEST_CASE("chunk boundaries do not depend on the thread count") {
  using Bounds = std::array<std::size_t, 3>;
  const auto get_bounds = [](Chunk chunk) { return Bounds{chunk.index, chunk.begin, chunk.end}; };
  for (const unsigned threads : {0, 1, 2, 7}) {
    CAPTURE(threads);
    Context context(threads);
    CHECK(context.map_chunks({10, 4}, get_bounds) ==
          std::vector<Bounds>{{0, 0, 4}, {1, 4, 8}, {2, 8, 10}});
    CHECK(context.map_chunks({8, 4}, get_bounds) == std::vector<Bounds>{{0, 0, 4}, {1, 4, 8}});
    CHECK(context.map_chunks({0, 4}, get_bounds).empty());
  }
}

TEST_CASE("consecutive loops each visit every index once") {
  Context context(4);
  std::vector<int> visit_counts(1000);
  for (std::size_t grain = 1; grain <= 200; ++grain) {
    context.for_each({visit_counts.size(), grain}, [&](std::size_t i) { ++visit_counts[i]; });
  }
  CHECK(visit_counts == std::vector<int>(1000, 200));
}

TEST_CASE("concurrent chunks have distinct worker indices") {
  Context context(3);
  std::atomic<int> started_count{0};
  auto workers = context.map_chunks({3, 1}, [&](Chunk chunk) {
    ++started_count;
    return wait_until([&] { return started_count == 3; }) ? int(chunk.worker) : -1;
  });
  std::sort(workers.begin(), workers.end());
  CHECK(workers == std::vector{0, 1, 2});
}

TEST_CASE("results are combined in chunk order") {
  // 1e8f + 1 rounds to 1e8f, so the sum depends on the order of the terms.
  const std::vector<float> terms{1, 1e8f, 1, -1e8f, 2, 1};
  for (const unsigned threads : {1, 4}) {
    CAPTURE(threads);
    Context context(threads);
    const auto get_term = [&](Chunk chunk) { return terms[chunk.index]; };
    CHECK(context.sum_chunks({terms.size(), 1}, get_term) == 3);
    CHECK(context.collect_chunks({terms.size(), 4}, [&](Chunk chunk) {
      return std::vector(terms.begin() + chunk.begin, terms.begin() + chunk.end);
    }) == terms);
  }
}

TEST_CASE("for_each_polled visits every index in order") {
  std::vector<std::size_t> expected(150'000), actual;
  std::iota(expected.begin(), expected.end(), 0);
  Context().for_each_polled({}, expected.size(), [&](std::size_t i) { actual.push_back(i); });
  CHECK(actual == expected);
}

TEST_CASE("an exception in a chunk reaches the caller and leaves the context usable") {
  for (const unsigned threads : {1, 4}) {
    CAPTURE(threads);
    Context context(threads);
    const auto throw_at_50 = [](std::size_t i) {
      if (i == 50) throw std::out_of_range("index 50");
    };
    CHECK_THROWS_WITH_AS(context.for_each({100, 1}, throw_at_50), "index 50", std::out_of_range);
    CHECK(context.sum_chunks({100, 1}, [](Chunk chunk) { return chunk.index; }) == 4950);
  }
}

TEST_CASE("an exception in one job aborts the others") {
  Context context(3);
  std::atomic<int> polling_count{0}, timeout_count{0};
  const auto run_job = [&](std::size_t job, Context& job_context) {
    if (job == 0) {
      wait_until([&] { return polling_count == 2; });
      throw std::out_of_range("job 0");
    }
    ++polling_count;
    poll_until_timeout([&] { job_context.poll(); });
    ++timeout_count;
  };
  CHECK_THROWS_WITH_AS(context.for_each_job(10, run_job), "job 0", std::out_of_range);
  CHECK(polling_count.load() == 2);  // No further job starts.
  CHECK(timeout_count.load() == 0);
}

TEST_CASE("an exception in the callback cancels running work") {
  for (const unsigned threads : {1, 3}) {
    CAPTURE(threads);
    std::atomic<unsigned> started_count{0}, timeout_count{0};
    std::atomic<bool> is_on_calling_thread{true};
    const auto calling_thread = std::this_thread::get_id();
    Context context(threads, [&](double) {
      if (std::this_thread::get_id() != calling_thread) is_on_calling_thread = false;
      if (started_count == threads) throw Canceled{};
    });
    const auto run_until_canceled = [&](auto poll) {
      ++started_count;
      poll_until_timeout(poll);
      ++timeout_count;
    };

    const auto run_chunk = [&](Chunk chunk) {
      std::size_t iteration = 0;
      run_until_canceled([&] {
        for (int i = 0; i < 1024; ++i) context.tick(chunk, iteration++);
      });
    };
    CHECK_THROWS_AS(context.for_each_chunk({threads, 1}, run_chunk), Canceled);

    started_count = 0;
    const auto run_job = [&](std::size_t, Context& job_context) {
      run_until_canceled([&] { job_context.poll(); });
    };
    CHECK_THROWS_AS(context.for_each_job(threads, run_job), Canceled);
    CHECK(timeout_count.load() == 0);
    CHECK(is_on_calling_thread.load());
  }
}

TEST_CASE("the callback runs while the calling thread waits for a worker") {
  std::atomic<bool> is_worker_running{false}, is_caller_done{false};
  Context context(2, [&](double) {
    if (is_caller_done) throw Canceled{};
  });
  const auto run_chunk = [&](Chunk chunk) {
    if (chunk.worker == 0) {
      is_caller_done = wait_until([&] { return is_worker_running.load(); });
    } else {
      is_worker_running = true;
      poll_until_timeout([&] { context.tick(chunk, 1023); });
    }
  };
  CHECK_THROWS_AS(context.for_each_chunk({2, 1}, run_chunk), Canceled);
}

TEST_CASE("progress is scaled to the current stage and never decreases") {
  std::vector<double> fractions;
  Context context(1, [&](double fraction) { fractions.push_back(fraction); });
  const auto report_progress = [&](double fraction) {
    const std::size_t count = fractions.size();  // The callback is rate-limited.
    wait_until([&] { return context.report_progress(fraction), fractions.size() > count; });
  };
  context.begin_stage(0.5);
  report_progress(0.5);
  report_progress(0.25);
  context.begin_stage(0.75);
  report_progress(0);
  report_progress(0.5);
  context.begin_stage(1);
  report_progress(1);
  CHECK(fractions == std::vector{0.25, 0.25, 0.5, 0.625, 1.0});
}

}  // namespace
}  // namespace sna::tests
