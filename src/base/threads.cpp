#include "base/threads.hpp"

#include <algorithm>
#include <atomic>

namespace felloe {

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t failed = count;
  std::exception_ptr failure;
  const auto serve = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index > failed) return;
        failed = index;
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    const std::size_t wanted = std::min<std::size_t>(std::max(threads, 1), count);
    while (helpers.size() + 1 < wanted) helpers.emplace_back(serve);
    serve();
  }
  if (failure) std::rethrow_exception(failure);
}

OrderedPool::OrderedPool(int threads) : window_(3 * std::max(threads, 1) + 4) {
  for (int i = 0; i < std::max(threads, 1); ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
}

void OrderedPool::submit(std::function<Sequel()> job) {
  std::packaged_task<Sequel()> task(std::move(job));
  unfinished_.push_back(task.get_future());
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(task));
  }
  submitted_.notify_one();
  finish_until(window_);
}

void OrderedPool::then(Sequel sequel) {
  std::promise<Sequel> ready;
  ready.set_value(std::move(sequel));
  unfinished_.push_back(ready.get_future());
  finish_until(window_);
}

void OrderedPool::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    std::packaged_task<Sequel()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

void OrderedPool::finish_until(std::size_t unfinished) {
  while (unfinished_.size() > unfinished) {
    std::future<Sequel> oldest = std::move(unfinished_.front());
    unfinished_.pop_front();
    oldest.get()();
  }
}

}  // namespace felloe
