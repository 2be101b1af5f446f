#pragma once

#include <map>

#include "pipeline/job.hpp"
#include "pipeline/pipeline.hpp"

namespace felloe::pipeline {

using JobIndex = std::size_t;

/// Every job of a pipeline, each after those that it needs. A step without an action has jobs here
/// too, so that it can be selected, but no job needs one of those: it needs what they group.
struct Plan {
  fs::path project;
  std::string file_name;
  std::set<std::string> secrets;  ///< Named anywhere in the file. A job gets only its own.
  std::vector<Job> jobs;
  std::vector<std::vector<JobIndex>> needs;  ///< For each job, in the order of Job::needs.
  std::map<JobIndex, std::vector<JobIndex>>
      after;  ///< What a job follows only if it is selected too.
  /// Jobs that cannot be selected: they lack a lazy param, or the lock file does not fit them.
  std::map<JobIndex, Diagnostic> unplanned;
};

/// Makes known the values of the plan's `secrets`, and the credentials in its jobs' keys.
void note_plan_secrets(const Plan& plan, const Environment& env);

/// Throws a usage Error for a missing param, and for mistakes that show only in a job's values.
Plan make_plan(const Pipeline& pipeline);

}  // namespace felloe::pipeline
