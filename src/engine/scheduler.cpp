#include "engine/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace felloe::engine {

Scheduler::Scheduler(std::vector<Task> tasks, Capacity capacity, bool keep_going)
    : tasks_(std::move(tasks)),
      progress_(tasks_.size()),
      free_(capacity),
      keep_going_(keep_going),
      unsettled_(tasks_.size()) {
  for (std::size_t index = tasks_.size(); index-- > 0;) {
    Task& task = tasks_[index];
    task.cpus = std::min(task.cpus, capacity.cpus);
    task.memory = std::min(task.memory, capacity.memory);
    progress_[index].waiting_for = task.needs.size();
    for (const std::size_t need : task.needs) {
      progress_[need].dependents.push_back(index);
      progress_[need].chain = std::max(progress_[need].chain, progress_[index].chain + 1);
    }
    if (task.needs.empty()) make_ready(index);
  }
}

std::optional<Scheduler::Start> Scheduler::next() {
  wake_lock_waiters();
  // Smaller tasks may pass a large one that has to wait, but the search stays short.
  int looks = 64;
  for (auto candidate = ready_.begin(); candidate != ready_.end() && free_.cpus > 0 && looks > 0;) {
    const std::size_t index = candidate->second;
    const Task& task = tasks_[index];
    const auto lock = std::ranges::find_if(
        task.locks, [&](const std::string& name) { return held_locks_.contains(name); });
    if (lock != task.locks.end()) {
      waiting_for_lock_[*lock].push_back(index);
      candidate = ready_.erase(candidate);
    } else if (task.cpus <= free_.cpus && task.memory <= free_.memory) {
      ready_.erase(candidate);
      return start(index);
    } else {
      ++candidate;
      --looks;
    }
  }
  return std::nullopt;
}

Scheduler::Start Scheduler::start(std::size_t task) {
  const int share = free_.cpus / static_cast<int>(ready_.size() + 1);
  const int cpus = std::max(tasks_[task].cpus, tasks_[task].elastic ? share : 0);
  progress_[task].started = true;
  progress_[task].granted_cpus = cpus;
  free_.cpus -= cpus;
  free_.memory -= tasks_[task].memory;
  held_locks_.insert(tasks_[task].locks.begin(), tasks_[task].locks.end());
  return {task, cpus};
}

std::vector<Scheduler::Skip> Scheduler::finish(std::size_t task, bool succeeded) {
  release(task);
  if (!succeeded) progress_[task].culprit = task;
  std::vector<Skip> skips;
  settle(task, skips);
  // Grows as it is walked: what needed a skipped task is skipped in turn.
  std::size_t walked = 0;
  const auto spread = [&] {
    while (walked < skips.size()) settle(skips[walked++].task, skips);
  };
  spread();
  if (!succeeded && !keep_going_ && !std::exchange(stopping_, true)) {
    for (std::size_t other = 0; other < tasks_.size(); ++other) skip({other, task, false}, skips);
    spread();
  }
  return skips;
}

void Scheduler::release(std::size_t task) {
  free_.cpus += progress_[task].granted_cpus;
  free_.memory += tasks_[task].memory;
  for (const std::string& lock : tasks_[task].locks) held_locks_.erase(lock);
}

/// One for each free lock: waking all would make a long queue quadratic.
void Scheduler::wake_lock_waiters() {
  for (auto& [lock, waiting] : waiting_for_lock_) {
    while (!waiting.empty() && !held_locks_.contains(lock)) {
      const std::size_t task = waiting.front();
      waiting.pop_front();
      if (progress_[task].started) continue;
      make_ready(task);
      // One with further locks may be turned away again, so it cannot be the only one.
      if (tasks_[task].locks.size() == 1) break;
    }
  }
  std::erase_if(waiting_for_lock_, [](const auto& queue) { return queue.second.empty(); });
}

void Scheduler::skip(Skip skip, std::vector<Skip>& skips) {
  Progress& progress = progress_[skip.task];
  if (progress.started || (tasks_[skip.task].always && !skip.needed_it)) return;
  progress.culprit = skip.culprit;
  if (tasks_[skip.task].always) return;
  progress.started = true;
  ready_.erase({-progress.chain, skip.task});
  skips.push_back(skip);
}

void Scheduler::settle(std::size_t task, std::vector<Skip>& skips) {
  --unsettled_;
  for (const std::size_t dependent : progress_[task].dependents) {
    if (const auto culprit = progress_[task].culprit) skip({dependent, *culprit, true}, skips);
    if (--progress_[dependent].waiting_for == 0 && !progress_[dependent].started) {
      make_ready(dependent);
    }
  }
}

}  // namespace felloe::engine
