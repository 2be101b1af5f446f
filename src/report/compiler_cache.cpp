#include "report/compiler_cache.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "worker/layout.hpp"

namespace felloe::report {

Value compiler_cache_of(const engine::RunRecord& run, const engine::JobRecord& job) {
  if (job.attempts == 0 || job.state == engine::State::cached) return {};
  try {
    // The details of a large test suite are not worth parsing for this.
    const auto text = read_file_if_exists(worker::details_beside(run.log_of(job)));
    if (!text || !contains(*text, R"("compiler_cache":)")) return {};
    return parse_json(*text)["compiler_cache"];
  } catch (const Error&) {
    return {};  // The reports tell of damaged details.
  }
}

std::string describe_compiler_cache(const engine::RunRecord& run,
                                    const std::vector<const engine::JobRecord*>& jobs) {
  const auto counts = collect<Value::List>(
      jobs, [&](const engine::JobRecord* job) { return compiler_cache_of(run, *job); });
  const auto total = [&](std::string_view name) {
    std::int64_t sum = 0;
    for (const Value& one : counts) sum += one[name].integer_or(0);
    return sum;
  };
  if (total("hits") == 0 && total("kernel_misses") == 0) return {};
  return fmt::format("compiler cache: {} of {} hits{}", total("hits"),
                     total("hits") + total("misses"),
                     total("uncached") > 0 ? fmt::format(", {} uncached", total("uncached")) : "");
}

}  // namespace felloe::report
