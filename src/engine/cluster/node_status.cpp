#include "engine/cluster/node_status.hpp"

#include "base/error_value.hpp"
#include "worker/result.hpp"

namespace felloe::engine {
namespace {

constexpr int format = 1;

fs::path stop_file(const RunRecord& run) { return batch_folder(run) / "stopped"; }

}  // namespace

std::string captured_output(const RunRecord& run, const NodeStatus& node) {
  if (is_file(node.output)) return File::open(node.output).read_all(node.output_from);
  return read_file_if_exists(batch_file(run, node.job.batch_token, ".out")).value_or("");
}

void complete_log(const RunRecord& run, const NodeStatus& node) {
  const auto own = node.errors.empty() ? std::nullopt : read_node_status(run, node.job);
  if (node.errors.empty() || (own && own->errors == node.errors)) return;
  File::append_to(run.log_of(node.job))
      .write(captured_output(run, node) + render(Error(node.errors)));
}

void write_node_status(const RunRecord& run, const NodeStatus& node) {
  worker::write_record(batch_file(run, node.job.batch_token, ".json"), format,
                       Value::table({{"job", progress_of(node.job)},
                                     {"errors", to_value(node.errors)},
                                     {"warnings", to_value(node.warnings)},
                                     {"output", node.output},
                                     {"output_from", node.output_from}}));
}

std::optional<NodeStatus> read_node_status(const RunRecord& run, const JobRecord& job) {
  const Value record = worker::read_record(batch_file(run, job.batch_token, ".json"), format);
  if (record.is_null()) return std::nullopt;
  NodeStatus node{job, diagnostics_from(record["errors"]), diagnostics_from(record["warnings"]),
                  record["output"].string_or(""),
                  static_cast<std::uint64_t>(record["output_from"].integer_or(0))};
  apply_progress(node.job, record["job"]);
  return node;
}

void write_verdict(const RunRecord& run, const JobRecord& job, const std::vector<Diagnostic>& why) {
  worker::write_record(batch_file(run, job.batch_token, ".verdict"), format,
                       Value::table({{"why", to_value(why)}}));
}

std::optional<Diagnostic> read_verdict(const RunRecord& run, const JobRecord& job) {
  const std::vector<Diagnostic> why = diagnostics_from(
      worker::read_record(batch_file(run, job.batch_token, ".verdict"), format)["why"]);
  return why.empty() ? std::nullopt : std::optional(why.front());
}

void announce_stop(const RunRecord& run, std::size_t culprit) {
  if (is_file(stop_file(run))) return;
  worker::write_record(stop_file(run), format, Value::table({{"job", culprit}}));
}

std::optional<std::size_t> announced_stop(const RunRecord& run) {
  const Value record = worker::read_record(stop_file(run), format);
  return record.is_null() ? std::nullopt : std::optional<std::size_t>(record["job"].integer());
}

}  // namespace felloe::engine
