#include "worker/forecast.hpp"

#include <algorithm>

#include "worker/description.hpp"
#include "worker/ingredients.hpp"
#include "worker/reuse.hpp"

namespace felloe::worker {
namespace {

Strings changes_of(JobContext& context, const Key& key) {
  const Value last_key = read_description(context.folder)["key"];
  if (last_key.is_null()) return {"it has not run in this folder yet"};
  Strings changes = key.changes_since(last_key);
  const auto result = read_result(context.folder);
  if (!result || !result->succeeded) {
    changes.emplace_back("its last run did not succeed");
    return changes;
  }
  for (const std::string& path : changed_host_files(context.site, result->host_files)) {
    changes.push_back(fmt::format("{}, which it used, changed", path));
  }
  if (result->key.empty()) changes.emplace_back("its last run could not be stored in the cache");
  if (!is_intact(context.folder, *result)) {
    changes.emplace_back("its outputs were changed or removed");
  }
  return changes;
}

}  // namespace

Forecast forecast(Site& site, const pipeline::Job& job, bool upstream_stands) {
  using Course = Forecast::Course;
  const Assignment assignment{.cpus = static_cast<int>(job.keys["cpus"].integer_or(1))};
  JobContext context(site, job, assignment);
  Forecast result;
  try {
    context.fill(!upstream_stands);
    const auto action = actions::make_action(context);
    result.commands = action->commands();
    if (!job.cacheable()) {
      result.changes = {job.action == "cmake"
                            ? "it is never cached, since it builds in place"
                            : "it is never cached, since its step has no `inputs`"};
      return result;
    }
    const actions::Ingredients ingredients = action->prepare();
    result.commands = action->commands();
    const Key key = make_key(context, ingredients, take_snapshot(context, ingredients));
    if (upstream_stands && is_stored(context, key.digest())) result.course = Course::restores;
    if (upstream_stands && standing_result(context, key.digest())) result.course = Course::stands;
    if (result.course != Course::stands) result.changes = changes_of(context, key);
  } catch (const Error& error) {
    // It may only lack what an upstream job has yet to make.
    if (upstream_stands) result.changes = {fmt::format("it would fail: {}", error.what())};
  }
  return result;
}

Command surroundings(Site& site, const pipeline::Job& job) {
  const JobFolder folder(site.project, job.id);
  const Value last = read_description(folder)["job"];
  const bool failed = !last.is_null() && !read_result(folder).value_or(Result()).succeeded;
  const pipeline::Job chosen = failed ? pipeline::job_from_value(last) : job;
  const Assignment assignment{.cpus = usable_cpus()};
  JobContext context(site, chosen, assignment);
  context.fill(true);
  return actions::make_action(context)->surroundings();
}

}  // namespace felloe::worker
