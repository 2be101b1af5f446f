#include "worker/result.hpp"

#include "base/json.hpp"

namespace felloe::worker {
namespace {

constexpr int result_format = 1;

/// The record stays one JSON document: its last member is the checksum of all before it.
constexpr std::string_view checksum_opener = R"(,"checksum":")";

std::string sealed(std::string_view open_json) {
  return std::string(open_json).append(checksum_opener).append(sha256(open_json)).append("\"}\n");
}

}  // namespace

std::optional<Result> read_result(const JobFolder& folder) {
  const auto file = File::open_if_exists(folder.result());
  const Value record = file ? read_record(*file, result_format) : Value();
  if (record.is_null()) return std::nullopt;
  return Result{.succeeded = record["succeeded"].boolean(),
                .log = record["log"].string(),
                .key = record["key"].string(),
                .content = record["content"].string(),
                .stamp = record["stamp"].string(),
                .digest = record["digest"].string(),
                .note = record["note"].string(),
                .values = record["values"],
                .host_files = record["host_files"],
                .facts = record["facts"],
                .machine = record["machine"],
                .written_ns = file->status().modified_ns};
}

void write_result(const JobFolder& folder, const Result& result) {
  write_record(folder.result(), result_format,
               Value::table({{"succeeded", result.succeeded},
                             {"log", result.log},
                             {"key", result.key},
                             {"content", result.content},
                             {"stamp", result.stamp},
                             {"digest", result.digest},
                             {"note", result.note},
                             {"values", result.values},
                             {"host_files", result.host_files},
                             {"facts", result.facts},
                             {"machine", result.machine}}));
}

Value read_record(const File& file, int format) {
  const std::string text = file.read_all();
  if (text != sealed(std::string_view(text).substr(0, text.rfind(checksum_opener)))) return {};
  Value record = parse_json(text);
  if (record["format"] != format) return {};
  return record;
}

Value read_record(const std::string& path, int format) {
  const auto file = File::open_if_exists(path);
  return file ? read_record(*file, format) : Value();
}

void write_record(const std::string& path, int format, Value record) {
  record.set("format", format);
  std::string json = to_json(record);
  json.pop_back();
  write_file_atomically(path, sealed(json));
}

}  // namespace felloe::worker
