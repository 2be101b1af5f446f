#pragma once

#include "exec/container_engine.hpp"
#include "worker/job_context.hpp"

namespace felloe::worker {

/// The rule of an Error that says what a job would first have to do, were it not only looked at.
inline constexpr std::string_view not_set_up = "not-set-up";

/// A job's container engine, and its images.
class Images : Immovable {
 public:
  explicit Images(JobContext& context);

  const exec::ContainerEngine engine;

  std::optional<exec::Image> find(const std::string& name) const { return store_.find(name); }
  /// Pulls it if it is not here. The name of an image that an upstream job built stands for that
  /// very image, wherever the name has moved since.
  exec::Image get(const std::string& name) const;

 private:
  exec::Image find_or_pull(const std::string& name) const;

  JobContext& context_;
  const exec::ImageStore store_;
};

}  // namespace felloe::worker
