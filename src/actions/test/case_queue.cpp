#include "actions/test/case_queue.hpp"

#include "base/error.hpp"

namespace felloe::actions {
namespace {

Strings::const_iterator first_in(const Strings& names, const std::set<std::string_view>& set) {
  return std::ranges::find_if(names, [&](const std::string& name) { return set.contains(name); });
}

bool any_in(const Strings& names, const std::set<std::string_view>& set) {
  return first_in(names, set) != names.end();
}

}  // namespace

CaseQueue::CaseQueue(const Cases& cases, const std::vector<Share>& shares,
                     const std::vector<std::size_t>& waiting, Share all)
    : cases_(cases), shares_(shares), waiting_(waiting.begin(), waiting.end()), free_(all) {
  for (const std::size_t index : waiting) unfinished_.insert(cases[index].name);
}

std::optional<std::size_t> CaseQueue::take() {
  std::unique_lock lock(mutex_);
  auto next = waiting_.end();
  changed_.wait(lock, [&] {
    next = std::ranges::find_if(waiting_, [&](std::size_t index) { return may_start(index); });
    return next != waiting_.end() || waiting_.empty() || running_ == 0;
  });
  if (waiting_.empty()) return std::nullopt;
  if (next == waiting_.end()) {
    throw Error("these tests cannot start, since they depend on each other: {}",
                some_of(collect(waiting_, [&](std::size_t at) { return cases_[at].name; }), ", "))
        .fix("break the cycle in their DEPENDS or fixtures");
  }
  const std::size_t index = *next;
  waiting_.erase(next);
  ++running_;
  one_runs_alone_ = cases_[index].runs_alone;
  free_.cpus -= shares_[index].cpus;
  free_.gpus -= shares_[index].gpus;
  locks_.insert(cases_[index].locks.begin(), cases_[index].locks.end());
  return index;
}

void CaseQueue::finish(std::size_t index, bool has_failed) {
  const Case& one = cases_[index];
  const std::scoped_lock lock(mutex_);
  --running_;
  one_runs_alone_ = false;
  free_.cpus += shares_[index].cpus;
  free_.gpus += shares_[index].gpus;
  for (const std::string& name : one.locks) locks_.erase(name);
  unfinished_.erase(one.name);
  if (has_failed) failed_.insert(one.name);
  changed_.notify_all();
}

void CaseQueue::close() {
  const std::scoped_lock lock(mutex_);
  waiting_.clear();
  changed_.notify_all();
}

std::string CaseQueue::failed_setup(const Case& one) {
  const std::scoped_lock lock(mutex_);
  const auto failed = first_in(one.setups, failed_);
  return failed == one.setups.end() ? "" : *failed;
}

bool CaseQueue::may_start(std::size_t index) const {
  const Case& one = cases_[index];
  return shares_[index].cpus <= free_.cpus && shares_[index].gpus <= free_.gpus &&
         (running_ == 0 || (!one.runs_alone && !one_runs_alone_)) && !any_in(one.locks, locks_) &&
         !any_in(one.after, unfinished_);
}

}  // namespace felloe::actions
