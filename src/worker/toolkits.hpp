// Giving a job the toolkits and the Python that it asks for: the machine's own, or the cache's.
#pragma once

#include "python/interpreter.hpp"
#include "toolkit/installations.hpp"
#include "worker/job_context.hpp"

namespace felloe::worker {

/// The rule of the Error with which felloe in a container asks for an installation, which its hint
/// names.
inline constexpr std::string_view not_lent = "not-lent";

/// Puts the toolkits of the job's `toolkit` table into its environment. Where the job is only
/// looked at, one that could be installed is left out. With `tolerant`, so is a missing ROCm.
JobToolkits give_toolkits(JobContext& context, bool tolerant);

/// As `Context::find_python`.
python::Interpreter find_or_install_python(JobContext& context, const std::string& wanted);

/// For a job that runs elsewhere: installs what its nodes or its image may turn out to lack. A
/// failure is only logged.
void install_in_case(JobContext& context);

/// What the job may ask for and the cache already has, as for `JobSlot::lent_toolkits`.
Value installations_at_hand(JobContext& context);

/// The installation of this name, which the job may ask for. It is made if it is missing.
toolkit::Installation installation(JobContext& context, const std::string& name);

}  // namespace felloe::worker
