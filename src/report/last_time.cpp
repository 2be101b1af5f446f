#include "report/last_time.hpp"

#include <map>

#include "base/error.hpp"
#include "engine/journal.hpp"

namespace felloe::report {
namespace {

using engine::State;
using Incidents = std::vector<Incident*>;

/// Takes out of `open` the failures of one job of which `earlier` has something to say.
void settle(Incidents& open, const engine::RunRecord& earlier, const engine::JobRecord& record) {
  if (!is_success(record.state) && record.state != State::failed) return;
  const JobSummary job = summarise_job(earlier, record);
  std::map<std::string_view, actions::Verdict> verdicts;
  for (const actions::CaseResult& result : job.tests.cases) {
    verdicts[result.name] = result.verdict();
  }
  const bool lists_all = !verdicts.empty() && job.tests.left_out == 0;
  std::erase_if(open, [&](Incident* failure) {
    bool had_failed = record.state == State::failed && job.has_own_fault();
    if (failure->result) {
      const auto found = verdicts.find(failure->result->name);
      if (found == verdicts.end() ? !lists_all : found->second == actions::Verdict::unfinished) {
        return false;
      }
      had_failed = found != verdicts.end() && is_failure(found->second);
    }
    failure->last_time = earlier.id;
    failure->is_new = !had_failed;
    return true;
  });
}

}  // namespace

void recall_last_time(const engine::RunRecord& run, std::vector<Incident>& failures) {
  constexpr std::size_t most_runs = 30;
  if (failures.empty()) return;
  Strings ids = engine::run_ids(run.project);
  std::erase_if(ids, [&](const std::string& id) { return parse_int(id) >= parse_int(run.id); });
  ids.resize(std::min(ids.size(), most_runs));
  std::map<std::string_view, Incidents> open;
  for (Incident& failure : failures) {
    failure.is_new = !ids.empty();
    open[failure.job->record->id].push_back(&failure);
  }
  for (const std::string& id : ids) {
    if (open.empty()) return;
    try {
      const engine::RunRecord earlier = engine::read_journal(run.project, id);
      for (const engine::JobRecord& record : earlier.jobs) {
        const auto found = open.find(record.id);
        if (found == open.end()) continue;
        settle(found->second, earlier, record);
        if (found->second.empty()) open.erase(found);
      }
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace felloe::report
