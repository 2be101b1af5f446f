// Mistakes that show only once a job's layers are merged.

#include "base/error.hpp"
#include "base/text.hpp"
#include "gpu/code.hpp"
#include "pipeline/passes.hpp"

namespace felloe::pipeline {
namespace {

void check_retry(const Job& job) {
  const Value& retry = job.keys["retry"];
  if (!retry["reset"].is_null() && retry["attempts"].is_null() && retry["delays"].is_null()) {
    throw Error("the step '{}' has a retry.reset, but only one attempt", job.step)
        .fix("add retry.attempts");
  }
}

void check_gpus(const Job& job) {
  const GpuDemand demand = job.spec.gpus;
  if (!demand.vendor.empty() && !gpu::vendor_named(demand.vendor)) {
    const Strings vendors = collect(gpu::all_vendors, gpu::vendor_name);
    throw Error("the step '{}' has the unknown gpus.vendor '{}'", job.step, demand.vendor)
        .hint(suggestion(demand.vendor, vendors))
        .fix("write cuda, rocm or xpu");
  }
  if (demand.min > demand.max) {
    throw Error("the step '{}' needs {} per node, but may take only {}", job.step,
                counted(demand.min, "GPU"), demand.max)
        .fix("raise `gpus`, or lower what a test case asks for");
  }
}

bool is_version(std::string_view text, std::size_t most_parts) {
  const Strings parts = split(text, '.');
  return !parts.empty() && parts.size() <= most_parts && join(parts, ".") == text &&
         text.find_first_not_of("0123456789.") == std::string::npos;
}

void check_toolkit(const Job& job) {
  const Value& toolkit = job.keys["toolkit"];
  const auto refusal = [&](std::string_view key, const Value& value) {
    return Error("toolkit.{} is '{}' in the step '{}'", key, value.string(), job.step);
  };
  if (!is_version(toolkit["cuda"].string_or("0"), 2)) {
    throw refusal("cuda", toolkit["cuda"])
        .fix(R"(write a major and a minor version, as in "12.6")");
  }
  if (!is_version(toolkit["rocm"].string_or("0"), 3)) {
    throw refusal("rocm", toolkit["rocm"]).fix(R"(write a version such as "6.4")");
  }
  if (!is_one_of(toolkit["glibc"].string_or("2.28"), {"2.17", "2.28", "2.34", "2.39"})) {
    throw refusal("glibc", toolkit["glibc"]).fix(R"(write "2.17", "2.28", "2.34" or "2.39")");
  }
  for (const Value& library : toolkit["libraries"].items()) {
    const std::string& spec = library.string();
    if (spec.empty() || !is_word_char(spec.front()) || contains_any(spec, {"/", ":"})) {
      throw refusal("libraries", library).fix(R"(name a package of conda-forge, as in "cudnn=9")");
    }
    if (toolkit["cuda"].is_null()) {
      throw Error("the step '{}' has toolkit.libraries, but no toolkit.cuda", job.step)
          .fix("add the version of CUDA that they are for");
    }
  }
}

void check_container(const Job& job, const Step& step) {
  using enum ActionTraits::Place;
  const Value& container = job.keys["container"];
  const auto names_image = [](const Layer& layer) {
    const Node* table = layer.table->find("container");
    return table != nullptr && table->find("image") != nullptr;
  };
  const bool is_own = container.is_table() && step.node->find("container") != nullptr;
  if (is_own && job.spec.action.place == submitting_host) {
    throw Error("the step '{}' cannot run in a container: `{}` uses this machine's credentials",
                job.step, job.action)
        .fix("remove `container`; steps in containers can read its outputs");
  }
  if (is_own && job.spec.action.place == anywhere && !job.spec.in_container &&
      std::ranges::none_of(step.layers, names_image)) {
    throw Error("the step '{}' has a container, but no container.image", job.step)
        .fix("name one here or in a profile");
  }
  if (!is_one_of(container["user"].string_or("caller"), {"caller", "root", "0", "0:0"})) {
    throw Error("container.user is '{}' in the step '{}', who could not write its outputs",
                container["user"].string(), job.step)
        .fix(R"(write "root", or leave it out to run as yourself)");
  }
  if (job.spec.in_container && job.spec.nodes > 1) {
    throw Error("the step '{}' takes {} nodes, and a container runs on one", job.step,
                job.spec.nodes)
        .fix("set container = false, and start each rank's container in the command");
  }
}

}  // namespace

void check_job(const Job& job, const Step& step, const Schema& schema) {
  if (const ActionType* action = schema.action(job.action)) action->check(job);
  check_retry(job);
  check_gpus(job);
  check_toolkit(job);
  check_container(job, step);
  for (const BatchType* system : schema.batch_systems) system->check(job);
}

}  // namespace felloe::pipeline
