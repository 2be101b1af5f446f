#pragma once

#include <thread>

namespace felloe {

/// While the thread lives, SIGUSR1 and SIGUSR2 go on to the commands that felloe is running, as if
/// they had been sent to those. Afterwards they are ignored. Batch systems use them to ask a job
/// for a checkpoint.
[[nodiscard]] std::jthread relay_user_signals();
bool has_relayed_a_signal();

}  // namespace felloe
